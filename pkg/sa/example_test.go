package sa_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// Stochastic gradient descent on V = η²/2 stays under the bound of Theorem 1.
func Example() {
	ctx := context.Background()
	sgd := sa.Problem{
		Eta0:      []float64{1},
		Drift:     func(dst []float64, s sa.State) { dst[0] = s.Eta[0] + s.Rand.NormFloat64() },
		MeanField: func(dst, eta []float64) { dst[0] = eta[0] },
	}
	constants := sa.Constants{C1: 1, L: 1, Sigma0Sq: 1, V0n: 0.5}
	gamma, err := sa.Theorem1.Schedule(constants, 0)
	if err != nil {
		log.Fatal(err)
	}
	result, err := sa.Run(ctx, sgd, sa.Settings{Gamma: gamma, Steps: 1000, Replicates: 500})
	if err != nil {
		log.Fatal(err)
	}
	measured, err := result.Stopped(ctx, sa.SqNorm(sgd.MeanField), sa.Stopping{}, []int{10, 100, 1000})
	if err != nil {
		log.Fatal(err)
	}
	bound, err := sa.Theorem1.Bound(constants, gamma)
	if err != nil {
		log.Fatal(err)
	}
	terms, err := bound.Over(measured.N)
	if err != nil {
		log.Fatal(err)
	}
	for i, mean := range measured.Mean() {
		fmt.Printf("n = %4d: %.2f ≤ %.2f\n", measured.N[i], mean, terms[i].Total)
	}
	// Output:
	// n =   10: 0.38 ≤ 0.94
	// n =  100: 0.14 ≤ 0.39
	// n = 1000: 0.05 ≤ 0.15
}

// Robbins and Monro's method finds the 90% quantile of an exponential law, ln 10.
func ExampleSolve() {
	quantile := sa.Problem{Eta0: []float64{0}, Drift: func(dst []float64, s sa.State) {
		dst[0] = -0.9
		if s.Rand.ExpFloat64() <= s.Eta[0] {
			dst[0]++
		}
	}}
	eta, _, err := sa.Solve(context.Background(), quantile, sa.Settings{Gamma: sa.Power(1, 0.5, 0), Steps: 1_000_000}, sa.Stopping{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", eta[0])
	// Output: 2.3
}

// A noisy linear system, H = A·η − b + noise, with many replicates at a time.
func ExampleProblem_WithLanes() {
	a, b := []float64{2, 1, 0, 1}, []float64{4, 2}
	linear := sa.Problem{Eta0: []float64{0, 0}}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		s.Rand.Normal(dst.Data)
		lanes.MatMul(dst, a, s.Eta)
		for i := range b {
			lanes.Affine(dst.Row(i), 1, dst.Row(i), -b[i])
		}
	})
	result, err := sa.Run(context.Background(), linear, sa.Settings{Gamma: sa.Power(1, 1, 1), Steps: 10_000, Replicates: 64})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", result.Final()[0])
	// Output: [1.0 2.0]
}

func ExampleBound_StepsFor() {
	biased := sa.Constants{C0: 0.01, C1: 2, L: 1, Sigma0Sq: 1, V0n: 1}
	bound, err := sa.Theorem1.Bound(biased, sa.Power(0.25, 0.5, 0))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bound.StepsFor(0.1))
	fmt.Println(bound.StepsFor(0.01))
	// Output:
	// 28364 <nil>
	// 0 sa: the bound never reaches that accuracy: 0.01 is not above the bias floor 2·c0 = 0.02
}

func ExamplePoisson() {
	kernel := mat.NewDense(2, 2, []float64{0.75, 0.25, 0.25, 0.75})
	poisson, err := sa.Poisson(kernel, mat.NewDense(2, 1, []float64{0, 2}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("h = %.1f, Ĥ = %.1f\n", poisson.Mean, mat.Col(nil, 0, poisson.Solution))
	// Output: h = [1.0], Ĥ = [-2.0 2.0]
}
