package sa

import (
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

const (
	maxAuditStates = 1000 // of a Chain that is solved; a larger one is simulated
	maxEigenStates = 200  // of a Chain whose spectrum is computed
)

// chainPoint is the exact solution of the Poisson equation at one η.
type chainPoint struct {
	eta []float64
	*PoissonSolution
}

// solves is how many Poisson equations a stage may solve, at about equal cost for any size.
func (a *auditor) solves() int {
	n, d := float64(len(a.chain.States)), float64(a.dim)
	return max(a.scaled(int(min(3e8/(n*n*(n/2+50+4*d)+100*n*d), 1500))), 2)
}

// checkChain compares the Chain with the Drift, and solves it over the region.
func (a *auditor) checkChain() {
	chain := a.problem.Chain
	switch {
	case chain == nil:
		a.skip("Chain", "not given")
		return
	case len(chain.States) > maxAuditStates:
		a.skip("Chain", "it has %d states, and the audit solves up to %d: the noise is simulated instead", len(chain.States), maxAuditStates)
		return
	case chain.Kernel == nil || chain.H == nil || len(chain.States) == 0 ||
		slices.ContainsFunc(chain.States, func(x []float64) bool { return len(x) != len(a.problem.X0) }):
		a.err = errors.New("sa: Problem.Chain needs a Kernel, an H, and States that each have the length of Problem.X0")
		return
	}
	a.chain = chain
	const rows = 64
	n, key := len(chain.States), a.key()
	states := streamOf(key).Perm(n)
	for j := 0; j < rows && a.report.Check("Chain").Verdict != Refuted; j++ {
		eta := a.points[j/min(n, 8)%len(a.points)]
		if kernel := a.kernelAt(eta); kernel != nil {
			a.try("Drift or Chain.H", eta, func() bool { return a.compareRow(eta, states[j%n], kernel, rows, subkey(key, j)) })
		}
	}
	if a.report.Check("Chain").Verdict != Refuted {
		a.solveChain()
	}
	if a.pass("Chain", "agrees with the drift's moves from %d pairs of η and X", rows); a.chainPoints == nil {
		a.chain = nil
	}
}

// compareRow tests one row of the kernel against moves of the drift. By Chernoff's
// bound a right probability p shows a frequency f with chance below 2·exp(−draws·KL(f‖p)).
func (a *auditor) compareRow(eta []float64, from int, kernel *mat.Dense, rows int, key uint64) bool {
	states, draws := a.chain.States, max(a.scaled(1024), 256)
	w, counts, h := a.walker(eta, states[from]), make([]float64, len(states)), make([]float64, a.dim)
	for t := range draws {
		if copy(w.X, states[from]); a.stop.Load() || !w.step(key, t) {
			return false
		}
		to := slices.IndexFunc(states, func(x []float64) bool { return floats.EqualApprox(x, w.X, 1e-12) })
		if to < 0 {
			a.refute("Chain", eta, "the drift moves from X = %s to %s, which is not among the States", brief(states[from]), brief(w.X))
			return true
		}
		if counts[to]++; counts[to] <= 2 {
			clear(h)
			if a.chain.H(h, w.Eta, w.X); !(floats.Distance(h, w.h, 2) <= 1e-9*(floats.Norm(h, 2)+floats.Norm(w.h, 2))+1e-14*floats.Norm(eta, 2)) {
				a.refute("Chain", eta, "at X = %s Chain.H is %s, but the drift is %s%s", brief(w.X), brief(h), brief(w.h), likelyCause(w.h, h))
				return true
			}
		}
	}
	surprise := func(f, p float64) float64 {
		if f == 0 {
			return 0
		}
		return f * math.Log(f/max(p, 0))
	}
	for to, count := range counts {
		f, p := count/float64(draws), kernel.At(from, to)
		if float64(draws)*(surprise(f, p)+surprise(1-f, 1-p)) > math.Log(float64(2*rows*len(states))/falseAlarm) {
			a.refute("Chain", eta, "the kernel moves from X = %s to %s with probability %.3g, but the drift did so in %.0f of %d steps", brief(states[from]), brief(states[to]), p, count, draws)
		}
	}
	return true
}

// solveChain fills chainPoints, unless the chain is invalid or reducible somewhere.
func (a *auditor) solveChain() {
	points := make([]chainPoint, min(len(a.points), max(a.solves()/4, 2)))
	failures := make([]error, len(points))
	a.each(len(points), func(i int, _ uint64) {
		points[i].eta = a.points[i]
		points[i].PoissonSolution, failures[i] = a.chain.Poisson(slices.Clone(a.points[i]))
	})
	for i, err := range failures {
		switch {
		case err != nil && a.isReducible(points[i].eta):
			a.refute("mixing", points[i].eta, "the chain does not mix: its kernel has several closed classes, so the mean field depends on the start")
			return
		case err != nil:
			a.refute("Chain", points[i].eta, "%v", err)
			return
		}
	}
	a.chainPoints = points
}

// solveWhereLoudest adds the points with the largest sampled noise, as a large
// chain can be solved at too few points to come upon them.
func (a *auditor) solveWhereLoudest() {
	for _, s := range largest(a.samples, 2, func(s *sample) float64 { return a.largestNoise(s).value }) {
		if solution := a.solve(s.eta); solution != nil {
			a.chainPoints = append(a.chainPoints, chainPoint{s.eta, solution})
		}
	}
}

// kernelAt returns P_η, or nil if the Chain fails.
func (a *auditor) kernelAt(eta []float64) *mat.Dense {
	n := len(a.chain.States)
	kernel := mat.NewDense(n, n, nil)
	if !a.try("Chain.Kernel", eta, func() bool { a.chain.Kernel(kernel, slices.Clone(eta)); return true }) {
		return nil
	}
	return kernel
}

// isReducible reports whether P_η is a valid kernel with no unique stationary law.
func (a *auditor) isReducible(eta []float64) bool {
	kernel, zeros := a.kernelAt(eta), mat.NewDense(len(a.chain.States), 1, nil)
	if kernel == nil || checkChain(kernel, zeros) != nil {
		return false
	}
	_, err := Poisson(kernel, zeros)
	return err != nil
}

// longestRow returns the largest length of a row, and that row.
func longestRow(m *mat.Dense) (length float64, row int) {
	for i := range m.RawMatrix().Rows {
		if l := floats.Norm(m.RawRowView(i), 2); l > length {
			length, row = l, i
		}
	}
	return length, row
}

// noise returns H − h, by state.
func (c chainPoint) noise() *mat.Dense {
	var e mat.Dense
	e.Sub(c.Solution, c.Next)
	return &e
}

// chainSup returns the largest length over states and η of a part of the solution, and where it is.
func (a *auditor) chainSup(part func(chainPoint) *mat.Dense) (sup float64, eta []float64) {
	size := func(c chainPoint) float64 { length, _ := longestRow(part(c)); return length }
	at := func(eta []float64) float64 {
		if solution := a.solve(eta); solution != nil {
			return size(chainPoint{eta, solution})
		}
		return math.NaN()
	}
	best := largest(a.chainPoints, 1, size)[0]
	trail := a.space.Climb(at, best.eta, a.solves()/5, streamOf(a.key()))
	if eta = trail[len(trail)-1]; len(trail) == 1 {
		return size(best), eta
	}
	return at(eta), eta
}

// solve returns nil where the chain has no solution.
func (a *auditor) solve(eta []float64) *PoissonSolution {
	if a.stop.Load() {
		return nil
	}
	solution, _ := a.chain.Poisson(slices.Clone(eta))
	return solution
}

// exactPoisson measures A6 from the chain's solutions.
func (a *auditor) exactPoisson() (l0, l0Sharp, l1 evidence) {
	sup := func(part func(chainPoint) *mat.Dense) evidence {
		value, eta := a.chainSup(part)
		return evidence{value, value / (1 + 1e-6), [][]float64{eta}}
	}
	l0 = sup(func(c chainPoint) *mat.Dense { return c.Solution })
	l0Sharp = sup(func(c chainPoint) *mat.Dense { return c.Next })
	secant := a.space.Lipschitz(func(eta []float64) (estimate.Vector, bool) {
		solution := a.solve(eta)
		if solution == nil {
			return estimate.Vector{}, false
		}
		return estimate.Exact(solution.Next.RawMatrix().Data, a.reach), true
	}, false, a.points, a.solves(), streamOf(a.key()))
	return l0, l0Sharp, secantEvidence(secant)
}

// spectralTime returns the largest 1/(1−ρ) over some of the points, and where it
// is. ρ is the second largest modulus of an eigenvalue of the kernel.
func (a *auditor) spectralTime() (slowest float64, at []float64) {
	times := make([]float64, min(len(a.chainPoints), max(a.solves()/40, 2)))
	a.each(len(times), func(i int, _ uint64) {
		c := a.chainPoints[i]
		kernel := a.kernelAt(c.eta)
		if kernel == nil {
			return
		}
		kernel.Apply(func(_, j int, p float64) float64 { return p - c.Stationary[j] }, kernel)
		var eigen mat.Eigen
		var rho float64
		if eigen.Factorize(kernel, mat.EigenNone) {
			for _, value := range eigen.Values(nil) {
				rho = max(rho, cmplx.Abs(value))
			}
		}
		if times[i] = 1 / (1 - rho); rho > 1-1e-12 {
			times[i] = math.Inf(1)
		}
	})
	i := floats.MaxIdx(times)
	return times[i], a.chainPoints[i].eta
}
