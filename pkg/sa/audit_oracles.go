package sa

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/estimate"
	"github.com/biasedsa/biasedsa/internal/vec"
)

// evaluate calls a vector oracle on a copy of eta, and returns nil if it fails.
func (a *auditor) evaluate(who string, oracle func(dst, eta []float64), eta []float64, inRegion bool) []float64 {
	dst, witness := make([]float64, a.dim), eta
	if !inRegion {
		witness = nil
	}
	if a.try(who, witness, func() bool { oracle(dst, slices.Clone(eta)); return finite(floats.Dot(dst, dst)) }) {
		return dst
	}
	return nil
}

// potential returns V(eta), or NaN if it fails.
func (a *auditor) potential(eta []float64, inRegion bool) (v float64) {
	witness := eta
	if !inRegion {
		witness = nil
	}
	if a.try("V", witness, func() bool { v = a.problem.V(slices.Clone(eta)); return finite(v) }) {
		return v
	}
	return math.NaN()
}

// field wraps a vector oracle, with the error that rounding may leave in it.
func (a *auditor) field(who string, oracle func(dst, eta []float64)) estimate.Field {
	var values [][]float64
	for _, eta := range a.points[:min(len(a.points), 32)] {
		if value := a.evaluate(who, oracle, eta, true); value != nil {
			values = append(values, value)
		}
	}
	typical := estimate.Typical(values, a.dim)
	return func(eta []float64) (estimate.Vector, bool) {
		value := a.evaluate(who, oracle, eta, a.space.Lo != nil) // secants step off a set of points
		return estimate.Exact(value, typical), value != nil
	}
}

// checkDomain keeps the points at which all the problem's functions work.
func (a *auditor) checkDomain() {
	p := a.problem
	a.each(len(a.points), func(i int, key uint64) {
		eta := a.points[i]
		if !a.space.Confine(eta) ||
			!a.try("Drift", eta, func() bool { return a.walker(eta, p.X0).step(key, 0) }) ||
			p.V != nil && math.IsNaN(a.potential(eta, true)) ||
			p.MeanField != nil && a.evaluate("MeanField", p.MeanField, eta, true) == nil ||
			p.GradV != nil && a.evaluate("GradV", p.GradV, eta, true) == nil {
			a.points[i] = nil
		}
	})
	if a.points = slices.DeleteFunc(a.points, func(eta []float64) bool { return eta == nil }); len(a.points) == 0 {
		a.failEverywhere()
	}
}

// checkPurity refuses a drift with state of its own, which is Markov noise in
// disguise and unsafe to share. It runs before any second goroutine does.
func (a *auditor) checkPurity() {
	key := a.key()
	for _, eta := range a.points[:min(len(a.points), 16)] {
		old := a.walker(eta, a.problem.X0)
		a.try("Drift", nil, func() bool {
			for t := 0; t < 8 && a.err == nil; t++ {
				fresh := a.walker(eta, old.X)
				switch {
				case !old.step(key, t) || !fresh.step(key, t):
					return false
				case !slices.Equal(old.Eta, eta):
					a.err = errors.New("sa: the drift changed s.Eta: it must only write H to dst")
				case !slices.Equal(old.h, fresh.h) || !slices.Equal(old.X, fresh.X):
					a.err = errors.New("sa: the drift gave two results from one state and random stream: " +
						"draw only from s.Rand, and keep the chain's state in s.X (starting from Problem.X0), not in a captured variable or in s.Work")
				}
			}
			return true
		})
	}
}

func (a *auditor) failEverywhere() {
	if a.fault != nil {
		a.err = fmt.Errorf("sa: the problem fails all over the region (len(Eta0) = %d, len(X0) = %d, Work = %d): %s",
			a.dim, len(a.problem.X0), a.problem.Work, a.fault.evidence())
	}
}

// worstGap returns the coordinate in which a difference most exceeds its radius, and by what factor.
func worstGap(diff estimate.Vector) (at int, factor float64) {
	for i, gap := range diff.Value {
		if f := math.Abs(gap) / diff.Radius[i]; f > factor {
			at, factor = i, f
		}
	}
	return at, factor
}

// likelyCause names the mistake, if a wrong vector is a multiple of the right one.
func likelyCause(wrong, right []float64) string {
	factor := floats.Dot(wrong, right) / floats.Dot(right, right)
	rest := floats.AddScaledTo(make([]float64, len(wrong)), wrong, -factor, right)
	switch {
	case !(floats.Norm(rest, 2) < 0.1*floats.Norm(wrong, 2)):
		return ""
	case math.Abs(factor+1) < 0.1:
		return ": a wrong sign?"
	case len(wrong) > 1:
		return fmt.Sprintf(": a stray factor of %.3g?", factor)
	}
	return ""
}

// checkMeanField compares the oracle with the averaged drift, and with the chain's exact mean.
func (a *auditor) checkMeanField() {
	if a.problem.MeanField == nil {
		a.replaceMeanField()
		if a.meanField != nil {
			a.skip("MeanField", "not given: computed from the Chain")
		} else {
			margins := make([]float64, len(a.samples))
			for i, s := range a.samples {
				margins[i] = floats.Norm(s.stdErr, 2)
			}
			a.skip("MeanField", "not given: estimated at %d points, with a typical standard error of %.2g", len(a.samples), estimate.Median(margins))
		}
		return
	}
	oracle := a.field("MeanField", a.problem.MeanField)
	compare := func(eta []float64, mean estimate.Vector) (h []float64, at int, factor float64) {
		claimed, ok := oracle(eta)
		if !ok {
			return nil, 0, 0
		}
		diff := claimed.Minus(mean)
		floats.AddScaled(diff.Radius, 1e3, claimed.Radius) // an oracle may itself be a numerical solution
		at, factor = worstGap(diff)
		return claimed.Value, at, factor
	}
	for _, c := range a.chainPoints {
		if h, i, factor := compare(c.eta, estimate.Exact(c.Mean, a.reach)); factor > 1 {
			a.refute("MeanField", c.eta, "MeanField[%d] = %.4g, but the Chain's stationary mean is %.4g%s", i, h[i], c.Mean[i], likelyCause(h, c.Mean))
		}
	}
	trusted := a.trusted()
	for _, s := range a.lookAgain(largest(trusted, 2, func(s *sample) float64 {
		_, _, factor := compare(s.eta, a.average(s))
		return factor
	})) {
		if h, i, factor := compare(s.eta, a.average(s)); factor > 1 {
			cause := likelyCause(h, s.mean)
			if cause == "" && len(a.problem.X0) > 0 {
				cause = ": either it is wrong, or the chain does not reach its stationary law from X0"
			}
			a.refute("MeanField", s.eta, "MeanField[%d] = %.4g, but the drift averages %.4g ± %.2g%s", i, h[i], s.mean[i], s.stdErr[i], cause)
		}
	}
	switch a.meanField = oracle; {
	case a.report.Check("MeanField").Verdict == Refuted:
		a.replaceMeanField()
	case len(trusted)+len(a.chainPoints) == 0:
		a.skip("MeanField", "the chain is too slow for its averages to be trusted")
	default:
		a.pass("MeanField", "agrees with the averaged drift at %d points", max(len(trusted), len(a.chainPoints)))
	}
}

// replaceMeanField takes h from the chain where that is cheap, and otherwise leaves it to the samples.
func (a *auditor) replaceMeanField() {
	a.meanField, a.problem.MeanField = nil, nil
	if chain := a.chain; chain != nil && len(chain.States) <= 32 {
		a.problem.MeanField = func(dst, eta []float64) {
			if solution, err := chain.Poisson(eta); err != nil {
				vec.Fill(dst, math.NaN())
			} else {
				copy(dst, solution.Mean)
			}
		}
		a.meanField = a.field("the Chain's mean", a.problem.MeanField)
	}
}

// section is V along coordinate i through eta.
func (a *auditor) section(eta []float64, i int) func(float64) float64 {
	moved := slices.Clone(eta)
	return func(x float64) float64 {
		moved[i] = x
		return a.potential(moved, false)
	}
}

// checkGradient compares GradV with differences of V.
func (a *auditor) checkGradient() {
	p := a.problem
	switch {
	case p.V == nil && p.GradV == nil:
		a.skip("GradV", "neither V nor GradV is given")
		return
	case p.GradV == nil:
		a.skip("GradV", "not given: estimated by central differences of V, with a typical error of %.2g", a.replaceGradient())
		return
	}
	a.gradV = a.field("GradV", p.GradV)
	if p.V == nil {
		a.skip("GradV", "there is no V to compare it with")
		return
	}
	type partial struct {
		eta, grad []float64
		i         int
		slope     estimate.Slope
		factor    float64 // of the gap over what is allowed; NaN if V fails nearby
	}
	partials := make([]partial, min(max(a.scaled(512), 2*a.dim), len(a.points)*a.dim))
	a.each(len(partials), func(j int, _ uint64) {
		eta, i := a.points[j%len(a.points)], (j%len(a.points)+j/len(a.points))%a.dim
		if len(partials) <= 2*a.dim {
			i = j % a.dim
		}
		partials[j].factor = math.NaN()
		grad, ok := a.gradV(eta)
		if !ok {
			return
		}
		f, allowed := a.section(eta, i), 1e4*grad.Radius[i]
		slope := estimate.Difference(f, eta[i], f(eta[i]), 1e-5*a.space.Scale[i])
		if !(math.Abs(slope.Value-grad.Value[i]) <= allowed) {
			slope = estimate.Derivative(f, eta[i], a.space.Scale[i])
			allowed += 4 * slope.Radius
		}
		if finite(allowed) {
			partials[j] = partial{eta, grad.Value, i, slope, math.Abs(slope.Value-grad.Value[i]) / max(allowed, math.SmallestNonzeroFloat64)}
		}
	})
	switch worst := largest(partials, 1, func(p partial) float64 { return p.factor })[0]; {
	case worst.factor > 1:
		a.replaceGradient()
		cause := ""
		if right, ok := a.gradV(worst.eta); ok {
			cause = likelyCause(worst.grad, right.Value)
		}
		a.refute("GradV", worst.eta, "a wrong gradient: GradV[%d] = %.6g, but V has slope %.6g%s", worst.i, worst.grad[worst.i], worst.slope.Value, cause)
	case worst.eta == nil:
		a.skip("GradV", "V fails beside every point, so it has no differences")
	default:
		a.pass("GradV", "agrees with %d differences of V", len(partials))
	}
}

// replaceGradient takes ∇V from central differences, with steps tuned at a few
// points. It returns their typical error.
func (a *auditor) replaceGradient() float64 {
	steps, floors := make([]float64, a.dim), make([]float64, a.dim)
	a.each(a.dim, func(i int, _ uint64) {
		var tuned, radii []float64
		for _, eta := range a.points[:min(len(a.points), 7)] {
			if slope := estimate.Derivative(a.section(eta, i), eta[i], a.space.Scale[i]); finite(slope.Radius) {
				tuned, radii = append(tuned, slope.Step), append(radii, slope.Radius)
			}
		}
		steps[i], floors[i] = estimate.Median(tuned), estimate.Median(radii)
	})
	a.problem.GradV = nil
	a.gradV = func(eta []float64) (estimate.Vector, bool) {
		grad, v := estimate.Vector{Value: make([]float64, a.dim), Radius: make([]float64, a.dim)}, a.potential(eta, a.space.Lo != nil)
		for i, x := range eta {
			slope := estimate.Difference(a.section(eta, i), x, v, max(steps[i], 1e-11*math.Abs(x)))
			grad.Value[i], grad.Radius[i] = slope.Value, 2*(slope.Radius+floors[i])
		}
		return grad, firstNonFinite(grad.Radius) < 0 && finite(floats.Dot(grad.Value, grad.Value))
	}
	return floats.Norm(floors, 2)
}

// handOverOracles gives the report the oracles that the audit used.
func (a *auditor) handOverOracles() {
	r := a.report
	if r.MeanField = a.problem.MeanField; r.MeanField == nil {
		length := int(min(max(128, settleTimes*r.MixingTime), float64(a.longest())))
		r.MeanField = func(dst, eta []float64) {
			vec.Fill(dst, math.NaN())
			if s := a.simulate(plan{eta: eta, length: length}, hashOf(a.Seed, eta...)); s != nil {
				copy(dst, s.mean)
			}
		}
	}
	if r.GradV = a.problem.GradV; r.GradV == nil && a.gradV != nil {
		r.GradV = func(dst, eta []float64) {
			vec.Fill(dst, math.NaN())
			if grad, ok := a.gradV(eta); ok {
				copy(dst, grad.Value)
			}
		}
	}
}
