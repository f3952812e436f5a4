package sa_test

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// boxed has H = η − mu − noise/10 on [−1, 1], where large steps end on a face whatever mu is.
func boxed(mu float64) sa.Problem {
	p := line(nil, func(s sa.State) float64 { return s.Eta[0] - mu - 0.1*s.Rand.NormFloat64() })
	p.Project = func(eta []float64) { eta[0] = max(-1, min(eta[0], 1)) }
	return p
}

func TestAnotherProblemIsRefusedHoweverLargeTheSteps(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r")
	loaded := func(p sa.Problem, s sa.Settings) *sa.Result {
		fileOf(must(sa.Run(background, p, s)), path)
		return must(sa.LoadResult(path))
	}
	wider := boxed(0.3)
	wider.Project = func(eta []float64) { eta[0] = max(-1.5, min(eta[0], 1)) }
	for _, c := range []float64{0.01, 5, 1e6} {
		for _, other := range []sa.Problem{boxed(-0.3), wider, edited(boxed(0.3), func(p *sa.Problem) { p.Project = nil })} {
			if other.Project == nil && c > 5 {
				continue // it diverges
			}
			s := sa.Settings{Gamma: sa.Power(c, 1, 0), Steps: 1000, Replicates: 2, LastOnly: c == 5}
			r, next := loaded(boxed(0.3), s), s
			next.First = 2
			must(r.Attach(boxed(0.3), s))
			_, err := r.Attach(other, s)
			wantError(t, err, "another problem")
			_, err = r.Extend(background, other, s)
			wantError(t, err, "another problem")
			_, err = sa.Merge(r, loaded(other, next))
			wantError(t, err, "different problems")
		}
	}
}

func TestChecksStayWhereTheRunGoes(t *testing.T) {
	far := 0.0
	p := line(nil, func(s sa.State) float64 {
		far = max(far, math.Abs(s.Eta[0]))
		return s.Eta[0] + 0.1*uniform(s.Rand)
	})
	s := sa.Settings{Gamma: sa.Power(2.5, 1, 0), Steps: 50_000}
	if must(must(sa.Run(background, p, s)).Attach(p, s)); far > 2.5 {
		t.Errorf("the drift was called at %v", far)
	}
}

func TestADriftThatWritesToEtaIsRefused(t *testing.T) {
	inLanes := sa.Problem{Eta0: []float64{1}}.WithLanes(func(_ lanes.Block, s sa.LaneState) { lanes.Fill(s.Eta.Data, 2) })
	late := line(nil, func(s sa.State) float64 { s.Eta[0] = min(s.Eta[0], 2); return -1 })
	for _, p := range []sa.Problem{inLanes, {Eta0: inLanes.Eta0, Drift: inLanes.Drift}, late} {
		p.Project = func([]float64) {}
		_, err := sa.Run(background, p, sa.Settings{Gamma: sa.Constant(0.1), Steps: 100})
		wantError(t, err, "changed s.Eta")
	}
}
