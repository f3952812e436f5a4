package problems

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Baird is Baird's counterexample (1995): off-policy TD(0) with linear features,
// which diverges however small its steps. Seven states share eight weights:
// states 1 to 6 have the value 2η_s + η_8, and state 7 has η_7 + 2η_8. Nothing is
// ever paid, and the discount is 0.99. States are drawn uniformly, but the policy
// to be evaluated always moves to state 7. From η_0 = (1, 1, 1, 1, 1, 1, 10, 1),
//
//	H = ⟨φ(s) − 0.99·φ(7), η⟩·φ(s),  h = Aη,  V = ‖η‖²/2.
//
// η = 0 gives the true values, but A has eigenvalues below 0. Along their
// eigenvectors ⟨∇V, h⟩ < 0 at every scale, so no constants satisfy A1.
func Baird() Instance {
	const states, dim, discount = 7, 8, 0.99
	features := mat.NewDense(states, dim, nil)
	for s := range states - 1 {
		features.Set(s, s, 2)
		features.Set(s, dim-1, 1)
	}
	features.SetRow(states-1, []float64{6: 1, 7: 2})
	var difference, a mat.Dense
	difference.Apply(func(_, j int, phi float64) float64 { return phi - discount*features.At(states-1, j) }, features)
	a.Mul(features.T(), &difference)
	a.Scale(1.0/states, &a)

	p := linearProblem(&a, make([]float64, dim))
	p.Eta0 = []float64{1, 1, 1, 1, 1, 1, 10, 1}
	p.Drift = func(dst []float64, s sa.State) {
		state := s.Rand.IntN(states)
		floats.ScaleTo(dst, floats.Dot(difference.RawRowView(state), s.Eta), features.RawRowView(state))
	}
	inf := math.Inf(1)
	return Instance{p, sa.Constants{C0: inf, C1: inf, D0: inf, D1: inf, L: 1, Sigma0Sq: inf, Sigma1Sq: inf,
		L0: inf, L1: inf, Sigma: inf, V0n: p.V(p.Eta0)}}
}
