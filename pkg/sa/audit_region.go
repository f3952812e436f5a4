package sa

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/biasedsa/biasedsa/internal/estimate"
)

const (
	boxPoints      = 256
	visitedPoints  = 512
	maxAuditPoints = 100_000
	maxAuditSize   = 1e100 // of a coordinate, so that squares stay finite
)

// Region is the set of η that an [Audit] examines. Its findings say nothing of
// any other η. Make one with [Box], [Points] or [Visited].
type Region struct {
	lo, hi   []float64
	points   [][]float64
	diverged *DivergenceError // of the run that made the points
	err      error
}

// Box is the region lo ≤ η ≤ hi, which the audit samples and then searches for
// the worst cases. Bounds of length 1 apply to every coordinate.
func Box(lo, hi []float64) Region {
	if len(lo) == 0 || len(lo) != len(hi) {
		return Region{err: fmt.Errorf("sa: the box has %d lower and %d upper bounds: it needs the same number, at least 1", len(lo), len(hi))}
	}
	for i := range lo {
		if !(-maxAuditSize <= lo[i] && lo[i] <= hi[i] && hi[i] <= maxAuditSize) {
			return Region{err: fmt.Errorf("sa: coordinate %d of the box runs from %v to %v: it needs lo ≤ hi, both within ±1e100", i, lo[i], hi[i])}
		}
	}
	return Region{lo: slices.Clone(lo), hi: slices.Clone(hi)}
}

// Points is the region made of the given points, at most 100,000.
func Points(points ...[]float64) Region {
	if len(points) == 0 || len(points) > maxAuditPoints {
		return Region{err: fmt.Errorf("sa: the region has %d points: it needs 1 to %d", len(points), maxAuditPoints)}
	}
	var r Region
	for i, eta := range points {
		if !moderate(eta) {
			return Region{err: fmt.Errorf("sa: point %d of the region is %s: its coordinates must lie within ±1e100", i, brief(eta))}
		}
		r.points = append(r.points, slices.Clone(eta))
	}
	return r
}

// Visited is the region where a run went: up to 512 of the iterates that it
// kept, early and late. Iterates past ±1e100, of a run that blew up, are left out.
func Visited(run *Result) Region {
	if run == nil || run.Replicates() == 0 {
		return Region{err: errors.New("sa: the run to audit is empty: give the result of sa.Run")}
	}
	var all [][]float64
	for i := range min(run.Replicates(), visitedPoints) {
		_, path, err := run.Iterates(i)
		if err != nil {
			return Region{err: err}
		}
		for _, eta := range path {
			if moderate(eta) && (len(all) == 0 || !slices.Equal(eta, all[0])) {
				all = append(all, eta)
			}
		}
	}
	if len(all) > visitedPoints {
		spreadOut(all, rand.New(rand.NewPCG(0, 0)))
		all = all[:visitedPoints]
	}
	region := Points(all...)
	errors.As(run.divergence(), &region.diverged)
	return region
}

func moderate(eta []float64) bool {
	return !slices.ContainsFunc(eta, func(x float64) bool { return !(math.Abs(x) <= maxAuditSize) })
}

// lay returns the region's points, ordered so that the first few already spread
// over it, and the space in which to search around them.
func (r Region) lay(start []float64, rng *rand.Rand) (points [][]float64, space estimate.Space, err error) {
	d := len(start)
	switch {
	case r.err != nil:
		return nil, space, r.err
	case r.points != nil:
		for i, eta := range r.points {
			if len(eta) != d {
				return nil, space, fmt.Errorf("sa: point %d of the region has length %d, but Problem.Eta0 has length %d", i, len(eta), d)
			}
			points = append(points, slices.Clone(eta))
		}
		spreadOut(points, rng)
	case len(r.lo) == d || len(r.lo) == 1:
		space.Lo, space.Hi = slices.Repeat(r.lo, d/len(r.lo)), slices.Repeat(r.hi, d/len(r.lo))
		points = fillBox(space.Lo, space.Hi, start, rng)
	case r.lo == nil:
		return nil, space, errors.New("sa: the region is empty: make one with sa.Box, sa.Points or sa.Visited")
	default:
		return nil, space, fmt.Errorf("sa: the box has %d coordinates, but Problem.Eta0 has length %d", len(r.lo), d)
	}
	space.Scale = scales(points, space.Lo != nil)
	return points, space, nil
}

// spreadOut shuffles all points but the first, and then brings outliers forward,
// since suprema are often reached there: every other of the first places goes
// to the point farthest from those before it.
func spreadOut(points [][]float64, rng *rand.Rand) {
	rest := points[1:]
	rng.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	gaps := slices.Repeat([]float64{math.Inf(1)}, len(points))
	for i := 1; i < min(len(points), 32); i++ {
		for j := i; j < len(points); j++ {
			gaps[j] = min(gaps[j], floats.Distance(points[j], points[i-1], 2))
		}
		if j := i + floats.MaxIdx(gaps[i:]); i%2 == 1 {
			points[i], points[j], gaps[i], gaps[j] = points[j], points[i], gaps[j], gaps[i]
		}
	}
}

// fillBox returns the point nearest to start, the centre, some corners, and
// Latin hypercubes of 16 points each. Some of those are drawn in toward the
// centre, which in many dimensions they would never come near.
func fillBox(lo, hi, start []float64, rng *rand.Rand) [][]float64 {
	at := func(share func(i int) float64) []float64 {
		eta := make([]float64, len(lo))
		for i := range eta {
			eta[i] = min(lo[i]+share(i)*(hi[i]-lo[i]), hi[i])
		}
		return eta
	}
	nearest := slices.Clone(start)
	estimate.Space{Lo: lo, Hi: hi}.Confine(nearest)
	points := [][]float64{nearest}
	add := func(eta []float64) {
		if !slices.ContainsFunc(points, func(other []float64) bool { return slices.Equal(eta, other) }) {
			points = append(points, eta)
		}
	}
	add(at(func(int) float64 { return 0.5 }))
	const strata = 16
	order := make([][]int, len(lo))
	for round := range boxPoints / strata {
		for i := range order {
			order[i] = rng.Perm(strata)
		}
		for j := range strata {
			shrink := 1.0
			if len(lo) > 2 && j%4 == 3 {
				shrink = rng.Float64()
			}
			add(at(func(i int) float64 { return 0.5 + shrink*((float64(order[i][j])+rng.Float64())/strata-0.5) }))
			if j%4 == 0 && round < 4 {
				add(at(func(int) float64 { return float64(rng.IntN(2)) }))
			}
		}
	}
	return points
}

// scales returns the extent of the points along each coordinate: in full, or
// without the outliers. Where there is none, their distance from 0 stands in.
func scales(points [][]float64, full bool) []float64 {
	scale, column := make([]float64, len(points[0])), make([]float64, len(points))
	for i := range scale {
		for j, eta := range points {
			column[j] = eta[i]
		}
		slices.Sort(column)
		if !full {
			scale[i] = stat.Quantile(0.75, stat.Empirical, column, nil) - stat.Quantile(0.25, stat.Empirical, column, nil)
		}
		for _, fallback := range []float64{floats.Max(column) - column[0], math.Abs(column[0]), 1} {
			if scale[i] == 0 {
				scale[i] = fallback
			}
		}
	}
	return scale
}
