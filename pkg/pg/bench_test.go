package pg_test

import (
	"math/rand/v2"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/pg"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// BenchmarkW2 runs 256 replicates on a dense 20×4 MDP with 8 normal features.
func BenchmarkW2(b *testing.B) {
	m := must(pg.RandomMDP(20, 4, 20, 1))
	benchmark(b, must(pg.NewModel(m, normalFeatures(m, 8, rand.New(rand.NewPCG(1, 2))))), 256)
}

// BenchmarkW2t runs one tabular replicate on a 500×6 MDP with 10 successors a pair.
func BenchmarkW2t(b *testing.B) {
	benchmark(b, must(pg.NewModel(must(pg.RandomMDP(500, 6, 10, 1)), nil)), 1)
}

func benchmark(b *testing.B, model *pg.Model, replicates int) {
	const steps = 100_000
	p := must(model.Problem(pg.Method{Lambda: 0.9}))
	b.ResetTimer()
	for range b.N { // b.Loop would run the first of -cpu 1,2 on two cores
		must(sa.Run(b.Context(), p, sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: steps, Replicates: replicates}))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps*replicates), "ns/step")
}
