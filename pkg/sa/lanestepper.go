package sa

import (
	"slices"
	"sync/atomic"

	"github.com/biasedsa/biasedsa/internal/vec"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

const (
	laneMultiple = 8   // the widest register
	maxLanes     = 128 // past this a kernel call's overhead is already negligible
	laneBudget   = 4096
)

// laneWidth returns how many lanes keep a drift's numbers, laneBudget of them,
// in the first-level cache.
func laneWidth(p Problem) int {
	width := maxLanes
	for width > 32 && width*(2*len(p.Eta0)+len(p.X0)+p.Work) > laneBudget {
		width /= 2
	}
	return width
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// laneStepper advances replicates side by side with a lane drift. Lanes with
// no replicate, or a diverged one, idle along from the start.
type laneStepper struct {
	problem  Problem
	stop     *atomic.Bool
	state    LaneState
	dst, sum lanes.Block
	idle     position
	column   []float64 // one lane's η
	keepers  []int     // lanes, in the order in which they keep an iterate
}

func newLaneStepper(p Problem, average bool, width int, stop *atomic.Bool) *laneStepper {
	width = roundUp(width, laneMultiple)
	block := func(rows int) lanes.Block { return lanes.Block{Data: vec.Private(rows * width), Width: width} }
	w := &laneStepper{
		problem: p, stop: stop,
		state:  LaneState{Eta: block(len(p.Eta0)), X: block(len(p.X0)), Work: block(p.Work), Rand: LaneRand{streams: vec.NewStreams(width)}},
		dst:    block(len(p.Eta0)),
		idle:   startPosition(p, Settings{Average: average}, 0),
		column: vec.Private(len(p.Eta0)),
	}
	w.sum = block(len(w.idle.sum))
	return w
}

func (w *laneStepper) advance(legs []leg, k int, gamma []float64) {
	w.keepers = w.keepers[:0]
	for lane := range w.dst.Width {
		if lane >= len(legs) || legs[lane].diverged > 0 {
			w.load(lane, &w.idle)
			continue
		}
		w.load(lane, legs[lane].position)
		if legs[lane].after > 0 {
			w.keepers = append(w.keepers, lane)
		}
	}
	slices.SortFunc(w.keepers, func(a, b int) int { return legs[a].after - legs[b].after })
	keepers, eta := w.keepers, w.state.Eta
	for i := 0; i < len(gamma) && !w.stop.Load(); i++ {
		w.problem.fast.lanes(w.dst, w.state)
		if !vec.Step(eta.Data, w.dst.Data, gamma[i]) || w.problem.Project != nil {
			w.inspect(legs, k+i+1)
		}
		if w.sum.Data != nil {
			vec.Add(w.sum.Data, w.sum.Data, eta.Data)
		}
		for ; len(keepers) > 0 && legs[keepers[0]].after == i+1; keepers = keepers[1:] {
			if l := legs[keepers[0]]; l.diverged == 0 {
				getLane(l.keep, eta, keepers[0])
			}
		}
	}
	for lane, l := range legs {
		if l.diverged == 0 {
			getLane(l.eta, eta, lane)
			getLane(l.x, w.state.X, lane)
			getLane(l.sum, w.sum, lane)
			l.source = w.state.Rand.streams.Get(lane)
		}
	}
}

// inspect projects each lane's η_k, and retires the lanes where it is not finite.
func (w *laneStepper) inspect(legs []leg, k int) {
	for lane := range w.dst.Width {
		getLane(w.column, w.state.Eta, lane)
		if w.problem.Project != nil && firstNonFinite(w.column) < 0 {
			w.problem.Project(w.column)
			setLane(w.state.Eta, lane, w.column)
		}
		if firstNonFinite(w.column) >= 0 {
			if lane < len(legs) && legs[lane].diverged == 0 {
				legs[lane].diverge(k)
			}
			w.load(lane, &w.idle)
		}
	}
}

func (w *laneStepper) load(lane int, from *position) {
	setLane(w.state.Eta, lane, from.eta)
	setLane(w.state.X, lane, from.x)
	setLane(w.sum, lane, from.sum)
	w.state.Rand.streams.Set(lane, from.source)
}

func getLane(dst []float64, b lanes.Block, lane int) {
	for i := range dst {
		dst[i] = b.Data[i*b.Width+lane]
	}
}

func setLane(b lanes.Block, lane int, values []float64) {
	for i, v := range values {
		b.Data[i*b.Width+lane] = v
	}
}
