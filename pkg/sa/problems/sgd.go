package problems

import (
	"errors"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// NonConvexSGD is stochastic gradient descent as Ghadimi and Lan (2013) study
// it, in up to 2²⁰ dimensions, from η_0 = (3, …, 3):
//
//	V = Σ log(1 + η_i²),  h = ∇V,  noise N(0, sigma0Sq·I/dim).
//
// V is concave wherever |η_i| > 1. It is least, 0, at the origin, where it also
// curves most: L = 2.
func NonConvexSGD(dim int, sigma0Sq float64) (Instance, error) {
	inf := math.Inf(1)
	if err := errors.Join(inRange("dim", float64(dim), 1, 1<<20), inRange("sigma0Sq", sigma0Sq, 0, inf)); err != nil {
		return Instance{}, err
	}
	spread := math.Sqrt(sigma0Sq / float64(dim))
	gradient := func(dst, eta []float64) {
		for i, x := range eta {
			dst[i] = 2 * x / (1 + x*x)
		}
	}
	p := sa.Problem{
		Eta0: slices.Repeat([]float64{3}, dim),
		Drift: func(dst []float64, s sa.State) {
			gradient(dst, s.Eta)
			for i := range dst {
				dst[i] += spread * s.Rand.NormFloat64()
			}
		},
		MeanField: gradient,
		V: func(eta []float64) (v float64) {
			for _, x := range eta {
				v += math.Log1p(x * x)
			}
			return v
		},
		GradV: gradient,
	}
	return Instance{p, sa.Constants{C1: 1, D1: 1, L: 2, Sigma0Sq: sigma0Sq, L0: inf, L1: inf, Sigma: inf, V0n: p.V(p.Eta0)}}, nil
}
