package sa

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
)

// maxChainStates bounds the dense solve of the Poisson equation.
const maxChainStates = 5000

// Chain describes noise with finitely many states exactly. It must agree with
// the problem's Drift.
type Chain struct {
	// States lists the values of X.
	States [][]float64
	// Kernel writes P_η to dst, which arrives zeroed: entry (i, j) is the
	// probability of moving from States[i] to States[j].
	Kernel func(dst *mat.Dense, eta []float64)
	// H writes H_η(x) to dst, which arrives zeroed.
	H func(dst, eta, x []float64)
}

// PoissonSolution solves Ĥ − PĤ = H − h on a finite chain. Its matrices have a row for each state.
type PoissonSolution struct {
	Stationary []float64  // the stationary law π
	Mean       []float64  // h, the mean of H under π
	Solution   *mat.Dense // Ĥ, centred so that its mean under π is 0
	Next       *mat.Dense // PĤ
}

// Poisson solves the chain's Poisson equation at η.
func (c *Chain) Poisson(eta []float64) (solution *PoissonSolution, err error) {
	defer catch(&err, "the chain's Kernel or H")
	if c == nil || c.Kernel == nil || c.H == nil {
		return nil, errors.New("sa: the problem has no finite Chain with both Kernel and H")
	}
	n := len(c.States)
	if n == 0 || n > maxChainStates || len(eta) == 0 {
		return nil, fmt.Errorf("sa: the chain has %d states and η has length %d: it needs 1 to %d states, and some η", n, len(eta), maxChainStates)
	}
	kernel, values := mat.NewDense(n, n, nil), mat.NewDense(n, len(eta), nil)
	c.Kernel(kernel, eta)
	for i, x := range c.States {
		c.H(values.RawRowView(i), eta, x)
	}
	return Poisson(kernel, values)
}

// Poisson solves the Poisson equation for a transition matrix, and values H
// with a row for each state. The chain may be periodic and have transient
// states, but must have one closed class, and at most 5000 states.
func Poisson(kernel, values mat.Matrix) (*PoissonSolution, error) {
	if err := checkChain(kernel, values); err != nil {
		return nil, err
	}
	n, d := values.Dims()
	// With u uniform, A = I − P + 1uᵀ is regular exactly if π is unique. Then
	// Aᵀπ = u, and A·Ĥ = H − h solves the equation up to a constant.
	uniform := mat.NewVecDense(n, nil)
	var a mat.Dense
	a.Apply(func(_, _ int, p float64) float64 { return 1/float64(n) - p }, kernel)
	for i := range n {
		a.Set(i, i, a.At(i, i)+1)
		uniform.SetVec(i, 1/float64(n))
	}
	var lu mat.LU
	lu.Factorize(&a)
	pi := mat.NewVecDense(n, nil)
	if err := lu.SolveVecTo(pi, true, uniform); err != nil || lu.Cond() > 1e13 {
		return nil, errors.New("sa: the chain has several closed classes, or so nearly that float64 cannot tell: its stationary law is not unique")
	}
	centre := func(m mat.Matrix) (*mat.Dense, []float64) {
		mean, centred := mat.NewVecDense(d, nil), new(mat.Dense)
		mean.MulVec(m.T(), pi)
		centred.Apply(func(_, j int, v float64) float64 { return v - mean.AtVec(j) }, m)
		return centred, mean.RawVector().Data
	}
	noise, mean := centre(values)
	var shifted mat.Dense
	if err := lu.SolveTo(&shifted, false, noise); err != nil {
		return nil, fmt.Errorf("sa: solving the Poisson equation: %w", err)
	}
	out := &PoissonSolution{Stationary: pi.RawVector().Data, Mean: mean, Next: new(mat.Dense)}
	out.Solution, _ = centre(&shifted)
	out.Next.Mul(kernel, out.Solution)
	for i, p := range out.Stationary {
		out.Stationary[i] = max(p, 0) // rounding, on transient states
	}
	return out, nil
}

func checkChain(kernel, values mat.Matrix) error {
	if kernel == nil || values == nil {
		return errors.New("sa: the kernel or the values are nil")
	}
	n, columns := kernel.Dims()
	rows, d := values.Dims()
	switch {
	case n != columns || n == 0 || n > maxChainStates:
		return fmt.Errorf("sa: the kernel is %d×%d: it must be square, with 1 to %d states", n, columns, maxChainStates)
	case rows != n || d == 0:
		return fmt.Errorf("sa: the values are %d×%d: they need a row for each of the %d states", rows, d, n)
	}
	for i := range n {
		var sum float64
		for j := range n {
			p := kernel.At(i, j)
			if !(p >= 0) {
				return fmt.Errorf("sa: kernel entry (%d, %d) = %v: it must be a probability", i, j, p)
			}
			sum += p
		}
		if math.Abs(sum-1) > 1e-9 {
			return fmt.Errorf("sa: row %d of the kernel sums to %v: it must sum to 1", i, sum)
		}
		if j := firstNonFinite(mat.Row(nil, i, values)); j >= 0 {
			return fmt.Errorf("sa: value (%d, %d) = %v: it must be finite", i, j, values.At(i, j))
		}
	}
	return nil
}
