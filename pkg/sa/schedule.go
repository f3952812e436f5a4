package sa

import (
	"errors"
	"fmt"
	"math"
)

// Schedule gives the step size γ_k for k ≥ 1. Steps must be positive and
// finite, and depend on k alone.
type Schedule func(k int) float64

// Power returns γ_k = c/(k+offset)^alpha.
func Power(c, alpha, offset float64) Schedule {
	if alpha == 0.5 { // math.Pow costs more than a step of most problems
		return func(k int) float64 { return c / math.Sqrt(float64(k)+offset) }
	}
	return func(k int) float64 { return c / math.Pow(float64(k)+offset, alpha) }
}

// Constant returns γ_k = step.
func Constant(step float64) Schedule { return func(int) float64 { return step } }

var errNoSchedule = errors.New("sa: Gamma is nil: give a schedule, such as sa.Power(0.1, 0.5, 0)")

// tabulate writes γ_{k+1}, γ_{k+2}, … to dst. A positive limit bounds them.
func (gamma Schedule) tabulate(dst []float64, k int, limit float64) (err error) {
	defer catch(&err, "the schedule")
	if limit == 0 {
		limit = math.MaxFloat64
	}
	for i := range dst {
		g := gamma(k + 1 + i)
		if !(g > 0 && g <= limit) {
			return stepError(k+1+i, g, limit)
		}
		dst[i] = g
	}
	return nil
}

func stepError(k int, g, limit float64) error {
	if g > 0 && finite(g) {
		return fmt.Errorf("sa: step γ_%d = %v: this problem needs γ ≤ %v (its MaxStep)", k, g, limit)
	}
	return fmt.Errorf("sa: step γ_%d = %v: steps must be positive and finite", k, g)
}
