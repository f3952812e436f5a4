package emgmm_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestStreamFindsTheTruthInConstantMemory(t *testing.T) {
	truth, stream := twoEllipses(), must(emgmm.NewStream(emgmm.Settings{K: 2, Starts: 2}))
	heapAfter := func(from, to uint64) int64 {
		for seed := from; seed < to; seed++ {
			feed(t, stream, sample(truth, 10_000, seed), 999)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc)
	}
	if early, late := heapAfter(0, 5), heapAfter(5, 30); late-early > 1<<20 { // the rows take 4 MB
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	fit := must(stream.Result(t.Context()))
	same(t, "rows and warnings", []int{fit.Rows, len(fit.Warnings)}, []int{300_000, 0})
	// The least certain parameter is a variance of 2 from 75,000 rows, ±0.01; all 14 together make ±0.016.
	near(t, "parameters", parameters(fit.Model), parameters(truth), 3*0.016)
}

func TestConstantStepTracksADrift(t *testing.T) {
	const n, speed, gamma = 100_000, 1e-4, 0.2
	rows := sample(twoEllipses(), n, 1)
	for i, row := range rows {
		row[1] += speed * float64(i)
	}
	s := emgmm.Settings{K: 2, Starts: 2}
	warned(t, must(feed(t, must(emgmm.NewStream(s)), rows, n).Result(t.Context())), "drift, most clearly in column 1")

	s.Gamma = sa.Power(gamma, 0, 0)
	fit := must(feed(t, must(emgmm.NewStream(s)), rows, n).Result(t.Context()))
	same(t, "warnings", fit.Warnings, []string(nil))
	// It lags by Batch·(1/γ − ½) rows, and has the noise of Batch·(2−γ)/γ, of which the first component gets a quarter.
	moved, noise := speed*(n-512*(1/gamma-0.5)), math.Sqrt(2/(0.25*512*(2-gamma)/gamma))
	near(t, "means", []float64{fit.Means[0][1], fit.Means[1][1]}, []float64{1 + moved, 0.1 + moved}, 4*noise)
}

func TestShortStreamIsFit(t *testing.T) {
	rows, s := sample(twoEllipses(), 500, 1), emgmm.Settings{K: 2, Starts: 4}
	same(t, "fit", must(feed(t, must(emgmm.NewStream(s)), rows, 7).Result(t.Context())), must(emgmm.Fit(t.Context(), rows, s)))
}

func TestStreamSurvivesBadRows(t *testing.T) {
	rows, s := sample(twoEllipses(), 3000, 1), emgmm.Settings{K: 2, Starts: 2, StartRows: 500}
	stream := must(emgmm.NewStream(s))
	_, err := stream.Result(t.Context())
	refused(t, err, "no rows yet")
	refused(t, stream.Add(t.Context(), []float64{math.NaN()}), "row 0, column 0 is NaN")
	feed(t, stream, rows[:1000], 1000)
	refused(t, stream.Add(t.Context(), rows[1000], []float64{1}), "row 1001 has 1 values")
	refused(t, stream.Add(t.Context(), []float64{1, math.Inf(1)}), "row 1001, column 1 is +Inf")
	same(t, "fit", must(feed(t, stream, rows[stream.Rows():], 1).Result(t.Context())),
		must(feed(t, must(emgmm.NewStream(s)), rows, 1).Result(t.Context())))

	refused(t, must(emgmm.NewStream(s)).Add(t.Context(), slices.Repeat(column(1), 100_000)...), "shuffle the rows")
}

func TestFallingStepsWarnOfADriftWhateverTheirShape(t *testing.T) {
	rows := sample(twoEllipses(), 40_000, 1)
	for i, row := range rows {
		row[1] += 1e-4 * float64(i)
	}
	for name, gamma := range map[string]sa.Schedule{
		"smooth":              sa.Power(0.5, 0.6, 0),
		"stairs":              func(k int) float64 { return 0.5 / float64(1+k/30) },
		"on the first stair":  func(k int) float64 { return math.Ldexp(0.5, -k/1000) },
		"on the last of them": func(k int) float64 { return []float64{0.5, 0.1, 0.01}[min(2, k/10)] },
	} {
		t.Run(name, func(t *testing.T) {
			stream := must(emgmm.NewStream(emgmm.Settings{K: 2, Starts: 2, StartRows: 512, Gamma: gamma}))
			warned(t, must(feed(t, stream, rows, 999).Result(t.Context())), "not in random order: they are sorted or drift, most clearly in column 1")
		})
	}
}

// One row that is left over counts as one row, not as a batch.
func TestAPartialBatchWeighsWhatItHolds(t *testing.T) {
	s := emgmm.Settings{K: 1, StartRows: 3, Batch: 100, Gamma: sa.Power(0.5, 0, 0)}
	fit := must(feed(t, must(emgmm.NewStream(s)), column(-1, 0, 1, 10), 1).Result(t.Context()))
	near(t, "mean", fit.Means[0], []float64{0.5 * 10 / 100}, 1e-12)
}
