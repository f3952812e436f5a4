package emgmm

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// A starter makes starting points for EM from a sample of the rows.
type starter struct {
	batchEM
	sample flat
	whole  *mixture // one component fitted to the sample
	random *rand.Rand
}

// seeded returns k components that share the rows by distance to seeds, which
// greedy k-means++ picks. Distances are in the columns' standard deviations or,
// if sphered, Mahalanobis distances under the covariance of the whole sample.
func (s starter) seeded(ctx context.Context, k int, sphered bool, lloyd int) (*solution, error) {
	m := s.whole.newMixture(k)
	metric := slices.Clone(s.whole.components[0].covariance)
	for at, ij := range m.pairs {
		if ij[0] != ij[1] && !sphered {
			metric[at-1-m.d()] = 0
		}
	}
	const sharpness = 0.02 // small variances make the E-step assign by distance alone
	floats.Scale(sharpness, metric)
	for i, seed := range s.seeds(k) {
		m.standardize(m.components[i].mean, seed)
	}
	for round := 0; ; round++ {
		for i := range m.components {
			m.components[i].weight = 1 / float64(k)
			copy(m.components[i].covariance, metric)
		}
		if fit, err := s.begin(ctx, m); err != nil || round == lloyd {
			return fit, err
		}
	}
}

func (f *family) standardize(dst, row []float64) {
	floats.SubTo(dst, row, f.Centre)
	floats.Div(dst, f.Scale)
}

// seeds picks k rows by greedy k-means++ (Arthur and Vassilvitskii 2007) among
// some of the sample.
func (s starter) seeds(k int) Rows {
	n, d := s.sample.Dims()
	pool := make(Rows, min(n, 64*k))
	for i := range pool {
		if len(pool) < n {
			pool[i] = s.sample.row(s.random.IntN(n))
		} else {
			pool[i] = s.sample.row(i)
		}
	}
	shrink := make([]float64, d)
	for j := range d {
		shrink[j] = 1 / (s.whole.Scale[j] * math.Sqrt(s.whole.variance(0, j)))
	}
	nearest := slices.Repeat([]float64{math.MaxFloat64 / float64(2*len(pool))}, len(pool))
	cumulative, trial, best := slices.Clone(nearest), slices.Clone(nearest), slices.Clone(nearest)
	seeds := make(Rows, k)
	for i := range seeds {
		floats.CumSum(cumulative, nearest)
		least := math.Inf(1)
		for range 1 + s.random.IntN(2+int(math.Log(float64(k)))) {
			seed := pool[sort.SearchFloat64s(cumulative, s.random.Float64()*cumulative[len(pool)-1])]
			for r, row := range pool {
				distance := 0.0
				for j, v := range row {
					gap := (v - seed[j]) * shrink[j]
					distance += gap * gap
				}
				trial[r] = min(nearest[r], distance)
			}
			if cost := floats.Sum(trial); cost < least {
				least, seeds[i], best, trial = cost, seed, trial, best
			}
		}
		copy(nearest, best)
	}
	return seeds
}

// variance returns component k's variance in column j.
func (m *mixture) variance(k, j int) float64 {
	if m.Form.diagonal() {
		return m.components[k].covariance[j]
	}
	return m.components[k].covariance[j*(j+3)/2]
}

// overfitted fits twice too many components briefly and merges them down to k,
// then looks once more for what is missing. Seeds that miss a cluster are the
// usual cause of a poor optimum.
func (s starter) overfitted(ctx context.Context, k int) (*solution, error) {
	fit, err := s.seeded(ctx, 2*k, false, 0)
	if err != nil {
		return nil, err
	}
	if fit, err = s.prune(ctx, fit, k); err != nil {
		return nil, err
	}
	return s.regrown(ctx, fit)
}

// prune lets the components of fit find their places, and merges them down to k.
func (s starter) prune(ctx context.Context, fit *solution, k int) (*solution, error) {
	if err := s.climb(ctx, fit, roughTolerance, briefPasses); err != nil {
		return nil, err
	}
	return s.mergeTo(ctx, fit.mixture, k)
}

// regrown returns a neighbour of a solution: it adds wide components at rows
// that are poorly explained, and prunes as many.
func (s starter) regrown(ctx context.Context, from *solution) (*solution, error) {
	const entrants = 32 // random rows, of which the least likely gets a component
	k := len(from.components)
	m := from.grown(max(1, k/2))
	n, d := s.sample.Dims()
	var w workspace
	w.grow(entrants, d, m.p(), k)
	for i := k; i < len(m.components); i++ {
		for row := range slices.Chunk(w.raw, d) {
			copy(row, s.sample.row(s.random.IntN(n)))
		}
		from.weigh(w.r, &w)
		w.normalize()
		added := &m.components[i]
		added.weight = 0.5 / float64(k)
		m.standardize(added.mean, w.raw[floats.MinIdx(w.logDensity)*d:][:d])
		copy(added.covariance, s.whole.components[0].covariance)
	}
	fit, err := s.begin(ctx, m)
	if err != nil {
		return nil, err
	}
	return s.prune(ctx, fit, k)
}

// relocated returns a neighbour of a solution: one component moves to a random
// row and takes the shape of another.
func (s starter) relocated(ctx context.Context, from *solution) (*solution, error) {
	m, k := from.grown(0), len(from.components)
	n, _ := s.sample.Dims()
	moved := &m.components[s.random.IntN(k)]
	moved.weight = max(moved.weight, 0.5/float64(k))
	m.standardize(moved.mean, s.sample.row(s.random.IntN(n)))
	copy(moved.covariance, from.components[s.random.IntN(k)].covariance)
	return s.begin(ctx, m)
}

// jolted returns a neighbour of a solution: where EM takes it on half the rows.
func (s starter) jolted(ctx context.Context, from *solution) (*solution, error) {
	n, _ := s.sample.Dims()
	half, err := subsample(s.sample, (n+1)/2, s.random)
	if err != nil {
		return nil, err
	}
	m := from.grown(0)
	for range 3 {
		if _, err := (batchEM{s.team, half}).begin(ctx, m); err != nil {
			return nil, err
		}
	}
	return s.begin(ctx, m)
}

// grown returns a copy of m's parameters, with room for more components.
func (m *mixture) grown(more int) *mixture {
	out := m.newMixture(len(m.components) + more)
	for i, c := range m.components {
		out.components[i].weight = c.weight
		copy(out.components[i].mean, c.mean)
		copy(out.components[i].covariance, c.covariance)
	}
	return out
}
