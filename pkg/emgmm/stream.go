package emgmm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

const streamBatch = 512

// A Stream fits a mixture by online EM to rows as they arrive, in memory that
// does not grow with their number. It holds the first Settings.StartRows rows
// to find a start, and from then on at most one mini-batch.
//
// The fit depends on the rows and their order, not on how calls divide them.
// Components keep their numbers from the start on. A Stream is not safe for
// concurrent use.
type Stream struct {
	settings Settings // complete once a row has been seen
	pending  flat     // rows not yet learnt from
	rows     int

	// Set by the start.
	em    *onlineEM
	whole *solution // one component fitted to the first rows
	first *solution // the start, by which order judges the rows
	order orderTest
}

// NewStream returns a stream that has seen no row.
func NewStream(s Settings) (*Stream, error) {
	s.Progress = nil
	err := s.check()
	if err == nil && s.Columns != nil {
		err = checkSize(s.Covariance, s.K, len(s.Columns), s.Columns)
	}
	if err != nil {
		return nil, err
	}
	return &Stream{settings: s}, nil
}

// Rows returns the number of rows taken so far.
func (s *Stream) Rows() int { return s.rows }

// Add takes rows, which it does not keep or change. After an error, the stream
// is still usable, and [Stream.Rows] tells how many it took.
func (s *Stream) Add(ctx context.Context, rows ...[]float64) error {
	for _, row := range rows {
		if s.rows == 0 {
			complete, err := s.settings.complete(len(row), streamBatch)
			if err = cmp.Or(err, checkRow(row, 0)); err != nil {
				return err
			}
			s.settings, s.pending = complete, flat{d: len(row)}
		}
		if len(row) != s.pending.d {
			return fmt.Errorf("emgmm: row %d has %d values, but row 0 has %d", s.rows, len(row), s.pending.d)
		}
		if err := checkRow(row, s.rows); err != nil {
			return err
		}
		s.pending.values = append(s.pending.values, row...)
		if err := s.learn(ctx); err != nil {
			s.pending.values = s.pending.values[:len(s.pending.values)-len(row)]
			return err
		}
		s.rows++
	}
	return nil
}

// learn uses the pending rows, if there are enough. On an error it changes nothing.
func (s *Stream) learn(ctx context.Context) error {
	if s.em == nil {
		return s.start(ctx)
	}
	if len(s.pending.values) < s.settings.Batch*s.pending.d {
		return nil
	}
	if err := s.em.step(ctx, s.pending, 0, s.settings.Batch); err != nil {
		return err
	}
	s.order.add(s.first.mixture, s.pending)
	s.pending.values = s.pending.values[:0]
	return nil
}

// start begins online EM once StartRows rows are held. If they are too alike
// it waits for as many again, up to a limit.
func (s *Stream) start(ctx context.Context) error {
	n, _ := s.pending.Dims()
	if n%s.settings.StartRows != 0 {
		return nil
	}
	search, best, err := s.fitPending(ctx)
	if _, few := errors.AsType[*tooFewError](err); few {
		if n < manyRows {
			return nil
		}
		return fmt.Errorf("%w; if the first %d rows are alike because of their order, shuffle the rows", err, n)
	}
	if err != nil {
		return err
	}
	s.first = &solution{mixture: best.newMixture(s.settings.K), stats: slices.Clone(best.stats)}
	if err := s.first.maximize(s.first.stats); err != nil {
		return err
	}
	s.em, s.whole, s.order = newOnlineEM(best, n, s.settings), search.whole, newOrderTest(s.pending.d)
	s.order.add(s.first.mixture, s.pending)
	s.pending.values = nil
	return nil
}

// fitPending fits the rows held for the start, to convergence.
func (s *Stream) fitPending(ctx context.Context) (*search, *solution, error) {
	settings := s.settings
	settings.StartRows = min(settings.StartRows, searchRows(settings, s.pending.d))
	search, err := newSearch(ctx, s.pending, settings)
	if err != nil {
		return nil, nil, err
	}
	best, err := search.converge(ctx, s.pending)
	return search, best, err
}

// Result returns the fit to all the rows so far, and leaves the stream as it
// is. Before the start that costs a whole [Fit], and later one mini-batch.
//
// It warns of rows that are sorted, drift or lie far out, unless the step is constant.
func (s *Stream) Result(ctx context.Context) (*Result, error) {
	if s.rows == 0 {
		return nil, errors.New("emgmm: the stream has no rows yet")
	}
	if s.em == nil {
		search, best, err := s.fitPending(ctx)
		if err != nil {
			return nil, err
		}
		r, order := search.converged(best, s.rows), newOrderTest(s.pending.d)
		order.add(best.mixture, s.pending)
		if where, found := order.drifting(r.Model); found {
			r.warn("the rows are sorted or drift%s: this fit pools them whatever their order", where)
		}
		return r, nil
	}

	em, err := s.em.clone()
	if n, _ := s.pending.Dims(); err == nil && n > 0 {
		err = em.step(ctx, s.pending, 0, n)
	}
	if err != nil {
		return nil, err
	}
	if err := em.current.maximize(em.Average); err != nil {
		return nil, err
	}
	r := em.current.result(s.whole.mixture, s.rows, s.settings.Columns)
	if em.constant() { // it forgets
		return r, nil
	}
	r.stray(em.Stray)
	if where, found := s.order.drifting(r.Model); found {
		r.warn("the rows are not in random order: they are sorted or drift%s, so this fit is unreliable; shuffle them, fit them from a file, or track them with a constant step", where)
	}
	return r, nil
}

// clone returns a copy that may step without disturbing em.
func (em *onlineEM) clone() (*onlineEM, error) {
	c := *em
	c.Stats, c.Average = slices.Clone(em.Stats), slices.Clone(em.Average)
	c.current = em.current.newMixture(len(em.current.components))
	return &c, c.current.maximize(c.Stats)
}
