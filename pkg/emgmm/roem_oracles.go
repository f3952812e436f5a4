package emgmm

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// meanField is h(s) = s − E s̄(Y).
func (e *ROEM) meanField(dst, s []float64) {
	weights, means := e.parameters(s)
	r := make([]float64, e.m)
	copy(dst, s)
	for i, y := range e.law.nodes {
		responsibilities(r, y, weights, means)
		e.subtract(dst, e.law.masses[i], y, r)
	}
}

func (e *ROEM) lyapunov(s []float64) float64 {
	weights, means := e.parameters(s)
	r := make([]float64, e.m)
	v := -e.law.entropy - e.law.Expect(func(y float64) float64 { return responsibilities(r, y, weights, means) })
	for m, mean := range means {
		v += e.epsilon * (mean*mean/2 - math.Log(weights[m]))
	}
	return v
}

// gradient is ∇V = (a_m − a_M; b_m − b_M; b_M), where, with h = (dw; dt),
//
//	b_m = (dt_m − μ_m·dw_m)/n_m,  a_m = dw_m/n_m − μ_m·b_m,  n_m = w_m + ε.
func (e *ROEM) gradient(dst, s []float64) {
	weights, means := e.parameters(s)
	e.meanField(dst, s)
	a, b := make([]float64, e.m), make([]float64, e.m)
	e.complete(a, b, dst, 0)
	for m, mean := range means {
		n := weights[m] * (1 + float64(e.m)*e.epsilon)
		b[m] = (b[m] - mean*a[m]) / n
		a[m] = a[m]/n - mean*b[m]
	}
	last := e.m - 1
	for m := range last {
		dst[m], dst[last+m] = a[m]-a[last], b[m]-b[last]
	}
	dst[2*last] = b[last]
}

// Preconditioner returns the matrix C(s) for which h(s) = C(s)·∇V(s)
// (Propositions 1 and 2): 1 + Mε times the covariance of the complete-data
// statistics under the mixture that s gives. A1 and A2 hold with c0 = d0 = 0,
// c1 its largest eigenvalue over s, and d1 the inverse of its smallest.
func (e *ROEM) Preconditioner(s []float64) (*mat.SymDense, error) {
	weights, means, err := e.Parameters(s)
	if err != nil {
		return nil, err
	}
	d, last := len(s), e.m-1
	c, overall := mat.NewSymDense(d, nil), mat.NewVecDense(d, nil)
	for m, weight := range weights {
		// In component m the statistics are mean + (Y − μ_m)·slope.
		mean, slope := mat.NewVecDense(d, nil), mat.NewVecDense(d, nil)
		slope.SetVec(2*last, 1)
		if m < last {
			mean.SetVec(m, 1)
			slope.SetVec(last+m, 1)
		}
		mean.AddScaledVec(mean, means[m], slope)
		c.SymRankOne(c, weight, mean)
		c.SymRankOne(c, weight, slope)
		overall.AddScaledVec(overall, weight, mean)
	}
	c.SymRankOne(c, -1, overall)
	c.ScaleSym(1+float64(e.m)*e.epsilon, c)
	return c, nil
}

// Constants returns constants in closed form for the set that the iterates
// cannot leave, {w in the simplex, |t_m| ≤ Ȳ·w_m}, if they start in it:
//
//	c0 = d0 = σ1 = 0,  c1 = (1 + Mε)(3 + 2Ȳ²),  σ0² = 1 + 2Ȳ².
//
// The zeros are the paper's Propositions 1–3. c1 and σ0² are this project's, and
// docs/theory.md proves them. The others are +Inf: [ROEM.Prove] finds them for
// small instances.
func (e *ROEM) Constants() sa.Constants {
	square, unknown := e.law.bound*e.law.bound, math.Inf(1)
	return sa.Constants{
		C1:       (1 + float64(e.m)*e.epsilon) * (3 + 2*square),
		Sigma0Sq: 1 + 2*square,
		D1:       unknown, L: unknown, L0: unknown, L1: unknown, Sigma: unknown, V0n: unknown,
	}
}

// FixedPoint runs batch EM, s ← s − h(s), from the start until no statistic
// moves by more than 10⁻¹³ of their size, and returns the statistics.
func (e *ROEM) FixedPoint(ctx context.Context) ([]float64, error) {
	const limit = 1_000_000
	s, h := slices.Clone(e.start), make([]float64, len(e.start))
	for range limit {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		e.meanField(h, s)
		floats.Sub(s, h)
		if err := e.check(s); err != nil {
			return nil, fmt.Errorf("batch EM lost a component, which a larger ε prevents: %w", err)
		}
		if floats.Norm(h, math.Inf(1)) <= 1e-13*(1+floats.Norm(s, math.Inf(1))) {
			return s, nil
		}
	}
	return nil, fmt.Errorf("emgmm: batch EM did not converge in %d iterations; ‖h‖ is still %g", limit, floats.Norm(h, 2))
}
