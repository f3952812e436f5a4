package emgmm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/emgmm/dataset"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func ExampleFit() {
	rows := emgmm.Rows{{-1}, {0}, {1}, {19}, {20}, {21}, {22}}
	fit, err := emgmm.Fit(context.Background(), rows, emgmm.Settings{K: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("weights %.2f, variances %.2f\n", fit.Weights, fit.Covariances)
	fmt.Println(fit.Labels(emgmm.Rows{{3}, {15}}))
	// Output:
	// weights [0.43 0.57], variances [[[0.67]] [[1.25]]]
	// [0 1] <nil>
}

func ExampleSelect() {
	table, err := dataset.Load("../../notebooks/data/penguins.csv", dataset.Options{
		Columns: []string{"bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"},
	})
	if err != nil {
		log.Fatal(err)
	}
	best, _, err := emgmm.Select(context.Background(), emgmm.Rows(table.Rows), 1, 4, emgmm.Settings{Columns: table.Columns})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("weights %.2f, BIC %.0f\n", best.Result.Weights, best.Score.BIC())
	// Output: weights [0.45 0.36 0.19], BIC 10558
}

func ExampleStream() {
	ctx := context.Background()
	source := emgmm.Model{Weights: []float64{0.3, 0.7}, Means: [][]float64{{-2}, {2}}, Covariances: [][][]float64{{{1}}, {{1}}}}
	stream, err := emgmm.NewStream(emgmm.Settings{K: 2})
	if err != nil {
		log.Fatal(err)
	}
	for seed := range uint64(100) {
		rows, _, err := source.Sample(1000, seed)
		if err == nil {
			err = stream.Add(ctx, rows...)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fit, err := stream.Result(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d rows: weights %.1f, means %.1f\n", fit.Rows, fit.Weights, fit.Means)
	// Output: 100000 rows: weights [0.3 0.7], means [[-2.0] [2.0]]
}

func ExampleScheme() {
	rows := emgmm.Rows{{-1}, {0}, {1}, {19}, {20}, {21}}
	start := &emgmm.Model{Weights: []float64{0.5, 0.5}, Means: [][]float64{{5}, {10}}, Covariances: [][][]float64{{{9}}, {{9}}}}
	scheme, err := emgmm.NewScheme(rows, start, 8)
	if err != nil {
		log.Fatal(err)
	}
	p := scheme.Problem()
	run, err := sa.Run(context.Background(), p, sa.Settings{Gamma: sa.Power(2, 1, 10), Steps: 2000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("V falls from %.2f to %.2f\n", p.V(p.Eta0), p.V(run.Final()[0]))
	// Output: V falls from 6.21 to 1.91
}

func ExampleROEM() {
	law, err := emgmm.Normals([]float64{0.3, 0.7}, []float64{-2, 2}, 6)
	if err != nil {
		log.Fatal(err)
	}
	em, err := emgmm.NewROEM(law, []float64{0.5, 0.5}, []float64{-1, 1}, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	run, err := sa.Run(context.Background(), em.Problem(), sa.Settings{Gamma: sa.Power(1, 0.8, 1), Steps: 200_000})
	if err != nil {
		log.Fatal(err)
	}
	weights, means, err := em.Parameters(run.Final()[0])
	fmt.Printf("%.1f %.1f %v\n", weights, means, err)
	// Output: [0.3 0.7] [-2.0 2.0] <nil>
}
