package problems

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// walk is a finite chain that η does not steer, with a row of data at each state.
type walk struct {
	kernel, data *mat.Dense
	cumulative   [][]float64
	poisson      *sa.PoissonSolution // for the data as the values
}

// newWalk copies its arguments; name is what the caller calls the data.
func newWalk(kernel, data mat.Matrix, name string) (*walk, error) {
	poisson, err := sa.Poisson(kernel, data)
	if err != nil {
		return nil, fmt.Errorf("problems: the kernel, with the %s as its values: %w", name, err)
	}
	w := &walk{kernel: mat.DenseCopyOf(kernel), data: mat.DenseCopyOf(data), poisson: poisson}
	for i := range poisson.Stationary {
		row := w.kernel.RawRowView(i)
		w.cumulative = append(w.cumulative, floats.CumSum(make([]float64, len(row)), row))
	}
	return w, nil
}

// next draws the state after from.
func (w *walk) next(from int, rng *rand.Rand) int {
	row := w.cumulative[from]
	// A target in (0, total] never lands on a state of probability 0.
	to, _ := slices.BinarySearch(row, (1-rng.Float64())*row[len(row)-1])
	return to
}

// problem returns the scheme whose X is the walk's state, from state 0, and
// whose H is drift at that state's data.
func (w *walk) problem(eta0 []float64, drift func(dst, eta, data []float64)) sa.Problem {
	h := func(dst, eta, x []float64) { drift(dst, eta, w.data.RawRowView(int(x[0]))) }
	states := make([][]float64, len(w.cumulative))
	for i := range states {
		states[i] = []float64{float64(i)}
	}
	return sa.Problem{
		Eta0: eta0,
		X0:   []float64{0},
		Drift: func(dst []float64, s sa.State) {
			s.X[0] = float64(w.next(int(s.X[0]), s.Rand))
			h(dst, s.Eta, s.X)
		},
		Chain: &sa.Chain{States: states, Kernel: func(dst *mat.Dense, _ []float64) { dst.Copy(w.kernel) }, H: h},
	}
}

// largestRow returns the largest norm of a row.
func largestRow(m *mat.Dense, norm float64) (largest float64) {
	for i := range m.RawMatrix().Rows {
		largest = max(largest, floats.Norm(m.RawRowView(i), norm))
	}
	return largest
}
