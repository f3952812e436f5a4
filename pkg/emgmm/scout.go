package emgmm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/table"
)

// scout looks for groups by their means, which in many columns costs less than one
// pass with full covariances: with diagonal ones on a few rows, and then with tied
// ones. It reports whether the groups are so plain that other starts are not worth their cost.
func (s *search) scout(ctx context.Context) (found candidate, plain bool, err error) {
	few, err := subsample(table.Wrap(s.sample), max(1024, 128*s.K), s.random(maxStarts+roundSize))
	if err != nil {
		return found, false, err
	}
	diagonal := &search{Settings: s.Settings, sample: few, sampled: batchEM{data: table.Wrap(few)}.rows(), grids: s.grids}
	if err := diagonal.use(ctx, s.whole.as(Diagonal)); err != nil {
		return found, false, err
	}
	// Seeds are picked in units of the columns' spreads, and then in the data's own,
	// in which a group that shows in just one column stands out if the others share its unit.
	own := diagonal.whole.grown(0)
	for j, scale := range own.Scale {
		own.components[0].covariance[j] = math.Pow(slices.Max(own.Scale)/scale, 2)
	}
	for i, metric := range []*mixture{diagonal.whole, own} {
		m, err := newStarter(few, metric, s.Workers, s.random(uint64(i))).overfitted(ctx, s.K, false)
		if err != nil && i > 0 && ctx.Err() == nil { // the units are too unequal
			break
		}
		if err != nil {
			return found, false, err
		}
		c, plain, err := s.confirm(ctx, m)
		if plain || err != nil {
			return c, plain, err
		}
		if i == 0 || c.merit > found.merit {
			found = c
		}
	}
	return found, false, nil
}

// confirm takes a mixture with diagonal covariances to the sample, and to the search's form.
//
// Groups are plain if they are five deviations apart. The halves of one normal are 2.7
// apart, but EM draws them together, and slowly; so 2.5 will do if EM has settled and
// every component's rows look normal.
func (s *search) confirm(ctx context.Context, diagonal *mixture) (found candidate, plain bool, err error) {
	em, m := s.onSample(), s.whole.as(Tied).convert(diagonal)
	m.tie()
	tied, err := em.climb(ctx, m, roughTolerance, 2*briefPasses)
	if err != nil {
		return found, false, err
	}
	found = s.judge(tied, s.sampled)
	apart := tied.separation()
	if s.Covariance != Tied {
		m := *tied.mixture // which stays prepared
		m.family = s.whole.family
		if found, err = s.try(ctx, em, &m, 1); err != nil {
			return found, false, err
		}
	}
	switch {
	case found.merit < found.logLik || len(s.spikes) > 0 || apart < 2.5:
		return found, false, nil
	case apart > 5:
		return found, true, nil
	}
	misfits, err := em.misfits(ctx, found.mixture, min(s.sampled, float64(s.sample.Len())))
	return found, tied.converged && !anyEvident(misfits), err
}

// as returns f with another form of covariance.
func (f family) as(form Covariance) *family {
	f.Form, f.Origins = form, nil
	f.choosePaths()
	return &f
}

// convert returns the member of f with m's weights, means and variances, and no correlations.
func (f *family) convert(m *mixture) *mixture {
	out := f.newMixture(len(m.components))
	for k, c := range m.components {
		out.components[k].weight = c.weight
		copy(out.components[k].mean, c.mean)
		for j := range c.mean {
			out.components[k].covariance[f.varianceAt(j)] = m.variance(k, j)
		}
	}
	return out
}

// separation returns the least distance between the means of a tied mixture, in deviations.
func (m *mixture) separation() float64 {
	least, gap := math.Inf(1), make([]float64, m.d())
	for a, c := range m.components {
		for _, other := range m.components[:a] {
			least = min(least, floats.Norm(m.whitened(&c, floats.SubTo(gap, other.mean, c.mean)), 2))
		}
	}
	return least
}
