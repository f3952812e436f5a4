package pg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// trainer carries a run from stage to stage.
type trainer struct {
	*Training
	settings Settings
	model    *Model
	world    *Model // model, or the same with restarts
	seeds    *rand.Rand

	eta, x         []float64
	visits         []float64 // by state, in all stages
	centre, spread float64   // of the rewards; spread is 0 until two have differed
}

func newTrainer(m *Model, s Settings) (*trainer, error) {
	t := &trainer{Training: &Training{Curve: sa.Curve{Rows: make([][]float64, 1)}}, settings: s, model: m, world: m,
		seeds: rand.New(rand.NewPCG(s.Seed, 0)), visits: make([]float64, m.states)}
	if m.mdp != nil && !m.mdp.communicates() {
		// One stream of experience would meet some states only once.
		interval := max(500, math.Round(10/(1-s.Lambda)))
		restarting, err := m.mdp.withRestarts(1 / interval)
		if err != nil {
			return nil, err
		}
		world := *m
		world.env, world.mdp, t.world = restarting, restarting, &world
		t.warn("some states can be left for good, so training returns to the initial law about every %.0f steps; rewards are reported for the table as it is", interval)
	}
	p := (&learner{Model: m, Method: Method{Baseline: true}, tally: true}).problem()
	t.eta, t.x = p.Eta0, p.X0
	return t, nil
}

func (t *trainer) warn(format string, args ...any) {
	t.Warnings = append(t.Warnings, fmt.Sprintf(format, args...))
}

func (t *trainer) run(ctx context.Context) error {
	for _, end := range stageEnds(t.settings.Steps, t.model.dim) {
		if err := t.stage(ctx, end); err != nil {
			return err
		}
	}
	return nil
}

// stage takes the run to step end.
func (t *trainer) stage(ctx context.Context, end int) error {
	first, total := t.Steps, t.settings.Steps
	lambda, entropy := anneal(t.settings.Lambda, float64(first+end)/2/float64(total))
	l := &learner{Model: t.world, Method: Method{Lambda: lambda, Baseline: true, Entropy: entropy * t.spread},
		centre: t.centre, gain: t.world.gains(t.visits, t.spread), tally: true}
	p := l.problem()
	p.Eta0, p.X0 = t.eta, t.x
	s := sa.Settings{Steps: end - first, Seed: t.seeds.Uint64(), LastOnly: true, Workers: 1,
		Gamma: func(k int) float64 { return stepSize(first+k, total) }}
	if t.settings.Progress != nil {
		s.Progress = func(done, _ int) { t.settings.Progress(first+done, total) }
	}
	result, err := sa.Run(ctx, p, s)
	if result == nil || err != nil && !errors.Is(err, ctx.Err()) {
		return err
	}
	t.eta, t.x, t.Steps = result.Final()[0], result.FinalX()[0], first+result.Steps()
	if err != nil {
		return fmt.Errorf("pg: training stopped after %d of %d steps: %w", t.Steps, total, ctx.Err())
	}
	met := tally(t.x[traceAt+t.model.dim:])
	t.standardize(met)
	floats.Add(t.visits, met.visits())
	clear(met)
	t.record(ctx)
	return nil
}

// standardize moves the centre and the spread to those of a stage's rewards.
func (t *trainer) standardize(met tally) {
	mean, deviation := met.moments()
	centre := t.centre + mean
	if baseline := &t.eta[t.model.dim]; t.spread == 0 {
		*baseline = 0
	} else {
		*baseline -= centre - t.centre
	}
	t.centre = centre
	if deviation == 0 {
		return
	}
	// A stage that happens to miss a rare reward must not make the next one's steps huge.
	t.spread = max(deviation, t.spread/2)
	if m := t.model.mdp; m != nil {
		t.spread = max(t.spread, leastSpread*(m.high-m.low))
	}
}

// record adds a point to the curve.
func (t *trainer) record(ctx context.Context) {
	reward := t.centre
	if t.model.mdp != nil {
		reward = math.NaN() // a chain too hard to solve is no reason to stop learning
		if e, err := t.model.Exact(ctx, t.eta[:t.model.dim]); err == nil {
			reward = e.Reward()
		}
	}
	t.Curve.N, t.Curve.Rows[0] = append(t.Curve.N, t.Steps), append(t.Curve.Rows[0], reward)
}

// conclude judges a finished run.
func (t *trainer) conclude(ctx context.Context) (err error) {
	if t.spread == 0 {
		t.warn("the run has seen no reward to learn from: all %d steps paid %v, so the policy is still uniform", t.Steps, t.centre)
	}
	m := t.model.mdp
	if m == nil {
		return nil
	}
	if t.model.features == nil && t.spread > 0 {
		greedy := t.Policy.greedy()
		reward, err := m.Reward(ctx, greedy)
		if err != nil {
			return err
		}
		if t.Greedy = reward > t.Curve.Rows[0][len(t.Curve.N)-1]; t.Greedy {
			t.Policy = greedy
		}
	}
	if t.Report, err = m.Assess(ctx, t.Policy, t.settings.Lambda); err != nil {
		return err
	}
	if t.Report.Score < goodScore {
		remedy := "try more steps, or another seed or λ"
		if t.model.features != nil {
			remedy = "the features may allow no better; if they do, " + remedy
		}
		t.warn("the run has stalled far below the optimum, at a score of %.2f (uniform is 0, optimal is 1): %s", t.Report.Score, remedy)
	}
	t.Warnings = slices.Concat(t.Report.Warnings, t.Warnings)
	return nil
}
