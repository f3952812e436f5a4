package sa_test

import (
	"math"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
	"github.com/biasedsa/biasedsa/pkg/sa/problems"
)

// The ideal half-width is 1.96·√(Σ/(A²n)), from each problem's A and Σ.
func TestIntervalsCoverTheRoot(t *testing.T) {
	skipIfShort(t)
	steered := must(problems.SteeredChain(0.25, 0.5)).Problem
	steered.Eta0 = []float64{0}
	afar := sa.Problem{Eta0: []float64{1000}}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		s.Rand.Normal(dst.Data)
		lanes.Add(dst.Data, dst.Data, s.Eta.Data)
	})
	// X ← 0.8X + 0.2(1 + η/2 + N), and H = η − X.
	feedback := sa.Problem{Eta0: []float64{0}, X0: []float64{0}}.WithLanes(func(dst lanes.Block, s sa.LaneState) {
		s.Rand.Normal(dst.Data)
		lanes.AddScaled(dst.Data, 0.5, s.Eta.Data)
		lanes.Affine(dst.Data, 0.2, dst.Data, 0.2)
		lanes.AddScaled(dst.Data, 0.8, s.X.Data)
		copy(s.X.Data, dst.Data)
		lanes.Sub(dst.Data, s.Eta.Data, dst.Data)
	})
	for name, c := range map[string]struct {
		problem        sa.Problem
		gamma          sa.Schedule
		root, variance float64
	}{
		"independent, from afar": {afar, sa.Power(1, 0.6, 10), 0, 1},
		"feedback":               {feedback, sa.Power(1, 2./3, 10), 2, 4},
		"steered":                {steered, sa.Power(1, 2./3, 300), -math.Pi / 6, 15},
	} {
		const n, runs = 100_000, 2000
		r := must(sa.Run(background, c.problem, sa.Settings{Gamma: c.gamma, Steps: n, Replicates: runs, Average: true}))
		var covered, width float64
		for i := range runs {
			lo, hi, err := r.Intervals(i, 0.95)
			if err != nil {
				t.Fatal(err)
			}
			if width += (hi[0] - lo[0]) / (2 * 1.96 * math.Sqrt(c.variance/n)) / runs; lo[0] <= c.root && c.root <= hi[0] {
				covered += 100.0 / runs
			}
		}
		if t.Logf("%s: %.1f%% cover, at %.2f times the ideal width", name, covered, width); covered < 93 || covered > 97 || width > 1.6 {
			t.Error("want 93 to 97%, at no more than 1.6")
		}
	}
}

func TestIntervalsRefuseWhatTheyCannotJudge(t *testing.T) {
	p := line(nil, func(s sa.State) float64 { return s.Eta[0] + uniform(s.Rand) })
	for words, spoil := range map[string]func(*sa.Settings){
		"Settings.Average":     func(s *sa.Settings) { s.Average = false },
		"LastOnly":             func(s *sa.Settings) { s.LastOnly = true },
		"at least 100 steps":   func(s *sa.Settings) { s.Steps = 50 },
		"the last half":        func(s *sa.Settings) { s.AverageFrom = 9000 },
		"constant step":        func(s *sa.Settings) { s.Gamma = sa.Constant(0.1) },
		"not reached its root": func(s *sa.Settings) { s.Gamma = sa.Power(0.05, 1, 0) },
		"diverged":             func(s *sa.Settings) { s.Gamma = sa.Power(1e4, 0.5, 0) },
		"replicates 0 to 0":    func(s *sa.Settings) { s.Replicates = 1 },
	} {
		s := sa.Settings{Gamma: sa.Power(1, 0.6, 0), Steps: 10_000, Replicates: 2, Average: true}
		spoil(&s)
		r, _ := sa.Run(background, p, s)
		_, _, err := r.Intervals(1, 0.95)
		wantError(t, err, words)
	}
	r := must(sa.Run(background, p, sa.Settings{Gamma: sa.Power(1, 0.6, 0), Steps: 10_000, AverageFrom: 5000}))
	if lo, hi, err := r.Intervals(0, 0.999); err != nil || !(lo[0] < 0 && 0 < hi[0]) {
		t.Errorf("a tail average gave %v, %v, %v", lo, hi, err)
	}
	_, _, err := r.Intervals(0, 95)
	wantError(t, err, "between 0 and 1")
}
