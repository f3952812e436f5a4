package pg

import "math"

// noiseMemory is the number of visits over which a noise is averaged.
const noiseMemory = 50

// memory is the actor-critic's X, in parts.
type memory struct {
	agent []float64
	// By state: the first step of an episode at which it can be met, or 0 if it is
	// unseen; V; the action to try next; the rounds of actions made.
	depth, value, turn, rounds []float64
	// The states in the order in which they were found.
	seen []float64
	// By pair: its visits, and σ, the mean size of the critic's surprises.
	tries, noise []float64
	// By feature: the root mean square of its recent gradients.
	slope []float64
}

// The places in memory.agent.
const (
	hereAt     = iota
	clockAt    // the step of the episode that comes next, from 1; 0 between episodes
	earningAt  // the rewards of this episode
	earnedAt   // those of the finished episodes,
	episodesAt // their number
	livedAt    // and their steps
	seenAt     // the number of states seen
	surveyAt   // where the survey stands among them
	dueAt      // 1 + the state that has just finished a round, or 0
	agentLength
)

func memoryLength(m *Model) int {
	return agentLength + m.states*(5+2*m.actions) + m.dim*indicator(m.features != nil)
}

// lay points the parts at all of X.
func (x *memory) lay(all []float64, states, actions int) {
	take := func(length int) (part []float64) {
		part, all = all[:length], all[length:]
		return part
	}
	x.agent = take(agentLength)
	x.depth, x.value, x.turn, x.rounds, x.seen = take(states), take(states), take(states), take(states), take(states)
	x.tries, x.noise = take(states*actions), take(states*actions)
	x.slope = all
}

// see notes that a state can be met at a step, unless that is past a time limit.
func (x *memory) see(state int, step float64, limit int) {
	switch {
	case limit > 0 && step > float64(limit):
	case x.depth[state] == 0:
		x.depth[state], x.seen[int(x.agent[seenAt])] = step, float64(state)
		x.agent[seenAt]++
	case step < x.depth[state]:
		x.depth[state] = step
	}
}

// surveyed returns the state under survey. The survey spends a round in each,
// and goes backward, the way that values travel.
func (x *memory) surveyed() int {
	if x.agent[surveyAt] == 0 {
		x.agent[surveyAt] = x.agent[seenAt]
	}
	return int(x.seen[int(x.agent[surveyAt])-1])
}

// note counts a step. A pair's first surprise is its whole value, and no noise.
func (x *memory) note(pair int, surprise float64) {
	if n := x.tries[pair]; n > 0 {
		x.noise[pair] += (math.Abs(surprise) - x.noise[pair]) / min(n, noiseMemory)
	}
	x.tries[pair]++
}

func (x *memory) begin(state int) {
	x.agent[hereAt], x.agent[clockAt], x.agent[earningAt] = float64(state), 1, 0
}

// move takes the agent to its next state, or out of the episode.
func (x *memory) move(next int, reward float64, last bool) {
	x.agent[earningAt] += reward
	if !last {
		x.agent[hereAt] = float64(next)
		x.agent[clockAt]++
		return
	}
	x.agent[earnedAt] += x.agent[earningAt]
	x.agent[livedAt] += x.agent[clockAt]
	x.agent[episodesAt]++
	x.agent[clockAt] = 0
}
