package sa_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A run saved today goes on tomorrow.
func ExampleResult_Save() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "sgd.result")
	sgd := sa.Problem{Eta0: []float64{1}, Drift: func(dst []float64, s sa.State) { dst[0] = s.Eta[0] + s.Rand.NormFloat64() }}
	settings := sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 1000, Replicates: 10}
	result, err := sa.Run(ctx, sgd, settings)
	if err != nil {
		log.Fatal(err)
	}
	if err := result.Save(path); err != nil {
		log.Fatal(err)
	}

	loaded, err := sa.LoadResult(path)
	if err != nil {
		log.Fatal(err)
	}
	settings.Steps = 5000
	longer, err := loaded.Extend(ctx, sgd, settings)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.Steps(), longer.Steps())
	// Output: 1000 5000
}

// Shards, run anywhere, join into one result.
func ExampleMerge() {
	sgd := sa.Problem{Eta0: []float64{1}, Drift: func(dst []float64, s sa.State) { dst[0] = s.Eta[0] + s.Rand.NormFloat64() }}
	var shards []*sa.Result
	for _, first := range []int{0, 100, 150} {
		shard, err := sa.Run(context.Background(), sgd, sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 100, First: first, Replicates: 100})
		if err != nil {
			log.Fatal(err)
		}
		shards = append(shards, shard)
	}
	merged, err := sa.Merge(shards[0], shards[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(merged.Replicates())
	_, err = sa.Merge(shards...)
	fmt.Println(err)
	// Output:
	// 200
	// sa: cannot merge replicates 100 to 199 with replicates 150 to 249: they overlap, and a replicate must count once: give each shard its own Settings.First
}

func ExampleCurve_WriteCSV() {
	curve := sa.Curve{N: []int{10, 100}, Rows: [][]float64{{3, 0.5}, {5, 0.5}}}
	if err := curve.WriteCSV(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// n,mean,stderr,replicates
	// 10,4,1,2
	// 100,0.5,0,2
}
