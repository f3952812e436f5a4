package sa_test

import (
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/pg"
	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/problems"
)

type storedRun struct {
	problem  sa.Problem
	settings sa.Settings
}

// storedRuns made the files in testdata/v1, on x86-64 with the release that wrote that version.
func storedRuns() map[string]storedRun {
	s := sa.Settings{Gamma: sa.Power(0.5, 0.6, 0), Steps: 300, Replicates: 2, Seed: 3}
	average, lastOnly, large := s, s, s
	average.Average, lastOnly.LastOnly, lastOnly.Steps, large.Gamma = true, true, 200_000, sa.Power(5, 1, 0)
	law := must(emgmm.Normals([]float64{0.4, 0.6}, []float64{-2, 2}, 6))
	tabular := must(must(pg.NewModel(must(pg.RandomMDP(3, 2, 2, 1)), nil)).Problem(pg.Method{Lambda: 0.9}))
	return map[string]storedRun{
		"rotation":        {must(problems.Rotation(1)).Problem, lastOnly},
		"steered":         {must(problems.SteeredChain(0.25, 0.5)).Problem, s},
		"roem":            {must(emgmm.NewROEM(law, []float64{0.5, 0.5}, []float64{-1, 1}, 0.01)).Problem(), s},
		"aliased":         {must(pg.Aliased().Problem(pg.Method{Lambda: 0.8})), average},
		"tabular":         {tabular, s},
		"tabular_average": {tabular, average},
		"boxed":           {boxed(0.3), large},
	}
}

func TestVersion1ResultsExtendWithTheirOwnProblemAlone(t *testing.T) {
	for name, run := range storedRuns() {
		stored, s := must(sa.LoadResult(filepath.Join("testdata", "v1", name+".result"))), run.settings
		for range 2 {
			s.Steps += 500
			var err error
			if stored, err = stored.Extend(background, run.problem, s); err != nil {
				t.Fatal(name, err)
			}
		}
		if got, want := stored.Final()[1], must(sa.Run(background, run.problem, s)).Final()[1]; !floats.EqualApprox(got, want, 1e-9) {
			t.Errorf("%s ends at %v, want %v", name, got, want)
		}
		other := run.problem.WithClipping(0.05)
		if name == "boxed" {
			other = boxed(-0.3)
		}
		_, err := must(sa.LoadResult(filepath.Join("testdata", "v1", name+".result"))).Attach(other, run.settings)
		if err == nil {
			t.Errorf("%s took another problem", name)
		}
	}
}
