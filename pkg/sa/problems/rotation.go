package problems

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// Rotation spirals in to the origin of the plane, from η_0 = 0:
//
//	h(η) = [1 −1; 1 1]·η,  V = ‖η‖²/2,  noise N(0, sigma0Sq·I/2).
//
// h is not a gradient, yet ‖h‖² = 2⟨∇V, h⟩, so c0 = 0, c1 = 2 and L = 1.
// [RotationError] gives its error exactly.
func Rotation(sigma0Sq float64) (Instance, error) {
	if err := inRange("sigma0Sq", sigma0Sq, 0, math.Inf(1)); err != nil {
		return Instance{}, err
	}
	spread, turn := math.Sqrt(sigma0Sq/2), []float64{1, -1, 1, 1}
	h := func(dst, eta []float64) { dst[0], dst[1] = eta[0]-eta[1], eta[0]+eta[1] }
	p := sa.Problem{
		Eta0: []float64{0, 0},
		Drift: func(dst []float64, s sa.State) {
			h(dst, s.Eta)
			dst[0] += spread * s.Rand.NormFloat64()
			dst[1] += spread * s.Rand.NormFloat64()
		},
		MeanField: h,
		V:         func(eta []float64) float64 { return (eta[0]*eta[0] + eta[1]*eta[1]) / 2 },
		GradV:     func(dst, eta []float64) { copy(dst, eta) },
	}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		s.Rand.Normal(dst.Data)
		lanes.Affine(dst.Data, spread, dst.Data, 0)
		lanes.MatMul(dst, turn, s.Eta)
	})
	inf := math.Inf(1) // Gaussian noise is unbounded
	return Instance{p, sa.Constants{C1: 2, D1: 1 / math.Sqrt2, L: 1, Sigma0Sq: sigma0Sq, L0: inf, L1: inf, Sigma: inf}}, nil
}

// RotationError returns the exact E‖h(η_N)‖² of [Rotation] at increasing
// horizons, for P(N = ℓ) ∝ γ_{ℓ+1}. It follows m_k = E‖η_k‖², for which
//
//	m_{k+1} = (1 − 2γ + 2γ²)·m_k + γ²·σ0²,  E‖h(η_k)‖² = 2·m_k.
func RotationError(sigma0Sq float64, gamma sa.Schedule, horizons []int) (sa.Curve, error) {
	return RotationErrorFrom([]float64{0, 0}, sigma0Sq, gamma, horizons)
}

// RotationErrorFrom is [RotationError] for the start eta0: see [Instance.From].
func RotationErrorFrom(eta0 []float64, sigma0Sq float64, gamma sa.Schedule, horizons []int) (sa.Curve, error) {
	if err := errors.Join(checkStart(eta0, 2), inRange("sigma0Sq", sigma0Sq, 0, math.Inf(1))); err != nil {
		return sa.Curve{}, err
	}
	if gamma == nil {
		return sa.Curve{}, errors.New("problems: the schedule is nil")
	}
	var weighted, total float64
	m := eta0[0]*eta0[0] + eta0[1]*eta0[1]
	row, k := make([]float64, len(horizons)), 0
	for i, n := range horizons {
		if n < k {
			return sa.Curve{}, fmt.Errorf("problems: horizon %d: horizons must increase from 0 or more", n)
		}
		for ; k <= n; k++ {
			g := gamma(k + 1)
			if !(g > 0) || math.IsInf(g, 0) {
				return sa.Curve{}, fmt.Errorf("problems: step γ_%d = %v: steps must be positive and finite", k+1, g)
			}
			weighted, total = weighted+g*2*m, total+g
			m = (1-2*g+2*g*g)*m + g*g*sigma0Sq
		}
		row[i] = weighted / total
	}
	return sa.Curve{N: slices.Clone(horizons), Rows: [][]float64{row}}, nil
}
