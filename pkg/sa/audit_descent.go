package sa

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

// refuteClaim tests the claims on a pair of constants, and returns the probes that refute them.
func (a *auditor) refuteClaim(of func(probe) estimate.Demand, intercept, slope string) (witness [][]float64, first estimate.Demand) {
	demands := a.demands(of)
	if exact := a.meanField != nil && a.problem.GradV != nil; exact && !finite(a.Claims.of(slope)) {
		// No slope helps where a sizeable demand meets an X that is 0 but for rounding.
		sizeable := 1e-4 * demands.Intercept(0)
		for i, d := range demands {
			if d.XMax >= 2*d.X && d.YMin > a.Claims.of(intercept)+sizeable {
				demands[i].XMax = min(d.XMax, 0)
			}
		}
	}
	at := demands.Refute(a.Claims.of(intercept), a.Claims.of(slope))
	if at == nil {
		return nil, first
	}
	for _, i := range at {
		witness = append(witness, a.probes[i].eta)
	}
	return witness, demands[at[0]]
}

// checkDescent gives the verdict on A1, once its constants are chosen.
func (a *auditor) checkDescent() {
	c, demands := &a.report.Constants, a.demands(probe.descent)
	cause := ""
	var uphill, downhill float64
	for _, d := range demands {
		uphill, downhill = max(uphill, -d.XMax), max(downhill, d.X)
	}
	mostlyUphill := uphill > 10*downhill
	if mostlyUphill {
		cause = "; hardly any step leads downhill: a bias, an unstable field, or a wrong sign? (the update is η − γ·H)"
	}
	if witness, d := a.refuteClaim(probe.descent, "C0", "C1"); witness != nil {
		if cause == "" && a.Claims.of("C0") == 0 && (d.XMax <= 0 || !finite(a.Claims.of("C1"))) {
			cause = ": the field is biased"
		}
		a.find("A1", Refuted, witness, "claimed %s fails: ‖h‖² = %.4g where ⟨∇V, h⟩ = %.4g%s; C0 ≈ %.4g with C1 = %.4g would do",
			a.Claims.list("C0", "C1"), d.Y, d.X, cause, c.C0, c.C1)
	}
	// On a bounded region some C0 always does, so without a claim that stands,
	// A1 is taken to mean: with a C0 that says something.
	if !finite(a.Claims.of("C0")) || a.report.Check("A1").Verdict == Refuted {
		if eta, why := a.findAscent(demands.Intercept(0), mostlyUphill); eta != nil {
			a.refute("A1", eta, "%s%s", why, cause)
			c.C0, c.C1 = math.Inf(1), math.Inf(1)
			return
		}
	}
	a.pass("A1", "%s%s", a.describePair(demands, "C0", "C1", c.C0, c.C1), cause)
}

// describePair also gives a pair without an intercept, if there is one: the
// bound may well prefer an intercept that the problem does not need.
func (a *auditor) describePair(demands estimate.Demands, interceptName, slopeName string, intercept, slope float64) string {
	text := fmt.Sprintf("%s ≈ %.4g with %s = %.4g", interceptName, intercept, slopeName, slope)
	if last := slices.Max(demands.Slopes()); intercept > 0 && a.meanField != nil && demands.Intercept(last) == 0 {
		text += fmt.Sprintf(", or 0 with %.4g", last)
	}
	return text + a.standing(interceptName, slopeName)
}

// findAscent looks for a point from which the mean dynamics climb away, or for a
// field that points the wrong way throughout. Where the mean step raises V,
// C0 ≥ ‖h‖² whatever C1 is. That alone is no fault: near its limit a biased field
// climbs too, but there h fades as the climb steepens.
func (a *auditor) findAscent(top float64, mostlyUphill bool) (eta []float64, why string) {
	uphill := func(p probe) float64 {
		if d := p.descent(); d.XMax < 0 {
			return d.Y
		}
		return 0
	}
	worst := largest(a.probes, 1, uphill)[0]
	if uphill(worst) > 0.01*top && a.escapes(worst, func(p probe) bool { return uphill(p) > 100*top }) {
		return worst.eta, "the mean dynamics diverge: from the witness they climb V until ‖h‖² is 100 times its largest value in the region, so no C0 will do"
	}
	steepest := largest(a.probes, 1, func(p probe) float64 { return -p.descent().XMax })[0]
	if mostlyUphill && uphill(steepest) > top/2 && slices.ContainsFunc(a.probes, func(p probe) bool { return p.descent().Y < top/4 }) {
		return steepest.eta, fmt.Sprintf("the mean step raises V most where ‖h‖² is large, %.4g, so C0 must be that large and bounds nothing", uphill(steepest))
	}
	return nil, ""
}

// escapes follows dη/dt = −h, out of the region if need be, and reports whether it gets far.
func (a *auditor) escapes(p probe, far func(probe) bool) bool {
	defer func(fault *Check) { a.fault = fault }(a.fault) // a failure out there is no fault
	start, key := a.points[0], a.key()
	for step := range 120 {
		var speed, gone float64 // in widths of the region
		for i, scale := range a.space.Scale {
			speed, gone = max(speed, math.Abs(p.h.Value[i])/scale), max(gone, math.Abs(p.eta[i]-start[i])/scale)
		}
		s := &sample{plan: plan{eta: floats.AddScaledTo(make([]float64, a.dim), p.eta, -0.1*(0.5+gone)/speed, p.h.Value), length: 256}}
		if firstNonFinite(s.eta) >= 0 || a.space.Project != nil && !a.space.Project(s.eta) {
			return false
		}
		if a.meanField == nil {
			if s = a.simulate(s.plan, subkey(key, step)); s == nil {
				return false
			}
		}
		var ok bool
		if p, ok = a.probeAt(s); !ok || far(p) || p.descent().X > 0 && step > 20 {
			return ok && far(p)
		}
	}
	return false
}

// checkSteepness gives the verdict on A2, once its constants are chosen.
func (a *auditor) checkSteepness() {
	if witness, d := a.refuteClaim(probe.steepness, "D0", "D1"); witness != nil {
		a.find("A2", Refuted, witness, "claimed %s fails: ‖∇V‖ = %.4g where ‖h‖ = %.4g", a.Claims.list("D0", "D1"), d.Y, d.X)
	}
	c := a.report.Constants
	a.pass("A2", "%s", a.describePair(a.demands(probe.steepness), "D0", "D1", c.D0, c.D1))
}
