package emgmm

import (
	"cmp"
	"context"
	"slices"

	"github.com/biasedsa/biasedsa/internal/table"
)

const (
	manyRows = 100_000 // above which one pass is as good as convergence
	fitBatch = 4096    // rows: enough to share among cores
)

// A Result is a fitted model and what the user should know about it.
type Result struct {
	*Model
	Rows      int  // that it was fitted to, whatever their weights
	Converged bool // false after a single pass, which does not test it
	Collapsed bool // a component has too few rows or no spread, and inflates the likelihood
	Warnings  []string

	handicap float64 // for collapse, in nats a row
}

// Fit fits a Gaussian mixture to data, whose order does not matter. The data may
// be [Weighted], or [WithGaps].
//
// Up to 100,000 rows, or if s.Converge is set, it tries many starts on a
// subsample and runs EM to convergence from the best. Above that it makes one
// pass of online EM, in a shuffled order, from a start found on a subsample.
// A fit with a collapsed component wins only if it is clearly better without
// the likelihood that collapse brings, and comes with a warning. Components are
// sorted by their means, unless they come from s.Start.
func Fit(ctx context.Context, data Data, s Settings) (*Result, error) {
	if s.Covariance == Auto {
		s = s.withStart()
		if err := s.check(); err != nil {
			return nil, err
		}
		best, _, err := Select(ctx, data, s.K, s.K, s)
		return best.Result, err
	}
	rows, err := tableOf(data)
	if err != nil {
		return nil, err
	}
	r, err := fit(ctx, rows, s)
	return r, explain(err, rows)
}

func fit(ctx context.Context, data table.Table, given Settings) (*Result, error) {
	_, d := data.Dims()
	s, err := given.complete(d, fitBatch)
	if err != nil {
		return nil, err
	}
	totals, err := data.Totals()
	if err != nil {
		return nil, prefixed(err)
	}
	searchOn := func(size int) (*search, error) { return newSearch(ctx, data, totals, s, size) }
	thorough := cmp.Or(given.StartRows, searchRows(s, d))
	// A few heavy rows can make many rows few.
	if totals.Effective() > manyRows+0.5 && !s.Converge && s.K > 1 {
		return onePass(ctx, searchOn, s.StartRows, thorough)
	}
	search, err := searchOn(thorough)
	if err != nil {
		return nil, err
	}
	best, err := search.converge(ctx)
	if err != nil {
		return nil, err
	}
	return search.converged(ctx, best)
}

// converge returns the best optimum on the data that the starts lead to.
func (s *search) converge(ctx context.Context) (*solution, error) {
	starts := cmp.Or(s.Starts, s.affordableStarts())
	total, shown := starts+1+starts/4, 0 // the rest stands for the polish
	best, err := s.resolve(ctx, s.data, func() (*solution, error) {
		candidates, err := s.optima(ctx, starts, func(done int) {
			shown = max(shown, done)
			s.Progress(shown, total)
		})
		if err != nil {
			return nil, err
		}
		best, err := s.polish(ctx, candidates)
		if err == nil && s.totals.Rows > s.sample.Len() && s.Start == nil {
			return s.rescue(ctx, best)
		}
		return best, err
	})
	if err != nil {
		return nil, err
	}
	s.Progress(total, total)
	return best, nil
}

// resolve returns what find finds in a family that is fine enough for the rows, with its components in order.
func (s *search) resolve(ctx context.Context, rows table.Table, find func() (*solution, error)) (*solution, error) {
	for tries := 1; ; tries++ {
		best, err := find()
		if err != nil {
			return nil, err
		}
		finer, err := best.finer(ctx, rows)
		if err != nil {
			return nil, err
		}
		if finer == nil || tries == 4 {
			if s.Start == nil {
				best.mixture, err = best.sorted()
			}
			return best, err
		}
		if err := s.use(ctx, finer); err != nil {
			return nil, err
		}
	}
}

// converged reports the outcome of converge.
func (s *search) converged(ctx context.Context, best *solution) (*Result, error) {
	r, err := s.result(ctx, best.mixture)
	if err != nil {
		return nil, err
	}
	if r.Converged = best.converged; !r.Converged {
		r.warn("EM did not converge in %d passes: the likelihood is nearly flat, as when K is too large", maxPasses)
	}
	return r, nil
}

func (s *search) result(ctx context.Context, m *mixture) (*Result, error) {
	r := m.result(s.whole, s.data.Len(), s.totals, s.Columns)
	r.outliers(m.family, s.sample)
	r.discrete(s.sample, s.sampled)
	return r, s.caveats(ctx, r, m)
}

// caveats adds the warnings that a stream keeps from its start.
func (s *search) caveats(ctx context.Context, r *Result, m *mixture) error {
	r.spikeWarnings(m, s.spikes)
	return r.unobserved(ctx, m, s.sample, s.sampled)
}

// sorted returns m with its components in the order of their means.
func (m *mixture) sorted() (*mixture, error) {
	order := make([]int, len(m.components))
	for k := range order {
		order[k] = k
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(m.components[a].mean, m.components[b].mean) })
	f, p := *m.family, m.p()
	f.Origins = nil
	var stats []float64
	for _, k := range order {
		if stats = append(stats, m.stats[k*p:][:p]...); m.Origins != nil {
			f.Origins = append(f.Origins, m.Origins[k])
		}
	}
	return f.maximize(stats)
}
