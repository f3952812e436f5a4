package pg

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A stage of Train has gains, a centre and a tally, which no Method gives.
func TestLazyStageFollowsTheDrift(t *testing.T) {
	mdp, err := RandomMDP(40, 3, 2, 1)
	if err != nil {
		t.Fatal(err)
	}
	model, err := NewModel(mdp, nil)
	if err != nil {
		t.Fatal(err)
	}
	visits := floats.Span(make([]float64, 40), 0, 1e5)
	l := &learner{Model: model, Method: Method{Lambda: 0.9, Baseline: true, Entropy: 0.1}, centre: 0.4, gain: model.gains(visits, 0.3), tally: true}
	lazy := l.problem()
	var ends [2][]float64
	for i, p := range []sa.Problem{lazy, lazy.WithAdvance(nil)} {
		run, err := sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(0.01, 0.5, 100), Steps: 20_000})
		if err != nil {
			t.Fatal(err)
		}
		ends[i] = slices.Concat(run.Final()[0], run.FinalX()[0])
	}
	if gap := floats.Distance(ends[0], ends[1], math.Inf(1)); !(gap > 0 && gap < 1e-9) {
		t.Errorf("η and X differ by %v, and should by rounding alone", gap)
	}
}

func TestExponentiate(t *testing.T) {
	weight, edge, z := make([]float64, 1), make([]float64, 1), make([]float64, 1)
	for x := -599.9; x < 599; x += 0.0137 {
		// Scaling x rounds it, as the sum that forms it already has.
		if ok := exponentiate(weight, edge, []float64{x}, 0, z); !ok || math.Abs(weight[0]/math.Exp(x)-1) > (4+math.Abs(x))*0x1p-52 {
			t.Fatalf("exp %v = %v, %v", x, weight[0], ok)
		}
	}
	for _, x := range []float64{-601, 1e300, math.Inf(-1), math.NaN()} {
		if exponentiate(weight, edge, []float64{x}, 0, z) {
			t.Errorf("took %v", x)
		}
	}
}
