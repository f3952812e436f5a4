package sa_test

import (
	"math/rand/v2"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

func benchmarkSteps(b *testing.B, p sa.Problem) {
	s := sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 100_000, Replicates: 256}
	for range b.N { // b.Loop would run the first of -cpu 1,2 on two cores
		must(sa.Run(background, p, s))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*s.Steps*s.Replicates), "ns/step")
}

// linearSystem is A = I + noise/10 and b, in ten dimensions.
func linearSystem() (a, b []float64) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 10 {
		for range 10 {
			a = append(a, 0.1*rng.NormFloat64())
		}
		a[11*i]++
		b = append(b, rng.NormFloat64())
	}
	return a, b
}

// BenchmarkW3 is a user's own lane drift, H = A·η − b + noise.
func BenchmarkW3(b *testing.B) {
	a, target := linearSystem()
	benchmarkSteps(b, sa.Problem{Eta0: make([]float64, 10)}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		s.Rand.Normal(dst.Data)
		lanes.MatMul(dst, a, s.Eta)
		for i, t := range target {
			lanes.Affine(dst.Row(i), 1, dst.Row(i), -t)
		}
	}))
}

// BenchmarkScalarW3 is the same problem as a scalar drift. Like its peer it has fixed
// sizes, and since Go unrolls no loop, it sums two rows at a time.
func BenchmarkScalarW3(b *testing.B) {
	a, target := linearSystem()
	benchmarkSteps(b, sa.Problem{Eta0: make([]float64, 10), Drift: func(dst []float64, s sa.State) {
		s.Normal(dst)
		for i := 0; i < 10; i += 2 {
			g, h, rows := dst[i]-target[i], dst[i+1]-target[i+1], (*[20]float64)(a[10*i:])
			for j, eta := range (*[10]float64)(s.Eta) {
				g += rows[j] * eta
				h += rows[10+j] * eta
			}
			dst[i], dst[i+1] = g, h
		}
	}})
}

// BenchmarkUntunedW3 is that drift as one would first write it.
func BenchmarkUntunedW3(b *testing.B) {
	a, target := linearSystem()
	benchmarkSteps(b, sa.Problem{Eta0: make([]float64, 10), Drift: func(dst []float64, s sa.State) {
		for i, t := range target {
			h := s.Rand.NormFloat64() - t
			for j, eta := range s.Eta {
				h += a[10*i+j] * eta
			}
			dst[i] = h
		}
	}})
}

// BenchmarkEmptyDrift is the cost of the loop itself.
func BenchmarkEmptyDrift(b *testing.B) {
	benchmarkSteps(b, sa.Problem{Eta0: []float64{0}, Drift: func([]float64, sa.State) {}})
}
