package pg

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	goodScore    = 0.9  // below it, a run or a λ earns a warning
	advisedScore = 0.99 // what the limit of an advised λ reaches
)

// Report says how far a policy is from the optimum, and how much of that gap the
// bias of λ explains. All its rewards are exact averages a step.
type Report struct {
	Reward, Uniform, Optimal float64
	// Score is (Reward − Uniform)/(Optimal − Uniform), or 1 for an optimal policy
	// where the uniform one is optimal too.
	Score float64

	// Limit is [MDP.Limit] at Lambda. Optimal − Limit is the price of the bias;
	// Limit − Reward is that of finite steps, a plateau or the features.
	Lambda, Limit float64
	// Memory measures, in steps, how slowly the optimal chain forgets its start:
	// it is the total reward by which the best state leads the worst, over
	// Optimal − Uniform. If all states can reach each other, the bias costs at
	// most (1−λ)·Memory of the score.
	Memory float64
	// AdvisedLambda is the least of 0, 0.5, 0.8, 0.9, 0.95, 0.98, … 0.99999 whose
	// limit scores 0.99, or else the last. Training with less cannot be expected
	// to reach the optimum.
	AdvisedLambda float64

	// Warnings has the table's, and one if Lambda is too small.
	Warnings []string
}

// Limit returns the average reward of the policy to which h_λ leads a tabular
// model, given endless steps and exploration. That is the best policy for
// rewards discounted by λ, so as λ varies this is the exact curve of the bias.
func (m *MDP) Limit(ctx context.Context, lambda float64) (float64, error) {
	if err := checkLambda(lambda); err != nil {
		return 0, err
	}
	prob, err := m.iteratePolicies(ctx, lambda)
	if err != nil {
		return 0, err
	}
	return m.averageReward(ctx, prob)
}

// Assess compares a policy with the optimum and with the limit of λ.
func (m *MDP) Assess(ctx context.Context, p Policy, lambda float64) (r *Report, err error) {
	r = &Report{Lambda: lambda, Warnings: m.Warnings()}
	if r.Reward, err = m.Reward(ctx, p); err != nil {
		return nil, err
	}
	if r.Limit, err = m.Limit(ctx, lambda); err != nil {
		return nil, err
	}
	if r.Uniform, err = m.Reward(ctx, m.Uniform()); err != nil {
		return nil, err
	}
	var best Policy
	if best, r.Optimal, err = m.Optimal(ctx); err != nil {
		return nil, err
	}
	// Where all policies tie, the gap is rounding, which must not look like a poor score.
	rounding := 1e-12*math.Abs(r.Optimal-m.offset()) + 1e-15*(math.Abs(m.offset())+m.high-m.low)
	gap := max(r.Optimal-r.Uniform, rounding)
	score := func(reward float64) float64 {
		if r.Optimal-reward <= rounding {
			return 1
		}
		return 1 - (r.Optimal-reward)/gap
	}
	r.Score = score(r.Reward)
	if gap > rounding {
		lead, err := m.lead(ctx, best)
		if err != nil {
			return nil, err
		}
		r.Memory = lead / gap
	}
	for _, r.AdvisedLambda = range []float64{0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9998, 0.9999, 0.99999} {
		limit, err := m.Limit(ctx, r.AdvisedLambda)
		if err != nil {
			return nil, err
		}
		if score(limit) >= advisedScore {
			break
		}
	}
	if score(r.Limit) < goodScore {
		r.Warnings = append(r.Warnings, fmt.Sprintf("λ = %v is too short-sighted for this table: it leads to a score of %.2f; try λ = %v, with more steps",
			lambda, score(r.Limit), r.AdvisedLambda))
	}
	return r, nil
}

// lead returns the span of a policy's relative values over the reachable states.
func (m *MDP) lead(ctx context.Context, p Policy) (float64, error) {
	it := improver{mdp: m, lambda: 1, prob: slices.Concat(p...)}
	_, value, err := it.evaluate(ctx)
	if err != nil {
		return 0, err
	}
	var reached []float64
	for _, s := range m.Reachable() {
		reached = append(reached, value[s])
	}
	return floats.Max(reached) - floats.Min(reached), nil
}
