package sa_test

import (
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestMergeRefusesWhatIsNotOneRun(t *testing.T) {
	shard := func(change func(*sa.Problem, *sa.Settings)) *sa.Result {
		p, s := autoregression()["scalar"], sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 50, First: 4, Replicates: 4}
		change(&p, &s)
		return must(sa.Run(background, p, s))
	}
	start := shard(func(_ *sa.Problem, s *sa.Settings) { s.First = 0 })
	for words, change := range map[string]func(*sa.Problem, *sa.Settings){
		"they overlap":                  func(_ *sa.Problem, s *sa.Settings) { s.First = 3 },
		"replicates 4 to 5 are missing": func(_ *sa.Problem, s *sa.Settings) { s.First = 6 },
		"Seed is 0 in one and 1":        func(_ *sa.Problem, s *sa.Settings) { s.Seed = 1 },
		"Steps is 50 in one and 51":     func(_ *sa.Problem, s *sa.Settings) { s.Steps++ },
		"Average is":                    func(_ *sa.Problem, s *sa.Settings) { s.Average = true },
		"LastOnly is":                   func(_ *sa.Problem, s *sa.Settings) { s.LastOnly = true },
		"different schedules":           func(_ *sa.Problem, s *sa.Settings) { s.Gamma = sa.Power(0.5, 0.5001, 0) },
		"different problems":            func(p *sa.Problem, _ *sa.Settings) { p.Project = func(eta []float64) { eta[0] /= 2 } },
		"len(Eta0) is":                  func(p *sa.Problem, _ *sa.Settings) { p.Eta0 = []float64{3, -1, 0} },
	} {
		_, err := sa.Merge(shard(change), start)
		wantError(t, err, words)
	}
	for words, shards := range map[string][]*sa.Result{"no results": nil, "result 1 of the 2": {start, nil}, "overlap": {start, start}} {
		_, err := sa.Merge(shards...)
		wantError(t, err, words)
	}
}
