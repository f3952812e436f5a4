package emgmm

import (
	"cmp"
	"context"

	"github.com/biasedsa/biasedsa/internal/table"
	"github.com/biasedsa/biasedsa/pkg/onlineem"
)

// A pass is online EM for a mixture, with a watch for strays.
type pass struct {
	*onlineem.Stream[*mixture]
	stray stray
}

func (f *family) newPass(from onlineem.State, s Settings) (*pass, error) {
	stream, err := onlineem.NewStream(f.online(s.K, nil), from, onlineem.Settings{Gamma: s.Gamma, Batch: s.Batch, Workers: s.Workers})
	return &pass{Stream: stream}, err
}

// passFrom begins a pass at a start that was fitted to some rows.
func (s *search) passFrom(start *mixture, rows int) (*pass, error) {
	return start.newPass(onlineem.State{Statistics: start.stats, StartRows: rows, Rows: rows, Weight: s.totals.Weight / float64(s.data.Len())}, s.Settings)
}

// learn makes a step on a batch, or the last part of one. On an error it changes nothing.
func (p *pass) learn(ctx context.Context, batch table.Table) error {
	before := p.Current()
	logLik, err := p.Add(ctx, batch)
	if err != nil {
		return err
	}
	// Search a batch whose mean log density is suspiciously low.
	least := max(30*30/2, p.stray.Surprise) // 30 standard deviations
	if (before.typicalLogDensity()-logLik)*float64(batch.Len()) >= least {
		if found, err := before.findStray(context.WithoutCancel(ctx), batch, 1); err == nil && found.Surprise > least {
			p.stray = found
		}
	}
	return nil
}

// onePass runs online EM over all the rows. It starts from a quick fit to a small
// sample if that has no evident fault, and otherwise from the search that fewer rows would get.
func onePass(ctx context.Context, searchOn func(size int) (*search, error), quickRows, thoroughRows int) (*Result, error) {
	s, err := searchOn(quickRows)
	if err != nil {
		return nil, err
	}
	start, err := s.quickStart(ctx)
	if err == nil && start == nil {
		if s, err = searchOn(thoroughRows); err != nil {
			return nil, err
		}
		start, err = s.resolve(ctx, table.Wrap(s.sample), func() (*solution, error) {
			best, err := s.optima(ctx, cmp.Or(s.Starts, s.affordableStarts()), func(int) {})
			if err != nil {
				return nil, err
			}
			return s.onSample().climb(ctx, best[0].mixture, roughTolerance, s.affordablePasses())
		})
	}
	if err != nil {
		return nil, err
	}

	p, err := s.passFrom(start.mixture, s.sample.Len())
	rows, n := s.data.Shuffled(s.Seed), s.data.Len()
	for from := 0; from < n && err == nil; from += s.Batch {
		to := min(n, from+s.Batch)
		err = p.learn(ctx, rows.Section(from, to))
		s.Progress(to, n)
	}
	if err != nil {
		return nil, err
	}
	m, err := p.Theta()
	if err == nil && s.Start == nil {
		m, err = m.sorted()
	}
	if err != nil {
		return nil, err
	}
	r, err := s.result(ctx, m)
	r.stray(p.stray)
	return r, err
}

// quickStart returns a fit to the sample in which every component's rows look normal, or nil.
func (s *search) quickStart(ctx context.Context) (*solution, error) {
	if s.Start != nil || s.Starts > 0 || len(s.spikes) > 0 || s.whole.wide() {
		return nil, nil
	}
	em, random := s.onSample(), s.random(0)
	half, err := subsample(em.data, (s.sample.Len()+1)/2, random)
	if err != nil {
		return nil, err
	}
	m, err := newStarter(half, s.whole, s.Workers, random).overfitted(ctx, s.K, false)
	if err != nil {
		return nil, err
	}
	best, err := s.try(ctx, em, m, briefPasses)
	if err != nil {
		return nil, err
	}
	best, misfit, err := s.mend(ctx, best, false, briefPasses)
	if err != nil || misfit || best.merit < best.logLik {
		return nil, err
	}
	if finer, err := best.finer(ctx, em.data); err != nil || finer != nil {
		return nil, err
	}
	return best.solution, nil
}
