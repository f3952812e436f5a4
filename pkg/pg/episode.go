package pg

import (
	"context"
	"math"
	"slices"
)

// episode holds the exact means of one episode under a policy.
type episode struct {
	total  float64 // the return: ±Inf if it is infinite, NaN if undefined
	ends   float64 // the chance of a terminated transition
	length float64
}

func (m *MDP) episode(ctx context.Context, prob []float64, o Objective) (episode, error) {
	if o.TimeLimit > 0 {
		return m.limitedEpisode(ctx, prob, o)
	}
	prob = slices.Concat(prob, make([]float64, m.actions))
	prob[m.startPair()] = 1
	return m.once().endlessEpisode(ctx, prob, o.discount())
}

// absorbing returns the table in which no episode follows the first: its end
// leads to one more state, the last, which pays nothing for ever.
func (m *MDP) absorbing() *MDP {
	return m.derive(m.states+1, func(s, a int) []Outcome {
		if s == m.states && a == 0 {
			return []Outcome{{Probability: 1, Next: s}}
		}
		outcomes := m.Outcomes(s, a)
		for i, o := range outcomes {
			if o.Terminated {
				outcomes[i].Next, outcomes[i].Terminated = m.states, false
			}
		}
		return outcomes
	})
}

// endlessEpisode solves an absorbing table.
func (m *MDP) endlessEpisode(ctx context.Context, prob []float64, discount float64) (e episode, err error) {
	end, start := m.states-1, m.states
	prob = m.visited(prob)
	c := newChain(ctx, m, prob)
	gain, err := c.gain()
	if err != nil {
		return e, err
	}
	delays, err := c.checkedDelays(true)
	if err != nil {
		return e, err
	}
	e.length = math.Inf(1)
	if last := c.Classes[len(c.Classes)-1]; last[0] == end && len(c.Classes) == 1 {
		e.ends, e.length = 1, delays[start]
	} else if last[0] == end {
		share, _, err := c.Occupancy(start)
		if err != nil {
			return e, err
		}
		e.ends = share[end]
	}
	if discount == 1 {
		for _, class := range c.Classes {
			e.total += m.tail(class, prob, gain[class[0]]+m.offset())
		}
		if e.total != 0 {
			return e, nil
		}
	}
	v, err := c.relative(c.reward, make([]float64, len(gain)), discount)
	if err != nil {
		return e, err
	}
	if e.total = v[start]; discount < 1 {
		e.total += m.offset() / (1 - discount)
	}
	return e, nil
}

// tail returns the sum of the rewards of an endless stay in a closed class.
func (m *MDP) tail(class []int, prob []float64, average float64) float64 {
	low, high := 0.0, 0.0
	for _, s := range class {
		for pair := range m.pairs(s) {
			if prob[pair] > 0 {
				low, high = min(low, m.reward[pair]), max(high, m.reward[pair])
			}
		}
	}
	switch {
	case low == high:
		return 0
	case low == 0 || average > tie*high:
		return math.Inf(1)
	case high == 0 || average < tie*low:
		return math.Inf(-1)
	}
	return math.NaN()
}

// limitedEpisode follows the law of the state, step by step.
func (m *MDP) limitedEpisode(ctx context.Context, prob []float64, o Objective) (e episode, err error) {
	const negligible = 1e-250 // smaller chances would soon be subnormal, and slow
	p := newChain(ctx, m, prob).P
	reward := make([]float64, m.states)
	for pair, share := range prob {
		reward[pair/m.actions] += share * m.reward[pair]
	}
	law, next := make([]float64, m.states+1), make([]float64, m.states+1)
	p.Scatter(law, m.states, 1)
	for k, weight, alive := 0, 1.0, 1.0; k < o.TimeLimit && alive > 0 && ctx.Err() == nil; k++ {
		clear(next)
		alive = 0
		for s, chance := range law[:m.states] {
			if chance > negligible {
				alive += chance
				e.total += weight * chance * reward[s]
				p.Scatter(next, s, chance)
			}
		}
		e.ends, e.length = min(1, e.ends+next[m.states]), e.length+alive
		law, next, weight = next, law, weight*o.discount()
	}
	return e, ctx.Err()
}
