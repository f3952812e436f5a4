package problems

import (
	"errors"
	"math"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// Ring is non-convex and biased. In the plane, with z = √(1+‖η‖²) and η_0 = (0.5, 0),
//
//	V = ‖η‖²/2 − 2z,  h = ∇V + (p·η + q·Rot90 η)/z,  noise N(0, (sigma0Sq + sigma1Sq·‖h‖²)·I/2).
//
// V is least, −5/2, on the circle ‖η‖² = 3. The bias p moves the circle that
// the iterates settle on, and q drives them round it. As the bias is shorter
// than √(p²+q²), c0 = p² + q² and c1 = 2 (1 without bias), with L = 1.
// For p < 1, ‖h‖² → q²·f and ‖∇V‖² → p²·f, where f = 1 − 1/(2−p)².
func Ring(p, q, sigma0Sq, sigma1Sq float64) (Instance, error) {
	inf := math.Inf(1)
	if err := errors.Join(inRange("p", p, -inf, inf), inRange("q", q, -inf, inf),
		inRange("sigma0Sq", sigma0Sq, 0, inf), inRange("sigma1Sq", sigma1Sq, 0, inf)); err != nil {
		return Instance{}, err
	}
	h, bend := ringField(p, q), []float64{p - 2, -q, q, p - 2}
	problem := sa.Problem{
		Eta0: []float64{0.5, 0},
		Drift: func(dst []float64, s sa.State) {
			h(dst, s.Eta)
			spread := math.Sqrt((sigma0Sq + sigma1Sq*(dst[0]*dst[0]+dst[1]*dst[1])) / 2)
			dst[0] += spread * s.Rand.NormFloat64()
			dst[1] += spread * s.Rand.NormFloat64()
		},
		Work:      3,
		MeanField: h,
		V: func(eta []float64) float64 {
			r2 := eta[0]*eta[0] + eta[1]*eta[1]
			return r2/2 - 2*math.Sqrt(1+r2)
		},
		GradV: ringField(0, 0),
	}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		z, noise := s.Work.Row(0), s.Work.Rows(1, 3)
		lanes.Fill(z, 1)
		lanes.Dot(z, s.Eta, s.Eta)
		lanes.Sqrt(z, z)
		lanes.MatMul(dst, bend, s.Eta)
		lanes.Div(dst.Row(0), dst.Row(0), z)
		lanes.Div(dst.Row(1), dst.Row(1), z)
		lanes.Add(dst.Data, dst.Data, s.Eta.Data)

		spread := z
		clear(spread)
		lanes.Dot(spread, dst, dst)
		lanes.Affine(spread, sigma1Sq/2, spread, sigma0Sq/2)
		lanes.Sqrt(spread, spread)
		s.Rand.Normal(noise.Data)
		lanes.MulAdd(dst.Row(0), spread, noise.Row(0))
		lanes.MulAdd(dst.Row(1), spread, noise.Row(1))
	})
	c := sa.Constants{C0: p*p + q*q, C1: 2, D0: math.Hypot(p, q), D1: 1, L: 1, Sigma0Sq: sigma0Sq, Sigma1Sq: sigma1Sq,
		L0: inf, L1: inf, Sigma: inf, V0n: problem.V(problem.Eta0) + 2.5}
	if c.C0 == 0 {
		c.C1 = 1
	}
	return Instance{problem, c}, nil
}

// ringField is η + ((p−2)·η + q·Rot90 η)/z.
func ringField(p, q float64) func(dst, eta []float64) {
	return func(dst, eta []float64) {
		x, y := eta[0], eta[1]
		z := math.Sqrt(1 + x*x + y*y)
		dst[0], dst[1] = x+((p-2)*x-q*y)/z, y+((p-2)*y+q*x)/z
	}
}
