package pg

import (
	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

const (
	// An epoch ends when the decay falls below leastDecay. Dividing by it costs
	// three digits of the sixteen.
	leastDecay = 1e-3
	// After so many epochs a trace has shrunk by 10⁻¹⁸, and is dropped.
	liveEpochs = 6
)

// lazyTrace lets a tabular step touch only the row of the state it visits.
//
// Within an epoch G = decay·Z and η = W + push·Z, where decay is λ's power and
// push sums γ·R·decay. So only these two numbers change for the rows that rest.
// Z and W live in the memory of G and η. A row last touched in an earlier epoch
// is caught up when it is next visited, by the totals kept for that epoch.
type lazyTrace struct {
	w, z, gain  []float64
	actions     int
	decay, push float64

	epoch   int
	epochOf []float64 // by state: the epoch that its row refers to
	// By epoch: decay and push, compounded up to the start of the present one.
	decays, pushes []float64
}

// lazyEpochs is how many epochs pass before all rows are caught up. At one for
// each state, that costs O(actions) a step even if every step is an epoch.
func lazyEpochs(states int) int { return max(states, 256) }

func lazyWork(states, actions int) int {
	return states + 2*lazyEpochs(states) + 2*actions + 1 + states*actions
}

// rowGain is the gain of a state's coordinates, which Train keeps equal.
func (t *lazyTrace) rowGain(state int) float64 {
	if t.gain == nil {
		return 1
	}
	return t.gain[state*t.actions]
}

// visit moves a state's row to the present epoch. Its old W and Z then stand for
// η = W + gain·push·Z and the new Z = decay·Z.
func (t *lazyTrace) visit(state int) (push, decay float64) {
	epoch := int(t.epochOf[state])
	t.epochOf[state] = float64(t.epoch)
	return t.pushes[epoch] + t.push*t.decays[epoch], t.decays[epoch]
}

func (t *lazyTrace) endEpoch() {
	for e := max(0, t.epoch-liveEpochs); e <= t.epoch; e++ {
		t.pushes[e] += t.decays[e] * t.push
		t.decays[e] *= t.decay
	}
	if t.epoch >= liveEpochs {
		t.decays[t.epoch-liveEpochs] = 0
	}
	t.open(t.epoch + 1)
}

func (t *lazyTrace) open(epoch int) {
	t.epoch, t.decay, t.push = epoch, 1, 0
	t.decays[epoch], t.pushes[epoch] = 1, 0
}

// settle catches up every row at the start of an epoch, so that W is η and Z is G.
func (t *lazyTrace) settle() {
	for from, to := 0, 0; from < len(t.epochOf); from = to {
		// Most rows of a large table rest, so take them in runs.
		epoch, gain := t.epochOf[from], t.rowGain(from)
		for to < len(t.epochOf) && t.epochOf[to] == epoch && t.rowGain(to) == gain {
			to++
		}
		w, z := t.w[from*t.actions:to*t.actions], t.z[from*t.actions:to*t.actions]
		floats.AddScaled(w, gain*t.pushes[int(epoch)], z)
		floats.Scale(t.decays[int(epoch)], z)
	}
	clear(t.epochOf)
	t.open(0)
}

// advance does what drift and the update do for each step in gamma, with tabular features.
func (l *learner) advance(s sa.State, gamma []float64) {
	n, epochs, work := l.actions, lazyEpochs(l.states), s.Work
	take := func(length int) (part []float64) {
		part, work = work[:length], work[length:]
		return part
	}
	t := lazyTrace{w: s.Eta, z: s.X[traceAt:], gain: l.gain, actions: n, epochOf: take(l.states), decays: take(epochs), pushes: take(epochs)}
	clear(t.epochOf)
	t.open(0)
	// fences is 0 and then the edges, so action a lies from fences[a] to fences[a+1].
	weights, fences, guesses := take(n), take(n+1), take(l.dim)
	edges := fences[1:]
	fences[0] = 0
	partial := l.mdp != nil && l.mdp.partial
	kept, action := int(s.X[stateAt]), int(s.X[actionAt])
	for _, step := range gamma {
		if t.decay *= l.Lambda; t.decay < leastDecay {
			if t.endEpoch(); t.epoch == epochs-1 {
				t.settle()
			}
		}
		state := l.arrive(kept, action, s.Rand)
		// The policy seldom changes the outcome between two visits. So guess the
		// action from an earlier one, and the processor can start on the next
		// step while it checks. Only the speed depends on what guesses holds.
		u, guess := s.Rand.Float64(), guesses[state*n:][:n]
		action = locate(guess, u)

		w, z, gain := t.w[state*n:][:n], t.z[state*n:][:n], t.rowGain(state)
		missed, decay := t.visit(state)
		if !exponentiate(weights, edges, w, gain*missed, z) {
			l.softmax(weights, s.Eta, state)
			floats.CumSum(edges, weights)
		} else if partial {
			for a := range weights {
				weights[a] *= float64(indicator(l.mdp.offers(state*n + a)))
			}
			floats.CumSum(edges, weights)
		}
		total := edges[n-1]
		if point := total * u; !(fences[action] <= point && point < edges[action]) {
			action = locate(edges, point)
			floats.ScaleTo(guess, 1/total, edges)
		}
		var reward float64
		kept, reward = l.act(state, action, s.Rand)
		if l.tally {
			tally(s.X[traceAt+l.dim:]).add(state, reward)
		}
		if l.Baseline {
			reward -= s.Eta[l.dim]
			s.Eta[l.dim] += step * reward
		}

		// The row of W is now η. Z takes the score, and W gives back push·Z.
		push, grow := gain*t.push, 1/t.decay
		shrink := grow / total
		for a, weight := range weights {
			za := decay*z[a] - shrink*weight
			z[a], w[a] = za, w[a]-push*za
		}
		z[action] += grow
		w[action] -= push * grow
		t.push += step * reward * t.decay
		if l.Entropy > 0 {
			pull, share, uniform := step*gain*l.Entropy, 1/total, l.uniform(state)
			for a, weight := range weights {
				if !partial || l.offers(state*n+a) {
					w[a] -= pull * (share*weight - uniform)
				}
			}
		}
	}
	s.X[stateAt], s.X[actionAt] = float64(kept), float64(action)
	t.endEpoch()
	t.settle()
}
