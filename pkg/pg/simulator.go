package pg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Simulator is a world to learn in that need not have a table. [MDP] is one.
//
// Its methods are called concurrently. They must draw from rnd alone and keep
// nothing between calls: all that the world remembers is the state.
type Simulator interface {
	// States and Actions count the states and actions, which are numbered from 0.
	States() int
	Actions() int
	// Start draws the first state of an episode.
	Start(rnd *rand.Rand) int
	// Step draws the result of an action. If terminated, next is ignored.
	Step(state, action int, rnd *rand.Rand) (next int, reward float64, terminated bool)
}

func checkSimulator(env Simulator) error {
	if m, ok := env.(*MDP); env == nil || ok && m == nil {
		return errors.New("pg: the MDP or simulator is nil")
	}
	return checkSize(env.States(), env.Actions())
}

// start is env.Start, checked. Like step it serves a drift, whose panic sa.Run
// returns as an error.
func start(env Simulator, rnd *rand.Rand) int {
	state := env.Start(rnd)
	if state < 0 || state >= env.States() {
		panic(fmt.Errorf("the simulator started in state %d, which is not between 0 and %d", state, env.States()-1))
	}
	return state
}

// step is env.Step, checked. At the end of an episode next is env.States().
func step(env Simulator, state, action int, rnd *rand.Rand) (next int, reward float64) {
	next, reward, terminated := env.Step(state, action, rnd)
	if err := (Outcome{1, next, reward, terminated}).check(env.States()); err != nil {
		panic(fmt.Errorf("the simulator, in state %d with action %d: %w", state, action, err))
	}
	if terminated {
		return env.States(), reward
	}
	return next, reward
}

// Simulate estimates a policy's average reward a step over the given number of
// steps, which it shares among 32 independent runs from the initial law. The
// error bar measures their spread. It does not cover the bias of runs too short
// to forget their start, so make each last many episodes.
func Simulate(ctx context.Context, env Simulator, p Policy, steps int, seed uint64) (sa.Estimate, error) {
	const runs = 32
	if err := checkSimulator(env); err != nil {
		return sa.Estimate{}, err
	}
	prob, err := p.flatten(env)
	if err != nil {
		return sa.Estimate{}, err
	}
	if steps < runs {
		return sa.Estimate{}, fmt.Errorf("pg: %d steps: an estimate needs at least %d", steps, runs)
	}
	// A mean is itself a stochastic approximation: H = η − R with γ_k = 1/k.
	p, states := newPolicy(prob, env.Actions()), env.States()
	mean := sa.Problem{Eta0: []float64{0}, X0: []float64{float64(states)}, Drift: func(dst []float64, s sa.State) {
		state := int(s.X[0])
		if state == states {
			state = start(env, s.Rand)
		}
		next, reward := step(env, state, choose(p[state], floats.Sum(p[state])*s.Rand.Float64()), s.Rand)
		s.X[0], dst[0] = float64(next), s.Eta[0]-reward
	}}
	result, err := sa.Run(ctx, mean, sa.Settings{
		Gamma: func(k int) float64 { return 1 / float64(k) }, Steps: steps / runs, Replicates: runs, Seed: seed, LastOnly: true})
	if err != nil {
		return sa.Estimate{}, err
	}
	return sa.MeanOf(slices.Concat(result.Final()...)), nil
}
