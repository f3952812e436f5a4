package sa_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestIntervalsCoverAsOftenAsTheySay(t *testing.T) {
	const trials, level = 2000, 0.9
	rng := rand.New(rand.NewPCG(1, 1))
	var bandHits, rateHits float64
	for range trials {
		// Each row is n^(−1/2) times a random walk about 1, so its points are correlated.
		c := sa.Curve{N: []int{1, 4, 16, 64, 256, 1024}, Rows: make([][]float64, 12)}
		for r := range c.Rows {
			walk := 1.0
			for _, n := range c.N {
				walk += 0.05 * rng.NormFloat64()
				c.Rows[r] = append(c.Rows[r], walk/math.Sqrt(float64(n)))
			}
		}
		if lo, hi, _ := c.Band(level); lo[2] < 0.25 && 0.25 < hi[2] {
			bandHits++
		}
		if lo, hi, _ := must(c.Rate(1, 1024)).Interval(level); lo < -0.5 && -0.5 < hi {
			rateHits++
		}
	}
	for name, hits := range map[string]float64{"band": bandHits, "rate": rateHits} {
		if math.Abs(hits/trials-level) > 4*math.Sqrt(level*(1-level)/trials) {
			t.Errorf("%s: coverage %v, want %v", name, hits/trials, level)
		}
	}
}

func TestCurvesSayWhatTheyCannotDo(t *testing.T) {
	c := sa.Curve{N: []int{1, 10, 100}, Rows: [][]float64{{1, 0.1, 0}}}
	if e := must(c.Rate(1, 10)); math.Abs(e.Value+1) > 1e-12 || !math.IsInf(e.StdErr, 1) {
		t.Errorf("rate of one row = %v, want −1 with an unknown error", e)
	}
	_, _, err := c.Band(0.95)
	wantError(t, err, "at least 2 replicates")
	_, _, err = c.Band(95)
	wantError(t, err, "level 95")
	_, err = c.At(50)
	wantError(t, err, "[10 100]")
	_, err = c.Rate(1, 100)
	wantError(t, err, "horizon 100 is 0")
	_, err = c.Rate(2, 20)
	wantError(t, err, "at least 2")
	_, err = sa.Curve{N: c.N, Rows: [][]float64{{1}}}.At(1)
	wantError(t, err, "1 values for 3 horizons")
}

func TestMeanOfKeepsItsDigitsAtAnyScale(t *testing.T) {
	want := sa.MeanOf([]float64{1, 1.5, 1.75})
	for _, scale := range []float64{0x1p1023, 0x1p600, 0x1p-600, 0x1p-1000} {
		if got := sa.MeanOf([]float64{scale, 1.5 * scale, 1.75 * scale}); got.Value != want.Value*scale || got.StdErr != want.StdErr*scale {
			t.Errorf("at the scale %v: got %v, want that times %v", scale, got, want)
		}
	}
}

// Under a constant step γ, H = η + N has E η² = γ/(2−γ).
func TestCommonRandomNumbersTellCloseAlgorithmsApart(t *testing.T) {
	p := line(nil, func(s sa.State) float64 { return s.Eta[0] + s.Rand.NormFloat64() })
	curve := func(step float64, replicates int) sa.Curve {
		r := must(sa.Run(background, p, sa.Settings{Gamma: sa.Constant(step), Steps: 300, Replicates: replicates}))
		return must(r.Last(background, func(eta []float64) float64 { return eta[0] * eta[0] }))
	}
	a, b := curve(0.102, 400), curve(0.1, 400)
	got, want := must(a.Minus(b)).End(), 0.102/1.898-0.1/1.9
	if math.Abs(got.Value-want) > 4*got.StdErr || got.StdErr > a.End().StdErr/10 {
		t.Errorf("the difference is %v, want %v, and far surer than %v", got, want, a.End())
	}
	_, err := a.Minus(curve(0.1, 3))
	wantError(t, err, "400 and 3 replicates")
	b.Rows[7][2] = math.Inf(1)
	_, err = a.Minus(b)
	wantError(t, err, "needs finite values")
}
