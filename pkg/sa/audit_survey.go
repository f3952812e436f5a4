package sa

import (
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/internal/estimate"
	"github.com/biasedsa/biasedsa/internal/vec"
)

// margin is the half-width of an interval for a mean: Student's, plus the term of
// the empirical Bernstein bound for values as far apart as reach, which allows
// for those too rare to have shown in the standard error.
func (a *auditor) margin(stdErr, reach, draws float64) float64 {
	return a.t*stdErr + 7.0/3*math.Log(maxSamples/falseAlarm)*reach/draws
}

// average returns the sample's estimate of h. With a chance of about
// 1 − falseAlarm, the intervals of all settled samples hold at once.
func (a *auditor) average(s *sample) estimate.Vector {
	v := estimate.Exact(s.mean, a.reach)
	for i := range v.Radius {
		v.Radius[i] += a.margin(s.stdErr[i], max(a.reach[i], s.reach[i]), float64(chains*s.length)/s.time())
	}
	return v
}

// longest is the length of the longest chains.
func (a *auditor) longest() int { return max(a.scaled(16384), 4096) }

// settle simulates with ever longer chains, until they are long enough or the longest.
func (a *auditor) settle(p plan, key uint64) *sample {
	for {
		s := a.simulate(p, key)
		if s == nil || !s.tooShort() || p.length >= a.longest() {
			return s
		}
		p.length, key = min(4*p.length, a.longest()), vec.Mix(key)
	}
}

// survey samples the drift over the region.
func (a *auditor) survey() {
	p, count := plan{length: max(a.scaled(256), 64)}, 64
	if a.problem.MeanField == nil {
		count = 128
	}
	a.starts = [][]float64{a.problem.X0}
	var pilot *sample
	if len(a.problem.X0) > 0 {
		a.scatter()
		p.eta, p.length = a.points[0], max(p.length, 256)
		if pilot = a.settle(p, a.key()); pilot != nil {
			count, p.length = min(max(count*3/4*p.length/pilot.length, 3), count), pilot.length
		}
	}
	samples := make([]*sample, min(count, len(a.points)))
	a.each(len(samples), func(i int, key uint64) {
		if samples[i] = pilot; i > 0 || pilot == nil {
			samples[i] = a.simulate(plan{eta: a.points[i], length: p.length}, key)
		}
	})
	a.reach = make([]float64, a.dim)
	if a.admit(samples); len(a.samples) == 0 {
		a.failEverywhere()
		return
	}
	slow := slices.DeleteFunc(slices.Clone(a.samples), func(s *sample) bool { return !s.tooShort() || s.length >= a.longest() })
	slow = largest(slow, 2, func(s *sample) float64 { return s.memory.Time })
	a.each(len(slow), func(i int, key uint64) {
		slow[i] = a.settle(plan{eta: slow[i].eta, length: min(4*slow[i].length, a.longest())}, key)
	})
	a.admit(slow)
}

// scatter adds to the starts the states that short chains reach under various η.
// Chains that set out apart, and stay apart, show that they have not mixed.
func (a *auditor) scatter() {
	ends := make([][]float64, chains-1)
	a.each(len(ends), func(i int, key uint64) {
		w := a.walker(a.points[i%len(a.points)], a.problem.X0)
		a.try("Drift", w.Eta, func() bool {
			for t := range 64 + i {
				if a.stop.Load() || !w.step(key, t) {
					return false
				}
			}
			ends[i] = w.X
			return true
		})
	})
	a.starts = append(a.starts, slices.DeleteFunc(ends, func(x []float64) bool { return x == nil })...)
}

// admit adds samples, each in place of any earlier one at its η.
func (a *auditor) admit(samples []*sample) {
	for _, s := range samples {
		if s == nil {
			continue
		}
		if i := slices.IndexFunc(a.samples, func(old *sample) bool { return slices.Equal(old.eta, s.eta) }); i >= 0 {
			a.samples[i] = s
		} else {
			a.samples = append(a.samples, s)
		}
		for i, reach := range s.reach {
			a.reach[i] = max(a.reach[i], reach)
		}
	}
}

// lookAgain samples afresh, and at length, where samples were picked out as the
// most extreme. The new ones are free of the luck that had them picked. A sample
// of the longest chains stands as it is.
func (a *auditor) lookAgain(picked []*sample) []*sample {
	again := slices.Clone(picked)
	a.each(len(picked), func(i int, key uint64) {
		if s := picked[i]; s.length >= a.longest() {
			s.thorough = true
		} else if !s.thorough {
			length := max(min(4*s.length, a.longest()), a.scaled(2048), s.length)
			if again[i] = a.simulate(plan{eta: s.eta, length: length, after: s.after}, key); again[i] != nil {
				again[i].thorough = true
			}
		}
	})
	if a.err != nil {
		return nil
	}
	a.admit(again)
	return slices.DeleteFunc(again, func(s *sample) bool { return s == nil || !s.settled() })
}

// trusted returns the samples whose chains were long enough.
func (a *auditor) trusted() []*sample {
	return slices.DeleteFunc(slices.Clone(a.samples), func(s *sample) bool { return !s.settled() })
}
