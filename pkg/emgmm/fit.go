package emgmm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

const (
	manyRows = 100_000 // above which one pass is as good as convergence
	fitBatch = 4096    // rows: enough to share among cores
)

// A Result is a fitted model and what the user should know about it.
type Result struct {
	*Model
	Rows      int  // that it was fitted to
	Converged bool // false after a single pass, which does not test it
	Collapsed bool // a component has too few rows or no spread, and inflates the likelihood
	Warnings  []string

	handicap float64 // for collapse, in nats a row
}

// Fit fits a Gaussian mixture to data, whose order does not matter.
//
// Up to 100,000 rows, or if s.Converge is set, it tries many starts on a
// subsample and runs EM to convergence from the best. Above that it makes one
// pass of online EM, in a shuffled order, from a start found on a subsample.
// A fit with a collapsed component wins only if it is clearly better without
// the likelihood that collapse brings, and comes with a warning. Components are
// sorted by their means.
func Fit(ctx context.Context, data Data, s Settings) (*Result, error) {
	r, err := fit(ctx, data, s)
	return r, explain(err, data)
}

func fit(ctx context.Context, data Data, s Settings) (*Result, error) {
	n, d := data.Dims()
	onePass := n > manyRows && !s.Converge && s.K > 1
	if !onePass {
		s.StartRows = cmp.Or(s.StartRows, searchRows(s, d))
	}
	s, err := s.complete(d, fitBatch)
	if err != nil {
		return nil, err
	}
	search, err := newSearch(ctx, data, s)
	if err != nil {
		return nil, err
	}
	if onePass {
		return search.onePass(ctx, shuffle(data, s.Seed))
	}
	best, err := search.converge(ctx, data)
	if err != nil {
		return nil, err
	}
	return search.converged(best, n), nil
}

// converged reports the outcome of converge on n rows.
func (s *search) converged(best *solution, n int) *Result {
	r := s.result(best, n)
	if r.Converged = best.converged; !r.Converged {
		r.warn("EM did not converge in %d passes: the likelihood is nearly flat, as when K is too large", maxPasses)
	}
	return r
}

// A tooFewError says that the data cannot fill K components.
type tooFewError struct{ k, distinct int }

func (e *tooFewError) Error() string {
	return fmt.Sprintf("emgmm: K is %d, but the data have only %d distinct values; K may not exceed that", e.k, e.distinct)
}

// converge returns the best optimum on data that the starts lead to.
func (s *search) converge(ctx context.Context, data Data) (*solution, error) {
	starts := cmp.Or(s.Starts, s.affordableStarts())
	total := starts + 1 + starts/4 // the rest stands for the polish
	candidates, err := s.run(ctx, starts, func(done int) { s.Progress(done, total) })
	if err != nil {
		return nil, err
	}
	best, err := s.polish(ctx, candidates, data)
	if n, _ := data.Dims(); err == nil && n > s.StartRows {
		best, err = s.rescue(ctx, best, data)
	}
	if err != nil {
		return nil, err
	}
	s.Progress(total, total)
	return best, best.sort()
}

// onePass runs online EM over data from a quick start.
func (s *search) onePass(ctx context.Context, data Data) (*Result, error) {
	// One start misses the best optimum a few times in a hundred, and two seldom both do.
	candidates, err := s.round(ctx, 0, cmp.Or(s.Starts, 2), briefPasses/2, func(st starter, _ int) (*solution, error) {
		return st.overfitted(ctx, s.K)
	})
	if err != nil {
		return nil, err
	}
	sampled, _ := s.sample.Dims()
	em := newOnlineEM(slices.MinFunc(candidates, better).solution, sampled, s.Settings)
	n, _ := data.Dims()
	for from := 0; from < n; from += s.Batch {
		to := min(n, from+s.Batch)
		if err := em.step(ctx, data, from, to); err != nil {
			return nil, err
		}
		s.Progress(to, n)
	}
	final := &solution{mixture: em.current, stats: em.Average}
	if err := final.sort(); err != nil {
		return nil, err
	}
	r := s.result(final, n)
	r.stray(em.Stray)
	return r, nil
}

func (s *search) result(fit *solution, n int) *Result {
	r := fit.result(s.whole.mixture, n, s.Columns)
	r.outliers(fit.family, s.sample)
	r.discrete(s.sample)
	return r
}

// sort puts the components in the order of their means.
func (s *solution) sort() error {
	rows := slices.Collect(slices.Chunk(s.stats, s.p()))
	slices.SortStableFunc(rows, func(a, b []float64) int {
		return slices.CompareFunc(a[1:1+s.d()], b[1:1+s.d()], func(x, y float64) int {
			return cmp.Compare(x/(a[0]+phantom), y/(b[0]+phantom))
		})
	})
	s.stats = slices.Concat(rows...)
	return s.maximize(s.stats)
}
