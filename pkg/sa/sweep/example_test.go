package sweep_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/sweep"
)

// sgd builds stochastic gradient descent on V = η²/2 with a constant step.
func sgd(at sweep.Point) (sa.Problem, sa.Settings, error) {
	noise := at["noise"]
	problem := sa.Problem{
		Eta0:  []float64{1},
		V:     func(eta []float64) float64 { return eta[0] * eta[0] / 2 },
		Drift: func(dst []float64, s sa.State) { dst[0] = s.Eta[0] + noise*s.Rand.NormFloat64() },
	}
	return problem, sa.Settings{Gamma: sa.Power(at["step"], 0, 0), Steps: 100, Replicates: 256}, nil
}

// More noise calls for a smaller step.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	study := sweep.Sweep{
		Grid:  sweep.Grid{{Name: "noise", Values: []float64{0.1, 10}}, {Name: "step", Values: []float64{0.01, 0.1}}},
		Setup: sgd,
		Dir:   dir,
	}
	var results *sweep.Results
	for range 2 {
		if results, err = sweep.Run(ctx, study); err != nil {
			log.Fatal(err)
		}
		fmt.Println("computed", results.Computed, "shards and reused", results.Reused)
	}

	table, err := results.Table(ctx, func(_ sweep.Point, p sa.Problem, r *sa.Result) (sa.Estimate, error) {
		curve, err := r.Last(ctx, p.V)
		if err != nil {
			return sa.Estimate{}, err
		}
		return curve.At(r.Steps())
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2g\n", table.Matrix())
	// Output:
	// computed 8 shards and reused 0
	// computed 0 shards and reused 8
	// [[0.067 0.00024] [0.29 2.4]]
}

// One setting moves a sweep to a cluster.
func ExampleSlurm() {
	results, err := sweep.Run(context.Background(), sweep.Sweep{
		Grid:  sweep.Grid{{Name: "noise", Values: []float64{0.1, 10}}, {Name: "step", Values: []float64{0.01, 0.1}}},
		Setup: sgd,
		Dir:   "results/sgd",
		Slurm: &sweep.Slurm{Partition: "compute", Time: time.Hour, Memory: "2G", Options: []string{"--account=lab"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results.Computed, results.Warnings)
}
