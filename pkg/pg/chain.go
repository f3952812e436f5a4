package pg

import (
	"context"
	"errors"
	"math"
	"slices"
)

// chain is the Markov chain of an MDP's nodes under a policy. It may be periodic
// and have transient states and several closed classes.
type chain struct {
	ctx    context.Context
	mdp    *MDP
	p      sparse    // P_π; rows of unreachable states are empty
	reward []float64 // r_π less the MDP's offset

	// Set by decompose.
	classes [][]int
	anchors []int     // a much visited node of each class
	stopped *system   // the chain, stopped at the anchors
	law     []float64 // on each class, its stationary law
}

// newChain takes the probability of each pair, state by state.
func newChain(ctx context.Context, m *MDP, prob []float64) *chain {
	n := m.states + 1
	c := &chain{ctx: ctx, mdp: m, p: newSparse(n, n), reward: make([]float64, n)}
	where := make([]int, n)
	for s := range m.states {
		for pair := range m.pairs(s) {
			if !m.reachable[s] || prob[pair] == 0 {
				continue
			}
			c.reward[s] += prob[pair] * (m.reward[pair] - m.offset())
			for _, e := range m.next.row(pair) {
				c.p.merge(where, e.col, prob[pair]*e.val)
			}
		}
		c.p.endRow()
	}
	c.p.entries = append(c.p.entries, m.next.row(m.startPair())...)
	c.p.endRow()
	return c
}

// system returns the chain that survives each step with probability lambda and
// stops at the given nodes.
func (c *chain) system(lambda float64, stops []int) *system {
	n := c.p.rows()
	q, leak := newSparse(n, len(c.p.entries)), make([]float64, n)
	for _, s := range stops {
		leak[s] = 1
	}
	for s := range n {
		survive := lambda
		switch {
		case leak[s] == 1 || len(c.p.row(s)) == 0:
			survive = 0
		case s == c.mdp.states:
			survive = 1
		}
		leak[s] = 1 - survive
		for _, e := range c.p.row(s) {
			if e.col != s && survive > 0 {
				q.add(e.col, survive*e.val)
			}
		}
		q.endRow()
	}
	return newSystem(c.ctx, q, leak)
}

// decompose finds the closed classes and their stationary laws, which are
// proportional to the visits between two returns to an anchor.
func (c *chain) decompose() error {
	c.classes = c.p.closedClasses()
	c.anchors = make([]int, len(c.classes))
	c.law = c.crowding()
	// Sums up to a rarely visited anchor are long and lose digits, so look again
	// if another node proves to be visited far more often.
	const attempts, rare = 4, 1e3
	for attempt := range attempts {
		if attempt > 0 && slices.Max(c.law) < rare {
			break
		}
		for k, class := range c.classes {
			c.anchors[k] = class[0]
			for _, s := range class {
				if c.law[s] > c.law[c.anchors[k]] {
					c.anchors[k] = s
				}
			}
		}
		clear(c.law)
		for _, s := range c.anchors {
			c.p.scatter(c.law, s, 1)
		}
		c.stopped = c.system(1, c.anchors)
		if err := c.stopped.visits(c.law); err != nil {
			return err
		}
	}
	c.law[c.mdp.states] = 0
	for _, class := range c.classes {
		total := 0.0
		for _, s := range class {
			total += c.law[s]
		}
		for _, s := range class {
			c.law[s] /= total
		}
	}
	return nil
}

// crowding guesses where the chain spends its time, from a few lazy steps.
func (c *chain) crowding() []float64 {
	n := c.p.rows()
	mass, next := slices.Repeat([]float64{1}, n), make([]float64, n)
	for range min(n, 32) {
		copy(next, mass)
		for s := range n {
			c.p.scatter(next, s, mass[s])
		}
		mass, next = next, mass
	}
	return mass
}

// average returns the long-run average of f from each node, P*f.
func (c *chain) average(f []float64) ([]float64, error) {
	means := make([]float64, len(c.classes))
	for k, class := range c.classes {
		for _, s := range class {
			means[k] += c.law[s] * f[s]
		}
	}
	if slices.Min(means) == slices.Max(means) {
		return slices.Repeat(means[:1], len(f)), nil
	}
	average, absorbed := make([]float64, len(f)), make([]float64, len(f))
	for k, s := range c.anchors {
		average[s], absorbed[s] = means[k], 1
	}
	if err := errors.Join(c.stopped.values(average), c.stopped.values(absorbed)); err != nil {
		return nil, err
	}
	for s := range average {
		if c.mdp.reachable[s] {
			average[s] /= absorbed[s] // 1, but for rounding and the least leak
		}
	}
	for k, class := range c.classes {
		for _, s := range class {
			average[s] = means[k]
		}
	}
	if slices.ContainsFunc(average, math.IsNaN) {
		return nil, errors.New("pg: no exact answer: the chance of entering a closed class is too small for float64")
	}
	return average, nil
}

// relative returns Σ_k λᵏ Pᵏ(f − average). At λ = 1 that is the solution of the
// Poisson equation whose own long-run average is 0.
func (c *chain) relative(f, average []float64, lambda float64) ([]float64, error) {
	v := make([]float64, len(f))
	for s := range c.mdp.states {
		if c.mdp.reachable[s] {
			v[s] = f[s] - average[s]
		}
	}
	if lambda < 1 {
		return v, c.system(lambda, nil).values(v)
	}
	for _, s := range c.anchors {
		v[s] = 0
	}
	if err := c.stopped.values(v); err != nil {
		return nil, err
	}
	shift, err := c.average(v)
	for s := range shift {
		v[s] -= shift[s]
	}
	return v, err
}

// gain decomposes the chain and returns its average reward from each node, less
// the MDP's offset. The last node's is the average from the initial law.
func (c *chain) gain() ([]float64, error) {
	if err := c.decompose(); err != nil {
		return nil, err
	}
	return c.average(c.reward)
}

// occupancy returns, for a run from the initial law, the long-run share of time
// in each state, and the expected number of visits to each transient state.
// With one closed class those visits decide nothing, and are nil.
func (c *chain) occupancy() (share, transient []float64, err error) {
	if len(c.classes) == 1 {
		return c.law, nil, nil
	}
	share, transient = make([]float64, len(c.law)), make([]float64, len(c.law))
	transient[c.mdp.states] = 1
	if err := c.stopped.visits(transient); err != nil {
		return nil, nil, err
	}
	total := 0.0
	for _, s := range c.anchors {
		total += transient[s]
	}
	for k, class := range c.classes {
		weight := transient[c.anchors[k]] / total
		for _, s := range class {
			share[s], transient[s] = weight*c.law[s], 0
		}
	}
	return share, transient, nil
}
