package sa

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
)

// fingerprint hashes what a few dozen steps of the problem do. It makes them
// twice, the second time in turn with another replicate, and so catches a
// drift that keeps state of its own or draws from another generator.
func fingerprint(p Problem, s Settings) (hash uint64, err error) {
	defer catch(&err, p.blame())
	var gamma [3]float64
	if err := s.Gamma.tabulate(gamma[:1], 0, p.MaxStep); err != nil {
		return 0, err
	}
	gamma[1], gamma[2] = gamma[0], gamma[0]
	w := newStepper(p, s, 2, new(atomic.Bool))
	s.Seed = 0
	walk := func(replicates ...int) (hash uint64) {
		legs := make([]leg, len(replicates))
		for i, number := range replicates {
			start := startPosition(p, s, number)
			legs[i].position = &start
		}
		for k := 0; k < 48; k += len(gamma) {
			w.advance(legs, k, gamma[:])
			last := legs[len(legs)-1]
			hash = hashOf(hashOf(hash, last.eta), last.x)
		}
		return hash
	}
	if hash = walk(0); hash != walk(1, 0) {
		return 0, errors.New("sa: the drift gave two results from one state and random stream: " +
			"draw only from s.Rand, and keep the chain's state in s.X (starting from Problem.X0), " +
			"not in a captured variable, in s.Work or in another lane")
	}
	if still := startPosition(p, s, 0); p.Project == nil {
		w.advance([]leg{{position: &still}}, 0, []float64{0})
		if still.diverged == 0 && !slices.Equal(still.eta, p.Eta0) {
			return 0, errors.New("sa: the drift changed s.Eta: it must only write H to dst, and Run makes the step")
		}
	}
	return hashOf(hashOf(hash, p.Eta0), p.X0), nil
}

// hashOf extends a hash with values. Each is absorbed by a bijection, so that
// changing a single value always changes the hash.
func hashOf(hash uint64, values []float64) uint64 {
	for _, v := range values {
		hash = (hash ^ math.Float64bits(v)) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return hash
}

// scheduleHash hashes γ_1 … γ_steps.
func scheduleHash(gamma Schedule, steps int) (hash uint64, err error) {
	table := make([]float64, min(steps, roundSteps))
	for k := 0; k < steps; k += len(table) {
		table = table[:min(len(table), steps-k)]
		if err := gamma.tabulate(table, k, 0); err != nil {
			return 0, err
		}
		hash = hashOf(hash, table)
	}
	return hash, nil
}

// madeBy reports how the result differs from a run of p under the resolved
// settings s, whatever their number of steps.
func (r *Result) madeBy(p Problem, s Settings) error {
	was := r.settings
	for _, field := range []struct {
		name     string
		was, now any
	}{
		{"Seed", was.Seed, s.Seed}, {"First", was.First, s.First}, {"Replicates", was.Replicates, s.Replicates},
		{"Average", was.Average, s.Average}, {"LastOnly", was.LastOnly, s.LastOnly},
		{"len(Eta0)", r.dim, len(p.Eta0)}, {"len(X0)", r.xDim, len(p.X0)},
	} {
		if field.was != field.now {
			return fmt.Errorf("sa: the result was made with %s = %v, not %v", field.name, field.was, field.now)
		}
	}
	switch hash, err := scheduleHash(s.Gamma, was.Steps); {
	case err != nil:
		return err
	case hash != r.gammaHash:
		return errors.New("sa: the result was made with another schedule")
	}
	switch hash, err := fingerprint(p, s); {
	case err != nil:
		return err
	case hash != r.problemHash:
		return errors.New("sa: the result was made with another problem: its start or its first steps differ")
	}
	return nil
}
