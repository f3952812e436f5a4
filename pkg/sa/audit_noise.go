package sa

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

// evidence is what the audit knows of a supremum.
type evidence struct {
	value   float64 // the estimate
	atLeast float64 // errors allowed for
	witness [][]float64
}

func secantEvidence(s estimate.Secant) evidence {
	// A short secant reaches just outside a set of points, where the slope may be a little larger.
	return evidence{s.Slope, s.Slope / (1 + 1e-3), [][]float64{s.From, s.To}}
}

// test refutes a check if the evidence exceeds the claim of that name.
func (a *auditor) test(check, name string, e evidence, what string) {
	if claim := a.Claims.of(name); e.atLeast > claim {
		a.find(check, Refuted, e.witness, "claimed %s = %.4g is too small: %s reaches %.4g", name, claim, what, e.value)
	}
}

// meanAt returns h at a sample's η: from the oracle, if there is one.
func (a *auditor) meanAt(s *sample) (estimate.Vector, bool) {
	if a.meanField != nil {
		return a.meanField(s.eta)
	}
	return a.average(s), s.settled()
}

// largestNoise returns the largest ‖H − h‖ in a sample.
func (a *auditor) largestNoise(s *sample) evidence {
	e := evidence{witness: [][]float64{s.eta}}
	h, trusted := a.meanAt(s)
	if !trusted {
		h = a.average(s)
	}
	for _, v := range s.far {
		size, atLeast, _ := estimate.Exact(v.h, a.reach).Minus(h).Norm()
		if e.value = max(e.value, size); trusted {
			e.atLeast = max(e.atLeast, atLeast/(1+1e-6))
		}
	}
	return e
}

// checkTails measures σ of A7, and looks for a variance too large for A4.
func (a *auditor) checkTails() {
	var sigma evidence
	bounded := a.chain != nil
	if bounded {
		a.solveWhereLoudest()
		value, eta := a.chainSup(chainPoint.noise)
		sigma = evidence{value, value / (1 + 1e-6), [][]float64{eta}}
	} else {
		bounded, sigma = a.sampleTails()
	}
	a.test("A7", "Sigma", sigma, "‖H − h‖")
	c, claim := &a.report.Constants, a.Claims.of("Sigma")
	switch {
	case bounded:
		c.Sigma = sigma.value
		a.pass("A7", "Sigma ≈ %.4g%s", c.Sigma, a.standing("Sigma"))
	case finite(claim) && sigma.atLeast <= claim && !a.heavy:
		c.Sigma = claim
		a.pass("A7", "‖H − h‖ reached %.4g%s", sigma.value, a.standing("Sigma"))
		a.warn("the samples show no end to the noise, so Sigma rests on the claim alone")
	case a.report.Theorem == Theorem1:
		a.skip("A7", "not needed, and no Sigma is credited: ‖H − h‖ reached %.4g, and its tail shows no end", sigma.value)
	default:
		a.skip("A7", "no Sigma is credited: ‖H − h‖ reached %.4g, and its tail shows no end; claim Sigma if you can prove one", sigma.value)
	}
	if a.report.Theorem == Theorem1 { // then PĤ = 0 and Ĥ = H − h
		c.L0, c.L1 = c.Sigma, 0
		a.test("A6", "L0", sigma, "‖Ĥ‖ = ‖H − h‖")
		a.skip("A6", "not needed: for a martingale difference L0 = Sigma and L1 = 0")
	}
}

// sampleTails draws at length where the noise is largest, and where its largest
// value stands out most from the rest.
func (a *auditor) sampleTails() (bounded bool, sigma evidence) {
	size := func(s *sample) float64 { return a.largestNoise(s).value }
	picked := slices.Compact(slices.Concat(largest(a.samples, 1, size),
		largest(a.samples, 1, func(s *sample) float64 { return size(s) / math.Sqrt(floats.Sum(s.variance)) })))
	if picked[0].length >= a.longest() {
		picked = picked[:1]
	}
	ends, heavy := make([]bool, len(picked)), make([]bool, len(picked))
	a.each(len(picked), func(i int, key uint64) {
		thin := int(math.Round(min(picked[i].time(), float64(a.longest()))))
		length := max(min(max(2048, 1024*thin), a.longest()), picked[i].length)
		s := a.simulate(plan{eta: picked[i].eta, length: length, keep: max(min(thin, length/64), length/4096)}, key)
		if picked[i] = s; s == nil {
			return
		}
		s.thorough, ends[i] = true, !s.memory.Stuck || a.report.Theorem == Theorem1
		sizes := make([]float64, len(s.kept[0]))
		for _, values := range s.kept {
			ends[i] = ends[i] && estimate.Bounded(values, chains)
			centre := estimate.Median(values[:min(len(values), 1024)])
			for t, v := range values {
				sizes[t] = max(sizes[t], math.Abs(v-centre))
			}
		}
		_, heavy[i] = estimate.TailIndex(sizes)
		heavy[i], s.kept = heavy[i] && !ends[i], nil
	})
	before := a.largestNoise(largest(a.samples, 1, size)[0])
	a.admit(picked)
	a.heavy, sigma = slices.Contains(heavy, true), a.largestNoise(largest(a.samples, 1, size)[0])
	if before.atLeast > sigma.atLeast {
		sigma = before
	}
	return !slices.Contains(ends, false) && (a.meanField != nil || len(a.trusted()) > 0), sigma
}

// conditionVariance samples again from the loudest state, if the noise is a
// martingale difference whose size depends on X: A4 is about the worst past.
func (a *auditor) conditionVariance() {
	if a.loudest == nil {
		return
	}
	again := make([]*sample, len(a.samples))
	a.each(len(again), func(i int, key uint64) {
		again[i] = a.simulate(plan{eta: a.samples[i].eta, length: max(a.scaled(256), 64), after: a.loudest}, key)
	})
	a.admit(again)
}

// varianceDemand is what a sample asks of A4. Only a second look is taken at its
// word, as the largest of many first looks would mostly measure their luck; and
// only if its error is small beside the least variance, which σ0² has to resolve.
func (a *auditor) varianceDemand(s *sample) estimate.Demand {
	h, ok := a.meanAt(s)
	if !ok {
		return estimate.Demand{}
	}
	norm, _, most := h.Norm()
	// Capping the largest values can only lower the mean, and keeps a heavy tail from hiding it.
	capped := slices.Sorted(slices.Values(s.variance))
	for i := chains - 2; i < chains; i++ {
		capped[i] = min(capped[i], 2*capped[chains-3])
	}
	e := MeanOf(capped)
	d := estimate.Demand{X: norm * norm, XMax: most * most, YMin: (e.Value - a.t*e.StdErr) * (1 - 1e-3)}
	if d.Y = d.YMin; s.thorough {
		least := math.Inf(1)
		for _, other := range a.samples {
			least = min(least, floats.Sum(other.variance)/chains)
		}
		d.Y = max(d.YMin, floats.Sum(s.variance)/chains-max(4*e.StdErr-least/20, 0))
	}
	return d
}

func (a *auditor) varianceDemands() (demands estimate.Demands) {
	for _, s := range a.samples {
		demands = append(demands, a.varianceDemand(s))
	}
	return demands
}

// sharpenVariance looks again where σ0² has to be largest for this σ1², in a box after a search.
func (a *auditor) sharpenVariance(slope float64) {
	excess := func(s *sample) float64 { d := a.varianceDemand(s); return d.YMin - slope*d.X }
	picked := largest(a.samples, 2, excess)
	if a.meanField != nil && (len(a.problem.X0) == 0 || a.loudest != nil) {
		key, from := a.key(), a.problem.X0
		if a.loudest != nil {
			from = a.loudest
		}
		// The same few draws at every η make a rough but steady surface to climb.
		trail := a.space.Climb(func(eta []float64) float64 {
			const draws = 128
			h, ok := a.meanField(eta)
			w, sum := a.walker(eta, from), 0.0
			if !ok || !a.try("Drift", eta, func() bool {
				for t := range draws {
					if copy(w.X, from); a.stop.Load() || !w.step(key, t) {
						return false
					}
					floats.Sub(w.h, h.Value)
					sum += floats.Dot(w.h, w.h)
				}
				return true
			}) {
				return math.NaN()
			}
			return sum/draws - slope*floats.Dot(h.Value, h.Value)
		}, picked[0].eta, a.calls()/4, streamOf(key))
		if s := a.simulate(plan{eta: trail[len(trail)-1], length: picked[0].length, after: a.loudest}, a.key()); s != nil && excess(s) > excess(picked[0]) {
			picked = append(picked, s)
		}
	}
	a.lookAgain(picked)
}

// sampleStillest samples where ‖h‖ is least, and so σ0² alone must cover the variance.
func (a *auditor) sampleStillest() {
	if len(a.probes) > 0 {
		eta := largest(a.probes, 1, func(p probe) float64 { return -floats.Norm(p.h.Value, 2) })[0].eta
		a.lookAgain([]*sample{{plan: plan{eta: eta, length: 64, after: a.loudest}}})
	}
}

// checkVariance gives the verdict on A4, once its constants are chosen.
func (a *auditor) checkVariance() {
	c, demands := &a.report.Constants, a.varianceDemands()
	if at := demands.Refute(a.Claims.of("Sigma0Sq"), a.Claims.of("Sigma1Sq")); at != nil {
		s := a.samples[at[0]]
		a.refute("A4", s.eta, "claimed %s is too small: E‖H − h‖² = %v where ‖h‖² = %.4g", a.Claims.list("Sigma0Sq", "Sigma1Sq"), MeanOf(s.variance), demands[at[0]].X)
	}
	if a.heavy {
		c.Sigma0Sq, c.Sigma1Sq = math.Inf(1), math.Inf(1)
		a.skip("A4", "no variance is credited: the tail of the noise is so heavy that it looks infinite")
		return
	}
	a.pass("A4", "Sigma0Sq ≈ %.4g with Sigma1Sq = %.4g%s", c.Sigma0Sq, c.Sigma1Sq, a.standing("Sigma0Sq", "Sigma1Sq"))
}
