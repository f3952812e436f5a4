package sa

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

// checkPoisson measures and tests the constants of A6.
func (a *auditor) checkPoisson() {
	r := a.report
	var l0, l0Sharp, l1 evidence
	how := "exact at each η"
	switch {
	case r.Theorem == Theorem1:
		return
	case a.chain != nil:
		l0, l0Sharp, l1 = a.exactPoisson()
	case r.Check("mixing").Verdict != NotRefuted:
		a.skip("A6", "it cannot be simulated unless the chain is seen to mix")
		return
	default:
		l0, l0Sharp, l1 = a.simulatePoisson()
		how = "simulated"
	}
	if l0.witness == nil {
		a.skip("A6", "the chain is too slow, or failed, while it was being simulated")
		return
	}
	a.test("A6", "L0", l0, "‖Ĥ‖")
	a.test("A6", "L0", l0Sharp, "‖PĤ‖")
	a.test("A6", "L0Sharp", l0Sharp, "‖PĤ‖")
	a.test("A6", "L1", l1, "the slope of PĤ")
	switch c := &r.Constants; {
	case math.IsInf(l1.value, 1):
		a.find("A6", Refuted, l1.witness, "PĤ jumps as η moves, so no L1 will do")
	case !finite(c.Sigma):
		a.skip("A6", "no constants are credited without Sigma: ‖Ĥ‖ reached %.4g, ‖PĤ‖ %.4g and its slope %.4g", l0.value, l0Sharp.value, l1.value)
	default:
		c.L0, c.L0Sharp, c.L1 = max(l0.value, l0Sharp.value), l0Sharp.value, l1.value
		a.pass("A6", "L0 ≈ %.4g, L0Sharp ≈ %.4g, L1 ≈ %.4g (%s)%s", c.L0, c.L0Sharp, c.L1, how, a.standing("L0", "L0Sharp", "L1"))
	}
}

// poissonJob asks for PĤ at a sample's η and a state or, if other is set, for
// its change between that η and other.
type poissonJob struct {
	*sample
	from  visit
	other []float64
	next  [][]float64 // the answer of each of the independent chains; nil on failure
}

// simulatePoisson screens pairs of η and X twice, and then measures the largest afresh.
func (a *auditor) simulatePoisson() (l0, l0Sharp, l1 evidence) {
	trusted := a.trusted()
	if len(trusted) == 0 {
		return l0, l0Sharp, l1
	}
	horizon := int(6*a.report.MixingTime) + 2
	budget := a.scaled(min(600_000, 3_000_000/a.dim)) / (chains * horizon) // rounds of all chains, for each kind of job
	count := min(max(budget/4, 3), 64)
	rounds := min(max(budget/count, 1), a.scaled(16))
	run := func(jobs []poissonJob, rounds int) []poissonJob {
		a.each(len(jobs), func(i int, key uint64) { jobs[i].next = a.poissonSums(jobs[i], horizon, rounds, key) })
		return jobs
	}
	// Half of the points are the likeliest, with large noise; half are any.
	picked := largest(trusted, count/8+1, func(s *sample) float64 { return a.largestNoise(s).value })
	var levels, slopes []poissonJob
	for i, s := range slices.Concat(picked, trusted[:len(picked)]) {
		states := 4
		if i < 3 {
			states = max(count/4, 4)
		}
		for _, v := range s.extremes(states) {
			levels = append(levels, poissonJob{sample: s, from: v})
		}
	}
	rng := streamOf(a.key())
	for i := 0; i < count/2+2 && len(a.points) > 1; i++ {
		s := trusted[i%len(trusted)]
		states := s.extremes(2)
		if other := a.toward(s.eta, a.points[rng.IntN(len(a.points))]); other != nil {
			slopes = append(slopes, poissonJob{sample: s, from: states[i%len(states)], other: other})
		}
	}
	best := func(jobs []poissonJob, withNoise bool) (top evidence) {
		size := func(j poissonJob) float64 { return a.poissonSize(j, withNoise).value }
		jobs = run(largest(jobs, count/8+2, size), 4*rounds)
		for _, j := range run(largest(jobs, 2, size), min(max(budget/8, 4), a.scaled(128))) {
			if e := a.poissonSize(j, withNoise); e.value >= top.value {
				top = e
			}
		}
		return top
	}
	run(levels, rounds)
	run(slopes, rounds)
	return best(levels, true), best(levels, false), best(slopes, false)
}

// toward returns a point up to an eighth of the region's width from eta, on the
// way to target: near enough for a local slope, far enough to show above the
// noise. Outside a box the way may leave the region, so it returns target.
func (a *auditor) toward(eta, target []float64) []float64 {
	if a.space.Lo != nil {
		var widths float64
		for i, scale := range a.space.Scale {
			widths = max(widths, math.Abs(target[i]-eta[i])/scale)
		}
		way := floats.SubTo(make([]float64, a.dim), target, eta)
		if target = floats.AddScaledTo(make([]float64, a.dim), eta, 1/max(8*widths, 1), way); !a.space.Confine(target) {
			return nil
		}
	}
	if slices.Equal(eta, target) {
		return nil
	}
	return target
}

// poissonSums estimates PĤ(x) = Σ_{t≥1} E[H(X_t) − H(Y_t)], where X starts at x and
// Y is stationary. Both use the same random numbers, so the terms end when they meet.
func (a *auditor) poissonSums(j poissonJob, horizon, rounds int, key uint64) [][]float64 {
	sums := make([][]float64, chains)
	add := func(sum, eta, start []float64, weight float64, key uint64) bool {
		x, y := a.walker(eta, start), a.walker(eta, start)
		for t := -horizon; t < rounds*horizon; t++ { // Y first forgets the η that it was sampled under
			if t >= 0 && t%horizon == 0 {
				copy(x.X, j.from.x)
			}
			apart := t >= 0 && !slices.Equal(x.X, y.X)
			if a.stop.Load() || !y.step(key, t) || apart && !x.step(key, t) {
				return false
			}
			if !apart {
				copy(x.X, y.X)
				continue
			}
			for i := range sum {
				sum[i] += weight * (x.h[i] - y.h[i])
			}
		}
		return true
	}
	if !a.try("Drift", j.eta, func() bool {
		for c := range sums {
			sums[c] = make([]float64, a.dim)
			weight, start := 1/float64(rounds), j.last[c].x
			if !add(sums[c], j.eta, start, weight, subkey(key, c)) || j.other != nil && !add(sums[c], j.other, start, -weight, subkey(key, c)) {
				return false
			}
		}
		return true
	}) {
		return nil
	}
	return sums
}

// poissonSize returns the length of a job's answer, with H − h added for Ĥ itself.
func (a *auditor) poissonSize(j poissonJob, withNoise bool) evidence {
	h, ok := a.meanAt(j.sample)
	if j.next == nil || !ok {
		return evidence{}
	}
	v, column := estimate.Vector{Value: make([]float64, a.dim), Radius: make([]float64, a.dim)}, make([]float64, chains)
	var chance float64 // what the errors add to the squared length
	for i := range v.Value {
		for c := range column {
			column[c] = j.next[c][i]
		}
		e := MeanOf(column)
		v.Value[i], v.Radius[i], chance = e.Value, a.t*e.StdErr+0.01*j.reach[i], chance+e.StdErr*e.StdErr
	}
	if withNoise {
		v = v.Minus(h.Minus(estimate.Exact(j.from.h, a.reach)))
	}
	size, atLeast, _ := v.Norm()
	e := evidence{math.Sqrt(max(size*size-chance, 0)), 0.95 * atLeast, [][]float64{j.eta}} // 5% for the terms past the horizon
	if j.other != nil {
		distance := floats.Distance(j.eta, j.other, 2)
		return evidence{e.value / distance, e.atLeast / distance, [][]float64{j.eta, j.other}}
	}
	return e
}
