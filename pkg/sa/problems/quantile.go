package problems

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Quantile is the root finding of Robbins and Monro (1951). It seeks the
// p-quantile of a standard normal X, for p in (0, 1), from η_0 = 2:
//
//	H = 1{X ≤ η} − p,  h = Φ(η) − p,  V = η·h + φ(η).
//
// h = ∇V, whose slope φ is at most L = 1/√(2π). The noise is a centred coin,
// so σ0² = 1/4 and σ = 1. V is least at the quantile z, where it is φ(z).
func Quantile(p float64) (Instance, error) {
	if !(p > 0 && p < 1) {
		return Instance{}, fmt.Errorf("problems: p = %v: it must lie strictly between 0 and 1", p)
	}
	normal := distuv.UnitNormal
	h := func(dst, eta []float64) { dst[0] = normal.CDF(eta[0]) - p }
	problem := sa.Problem{
		Eta0: []float64{2},
		Drift: func(dst []float64, s sa.State) {
			if dst[0] = -p; s.Rand.NormFloat64() <= s.Eta[0] {
				dst[0]++
			}
		},
		MeanField: h,
		V:         func(eta []float64) float64 { return eta[0]*(normal.CDF(eta[0])-p) + normal.Prob(eta[0]) },
		GradV:     h,
	}
	return Instance{problem, sa.Constants{C1: 1, D1: 1, L: 1 / math.Sqrt(2*math.Pi), Sigma0Sq: 0.25, Sigma: 1, L0: 1, Memoryless: true,
		V0n: max(problem.V(problem.Eta0)-normal.Prob(normal.Quantile(p)), 0)}}, nil
}
