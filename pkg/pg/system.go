package pg

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

const (
	directStates = 256     // so few states are always eliminated, whatever the fill
	maxFill      = 1 << 22 // entries that elimination may add to a table
	leastLeak    = 1e-200  // keeps visit counts finite when escape is all but impossible
)

// system is the equation x = b + Qx of a chain that moves by Q and is absorbed
// with the remaining probability, its leak.
//
// States are eliminated as by Grassmann, Taksar and Heyman: 1 − Q(i,i) is formed
// as the sum of the ways out of i, so nothing is ever subtracted, and a policy
// that leaves a loop once in 10³⁰ steps is solved to full precision. Rings, grids
// and small tables are eliminated entirely. Where that would fill the matrix,
// as in a large random graph, the chain mixes fast and iteration solves the rest.
type system struct {
	ctx    context.Context
	rounds []round
	q      sparse // what is left, without its diagonal
	leak   []float64
	node   []int // the original number of each state that is left
	limit  int   // the most entries that q may have
}

// round records the elimination of states that have no edge between them.
type round struct {
	node    []int
	exit    []float64 // 1 − Q(i,i)
	out, in sparse    // row and column of Q for each state, in original numbers
}

// newSystem takes ownership of q, which has no diagonal, and of leak.
func newSystem(ctx context.Context, q sparse, leak []float64) *system {
	s := &system{ctx: ctx, q: q, leak: leak, node: make([]int, len(leak)), limit: len(q.entries) + maxFill}
	for i := range leak {
		s.node[i] = i
		leak[i] = max(leak[i], leastLeak)
	}
	for n := len(s.node); n > 0 && ctx.Err() == nil; n = len(s.node) {
		s.eliminate()
		stalled := len(s.q.entries) > len(q.entries)*3/2 || n-len(s.node) < n/32
		if stalled && len(s.node) > directStates {
			break
		}
	}
	return s
}

// exit returns 1 − Q(i,i).
func (s *system) exit(i int) float64 {
	sum := s.leak[i]
	for _, e := range s.q.row(i) {
		sum += e.val
	}
	return sum
}

// independent chooses states with no edge between them, among the half whose
// elimination adds the fewest entries.
func (s *system) independent(columns sparse) []int {
	fill := func(i int) int { return len(s.q.row(i)) * len(columns.row(i)) }
	order := make([]int, len(s.node))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(fill(i)-fill(j), i-j) })
	median, budget := fill(order[len(order)/2]), len(s.q.entries)
	blocked := make([]bool, len(order))
	chosen := order[:0]
	for _, i := range order {
		if fill(i) > median || budget < 0 {
			break
		}
		if blocked[i] {
			continue
		}
		chosen = append(chosen, i)
		budget -= fill(i)
		for _, e := range s.q.row(i) {
			blocked[e.col] = true
		}
		for _, e := range columns.row(i) {
			blocked[e.col] = true
		}
	}
	return chosen
}

// eliminate removes some states, and routes the paths through them directly.
func (s *system) eliminate() {
	n := len(s.node)
	columns := s.q.transpose(n)
	chosen := s.independent(columns)
	r := round{out: newSparse(len(chosen), 0), in: newSparse(len(chosen), 0)}
	exit := make([]float64, n) // 0 for the states that stay
	for _, i := range chosen {
		exit[i] = s.exit(i)
		r.node, r.exit = append(r.node, s.node[i]), append(r.exit, exit[i])
		for _, e := range s.q.row(i) {
			r.out.add(s.node[e.col], e.val)
		}
		for _, e := range columns.row(i) {
			r.in.add(s.node[e.col], e.val)
		}
		r.out.endRow()
		r.in.endRow()
	}
	s.rounds = append(s.rounds, r)

	left := n - len(chosen)
	index, node := make([]int, n), make([]int, 0, left)
	for i := range n {
		if index[i] = len(node); exit[i] == 0 {
			node = append(node, s.node[i])
		}
	}
	// The columns have served, so their memory takes the new matrix.
	q, leak, where := sparse{columns.start[:1], columns.entries[:0]}, make([]float64, left), make([]int, left)
	for i := range n {
		if exit[i] != 0 {
			continue
		}
		leak[index[i]] = s.leak[i]
		for _, e := range s.q.row(i) {
			if exit[e.col] == 0 {
				q.merge(where, index[e.col], e.val)
				continue
			}
			through := e.val / exit[e.col]
			leak[index[i]] += through * s.leak[e.col]
			for _, f := range s.q.row(e.col) {
				if f.col != i {
					q.merge(where, index[f.col], through*f.val)
				}
			}
		}
		q.endRow()
	}
	s.q, s.leak, s.node = q, leak, node
}

// values solves x = b + Qx in place: x(i) is the sum of b along a run from i.
func (s *system) values(b []float64) error { return s.solve(b, false) }

// visits solves x = b + xQ in place: x(i) counts the visits to i of runs from b.
func (s *system) visits(b []float64) error { return s.solve(b, true) }

func (s *system) solve(x []float64, transposed bool) error {
	sides := func(r *round) (in, out *sparse) {
		if transposed {
			return &r.out, &r.in
		}
		return &r.in, &r.out
	}
	done := 0
	forward := func() {
		for ; done < len(s.rounds); done++ {
			r := &s.rounds[done]
			in, _ := sides(r)
			for k, i := range r.node {
				in.scatter(x, k, x[i]/r.exit[k])
			}
		}
	}
	forward()
	if len(s.node) > 0 && !s.iterate(x, transposed) {
		for len(s.node) > 0 {
			if err := s.ctx.Err(); err != nil {
				return err
			}
			if len(s.q.entries) > s.limit {
				return fmt.Errorf("pg: no exact answer: the chain mixes too slowly for iteration, and eliminating its %d most connected states would add over %d entries",
					len(s.node), maxFill)
			}
			s.eliminate()
		}
		forward()
	}
	for j := len(s.rounds) - 1; j >= 0; j-- {
		r := &s.rounds[j]
		_, out := sides(r)
		for k, i := range r.node {
			x[i] = (x[i] + out.dot(k, x)) / r.exit[k]
		}
	}
	return nil
}

// iterate solves for the states that are left, or reports false and leaves x alone.
func (s *system) iterate(x []float64, transposed bool) bool {
	q, n := s.q, len(s.node)
	if transposed {
		q = s.q.transpose(n)
	}
	b, exit := make([]float64, n), make([]float64, n)
	for i, node := range s.node {
		exit[i] = s.exit(i)
		b[i] = x[node]
		if !transposed {
			b[i] /= exit[i]
		}
	}
	// Both forms are those of the chain of jumps, whose entries are probabilities.
	scaled := make([]float64, n)
	y, ok := bicgstab(s.ctx, b, func(dst, y []float64) {
		if transposed {
			for i := range y {
				scaled[i] = y[i] / exit[i]
			}
		}
		for i := range dst {
			if transposed {
				dst[i] = y[i] - q.dot(i, scaled)
			} else {
				dst[i] = y[i] - q.dot(i, y)/exit[i]
			}
		}
	})
	if !ok || slices.ContainsFunc(y, math.IsNaN) {
		return false
	}
	for i, node := range s.node {
		if x[node] = y[i]; transposed {
			x[node] /= exit[i]
		}
	}
	return true
}
