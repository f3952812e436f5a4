package sa

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// A Transformation rewrites the drift before the step, as momentum does.
// Like a drift, it is called from several goroutines at once.
type Transformation struct {
	// X0 is the start of its memory, which is appended to the problem's X.
	X0 []float64
	// Work is the length of its scratch space.
	Work int
	// Apply rewrites h in place. It sees only its own memory in s.X.
	Apply func(h []float64, s State)
	// Lanes, if set, does the same in every lane, so that the problem keeps its lane drift.
	Lanes func(h lanes.Block, s LaneState)
}

// Transform returns p with t applied to every drift. It keeps V and GradV, and
// drops MeanField and Chain, which describe the old drift.
//
// Transformations chain, and act in the order in which they are written. A
// mistake in one is reported when the problem is used.
func (p Problem) Transform(t Transformation) Problem {
	switch {
	case t.Apply == nil:
		return p.fail("Transformation.Apply is nil: it must rewrite the drift")
	case t.Work < 0:
		return p.fail("Transformation.Work = %d: it must not be negative", t.Work)
	case p.validate() != nil:
		p.err = p.validate()
		return p
	}
	drift, inLanes, x, end, work := p.Drift, p.laneDrift(), len(p.X0), len(p.X0)+len(t.X0), p.Work
	p.X0, p.Work, p.MeanField, p.Chain = slices.Concat(p.X0, t.X0), max(work, t.Work), nil, nil
	p.Drift = func(dst []float64, s State) {
		drift(dst, State{Eta: s.Eta, X: s.X[:x:x], Rand: s.Rand, Work: s.Work[:work], K: s.K, stream: s.stream})
		t.Apply(dst, State{Eta: s.Eta, X: s.X[x:end], Rand: s.Rand, Work: s.Work[:t.Work], K: s.K, stream: s.stream})
	}
	if inLanes == nil || t.Lanes == nil {
		return p
	}
	return p.WithLanes(func(dst lanes.Block, s LaneState) {
		inLanes(dst, LaneState{Eta: s.Eta, X: s.X.Rows(0, x), Rand: s.Rand, Work: s.Work.Rows(0, work), K: s.K})
		t.Lanes(dst, LaneState{Eta: s.Eta, X: s.X.Rows(x, end), Rand: s.Rand, Work: s.Work.Rows(0, t.Work), K: s.K})
	})
}

func (p Problem) fail(format string, args ...any) Problem {
	p.err = cmp.Or(p.err, fmt.Errorf("sa: "+format, args...))
	return p
}

// WithMomentum returns p stepping along the moving average m ← beta·m + (1−beta)·H,
// from m = 0. At a frozen η that has the mean of H, so MeanField stays. But m
// joins X: the noise is Markov, and A4 no longer holds.
func (p Problem) WithMomentum(beta float64) Problem {
	if !(beta >= 0 && beta < 1) {
		return p.fail("the momentum is %v: it must lie in [0, 1)", beta)
	}
	q := p.Transform(Transformation{
		X0: make([]float64, len(p.Eta0)),
		Apply: func(h []float64, s State) {
			for i := range h {
				s.X[i] = math.FMA(beta, s.X[i], (1-beta)*h[i])
			}
			copy(h, s.X)
		},
		Lanes: func(h lanes.Block, s LaneState) {
			lanes.Affine(h.Data, 1-beta, h.Data, 0)
			lanes.AddScaled(h.Data, beta, s.X.Data)
			copy(s.X.Data, h.Data)
		},
	})
	q.MeanField = p.MeanField
	return q
}

// WithClipping returns p with each drift shortened to at most limit:
// H·min(1, limit/‖H‖). That changes its mean, so MeanField is dropped.
func (p Problem) WithClipping(limit float64) Problem {
	if !(limit > 0 && finite(limit)) {
		return p.fail("the clipping limit is %v: it must be positive and finite", limit)
	}
	clip := func(h []float64) { floats.Scale(min(1, limit/floats.Norm(h, 2)), h) }
	dim := len(p.Eta0)
	q := p.Transform(Transformation{
		Work:  1,
		Apply: func(h []float64, _ State) { clip(h) },
		Lanes: func(h lanes.Block, s LaneState) {
			factor := s.Work.Data
			clear(factor)
			lanes.Dot(factor, h, h)
			lanes.Sqrt(factor, factor)
			for lane, norm := range factor {
				if norm > 1e150 || norm < 1e-150 { // the squares may have left the range of float64
					norm = 0
					for i := range dim {
						norm = math.Hypot(norm, h.Row(i)[lane])
					}
				}
				factor[lane] = min(1, limit/norm)
			}
			for i := range dim {
				lanes.Mul(h.Row(i), h.Row(i), factor)
			}
		},
	})
	q.Chain = p.Chain.mapped(clip)
	return q
}

// WithPreconditioner returns p with the drift M·H, and so the mean field M·h.
// It copies the matrix, of which a diagonal one costs only its diagonal. MaxStep
// was about the old drift, and is dropped.
func (p Problem) WithPreconditioner(m mat.Matrix) Problem {
	dim := len(p.Eta0)
	if m == nil {
		return p.fail("the preconditioner is nil: it must be a %d×%[1]d matrix", dim)
	}
	if rows, columns := m.Dims(); rows != dim || columns != dim || dim == 0 {
		return p.fail("the preconditioner is %d×%d: it must be %d×%[3]d, as long as Eta0", rows, columns, dim)
	}
	t, entries := multiplication(m)
	if i := firstNonFinite(entries); i >= 0 {
		return p.fail("the preconditioner has the entry %v: it must be finite", entries[i])
	}
	multiply := func(h []float64) { t.Apply(h, State{Work: make([]float64, t.Work)}) }
	q := p.Transform(t)
	if q.MaxStep, q.Chain = 0, p.Chain.mapped(multiply); p.MeanField != nil {
		q.MeanField = func(dst, eta []float64) { p.MeanField(dst, eta); multiply(dst) }
	}
	return q
}

// multiplication returns H ↦ M·H, and its copy of the entries.
func multiplication(m mat.Matrix) (t Transformation, entries []float64) {
	if diagonal, ok := m.(mat.Diagonal); ok {
		for i := range diagonal.Diag() {
			entries = append(entries, m.At(i, i))
		}
		t.Apply = func(h []float64, _ State) { floats.Mul(h, entries) }
		t.Lanes = func(h lanes.Block, _ LaneState) {
			for i, scale := range entries {
				lanes.Affine(h.Row(i), scale, h.Row(i), 0)
			}
		}
		return t, entries
	}
	dense := mat.DenseCopyOf(m)
	t.Work, entries = dense.RawMatrix().Rows, dense.RawMatrix().Data
	t.Apply = func(h []float64, s State) {
		copy(s.Work, h)
		for i := range h {
			h[i] = floats.Dot(dense.RawRowView(i), s.Work)
		}
	}
	t.Lanes = func(h lanes.Block, s LaneState) {
		copy(s.Work.Data, h.Data)
		clear(h.Data)
		lanes.MatMul(h, entries, s.Work)
	}
	return t, entries
}

// mapped returns the chain with f applied to each H, or nil if there is none.
func (c *Chain) mapped(f func(h []float64)) *Chain {
	if c == nil || c.H == nil {
		return c
	}
	return &Chain{States: c.States, Kernel: c.Kernel, H: func(dst, eta, x []float64) { c.H(dst, eta, x); f(dst) }}
}
