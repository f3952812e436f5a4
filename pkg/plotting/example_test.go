package plotting_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"

	"gonum.org/v1/plot"

	"github.com/biasedsa/biasedsa/pkg/plotting"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// The error of noisy gradient descent on η²/2, under Theorem 1's bound.
func Example() {
	ctx := context.Background()
	problem := sa.Problem{
		Eta0:  []float64{1},
		Drift: func(dst []float64, s sa.State) { dst[0] = s.Eta[0] + s.Rand.NormFloat64() },
	}
	gamma := sa.Power(0.5, 0.5, 0)
	result, err := sa.Run(ctx, problem, sa.Settings{Gamma: gamma, Steps: 10_000, Replicates: 16})
	if err != nil {
		log.Fatal(err)
	}
	curve, err := result.Stopped(ctx, func(eta []float64) float64 { return eta[0] * eta[0] }, sa.Stopping{Gamma: gamma}, nil)
	if err != nil {
		log.Fatal(err)
	}
	bound, err := sa.Theorem1.Bound(sa.Constants{C1: 1, L: 1, Sigma0Sq: 1, V0n: 0.5}, gamma)
	if err != nil {
		log.Fatal(err)
	}

	figure := plotting.LogLog("Theorem 1").Labels("n", "E‖h(η_{N})‖²").
		Curve("simulated", curve).Slope("n^{−1/2}", -0.5).Bound("bound", bound)
	fmt.Println(figure.Encode(io.Discard, "pdf")) // or figure.Save("theorem1.pdf")
	// Output: <nil>
}

// A mistake anywhere in a chain comes out when the figure is drawn.
func ExampleFigure_Encode() {
	figure := plotting.New("Steps").Line("γ", []float64{1, 2, 3}, []float64{0.5, 0.35}).LogY()
	fmt.Println(figure.Encode(io.Discard, "png"))
	// Output: plotting: figure "Steps": Line "γ": 3 values of x but 2 of y
}

func ExampleHeatMap() {
	figure := plotting.HeatMap("Error", plotting.Grid{
		X:   []float64{0.5, 0.9, 0.99},
		Y:   []float64{0.01, 0.1},
		Z:   [][]float64{{0.3, 0.02, 0.01}, {0.3, 0.01, math.Inf(1)}},
		Log: true, Best: plotting.Lowest,
	}).Labels("λ", "step")
	fmt.Println(figure.Encode(io.Discard, "svg"))
	// Output: <nil>
}

func ExamplePanels() {
	sine := plotting.New("Sine").XRange(0, 7).Func("", math.Sin)
	cosine := plotting.New("Cosine").XRange(0, 7).Func("", math.Cos)
	both := plotting.Panels("", 2, sine, cosine)
	fmt.Println(both, both.Encode(io.Discard, "svg"))
	// Output: Sine; Cosine <nil>
}

func ExampleFigure_Customize() {
	figure := plotting.New("Sine").XRange(0, 7).Func("", math.Sin).
		Customize(func(p *plot.Plot) { p.X.Tick.Label.Font.Size = 12 })
	fmt.Println(figure.Encode(io.Discard, "svg"))
	// Output: <nil>
}
