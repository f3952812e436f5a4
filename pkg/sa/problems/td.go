package problems

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// TD is TD(0) with linear features, as Bhandari, Russo and Singal (2018) study
// it. The state walks by the kernel from state 0, and pays rewards[s] on leaving
// s. φ(s) is row s of features, X = (s, s′) is the last move, and from η_0 = 0,
//
//	H = (⟨φ(s) − discount·φ(s′), η⟩ − r(s))·φ(s),  h = A(η − η*),  V = ‖η − η*‖²/2.
//
// h is no gradient, but S = (A + Aᵀ)/2 is positive definite, so c0 = d0 = 0, with
// c1 the largest eigenvalue of S⁻¹AᵀA and d1 = ‖A⁻¹‖. The noise grows with η, so
// A6 and A7 hold only on a bounded region, where [sa.Audit] can measure them.
func TD(kernel mat.Matrix, rewards []float64, features mat.Matrix, discount float64) (Instance, error) {
	w, err := newWalk(kernel, features, "features")
	if err != nil {
		return Instance{}, err
	}
	states, dim := w.data.Dims()
	switch {
	case !(discount >= 0 && discount < 1):
		return Instance{}, fmt.Errorf("problems: discount = %v: it must lie in [0, 1)", discount)
	case len(rewards) != states:
		return Instance{}, fmt.Errorf("problems: there are %d rewards: each of the %d states needs one", len(rewards), states)
	}
	for s, r := range rewards {
		if err := inRange(fmt.Sprintf("rewards[%d]", s), r, math.Inf(-1), math.Inf(1)); err != nil {
			return Instance{}, err
		}
	}
	rewards = slices.Clone(rewards)
	var weighted, difference, a mat.Dense // ΦᵀD, Φ − discount·PΦ, and their product
	weighted.Mul(w.data.T(), mat.NewDiagDense(states, w.poisson.Stationary))
	difference.Mul(w.kernel, w.data)
	difference.Apply(func(s, j int, next float64) float64 { return w.data.At(s, j) - discount*next }, &difference)
	a.Mul(&weighted, &difference)
	c1, d1, ok := linearConstants(&a)
	var b, root mat.VecDense
	if b.MulVec(&weighted, mat.NewVecDense(states, rewards)); !ok || root.SolveVec(&a, &b) != nil {
		return Instance{}, errors.New("problems: the features must be linearly independent on the states that the walk keeps visiting")
	}
	h := func(dst, eta, x []float64) {
		s, next := int(x[0]), int(x[1])
		phi := w.data.RawRowView(s)
		floats.ScaleTo(dst, floats.Dot(phi, eta)-discount*floats.Dot(w.data.RawRowView(next), eta)-rewards[s], phi)
	}
	p := linearProblem(&a, root.RawVector().Data)
	p.Eta0, p.X0, p.Chain = make([]float64, dim), []float64{0, 0}, w.moves(h)
	p.Drift = func(dst []float64, s sa.State) {
		s.X[0], s.X[1] = s.X[1], float64(w.next(int(s.X[1]), s.Rand))
		h(dst, s.Eta, s.X)
	}
	inf := math.Inf(1)
	return Instance{p, sa.Constants{C1: c1, D1: d1, L: 1, Sigma0Sq: inf, Sigma1Sq: inf, L0: inf, L1: inf, Sigma: inf, V0n: p.V(p.Eta0)}}, nil
}

// moves returns the chain of the walk's possible moves (s, s′).
func (w *walk) moves(h func(dst, eta, x []float64)) *sa.Chain {
	var moves [][]float64
	for s := range w.cumulative {
		for next, p := range w.kernel.RawRowView(s) {
			if p > 0 {
				moves = append(moves, []float64{float64(s), float64(next)})
			}
		}
	}
	return &sa.Chain{States: moves, H: h, Kernel: func(dst *mat.Dense, _ []float64) {
		for i, from := range moves {
			for j, to := range moves {
				if from[1] == to[0] {
					dst.Set(i, j, w.kernel.At(int(to[0]), int(to[1])))
				}
			}
		}
	}}
}

// linearProblem returns the oracles of h = A(η − root) and V = ‖η − root‖²/2.
func linearProblem(a *mat.Dense, root []float64) sa.Problem {
	return sa.Problem{
		MeanField: func(dst, eta []float64) {
			for i := range dst {
				for j, entry := range a.RawRowView(i) {
					dst[i] += entry * (eta[j] - root[j])
				}
			}
		},
		V:     func(eta []float64) float64 { d := floats.Distance(eta, root, 2); return d * d / 2 },
		GradV: func(dst, eta []float64) { floats.SubTo(dst, eta, root) },
	}
}

// linearConstants returns the least c1 and d1 of such a problem, if A + Aᵀ is positive definite.
func linearConstants(a *mat.Dense) (c1, d1 float64, ok bool) {
	dim, _ := a.Dims()
	var sum, whitened mat.Dense
	sum.Add(a, a.T())
	var cholesky mat.Cholesky // A + Aᵀ = UᵀU, so c1 = 2‖AU⁻¹‖²
	if !cholesky.Factorize(mat.NewSymDense(dim, sum.RawMatrix().Data)) || cholesky.Cond() > 1e13 || whitened.Solve(cholesky.RawU().T(), a.T()) != nil {
		return 0, 0, false
	}
	var ofWhitened, ofA mat.SVD
	if !ofWhitened.Factorize(&whitened, mat.SVDNone) || !ofA.Factorize(a, mat.SVDNone) {
		return 0, 0, false
	}
	top := ofWhitened.Values(nil)[0]
	return 2 * top * top, 1 / ofA.Values(nil)[dim-1], true
}
