package plotting

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/vg"
)

// Histogram draws the values as a density, so that [Figure.Func] can draw a
// law over it. It takes its bins from the data and the horizontal axis. Values
// that were rounded to a grid get bins that are whole multiples of its step.
func (f *Figure) Histogram(label string, values []float64, styles ...Style) *Figure {
	if len(values) == 0 {
		return f.fail("Histogram %q: no values", label)
	}
	k := f.newKey(label, pen{width: 0.8, parts: withBand}, styles)
	return f.add(histogram{k.pen, slices.Sorted(slices.Values(values))}, k)
}

type histogram struct {
	pen
	sorted []float64
}

// bins returns the edges of the bins, and the density in each as a share of all values.
func (h histogram) bins(x *axis) (edges, density []float64) {
	var values []float64
	for _, v := range h.sorted {
		if x.within(v) {
			values = append(values, x.forward(x.clamp(v)))
		}
	}
	if len(values) == 0 {
		return nil, nil
	}
	start, width, count := binning(values)
	edges, density = make([]float64, count+1), make([]float64, count)
	for i := range edges {
		edges[i] = x.backward(start + width*float64(i))
	}
	for _, v := range values {
		i := min(int((v-start)/width), count-1)
		density[i] += 1 / (float64(len(h.sorted)) * (edges[i+1] - edges[i]))
	}
	return edges, density
}

// binning chooses equal bins for sorted values: the finer of Freedman and
// Diaconis's and of 2·n^⅓ bins, but at most about 100.
func binning(values []float64) (start, width float64, count int) {
	lo, hi := values[0], values[len(values)-1]
	if scale := max(math.Abs(lo), math.Abs(hi)); hi-lo <= max(1e-10*scale, tiniest) {
		width = max(1, scale/10)
		return lo - width/2, width, 1
	}
	root := math.Cbrt(float64(len(values)))
	spread := stat.Quantile(0.75, stat.Empirical, values, nil) - stat.Quantile(0.25, stat.Empirical, values, nil)
	width = max(min(2*spread, (hi-lo)/2)/root, (hi-lo)/100)
	step := hi - lo
	for i, v := range values[1:] {
		if gap := v - values[i]; gap > 1e-6*(hi-lo) {
			step = min(step, gap)
		}
	}
	onGrid := !slices.ContainsFunc(values, func(v float64) bool { return math.Abs(math.Remainder(v-lo, step)) > step/100 })
	if !onGrid {
		count = int(math.Ceil((hi - lo) / width))
		return lo, (hi - lo) / float64(count), count
	}
	// Otherwise some bins would hold one grid point more than others, like a comb.
	width = step * max(1, math.Round(width/step))
	return lo - step/2, width, int((hi-lo+step/2)/width) + 1
}

func (h histogram) fit(x, y *axis) {
	edges, density := h.bins(x)
	x.cover(edges...)
	y.cover(density...)
	y.cover(0)
	y.grounded = true
}

func (h histogram) draw(s *surface) {
	if edges, density := h.bins(s.x); edges != nil {
		outline := []vg.Point{s.at(edges[0], 0)}
		for i, d := range density {
			outline = append(outline, s.at(edges[i], d), s.at(edges[i+1], d))
		}
		outline = append(outline, s.at(edges[len(density)], 0))
		s.fill(h.fill(), outline)
		s.stroke(h.pen, outline)
	}
	taken := make(map[[3]int]bool)
	for _, v := range h.sorted {
		if !s.x.within(v) {
			s.markOff(h.color, v, s.plot.Y.Min, taken)
		}
	}
}
