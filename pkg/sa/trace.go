package sa

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
)

// maxTraced is the most float64s in a Path, counting slice headers: 2 GiB.
const maxTraced = 1 << 28

// Path is every step of one replicate:
//
//	Eta[k+1] = Eta[k] − Gamma[k]·H[k]   (before any projection),
//
// where H[k] is the drift at Eta[k] and X[k+1], and Gamma[k] is γ_{k+1}.
type Path struct {
	Eta, X [][]float64 // one more than there are steps
	H      [][]float64
	Gamma  []float64
}

// Trace runs the single replicate s.First and keeps all of it. It calls
// p.Drift, never a fast path. If ctx ends or the iterate diverges, it returns
// the path so far with the error, as [Run] does.
func Trace(ctx context.Context, p Problem, s Settings) (path *Path, err error) {
	s.LastOnly, s.Average, p.fast = true, false, fastPath{}
	if s, err = prepareSingle(p, s); err != nil {
		return nil, err
	}
	if perStep := 2*len(p.Eta0) + len(p.X0) + 10; s.Steps > maxTraced/perStep {
		return nil, fmt.Errorf("sa: Settings.Steps = %d: a path of this problem is limited to %d steps (2 GiB); Run keeps a summary of any length", s.Steps, maxTraced/perStep)
	}
	if _, err := fingerprint(p, s); err != nil {
		return nil, err
	}
	gamma := make([]float64, s.Steps)
	if err := s.Gamma.tabulate(gamma, 0, p.MaxStep); err != nil {
		return nil, err
	}
	defer catch(&err, p.blame())
	var h []float64
	drift := p.Drift
	p.Drift = func(dst []float64, s State) {
		drift(dst, s)
		h = slices.Clone(dst)
	}
	now, w := startPosition(p, s, s.First), newStepper(p, s, 1, new(atomic.Bool))
	legs := []leg{{position: &now}}
	path = &Path{Eta: [][]float64{slices.Clone(now.eta)}, X: [][]float64{slices.Clone(now.x)}}
	for k := range gamma {
		if err := ctx.Err(); err != nil {
			return path, fmt.Errorf("sa: stopped after %d of %d steps: %w", k, s.Steps, err)
		}
		if w.advance(legs, k, gamma[k:k+1]); now.diverged > 0 {
			return path, &DivergenceError{Count: 1, Replicates: 1, Replicate: s.First, Step: now.diverged}
		}
		path.Eta, path.X = append(path.Eta, slices.Clone(now.eta)), append(path.X, slices.Clone(now.x))
		path.H, path.Gamma = append(path.H, h), gamma[:k+1]
		if s.Progress != nil && ((k+1)%roundSteps == 0 || k+1 == s.Steps) {
			s.Progress(k+1, s.Steps)
		}
	}
	return path, nil
}
