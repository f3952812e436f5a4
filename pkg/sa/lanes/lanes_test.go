package lanes_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// Three lanes each hold a point of the plane: (3, 4), (0, 1) and (5, 12).
func Example() {
	eta := lanes.Block{Data: []float64{3, 0, 5, 4, 1, 12}, Width: 3}
	norm := make([]float64, eta.Width)
	lanes.Dot(norm, eta, eta)
	lanes.Sqrt(norm, norm)
	fmt.Println(eta.Row(0), eta.Row(1), norm)
	// Output: [3 0 5] [4 1 12] [5 1 13]
}

// Each lane picks its own row of a data set.
func ExampleGather() {
	data := []float64{
		10, 11,
		20, 21,
	}
	picked := lanes.Block{Data: make([]float64, 2*3), Width: 3}
	lanes.Gather(picked, data, []float64{1, 0, 1})
	fmt.Println(picked.Row(0), picked.Row(1))
	// Output: [20 10 20] [21 11 21]
}

func TestElementwiseFunctionsAreWhatTheirNamesSay(t *testing.T) {
	a, b := make([]float64, 19), make([]float64, 19)
	for i := range a {
		a[i], b[i] = 0.3+float64(i)/4, 4-float64(i)/7
	}
	const was = 1.5 // in dst
	for name, c := range map[string]struct {
		call func(dst []float64)
		want func(a, b float64) float64
	}{
		"Fill":      {func(d []float64) { lanes.Fill(d, 7) }, func(_, _ float64) float64 { return 7 }},
		"Add":       {func(d []float64) { lanes.Add(d, a, b) }, func(a, b float64) float64 { return a + b }},
		"Sub":       {func(d []float64) { lanes.Sub(d, a, b) }, func(a, b float64) float64 { return a - b }},
		"Mul":       {func(d []float64) { lanes.Mul(d, a, b) }, func(a, b float64) float64 { return a * b }},
		"Div":       {func(d []float64) { lanes.Div(d, a, b) }, func(a, b float64) float64 { return a / b }},
		"Max":       {func(d []float64) { lanes.Max(d, a, b) }, math.Max},
		"Less":      {func(d []float64) { lanes.Less(d, a, b) }, func(a, b float64) float64 { return map[bool]float64{true: 1}[a < b] }},
		"MulAdd":    {func(d []float64) { lanes.MulAdd(d, a, b) }, func(a, b float64) float64 { return was + a*b }},
		"AddScaled": {func(d []float64) { lanes.AddScaled(d, 3, a) }, func(a, _ float64) float64 { return was + 3*a }},
		"Affine":    {func(d []float64) { lanes.Affine(d, 3, a, 2) }, func(a, _ float64) float64 { return 3*a + 2 }},
		"Sqrt":      {func(d []float64) { lanes.Sqrt(d, a) }, func(a, _ float64) float64 { return math.Sqrt(a) }},
		"Exp":       {func(d []float64) { lanes.Exp(d, a) }, func(a, _ float64) float64 { return math.Exp(a) }},
		"Log":       {func(d []float64) { lanes.Log(d, a) }, func(a, _ float64) float64 { return math.Log(a) }},
	} {
		dst := slices.Repeat([]float64{was}, len(a))
		c.call(dst)
		for i, got := range dst {
			if want := c.want(a[i], b[i]); !(math.Abs(got-want) <= 1e-15*math.Abs(want)) {
				t.Errorf("%s of %v and %v is %v, want %v", name, a[i], b[i], got, want)
			}
		}
	}
}
