package sa_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestPoissonIsTheSumOfItsSeries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		n := 1 + rng.IntN(6)
		kernel, values := mat.NewDense(n, n, nil), mat.NewDense(n, 2, nil)
		for i := range n {
			row := kernel.RawRowView(i)
			for j := range row {
				row[j] = 0.2 + rng.Float64()
			}
			floats.Scale(1/floats.Sum(row), row)
			values.SetRow(i, []float64{rng.NormFloat64(), rng.NormFloat64()})
		}
		got := must(sa.Poisson(kernel, values))
		var term, next mat.Dense // Pᵏ(H − h), and its sum over k ≥ 1
		term.Apply(func(_, j int, v float64) float64 { return v - got.Mean[j] }, values)
		next.Scale(-1, &term)
		sum := mat.NewDense(n, 2, nil)
		for range 200 {
			sum.Add(sum, &term)
			term.Mul(kernel, mat.DenseCopyOf(&term))
		}
		if next.Add(&next, sum); !mat.EqualApprox(got.Solution, sum, 1e-10) || !mat.EqualApprox(got.Next, &next, 1e-10) {
			t.Fatalf("Ĥ = %v, want %v", got.Solution, sum)
		}
	})
}

func TestPoissonOnAwkwardChains(t *testing.T) {
	values := mat.NewDense(2, 1, []float64{0, 2})
	solve := func(kernel ...float64) (*sa.PoissonSolution, error) {
		return sa.Poisson(mat.NewDense(2, 2, kernel), values)
	}
	if got := must(solve(0, 1, 1, 0)); !floats.EqualApprox(got.Solution.RawMatrix().Data, []float64{-0.5, 0.5}, 1e-14) {
		t.Errorf("periodic chain: Ĥ = %v", got.Solution)
	}
	if got := must(solve(0.5, 0.5, 0, 1)); !floats.EqualApprox(got.Stationary, []float64{0, 1}, 1e-14) {
		t.Errorf("transient state: π = %v", got.Stationary)
	}
	for words, kernel := range map[string][]float64{"closed classes": {1, 0, 0, 1}, "sums to 0.9": {0.5, 0.4, 0, 1}, "(0, 1) = -0.2": {1.2, -0.2, 0, 1}} {
		_, err := solve(kernel...)
		wantError(t, err, words)
	}
	_, err := sa.Problem{}.Chain.Poisson([]float64{0})
	wantError(t, err, "no finite Chain")
}

func TestLemma6(t *testing.T) {
	l0, l1, err := sa.Lemma6(sa.Mixing{K: 1.5, Rho: 0.5, LP: 0.25, LH: 2, Sigma: 1.5})
	if err != nil || l0 != 4.5 || math.Abs(l1-(2.25*1.5*0.25*3.5/0.25+1.5*2/0.5)) > 1e-12 {
		t.Errorf("got %v, %v, %v", l0, l1, err)
	}
	_, _, err = sa.Lemma6(sa.Mixing{K: 1, Rho: 1})
	wantError(t, err, "Rho = 1")
}
