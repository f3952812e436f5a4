package inline_test

import (
	"math"

	"github.com/biasedsa/biasedsa/pkg/plotting"
	"github.com/biasedsa/biasedsa/pkg/plotting/inline"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func ExampleClaims() {
	mean := sa.MeanOf([]float64{0.9, 1.2, 1.1, 1.0})
	inline.Claims(
		inline.Close("the mean is 1", mean, 1),
		inline.Below("it is under 2", mean, 2),
		inline.Close("π is about 22/7", math.Pi, 22.0/7).Relative(0.001),
	)
	// Output:
	// claim            measured      predicted  tolerance              verdict
	// the mean is 1    1.05 ± 0.065  ≈ 1        0.26 (4 s.e.)          ✓ holds
	// it is under 2    1.05 ± 0.065  < 2        by over 0.26 (4 s.e.)  ✓ holds
	// π is about 22/7  3.142         ≈ 3.143    0.0031 (0.1%)          ✓ holds
}

func ExampleTable() {
	table := inline.NewTable("n", "γ")
	for _, n := range []int{1, 1000} {
		table.Row(n, sa.Power(0.5, 0.5, 0)(n))
	}
	table.Show()
	// Output:
	// n     γ
	// 1     0.5
	// 1000  0.01581
}

func ExampleExplore() {
	const live = false // true for sliders
	sliders := []inline.Slider{{Label: "frequency", Min: 0.1, Max: 10, Value: 1, Log: true}}
	inline.Explore(live, sliders, func(v []float64) *plotting.Figure {
		return plotting.New("Sine").XRange(0, 7).Func("", func(x float64) float64 { return math.Sin(v[0] * x) })
	})
}
