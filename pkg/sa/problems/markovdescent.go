package problems

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// MarkovDescent is the Markov chain gradient descent of Sun, Sun and Yin (2018).
// A walk with the given kernel visits nodes, from node 0, and each step uses the
// loss of one node alone. Node i holds row i of targets, y_i. From η_0 = 0,
//
//	f_i = log(1 + ‖η − y_i‖²)/2,  H = ∇f_X,  V = Σ π_i·f_i,  h = ∇V,
//
// where π is the walk's stationary law. The loss is robust and not convex.
//
// ‖∇f_i‖ ≤ 1/2 and ∇f_i is 1-Lipschitz, so σ = 1 and L = 1. Ĥ is Z·H for the
// fundamental matrix Z = Σ (Pᵗ − 1πᵀ), so L0 and L1 follow from the absolute row
// sums of Z and PZ. The kernel may have up to 5000 states.
func MarkovDescent(kernel, targets mat.Matrix) (Instance, error) {
	w, err := newWalk(kernel, targets, "targets")
	if err != nil {
		return Instance{}, err
	}
	nodes, dim := w.data.Dims()
	identity := mat.NewDiagDense(nodes, nil)
	for i := range nodes {
		identity.SetDiag(i, 1)
	}
	fundamental, err := sa.Poisson(w.kernel, identity)
	if err != nil {
		return Instance{}, err
	}
	addGradient := func(dst, eta, y []float64, weight float64) {
		distance := floats.Distance(eta, y, 2)
		for j := range dst {
			dst[j] += weight * (eta[j] - y[j]) / (1 + distance*distance)
		}
	}
	p := w.problem(make([]float64, dim), func(dst, eta, y []float64) { addGradient(dst, eta, y, 1) })
	p.GradV = func(dst, eta []float64) {
		for i, pi := range w.poisson.Stationary {
			addGradient(dst, eta, w.data.RawRowView(i), pi)
		}
	}
	p.MeanField = p.GradV
	p.V = func(eta []float64) (v float64) {
		for i, pi := range w.poisson.Stationary {
			distance := floats.Distance(eta, w.data.RawRowView(i), 2)
			v += pi * math.Log1p(distance*distance) / 2
		}
		return v
	}
	z, pz, inf := largestRow(fundamental.Solution, 1), largestRow(fundamental.Next, 1), math.Inf(1)
	return Instance{p, sa.Constants{C1: 1, D1: 1, L: 1, Sigma0Sq: inf, Sigma1Sq: inf,
		L0: max(z, pz) / 2, L0Sharp: pz / 2, Memoryless: pz == 0, L1: pz, Sigma: 1, V0n: p.V(p.Eta0)}}, nil
}
