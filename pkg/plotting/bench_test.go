package plotting

import (
	"io"
	"math/rand/v2"
	"testing"
)

func BenchmarkPNG(b *testing.B) {
	const n = 1_000_000
	rng := rand.New(rand.NewPCG(1, 2))
	steps, x, y := make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		steps[i], x[i], y[i] = float64(i), rng.NormFloat64(), rng.NormFloat64()
	}
	var cells Grid
	for i := range 300 {
		cells.Z = append(cells.Z, x[300*i:300*(i+1)])
	}
	for _, c := range []struct {
		name   string
		figure *Figure
	}{
		{"curves", rateFigure()}, {"contours", pathFigure()},
		{"line-1e6", New("").Line("", steps, y)}, {"points-1e6", New("").Points("", x, y)},
		{"histogram-1e6", New("").Histogram("", x)}, {"heat-300x300", HeatMap("", cells)},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if err := c.figure.Encode(io.Discard, "png"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
