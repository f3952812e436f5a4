package sa

import (
	"math/rand/v2"
	"unsafe"

	"github.com/biasedsa/biasedsa/internal/vec"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// LaneState is what a lane drift sees: the [State] of many replicates, one in each lane.
type LaneState struct {
	Eta, X lanes.Block
	Rand   LaneRand
	Work   lanes.Block // Problem.Work rows of scratch space
}

// LaneRand draws from the private stream of each lane. Its methods fill one
// row, or the Data of several.
type LaneRand struct {
	streams *vec.Streams
	single  *rand.Rand // the only lane, when streams is nil
}

// Uniform fills dst with numbers in [0, 1). A lane gets the numbers that
// State.Rand.Float64 would give its replicate.
func (r LaneRand) Uniform(dst []float64) {
	if r.streams != nil {
		r.streams.Uniform(dst)
		return
	}
	for i := range dst {
		dst[i] = r.single.Float64()
	}
}

// Normal fills dst with standard normals. They come in pairs, so one call for
// many rows is faster than a call for each.
func (r LaneRand) Normal(dst []float64) {
	if r.streams != nil {
		r.streams.Normal(dst)
		return
	}
	for ; len(dst) >= 2; dst = dst[2:] {
		dst[0], dst[1] = vec.BoxMuller(r.single.Float64(), r.single.Float64())
	}
	if len(dst) == 1 {
		dst[0], _ = vec.BoxMuller(r.single.Float64(), r.single.Float64())
	}
}

// WithLanes returns p with a drift that advances many replicates at once,
// which [Run] then prefers. It must do in every lane what p.Drift does, and
// keep the lanes apart. If p.Drift is nil, it is derived from the lane drift.
//
// The lane drift belongs to the Drift that the returned problem has: replace
// or wrap that, and Run calls the new Drift instead.
func (p Problem) WithLanes(drift func(dst lanes.Block, s LaneState)) Problem {
	if p.Drift == nil && drift != nil {
		one := func(x []float64) lanes.Block { return lanes.Block{Data: x, Width: 1} }
		p.Drift = func(dst []float64, s State) {
			drift(one(dst), LaneState{Eta: one(s.Eta), X: one(s.X), Rand: LaneRand{single: s.Rand}, Work: one(s.Work)})
		}
	}
	p.fast = fastPath{drift: p.Drift, lanes: drift}
	return p
}

// WithAdvance returns p with a function that takes one replicate through
// several steps at once, updating s.Eta and s.X in place. It must do what
// p.Drift and the update do for each step in gamma, and pays where a step
// touches few coordinates. [Run] prefers it unless it needs every iterate, for
// Problem.Project or Settings.Average.
//
// Like a lane drift, it is dropped if Drift is replaced or wrapped.
func (p Problem) WithAdvance(advance func(s State, gamma []float64)) Problem {
	p.fast = fastPath{drift: p.Drift, advance: advance}
	return p
}

// fastPath is a faster equivalent of one particular drift.
type fastPath struct {
	drift   func([]float64, State)
	lanes   func(lanes.Block, LaneState)
	advance func(State, []float64)
}

// usableFastPath returns the fast path, or an empty one if it is stale or cannot serve.
func (p Problem) usableFastPath(average bool) fastPath {
	if closure(p.fast.drift) != closure(p.Drift) || p.fast.advance != nil && (average || p.Project != nil) {
		return fastPath{}
	}
	return p.fast
}

// closure identifies a function value. reflect gives only its code, which two
// problems from one constructor share.
func closure(f func([]float64, State)) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&f))
}
