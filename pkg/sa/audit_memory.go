package sa

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// classifyNoise tells martingale from Markov noise, and measures how it mixes.
func (a *auditor) classifyNoise() {
	if len(a.problem.X0) == 0 {
		a.skip("mixing", "not needed: the noise has no state")
		return
	}
	frozen := a.isFrozen()
	eta, evidence := a.samples[0].eta, "the drift depends on an X that never moves"
	if !frozen {
		eta, evidence = a.findMemory()
	}
	if eta == nil && a.report.Check("mixing").Verdict != Refuted {
		a.skip("mixing", "not needed: the next drift's mean does not seem to depend on X")
		return
	}
	a.report.Theorem = Theorem2Sharp
	switch claims := a.Claims.list("Sigma0Sq", "Sigma1Sq"); {
	case eta == nil:
		a.skip("A4", "the chain does not mix")
	case claims != "":
		a.refute("A4", eta, "claimed %s, but the noise is Markov, not i.i.d. or a martingale difference: %s", claims, evidence)
	default:
		a.skip("A4", "not needed, and not met: the noise is Markov, as %s", evidence)
	}
	if frozen && a.chain == nil {
		a.refute("mixing", eta, "the chain does not mix: X never left X0, yet the drift depends on it")
	}
	a.checkMixing()
	if a.report.Check("mixing").Verdict == Refuted {
		a.report.MixingTime = math.Inf(1)
	}
}

func (a *auditor) checkMixing() {
	if a.chain != nil && len(a.chain.States) <= maxEigenStates {
		time, eta := a.spectralTime()
		if a.report.MixingTime = time; !finite(time) {
			a.refute("mixing", eta, "the chain does not mix: it is periodic. Its Poisson equation has a solution all the same, which is what Theorem 2 needs")
		}
		a.pass("mixing", "mixing time %.3g, from the kernel's second eigenvalue", time)
		return
	}
	slowest := largest(a.samples, 1, (*sample).time)[0]
	if slowest.length < a.longest() {
		if again := a.lookAgain([]*sample{slowest}); len(again) > 0 {
			slowest = again[0]
		}
	}
	// Before a chain is called stuck, one of few coordinates is given longer still.
	if longer := min(16/(a.dim+len(a.problem.X0)), 8); slowest.memory.Stuck && longer > 1 {
		if again := a.simulate(plan{eta: slowest.eta, length: longer * a.longest()}, a.key()); again != nil {
			slowest = again
		}
	}
	m := slowest.memory
	switch a.report.MixingTime = slowest.time(); {
	case m.Stuck && slowest.length >= a.longest() && a.chain == nil:
		a.refute("mixing", slowest.eta, "the chain does not mix within %d steps: the drift's autocorrelation is still %.2g there, and not falling, so it is stuck, wandering off or periodic", m.Lag, m.Level)
	case m.Time*settleTimes > float64(a.longest()) || !slowest.settled():
		a.skip("mixing", "at η = %s the mixing time is over %d, too long to measure well: raise AuditSettings.Effort", brief(slowest.eta), min(slowest.length, a.longest())/settleTimes)
	case slowest.tooShort():
		a.pass("mixing", "mixing time ≈ %.3g, from the drift's autocorrelations; a part of X is slower, so the true time may be far longer", slowest.time())
	default:
		a.pass("mixing", "mixing time ≈ %.3g, from autocorrelations", slowest.time())
	}
}

// isFrozen reports whether X never moves although the drift reads it. Other
// values of X are guesses, so a failure at one of them shows nothing.
func (a *auditor) isFrozen() bool {
	x0 := a.problem.X0
	if slices.ContainsFunc(a.samples, func(s *sample) bool { return s.moved }) ||
		slices.ContainsFunc(a.starts, func(x []float64) bool { return !slices.Equal(x, x0) }) {
		return false
	}
	key := a.key()
	for _, s := range a.samples {
		for _, shift := range []float64{1, -1} {
			here, there := a.walker(s.eta, x0), a.walker(s.eta, x0)
			floats.AddConst(shift, there.X)
			if a.try("Drift", nil, func() bool { return here.step(key, 0) && there.step(key, 0) }) && !slices.Equal(here.h, there.h) {
				return true
			}
		}
	}
	return false
}

// contrast compares the drift one step after the state x and one step after y.
type contrast struct {
	eta, x, y           []float64
	mean, stdErr, reach []float64 // of the difference
	power               float64   // the mean of ‖H‖² after x, over that after y
}

// compare makes the draws of a contrast in pairs with the same random numbers,
// so that a drift that ignores X differs by exactly 0.
func (a *auditor) compare(c contrast, draws int, key uint64) contrast {
	c.mean, c.stdErr, c.reach = make([]float64, a.dim), make([]float64, a.dim), make([]float64, a.dim)
	u, v := a.walker(c.eta, c.x), a.walker(c.eta, c.y)
	var afterX, afterY float64
	if !a.try("Drift", c.eta, func() bool {
		for t := range draws {
			copy(u.X, c.x)
			copy(v.X, c.y)
			if a.stop.Load() || !u.step(key, t) || !v.step(key, t) {
				return false
			}
			for i := range u.h {
				diff := u.h[i] - v.h[i]
				c.mean[i], c.stdErr[i], c.reach[i] = c.mean[i]+diff, c.stdErr[i]+diff*diff, max(c.reach[i], math.Abs(diff))
			}
			afterX, afterY = afterX+floats.Dot(u.h, u.h), afterY+floats.Dot(v.h, v.h)
		}
		return true
	}) {
		clear(c.mean)
	}
	n := float64(draws)
	for i := range c.mean {
		c.mean[i] /= n
		c.stdErr[i] = math.Sqrt(max(c.stdErr[i]/n-c.mean[i]*c.mean[i], 0) / (n - 1))
	}
	c.power = afterX / afterY
	return c
}

// findMemory looks for two states after which the drift has different means,
// which no martingale difference has. It returns a nil η if it finds none.
func (a *auditor) findMemory() (eta []float64, evidence string) {
	if a.chain != nil {
		return a.exactMemory()
	}
	var contrasts []contrast
	for _, s := range append(largest(a.samples, 4, (*sample).time), a.samples[:min(len(a.samples), 12)]...) {
		for _, v := range append(s.extremes(6), visit{x: a.problem.X0}) {
			contrasts = append(contrasts, contrast{eta: s.eta, x: v.x, y: s.last[0].x})
		}
	}
	draws := max(a.scaled(512), 128)
	gap := func(c contrast) (at int, factor float64) {
		for i, mean := range c.mean {
			if f := math.Abs(mean) / (a.margin(c.stdErr[i], max(c.reach[i], a.reach[i]), float64(32*draws)) + 1e-9*math.Abs(a.samples[0].mean[i])); f > factor {
				at, factor = i, f
			}
		}
		return at, factor
	}
	a.each(len(contrasts), func(i int, key uint64) { contrasts[i] = a.compare(contrasts[i], draws, key) })
	if loud := largest(contrasts, 1, func(c contrast) float64 { return c.power })[0]; loud.power > 1 {
		a.loudest = loud.x
	}
	suspects := largest(contrasts, 3, func(c contrast) float64 { _, factor := gap(c); return factor })
	a.each(len(suspects), func(i int, key uint64) { suspects[i] = a.compare(suspects[i], 32*draws, key) })
	for _, c := range suspects {
		if i, factor := gap(c); factor > 1 {
			return c.eta, differentMeans(i, c.mean[i], c.x, c.y)
		}
	}
	return nil, ""
}

// exactMemory is findMemory for a finite chain, where PĤ = 0 says that there is none.
func (a *auditor) exactMemory() (eta []float64, evidence string) {
	var loudest float64
	for _, c := range a.chainPoints {
		kernel, noise := a.kernelAt(c.eta), c.noise()
		if kernel == nil {
			continue
		}
		var next, power mat.Dense
		next.Mul(kernel, noise)
		for i := range a.dim {
			means := mat.Col(nil, i, &next)
			hi, lo := floats.MaxIdx(means), floats.MinIdx(means)
			if means[hi]-means[lo] > 1e-9*(floats.Norm(mat.Col(nil, i, noise), math.Inf(1))+math.Abs(c.Mean[i])) {
				return c.eta, differentMeans(i, means[hi]-means[lo], a.chain.States[hi], a.chain.States[lo])
			}
		}
		noise.MulElem(noise, noise)
		power.Mul(kernel, noise)
		for i, x := range a.chain.States {
			if v := floats.Sum(power.RawRowView(i)); v > loudest {
				loudest, a.loudest = v, x
			}
		}
	}
	return nil, ""
}

func differentMeans(i int, gap float64, x, y []float64) string {
	return fmt.Sprintf("the mean of the next H[%d] differs by %.3g between X = %s and X = %s", i, math.Abs(gap), brief(x), brief(y))
}

// extremes returns up to n distinct states of a sample: the one with the largest
// noise, and then each time the one whose X is farthest from those chosen.
func (s *sample) extremes(n int) []visit {
	visits := slices.Concat(s.far, s.last)
	chosen := largest(visits, 1, func(v visit) float64 { return floats.Distance(v.h, s.mean, 2) })
	apart := func(v visit) float64 {
		least := math.Inf(1)
		for _, c := range chosen {
			least = min(least, floats.Distance(v.x, c.x, 2))
		}
		return least
	}
	for len(chosen) < n {
		next := largest(visits, 1, apart)[0]
		if apart(next) == 0 {
			break
		}
		chosen = append(chosen, next)
	}
	return chosen
}
