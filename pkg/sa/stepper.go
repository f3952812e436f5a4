package sa

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/biasedsa/biasedsa/internal/vec"
)

// leg is one replicate's share of a round: it advances the position, and
// copies η to keep after the given number of steps, if that is positive.
type leg struct {
	*position
	after int
	keep  []float64
}

// A stepper takes replicates from iteration k through the steps gamma, in
// memory of its own. Once stop is set it may return early, leaving them unusable.
type stepper interface {
	advance(legs []leg, k int, gamma []float64)
}

// newStepper returns a stepper for up to width replicates at a time.
func newStepper(p Problem, s Settings, width int, stop *atomic.Bool) stepper {
	fast := p.usableFastPath(s.Average)
	if fast.lanes != nil {
		return newLaneStepper(p, s.Average, width, stop)
	}
	w := &scalarStepper{problem: p, many: fast.advance, stop: stop, dst: vec.Private(len(p.Eta0))}
	w.state = State{Eta: vec.Private(len(p.Eta0)), X: vec.Private(len(p.X0)), Rand: rand.New(&w.source), Work: vec.Private(p.Work)}
	if s.Average {
		w.sum = vec.Private(len(p.Eta0))
	}
	return w
}

// scalarStepper advances one replicate at a time.
type scalarStepper struct {
	problem  Problem
	many     func(State, []float64) // see Problem.WithAdvance
	stop     *atomic.Bool
	source   vec.Source
	state    State
	dst, sum []float64
}

func (w *scalarStepper) advance(legs []leg, k int, gamma []float64) {
	for _, l := range legs {
		if l.diverged > 0 {
			continue
		}
		copy(w.state.Eta, l.eta)
		copy(w.state.X, l.x)
		copy(w.sum, l.sum)
		w.source = l.source
		done, ok := w.steps(gamma[:l.after])
		if ok && l.after > 0 {
			copy(l.keep, w.state.Eta)
		}
		if ok {
			done, ok = w.steps(gamma[l.after:])
			done += l.after
		}
		if !ok {
			l.diverge(k + done)
			continue
		}
		copy(l.eta, w.state.Eta)
		copy(l.x, w.state.X)
		copy(l.sum, w.sum)
		l.source = w.source
	}
}

// steps returns how many steps it made, and whether η is still finite.
func (w *scalarStepper) steps(gamma []float64) (done int, ok bool) {
	eta, project := w.state.Eta, w.problem.Project
	if w.many != nil && len(gamma) > 0 {
		w.many(w.state, gamma)
		return len(gamma), firstNonFinite(eta) < 0
	}
	for i, g := range gamma {
		w.problem.Drift(w.dst, w.state)
		if len(eta) < 32 {
			ok = vec.StepShort(eta, w.dst, g)
		} else {
			ok = vec.Step(eta, w.dst, g)
		}
		if ok && project != nil {
			project(eta)
			ok = firstNonFinite(eta) < 0
		}
		if !ok || w.stop.Load() {
			return i + 1, ok
		}
		for j := range w.sum {
			w.sum[j] += eta[j]
		}
	}
	return len(gamma), true
}
