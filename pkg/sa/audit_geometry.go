package sa

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

const noLyapunov = "it needs V or GradV: try the loss, or ‖η − η*‖²/2 for a root η*"

// probe is h and ∇V at one η.
type probe struct {
	eta     []float64
	h, grad estimate.Vector
}

// descent is what the probe asks of A1: c0 + c1·⟨∇V, h⟩ ≥ ‖h‖².
func (p probe) descent() estimate.Demand {
	norm, least, _ := p.h.Norm()
	dot, radius := p.grad.Dot(p.h)
	return estimate.Demand{X: dot, Y: norm * norm, XMax: dot + radius, YMin: least * least}
}

// steepness is what the probe asks of A2: d0 + d1·‖h‖ ≥ ‖∇V‖.
func (p probe) steepness() estimate.Demand {
	h, _, most := p.h.Norm()
	grad, least, _ := p.grad.Norm()
	return estimate.Demand{X: h, Y: grad, XMax: most, YMin: least}
}

func (a *auditor) demands(of func(probe) estimate.Demand) estimate.Demands {
	demands := make(estimate.Demands, len(a.probes))
	for i, p := range a.probes {
		demands[i] = of(p)
	}
	return demands
}

// calls is the budget of one search. It shrinks where a gradient costs 2d values of V.
func (a *auditor) calls() int {
	calls := min(300+50*a.dim, 1200, 100_000/a.dim)
	if a.problem.GradV == nil && a.gradV != nil {
		calls = min(calls, 4000/a.dim)
	}
	return max(a.scaled(calls), 16)
}

// probeAt takes h from the oracle, or else from the sample.
func (a *auditor) probeAt(s *sample) (p probe, ok bool) {
	p.eta = s.eta
	if p.h, ok = a.meanAt(s); ok && a.gradV != nil {
		p.grad, ok = a.gradV(s.eta)
	}
	return p, ok
}

func samplesAt(points [][]float64) []*sample {
	samples := make([]*sample, len(points))
	for i, eta := range points {
		samples[i] = &sample{plan: plan{eta: eta}}
	}
	return samples
}

// probesAt leaves out the samples at which an oracle fails.
func (a *auditor) probesAt(samples []*sample) []probe {
	probes := make([]probe, len(samples))
	a.each(len(samples), func(i int, _ uint64) {
		if p, ok := a.probeAt(samples[i]); ok {
			probes[i] = p
		}
	})
	return slices.DeleteFunc(probes, func(p probe) bool { return p.eta == nil })
}

// probeRegion collects the points on which A1 and A2 are judged, and seeks out the worst.
func (a *auditor) probeRegion() {
	if a.meanField != nil {
		a.probes = a.probesAt(samplesAt(a.points))
	} else {
		a.probes = a.probesAt(a.trusted())
	}
	goals := []func(probe) float64{func(p probe) float64 { return -floats.Norm(p.h.Value, 2) }}
	if a.gradV != nil {
		goals = append(goals, func(p probe) float64 { return floats.Norm(p.h.Value, 2) },
			a.againstClaim(probe.descent, "C0", "C1"), a.againstClaim(probe.steepness, "D0", "D1"))
		a.measureDrop()
	}
	a.seek(goals...)
}

// againstSlope scores a probe by the intercept that it needs with a slope.
func againstSlope(of func(probe) estimate.Demand, slope float64) func(probe) float64 {
	return func(p probe) float64 { d := of(p); return d.Y - slope*d.X }
}

// againstClaim is againstSlope for a claimed slope. Without one it scores the slope
// that a probe needs with the claimed intercept, or 0: as an angle, which goes
// on growing where no slope will do.
func (a *auditor) againstClaim(of func(probe) estimate.Demand, intercept, slope string) func(probe) float64 {
	if claim := a.Claims.of(slope); finite(claim) {
		return againstSlope(of, claim)
	}
	unit, given := a.demands(of).Unit(), a.Claims.of(intercept)
	if !finite(given) {
		given = 0
	}
	return func(p probe) float64 {
		d := of(p)
		if d.YMin <= given {
			return d.YMin - given
		}
		return math.Atan2(d.YMin-given, unit*d.X)
	}
}

// seek adds probes that score higher on each goal: by searching if h has an oracle,
// and otherwise by a second look at the best so far.
func (a *auditor) seek(goals ...func(probe) float64) {
	if len(a.probes) == 0 {
		return
	}
	if a.meanField == nil {
		var picked []*sample
		for _, goal := range goals {
			eta := largest(a.probes, 1, goal)[0].eta
			if i := slices.IndexFunc(a.samples, func(s *sample) bool { return slices.Equal(s.eta, eta) }); !slices.Contains(picked, a.samples[i]) {
				picked = append(picked, a.samples[i])
			}
		}
		a.lookAgain(picked)
		if probes := a.probesAt(a.trusted()); len(probes) > 0 {
			a.probes = probes
		}
		return
	}
	found := make([][][]float64, len(goals))
	a.each(len(goals), func(i int, key uint64) {
		trail := a.space.Climb(func(eta []float64) float64 {
			if p, ok := a.probeAt(&sample{plan: plan{eta: eta}}); ok {
				return goals[i](p)
			}
			return math.NaN()
		}, largest(a.probes, 1, goals[i])[0].eta, a.calls(), streamOf(key))
		for j := len(trail) - 1; j > 0; j -= 1 + len(trail)/16 {
			found[i] = append(found[i], trail[j])
		}
	})
	a.probes = append(a.probes, a.probesAt(samplesAt(slices.Concat(found...)))...)
}

// measureDrop estimates V0n as V(η_0) less the least V in the region. Without V it integrates GradV.
func (a *auditor) measureDrop() {
	start, points, calls := a.problem.Eta0, a.points, a.calls()
	drop := func(eta []float64) float64 { return -a.potential(eta, true) }
	if a.problem.V == nil {
		points, calls = points[:min(len(points), 64)], calls/8
		drop = func(eta []float64) float64 {
			way := floats.SubTo(make([]float64, a.dim), start, eta)
			return quad.Fixed(func(t float64) float64 {
				grad := a.evaluate("GradV", a.problem.GradV, floats.AddScaledTo(make([]float64, a.dim), eta, t, way), false)
				if grad == nil {
					return math.NaN()
				}
				return floats.Dot(grad, way)
			}, 0, 1, 12, quad.Legendre{}, 0)
		}
	}
	trail := a.space.Climb(drop, largest(points, 1, drop)[0], calls, streamOf(a.key()))
	if v0n := max(drop(trail[len(trail)-1])-drop(start), 0); finite(v0n) {
		a.report.Constants.V0n = v0n
	}
}

// checkSmoothness measures and tests L of A3.
func (a *auditor) checkSmoothness() {
	if a.gradV == nil {
		a.skip("A3", noLyapunov)
		return
	}
	secant := a.space.Lipschitz(a.gradV, true, a.points, 3*a.calls(), streamOf(a.key()))
	l := secantEvidence(secant)
	switch {
	case secant.From == nil:
		a.skip("A3", "the region has no room for a difference of ∇V")
	case secant.Jump || a.problem.GradV == nil && a.hasKink(secant):
		a.find("A3", Refuted, l.witness, "∇V jumps: V has a kink, so no L will do")
	default:
		a.report.Constants.L = l.value
		a.test("A3", "L", l, "the slope of ∇V")
		a.pass("A3", "L ≈ %.4g%s", l.value, a.standing("L"))
	}
}

// hasKink looks at V itself along a secant, since differences of V round a kink off.
func (a *auditor) hasKink(s estimate.Secant) bool {
	way := floats.SubTo(make([]float64, a.dim), s.To, s.From)
	return estimate.Kink(func(t float64) float64 {
		return a.potential(floats.AddScaledTo(make([]float64, a.dim), s.From, t, way), false)
	})
}
