package sa

import (
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

// pairing is an assumption intercept + slope·X ≥ Y, whose constants trade against each other.
type pairing struct {
	names            [2]string
	intercept, slope *float64 // in the report
	demands          func() estimate.Demands
	sharpen          func(slope float64) // looks harder for the worst point at a slope
}

// chooseConstants picks the pairs of A1, A2 and A4 that make the bound least,
// one at a time in turn, and gives the verdicts on those assumptions.
func (a *auditor) chooseConstants() {
	c := &a.report.Constants
	var pairings []pairing
	geometric := func(names [2]string, intercept, slope *float64, of func(probe) estimate.Demand) {
		pairings = append(pairings, pairing{names, intercept, slope,
			func() estimate.Demands { return a.demands(of) }, func(slope float64) { a.seek(againstSlope(of, slope)) }})
	}
	hasGeometry, martingale := a.gradV != nil && len(a.probes) > 0, a.report.Theorem == Theorem1
	if hasGeometry {
		geometric([2]string{"C0", "C1"}, &c.C0, &c.C1, probe.descent)
		geometric([2]string{"D0", "D1"}, &c.D0, &c.D1, probe.steepness)
	}
	if martingale {
		a.conditionVariance()
		a.sampleStillest()
		pairings = append(pairings, pairing{[2]string{"Sigma0Sq", "Sigma1Sq"}, &c.Sigma0Sq, &c.Sigma1Sq, a.varianceDemands, a.sharpenVariance})
	}
	for round := range 4 {
		for _, p := range pairings {
			if a.choose(p); round == 1 || round == 2 && p.slope == &c.C1 {
				p.sharpen(*p.slope)
			}
		}
	}
	if martingale {
		a.checkVariance()
	}
	if !hasGeometry {
		why := noLyapunov
		if a.gradV != nil {
			why = "there is no mean field that can be trusted"
		}
		a.skip("A1", "%s", why)
		a.skip("A2", "%s", why)
		return
	}
	a.choose(pairings[0]) // last, so that it is the best of the frontier for the other constants
	demands, trial := pairings[0].demands(), *c
	a.checkDescent()
	a.checkSteepness()
	slopes := append(demands.Slopes(), trial.C1)
	slices.Sort(slopes)
	for _, trial.C1 = range slices.Compact(slopes) {
		if trial.C0 = demands.Intercept(trial.C1); trial.C1 == c.C1 {
			trial.C0 = c.C0
		}
		pair := Tradeoff{trial.C0, trial.C1, math.Inf(1)}
		if finite(c.C0) {
			pair.Bound = a.boundFor(trial)
		}
		a.report.Frontier = append(a.report.Frontier, pair)
	}
}

// choose sets a pair to the best that the claims allow.
func (a *auditor) choose(p pairing) {
	demands, c := p.demands(), &a.report.Constants
	slopes := demands.Slopes()
	set := func(slope float64) { *p.intercept, *p.slope = demands.Intercept(slope), slope }
	saysSomething := func(slope float64) bool { set(slope); return a.boundFor(*c) < demands.Intercept(0) }
	switch {
	case p.slope == &c.Sigma1Sq:
		slopes = varianceSlopes(demands)
	case p.slope == &c.C1 && !slices.ContainsFunc(slopes, saysSomething):
		// The least of bounds above every ‖h‖² has C1 near 0, and so a wild step.
		unit := demands.Unit()
		slopes = append(slices.DeleteFunc(slopes, func(slope float64) bool { return slope <= unit }), unit)
	}
	within := slices.DeleteFunc(slices.Clone(slopes), func(slope float64) bool { return demands.Intercept(slope) > a.Claims.of(p.names[0]) })
	if claim := a.Claims.of(p.names[1]); finite(claim) {
		slopes = []float64{claim}
	} else if len(within) > 0 && demands.Refute(a.Claims.of(p.names[0]), claim) == nil {
		slopes = within
	}
	// Where the bound has no say, a small intercept counts for more than a small slope.
	price := 0.01 * demands.Intercept(0) / demands.Unit()
	best, leastBound, leastCost := slopes[0], math.Inf(1), math.Inf(1)
	for _, slope := range slopes {
		set(slope)
		bound, cost := a.boundFor(*c), *p.intercept+price*slope
		if bound < leastBound*(1-1e-9) || bound <= leastBound*(1+1e-9) && cost < leastCost {
			best, leastBound, leastCost = slope, bound, cost
		}
	}
	set(best)
	// What the estimate has over a claimed pair that stands is sampling error.
	if claim := a.Claims.of(p.names[0]); finite(a.Claims.of(p.names[1])) && demands.Refute(claim, best) == nil {
		*p.intercept = min(*p.intercept, claim)
	}
}

// varianceSlopes returns the values of σ1² that describe the noise. A larger one
// could still lower the bound, but only by shrinking the step. So each must buy a
// fall in σ0² beyond sampling error, and they end once the point with the least
// ‖h‖ is the one that sets σ0².
func varianceSlopes(demands estimate.Demands) []float64 {
	stillest := largest(demands, 1, func(d estimate.Demand) float64 { return -d.X })[0]
	slopes, level := []float64{0}, demands.Intercept(0)
	for _, slope := range demands.Slopes() {
		if level <= 1.05*(stillest.Y-slopes[len(slopes)-1]*stillest.X) {
			break
		}
		if intercept := demands.Intercept(slope); intercept < 0.95*level {
			slopes, level = append(slopes, slope), intercept
		}
	}
	return slopes
}

// boundFor is what Report.Bound would give at the horizon, from sums in closed form; +Inf if nothing.
func (a *auditor) boundFor(c Constants) float64 {
	t := a.report.Theorem
	if c.validate(t) != nil || !finite(c.V0n) {
		return math.Inf(1)
	}
	first, _ := t.largestStep(c, 0)
	if a.problem.MaxStep > 0 {
		first = min(first, a.problem.MaxStep)
	}
	const zetaHalf, euler, drops = -1.4603545088, 0.5772156649, 0.1961 // drops is Σ (1 − √(k/(k+1)))²
	n := float64(a.Steps + 1)
	return t.terms(c, stepSums{count: a.Steps + 1, first: first, last: first / math.Sqrt(n), drops: drops,
		s1: first * (2*math.Sqrt(n) + zetaHalf + 0.5/math.Sqrt(n)), s2: first * first * (math.Log(n) + euler + 0.5/n)}).Total
}
