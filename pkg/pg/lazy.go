package pg

import (
	"math"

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

func lazyWork(states, actions int) int { return actions + states + 2*lazyEpochs(states) }

// rowGain is the gain of a state's coordinates, which Train keeps equal.
func (t *lazyTrace) rowGain(state int) float64 {
	if t.gain == nil {
		return 1
	}
	return t.gain[state*t.actions]
}

// visit brings a state's row into the present epoch, writes its η to logits,
// and returns its W and Z.
func (t *lazyTrace) visit(logits []float64, state int) (w, z []float64) {
	w, z = t.w[state*t.actions:][:len(logits)], t.z[state*t.actions:][:len(logits)]
	epoch, gain := int(t.epochOf[state]), t.rowGain(state)
	t.epochOf[state] = float64(t.epoch)
	missed, decay, push := gain*t.pushes[epoch], t.decays[epoch], gain*t.push
	for a := range logits {
		wa, za := w[a]+missed*z[a], decay*z[a]
		w[a], z[a], logits[a] = wa, za, wa+push*za
	}
	return w, z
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
	weights, work, epochs := s.Work[:l.actions], s.Work[l.actions:], lazyEpochs(l.states)
	t := lazyTrace{w: s.Eta, z: s.X[traceAt:], gain: l.gain, actions: l.actions,
		epochOf: work[:l.states], decays: work[l.states:][:epochs], pushes: work[l.states+epochs:][:epochs]}
	clear(t.epochOf)
	t.open(0)
	partial := l.mdp != nil && l.mdp.partial
	for _, step := range gamma {
		if t.decay *= l.Lambda; t.decay < leastDecay {
			if t.endEpoch(); t.epoch == epochs-1 {
				t.settle()
			}
		}
		state := l.arrive(s.X, s.Rand)
		w, z := t.visit(weights, state)
		for a := 0; partial && a < len(weights); a++ {
			if !l.mdp.offers(state*l.actions + a) {
				weights[a] = math.Inf(-1)
			}
		}
		total := exponentiate(weights)
		action := choose(weights, total*s.Rand.Float64())
		reward := l.act(s.X, state, action, s.Rand)
		if l.Baseline {
			reward -= s.Eta[l.dim]
			s.Eta[l.dim] += step * reward
		}

		// Z takes the score, and W gives back what push would make of it.
		gain, grow := t.rowGain(state), 1/t.decay
		push, shrink := t.push*gain, grow/total
		w, z = w[:len(weights)], z[:len(weights)]
		for a, weight := range weights {
			z[a] -= shrink * weight
			w[a] += push * (shrink * weight)
		}
		z[action] += grow
		w[action] -= push * grow
		t.push += step * reward * t.decay
		if l.Entropy > 0 {
			for a := range weights {
				weights[a] /= total
			}
			l.addPull(s.Eta, state, weights, -step*gain*l.Entropy)
		}
	}
	t.endEpoch()
	t.settle()
}
