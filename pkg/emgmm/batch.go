package emgmm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A solution is where batch EM got to.
type solution struct {
	*mixture            // the M-step of stats
	stats     []float64 // K×p
	logLik    float64   // a row, in standardized units, one step earlier
	passes    int       // over the rows
	converged bool
}

// batchEM is EM on all the rows of data.
type batchEM struct {
	*team
	data Data
}

// begin returns the solution one EM step away from m's parameters. It takes m over.
func (b batchEM) begin(ctx context.Context, m *mixture) (*solution, error) {
	if !m.naturalize() {
		return nil, errRange
	}
	s := &solution{mixture: m, stats: make([]float64, len(m.natural))}
	return s, b.step(ctx, s)
}

func (b batchEM) step(ctx context.Context, s *solution) (err error) {
	n, _ := b.data.Dims()
	if s.logLik, err = b.expect(ctx, s.stats, s.mixture, b.data, 0, n); err != nil {
		return err
	}
	s.passes++
	return s.maximize(s.stats)
}

// climb runs EM until a cycle gains less than tolerance nats a row, or for
// about the given number of passes.
//
// A cycle is SQUAREM (Varadhan and Roland 2008): two EM steps s0 → s1 → s2, a
// leap along the parabola through them, and a third step. A leap that loses
// likelihood is taken back, so the likelihood never falls.
func (b batchEM) climb(ctx context.Context, s *solution, tolerance float64, passes int) error {
	s0, s1, s2 := slices.Clone(s.stats), slices.Clone(s.stats), slices.Clone(s.stats)
	previous, longest := math.Inf(-1), 4.0
	s.converged = false
	for end := s.passes + passes; s.passes < end && !s.converged; {
		copy(s0, s.stats)
		for _, next := range [][]float64{s1, s2} {
			if err := b.step(ctx, s); err != nil {
				return err
			}
			copy(next, s.stats)
		}
		safe := s.logLik
		s.converged, previous = safe-previous < tolerance, safe

		var speed, bend float64
		for i := range s0 {
			r, v := s1[i]-s0[i], s2[i]-2*s1[i]+s0[i]
			speed, bend = speed+r*r, bend+v*v
		}
		a := min(math.Sqrt(speed/bend), longest)
		if s.converged || !(a > 1) {
			continue
		}
		floats.ScaleTo(s.stats, (1-a)*(1-a), s0)
		floats.AddScaled(s.stats, 2*a*(1-a), s1)
		floats.AddScaled(s.stats, a*a, s2)
		valid := s.tryMaximize(s.stats, rounding) && math.Abs(s.totalWeight()-1) < 1e-10
		if valid && b.step(ctx, s) == nil && s.logLik >= safe {
			longest = max(longest, 4*a)
			continue
		}
		longest, s.logLik = max(2, a/2), safe
		copy(s.stats, s2)
		if err := s.maximize(s.stats); err != nil {
			return err
		}
	}
	return nil
}

func (m *mixture) totalWeight() (total float64) {
	for _, c := range m.components {
		total += c.weight
	}
	return total
}
