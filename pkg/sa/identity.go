package sa

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
)

// Code cannot be compared, so a run is known by what it does.

// identity is what a result keeps of the problem and the steps that made it.
// Its hashes depend on every bit, so they compare only under one arithmetic.
type identity struct {
	Arithmetic uint64 // see arithmetic; 0 for a file of version 1, whose Start is of another kind
	Schedule   uint64 // of all the step sizes
	Start      uint64 // see firstSteps
	Visited    uint64 // see Result.revisit
	Projection uint64 // see projectionHash; only of a loaded result
	Mixed      uint64 // 1 if some steps were made under another arithmetic
}

// arithmetic hashes how this program rounds: architectures, and builds for
// them, differ in fusing x·y + z and in their elementary functions.
var arithmetic = func() (hash uint64) {
	for _, letter := range runtime.GOARCH {
		hash = hashOf(hash, float64(letter))
	}
	for x := 0.1; x < 9; x += 0.1 {
		hash = hashOf(hash, x*x-0.3, math.Exp(x), math.Log(x), math.Sin(x), math.Pow(x, 0.6))
	}
	return hash | 1
}()

// hashOf extends a hash with values. Each is absorbed by a bijection, so that
// changing a single value always changes the hash.
func hashOf(hash uint64, values ...float64) uint64 {
	for _, v := range values {
		hash = (hash ^ math.Float64bits(v)) * 0x9e3779b97f4a7c15
		hash ^= hash >> 32
	}
	return hash
}

// A difference is a setting, or a part of the identity, in which two runs differ.
type difference struct {
	name     string
	was, now any // nil for a hash
}

// differs is the one check that two runs are the same, but for their replicates.
// It compares the hashes only if they were made under one arithmetic.
func (r *Result) differs(other *Result) *difference {
	a, b := r.settings, other.settings
	for _, d := range []difference{
		{"Seed", a.Seed, b.Seed}, {"Steps", a.Steps, b.Steps}, {"Average", a.Average, b.Average},
		{"AverageFrom", a.AverageFrom, b.AverageFrom}, {"LastOnly", a.LastOnly, b.LastOnly},
		{"len(Eta0)", r.dim, other.dim}, {"len(X0)", r.xDim, other.xDim},
	} {
		if d.was != d.now {
			return &d
		}
	}
	was, now := r.fullIdentity(), other.fullIdentity()
	switch {
	case was.Arithmetic != 0 && now.Arithmetic != 0 && (was.Projection == 0) != (now.Projection == 0):
		return &difference{name: "problem"}
	case was.Arithmetic != now.Arithmetic:
		return nil
	case was.Schedule != now.Schedule:
		return &difference{name: "schedule"}
	case was.Start != now.Start || was.Projection != now.Projection:
		return &difference{name: "problem"}
	}
	return nil
}

// attached returns r as the result of p under the resolved settings s, whatever
// their number of steps, or says how it differs from that.
func (r *Result) attached(ctx context.Context, p Problem, s Settings) (_ *Result, err error) {
	if was := r.settings; was.First != s.First {
		return nil, madeWith("First", was.First, s.First)
	} else if was.Replicates != s.Replicates {
		return nil, madeWith("Replicates", was.Replicates, s.Replicates)
	}
	s.Steps = r.Steps()
	own := newResult(p, s)
	if own.identity.Schedule, err = scheduleHash(ctx, p, s); err != nil {
		return nil, err
	}
	if err := own.identify(); err != nil {
		return nil, err
	}
	switch d := r.differs(own); {
	case d != nil && d.was != nil:
		return nil, madeWith(d.name, d.was, d.now)
	case d != nil && d.name == "schedule":
		return nil, errOtherSchedule
	case d != nil:
		return nil, fmt.Errorf("%w: its start, its first steps or its Project differ", errOtherProblem)
	}
	own.replicates = r.replicates
	if own.identity.Visited = own.revisit(); r.identity.Arithmetic == arithmetic && own.identity.Visited != r.identity.Visited {
		return nil, fmt.Errorf("%w: it steps otherwise from the iterates that the run visited", errOtherProblem)
	}
	own.identity.Mixed = r.identity.Mixed
	return own, own.replay(ctx, r.identity)
}

// ErrOtherRun is the cause of an error from [Result.Attach] or [Result.Extend] if
// another problem, or other settings, made the result.
var ErrOtherRun = errors.New("sa: the result is of another run")

var (
	errOtherSchedule = fmt.Errorf("%w: it was made with another schedule", ErrOtherRun)
	errOtherProblem  = fmt.Errorf("%w: it was made with another problem", ErrOtherRun)
)

func madeWith(name string, was, now any) error {
	return fmt.Errorf("%w: it was made with %s = %v, not %v", ErrOtherRun, name, was, now)
}

// identify fills in the parts of the identity that the problem's start decides.
func (r *Result) identify() (err error) {
	r.identity.Arithmetic = arithmetic
	r.identity.Start, err = firstSteps(r.problem, r.settings)
	return err
}

// fullIdentity probes Project, which a run that is never saved or compared is spared.
func (r *Result) fullIdentity() identity {
	id := r.identity
	if r.problem.Drift != nil {
		id.Projection = projectionHash(r.problem)
	}
	return id
}
