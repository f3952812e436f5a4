package sa

import (
	"fmt"
	"runtime"
)

// Limits of a run.
const (
	maxSteps      = 1 << 50
	maxReplicates = 1 << 24
	maxStored     = 1 << 30 // float64s in a Result: 8 GiB
)

// Settings says how to run a problem. Gamma and Steps are required.
type Settings struct {
	// Gamma is the schedule of step sizes.
	Gamma Schedule
	// Timescales gives parts of η schedules of their own. The theorems do not cover them.
	Timescales []Timescale
	// Steps is the number of updates: a run makes η_0 … η_Steps.
	Steps int
	// Replicates is the number of independent runs; 0 means 1.
	Replicates int
	// Workers is the number of goroutines; 0 means one for each core.
	// It has no effect on the result.
	Workers int
	// Seed and a replicate's number alone decide its random stream.
	Seed uint64
	// First is the number of the first replicate, for running a study in shards.
	First int
	// Average also keeps the Polyak average (η_0 + … + η_k)/(k+1).
	Average bool
	// AverageFrom, if positive, keeps the tail average of η_AverageFrom … η_k
	// instead, which forgets a poor start. It implies Average.
	AverageFrom int
	// LastOnly keeps only the end of each replicate, not the two hundred or so
	// iterates along the way that curves are made from.
	LastOnly bool
	// Progress, if set, is called now and then, from the calling goroutine,
	// with the steps that every replicate has made.
	Progress func(done, total int)
}

// resolve checks the settings and fills in their defaults.
func (s Settings) resolve() (Settings, error) {
	switch {
	case s.Gamma == nil:
		return s, errNoSchedule
	case s.Steps < 1 || s.Steps > maxSteps:
		return s, fmt.Errorf("sa: Settings.Steps = %d: it must lie between 1 and 2^50", s.Steps)
	case s.Replicates < 0 || s.Replicates > maxReplicates:
		return s, fmt.Errorf("sa: Settings.Replicates = %d: it must lie between 1 and %d, or be 0 for one", s.Replicates, maxReplicates)
	case s.Workers < 0:
		return s, fmt.Errorf("sa: Settings.Workers = %d: it must be positive, or 0 for all cores", s.Workers)
	case s.First < 0 || s.First > maxSteps:
		return s, fmt.Errorf("sa: Settings.First = %d: it must lie between 0 and 2^50", s.First)
	case s.AverageFrom < 0 || s.AverageFrom > maxSteps:
		return s, fmt.Errorf("sa: Settings.AverageFrom = %d: it must lie between 0 and 2^50", s.AverageFrom)
	}
	s.Replicates, s.Average = max(s.Replicates, 1), s.Average || s.AverageFrom > 0
	if s.Workers == 0 {
		s.Workers = runtime.GOMAXPROCS(0)
	}
	s.Workers = min(s.Workers, s.Replicates)
	return s, nil
}
