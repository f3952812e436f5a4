package problems

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// MirrorDescent is the ergodic mirror descent of Duchi, Agarwal, Johansson and
// Jordan (2012), with the entropy as its mirror map. It minimizes E‖w − y_X‖²/2
// over the simplex, where X walks by the kernel from state 0, and y_i, row i of
// targets, is itself in the simplex. η is the dual point, w = softmax η, η_0 = 0:
//
//	H = w − y_X,  h = w − ȳ,  V = KL(ȳ ‖ w),  with ȳ the stationary mean of y.
//
// V is the Bregman divergence to the solution. Its gradient is h, with L = 1/2.
// The noise ȳ − y_X does not depend on η, so L1 = 0, and σ and L0 are exact.
func MirrorDescent(kernel, targets mat.Matrix) (Instance, error) {
	w, err := newWalk(kernel, targets, "targets")
	if err != nil {
		return Instance{}, err
	}
	states, dim := w.data.Dims()
	for i := range states {
		if y := w.data.RawRowView(i); floats.Min(y) < 0 || math.Abs(floats.Sum(y)-1) > 1e-9 {
			return Instance{}, fmt.Errorf("problems: row %d of the targets has least entry %v and sum %v: it must be a probability vector", i, floats.Min(y), floats.Sum(y))
		}
	}
	residual := func(dst, eta, y []float64) {
		total := floats.LogSumExp(eta)
		for j := range dst {
			dst[j] = math.Exp(eta[j]-total) - y[j]
		}
	}
	mean := w.poisson.Mean
	for j, y := range mean {
		mean[j] = max(y, 0) // rounding
	}
	entropy := stat.Entropy(mean)
	p := w.problem(make([]float64, dim), residual)
	p.GradV = func(dst, eta []float64) { residual(dst, eta, mean) }
	p.MeanField = p.GradV
	p.V = func(eta []float64) float64 { return floats.LogSumExp(eta) - floats.Dot(mean, eta) - entropy }
	var noise mat.Dense
	noise.Sub(w.poisson.Solution, w.poisson.Next)
	next, inf := largestRow(w.poisson.Next, 2), math.Inf(1)
	return Instance{p, sa.Constants{C1: 1, D1: 1, L: 0.5, Sigma0Sq: inf, Sigma1Sq: inf,
		L0: max(largestRow(w.poisson.Solution, 2), next), L0Sharp: next, Memoryless: next == 0,
		Sigma: largestRow(&noise, 2), V0n: max(p.V(p.Eta0), 0)}}, nil
}
