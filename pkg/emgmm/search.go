package emgmm

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/biasedsa/biasedsa/internal/crew"
)

const (
	roughTolerance = 1e-5 // nats a row: enough to rank starts
	roughPasses    = 100
	briefPasses    = 9 // enough to see where components are heading
	maxPasses      = 2000

	roundSize = 8 // starts that run side by side
	finalists = 4
)

// A search looks for the best optimum on a sample of the rows.
type search struct {
	Settings
	sample flat
	whole  *solution // one component fitted to the sample
}

// A candidate is a solution with its merit: its log-likelihood less any handicap.
type candidate struct {
	*solution
	merit float64
}

func better(a, b candidate) int { return cmp.Compare(b.merit, a.merit) }

func newSearch(ctx context.Context, data Data, s Settings) (*search, error) {
	different, err := distinct(data, s.K)
	if err != nil {
		return nil, err
	}
	if len(different) < s.K {
		return nil, &tooFewError{s.K, len(different)}
	}
	sample, err := subsample(data, s.StartRows, rand.New(rand.NewPCG(s.Seed, math.MaxUint64)))
	if err != nil {
		return nil, err
	}
	if sampled, _ := distinct(sample, s.K); len(sampled) < s.K { // it missed rare values
		sample.values = slices.Concat(sample.values, slices.Concat(different...))
	}
	f, err := newFamily(sample, s.Covariance, s.Ridge)
	if err != nil {
		return nil, err
	}
	// With one component, every responsibility is 1 whatever the parameters.
	whole := &solution{mixture: f.newMixture(1), stats: make([]float64, f.p())}
	return &search{s, sample, whole}, batchEM{newTeam(s.Workers), sample}.step(ctx, whole)
}

// affordableStarts spends about the same work on every sample, within bounds.
func (s *search) affordableStarts() int {
	if s.K == 1 {
		return 1
	}
	const work = 1 << 26
	n, _ := s.sample.Dims()
	return min(480, max(4, work/(n*s.K*(s.whole.p()+30))))
}

// affordablePasses cuts starts short where passes are dear. Only the best need converge.
func (s *search) affordablePasses() int {
	const work = 1 << 30
	n, _ := s.sample.Dims()
	return min(roughPasses, max(briefPasses, work/(n*s.K*s.whole.p())))
}

// run tries starts, and returns the best few distinct optima.
// The first half start afresh, and the rest near the best so far.
func (s *search) run(ctx context.Context, starts int, progress func(done int)) ([]candidate, error) {
	var best []candidate
	for done := 0; done < starts; {
		var from []candidate
		if 2*done >= starts {
			from = best
		}
		round, err := s.round(ctx, done, min(roundSize, (starts+1)/2, starts-done), s.affordablePasses(), func(st starter, i int) (*solution, error) {
			return st.start(ctx, s.K, i, from)
		})
		if err != nil {
			return nil, err
		}
		best = append(best, round...)
		slices.SortStableFunc(best, better)
		best = slices.CompactFunc(best, func(a, b candidate) bool { return math.Abs(a.merit-b.merit) < 10*roughTolerance })
		best = best[:min(len(best), finalists)]
		done += len(round)
		progress(done)
	}
	return best, nil
}

// round runs count starts side by side, numbered from first, each for up to passes.
func (s *search) round(ctx context.Context, first, count, passes int, start func(st starter, i int) (*solution, error)) ([]candidate, error) {
	found := make([]candidate, count)
	n, _ := s.sample.Dims()
	starters := crew.New(min(s.Workers, count))
	defer starters.Dismiss()
	return found, starters.Do(count, func(_, i int) error {
		em := batchEM{newTeam(max(1, s.Workers/count)), s.sample}
		fit, err := start(starter{em, s.sample, s.whole.mixture, rand.New(rand.NewPCG(s.Seed, uint64(first+i)))}, first+i)
		if err == nil {
			err = em.climb(ctx, fit, roughTolerance, passes)
		}
		if err == nil {
			found[i] = s.judge(fit, n)
		}
		return err
	})
}

// start makes the i-th start, near one of from if there are any. No one kind
// of start suits all data, so they take turns.
func (s starter) start(ctx context.Context, k, i int, from []candidate) (*solution, error) {
	switch {
	case len(from) > 0 && i%3 == 0:
		return s.regrown(ctx, from[s.random.IntN(len(from))].solution)
	case len(from) > 0 && i%3 == 1:
		return s.relocated(ctx, from[s.random.IntN(len(from))].solution)
	case len(from) > 0:
		return s.jolted(ctx, from[s.random.IntN(len(from))].solution)
	case i%2 == 0 && k > 1:
		return s.overfitted(ctx, k)
	default:
		return s.seeded(ctx, k, i%4 == 3, s.random.IntN(8))
	}
}

func (s *search) judge(fit *solution, rows int) candidate {
	return candidate{fit, fit.logLik - fit.handicap(fit.collapses(s.whole.mixture, rows))}
}

// polish takes the best candidate to convergence on all the data. Slow gains
// or a late collapse may change which that is.
func (s *search) polish(ctx context.Context, candidates []candidate, data Data) (*solution, error) {
	em := batchEM{newTeam(s.Workers), data}
	n, _ := data.Dims()
	climb := func(c *candidate, tolerance float64, passes int) error {
		err := em.climb(ctx, c.solution, tolerance, passes)
		*c = s.judge(c.solution, n)
		return err
	}
	const hopeless = 0.1 // nats a row behind the leader
	for i := range candidates {
		if candidates[i].merit < candidates[0].merit-hopeless {
			break
		}
		if err := climb(&candidates[i], roughTolerance/10, s.affordablePasses()); err != nil {
			return nil, err
		}
	}
	// Small data get all the digits that a reader may compare; large data need
	// only a gain that is far below one nat in total.
	tolerance := min(1e-8, max(1e-11, 1e-13*float64(n)))
	polished := map[*solution]bool{}
	for {
		slices.SortStableFunc(candidates, better)
		best := &candidates[0]
		if polished[best.solution] {
			return best.solution, nil
		}
		polished[best.solution] = true
		if err := climb(best, tolerance, maxPasses); err != nil {
			return nil, err
		}
	}
}
