package emgmm_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A population is a law of random mixtures with full covariances.
type population struct {
	name           string
	k, d           int
	concentration  float64 // of the weights' Dirichlet law
	separation     float64 // the standard deviation of the means' coordinates
	shortest, most float64 // the range of the standard deviations along the axes
}

var (
	overlapping = population{"overlapping", 8, 8, 5, 1.1, 0.5, 1.5} // the workload W4
	elongated   = population{"elongated", 6, 5, 1, 2.5, 0.1, 3}
)

func (p population) draw(seed uint64) *emgmm.Model {
	source := rand.NewPCG(seed, 1)
	random := rand.New(source)
	normals := func(n int, sd float64) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = sd * random.NormFloat64()
		}
		return values
	}
	m := &emgmm.Model{Weights: distmv.NewDirichlet(slices.Repeat([]float64{p.concentration}, p.k), source).Rand(nil)}
	for range p.k {
		var qr mat.QR
		var root, covariance mat.Dense
		qr.Factorize(mat.NewDense(p.d, p.d, normals(p.d*p.d, 1)))
		qr.QTo(&root)
		axes := mat.NewDiagDense(p.d, nil)
		for j := range p.d {
			axes.SetDiag(j, p.shortest+(p.most-p.shortest)*random.Float64())
		}
		root.Mul(&root, axes)
		covariance.Mul(&root, root.T())
		m.Means = append(m.Means, normals(p.d, p.separation))
		m.Covariances = append(m.Covariances, slices.Collect(slices.Chunk(covariance.RawMatrix().Data, p.d)))
	}
	return m
}

func sample(m *emgmm.Model, n int, seed uint64) emgmm.Rows {
	rows, _, err := m.Sample(n, seed)
	return must(rows, err)
}

func meanLogLik(m *emgmm.Model, rows emgmm.Rows) float64 { return must(m.Score(rows)).MeanLogLik }

// readRows reads rows of 8 little-endian float64s.
func readRows(path string) emgmm.Rows {
	raw := must(os.ReadFile(path))
	values := make([]float64, len(raw)/8)
	must(binary.Decode(raw, binary.LittleEndian, values))
	return slices.Collect(slices.Chunk(values, 8))
}

// BenchmarkW4 is one default fit of 8 components to 10⁶ rows of 8 columns: those
// that bench/run leaves in $BIASEDSA_BENCH_DATA, or others from the same law.
func BenchmarkW4(b *testing.B) {
	var train, test emgmm.Rows
	if dir := os.Getenv("BIASEDSA_BENCH_DATA"); dir != "" {
		train, test = readRows(filepath.Join(dir, "gmm0.train")), readRows(filepath.Join(dir, "gmm0.test"))
	} else {
		truth := overlapping.draw(0)
		train, test = sample(truth, 1_000_000, 1), sample(truth, 100_000, 2)
	}
	var fit *emgmm.Result
	b.ResetTimer()
	for range b.N { // b.Loop would run the first of -cpu 1,2 on two cores
		fit = must(emgmm.Fit(b.Context(), train, emgmm.Settings{K: 8}))
	}
	b.StopTimer()
	b.ReportMetric(meanLogLik(fit.Model, test), "heldout-loglik")
}

// BenchmarkOnePassGap measures quality, not time: how far one pass over 10⁶ rows
// ends below the true model on held-out rows, for 12 mixtures and 3 seeds each.
func BenchmarkOnePassGap(b *testing.B) {
	for _, p := range []population{overlapping, elongated} {
		b.Run(p.name, func(b *testing.B) {
			var gaps []float64
			for b.Loop() {
				gaps = nil
				for data := range uint64(12) {
					truth := p.draw(data)
					train, test := sample(truth, 1_000_000, 2*data), sample(truth, 100_000, 2*data+1)
					for seed := range uint64(3) {
						fit := must(emgmm.Fit(b.Context(), train, emgmm.Settings{K: p.k, Seed: seed}))
						gaps = append(gaps, meanLogLik(truth, test)-meanLogLik(fit.Model, test))
					}
				}
			}
			slices.Sort(gaps)
			good, _ := slices.BinarySearch(gaps, 0.01)
			b.ReportMetric((gaps[17]+gaps[18])/2, "median-gap")
			b.ReportMetric(gaps[35], "worst-gap")
			b.ReportMetric(float64(len(gaps)-good), "runs-above-0.01")
		})
	}
}

// BenchmarkW1 is ro-EM with M = 3: 256 replicates of 10⁵ steps.
func BenchmarkW1(b *testing.B) {
	law := must(emgmm.Normals([]float64{0.3, 0.4, 0.3}, []float64{-3, 0, 3}, math.Inf(1)))
	em := must(emgmm.NewROEM(law, thirds, []float64{-2, 0, 2}, 0.01))
	s := sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 100_000, Replicates: 256}
	var result *sa.Result
	for range b.N {
		result = must(sa.Run(b.Context(), em.Problem(), s))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*s.Steps*s.Replicates), "ns/step")
	check := 0.0 // the mean of μ_1, which other implementations should match
	for _, final := range result.Final() {
		check += final[2] / (final[0] + 0.01) / float64(s.Replicates)
	}
	b.ReportMetric(check, "check")
}
