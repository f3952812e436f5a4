package plotting

import (
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Path draws a trajectory in the plane, such as the Eta of an [sa.Path], from
// a ring at its start to a dot at its end. Of a path longer than 4000 points
// it draws the first 1000 and an even sample of the rest.
func (f *Figure) Path(label string, points [][]float64, styles ...Style) *Figure {
	if len(points) == 0 {
		return f.fail("Path %q: no points", label)
	}
	const head, rest = 1000, 3000
	stride := max(1, (len(points)-head+rest-1)/rest)
	k := f.newKey(label, pen{width: 0.9, parts: withLine}, styles)
	s := &series{pen: k.pen}
	for i, p := range points {
		if len(p) != 2 {
			return f.fail("Path %q: point %d has %d coordinates, want 2", label, i, len(p))
		}
		if i < head || i%stride == 0 || i == len(points)-1 || !allFinite(p...) {
			s.x, s.y = append(s.x, p[0]), append(s.y, p[1])
		}
	}
	return f.add(path{s}, k)
}

type path struct{ *series }

func (p path) fit(x, y *axis) {
	(&series{x: p.x, y: p.y}).fit(&axis{}, y)
	(&series{x: p.y, y: p.x}).fit(&axis{}, x)
}

func (p path) draw(s *surface) {
	p.series.draw(s)
	c, n := p.color, len(p.x)-1
	c.A = 255
	if start := s.at(p.x[0], p.y[0]); s.Contains(start) {
		circle.drawRimmed(&s.Canvas, c, start, 3)
		circle.draw(&s.Canvas, white, start, 1.8)
	}
	if end := s.at(p.x[n], p.y[n]); s.Contains(end) {
		circle.draw(&s.Canvas, black, end, 3.9)
		circle.drawRimmed(&s.Canvas, c, end, 2.3)
	}
}

// Ellipse outlines the region that holds 95% of a normal law in the plane, with
// the given mean and 2×2 covariance.
func (f *Figure) Ellipse(label string, mean []float64, cov [][]float64, styles ...Style) *Figure {
	if len(mean) != 2 || !isSquare(cov, 2) {
		return f.fail("Ellipse %q: want a mean of length 2 and a 2×2 covariance", label)
	}
	// The Cholesky factor [a 0; b c] maps a circle to the ellipse.
	a, b := math.Sqrt(cov[0][0]), 0.0
	if cov[1][0] != 0 {
		b = cov[1][0] / a
	}
	if !allFinite(a, b, cov[1][1]) || b*b > cov[1][1]*(1+1e-9) {
		return f.fail("Ellipse %q: covariance %v is not positive semidefinite", label, cov)
	}
	c, radius := math.Sqrt(max(0, cov[1][1]-b*b)), math.Sqrt(-2*math.Log(1-confidence))
	const sides = 96
	var x, y [sides + 1]float64
	for i := range x {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / sides)
		x[i], y[i] = mean[0]+radius*a*cos, mean[1]+radius*(b*cos+c*sin)
	}
	return f.Line(label, x[:], y[:], styles...)
}

func isSquare(m [][]float64, n int) bool {
	return len(m) == n && !slices.ContainsFunc(m, func(row []float64) bool { return len(row) != n })
}

// Contours draws labelled level lines of v, a function of a point in the plane
// such as a problem's V, behind the other series and all across the axes.
// Without levels it chooses ten that enclose about equal areas.
func (f *Figure) Contours(v func(point []float64) float64, levels ...float64) *Figure {
	if v == nil {
		return f.fail("Contours: nil function")
	}
	if !allFinite(levels...) {
		return f.fail("Contours: levels %v, want finite numbers", levels)
	}
	f.layers = slices.Insert(f.layers, 0, layer(contours{v, slices.Sorted(slices.Values(levels))}))
	return f
}

// contours does not use plotter.Contour, which panics on NaN and orders its
// paths differently from run to run.
type contours struct {
	v      func([]float64) float64
	levels []float64
}

const contourGrid = 101

func (contours) fit(_, _ *axis) {}

func (c contours) draw(s *surface) {
	xs := s.x.sample(interval{s.plot.X.Min, s.plot.X.Max}, contourGrid)
	ys := s.y.sample(interval{s.plot.Y.Min, s.plot.Y.Max}, contourGrid)
	nodes := make([]node, 0, len(xs)*len(ys))
	for _, y := range ys {
		for _, x := range xs {
			nodes = append(nodes, node{s.at(x, y), c.v([]float64{x, y})})
		}
	}
	for i, n := range nodes {
		if !finite(n.value) && i%5 == 2 && i/contourGrid%5 == 2 {
			s.note("level not finite", cross)
			cross.draw(&s.Canvas, lightGray, n.at, 1.8)
		}
	}
	if s.survey {
		return
	}
	levels := c.levels
	if len(levels) == 0 {
		levels = equalAreaLevels(nodes)
	}
	var labels []caption
	for i, level := range levels {
		segments := levelSegments(nodes, level)
		if len(segments) == 0 {
			continue
		}
		var line vg.Path
		for _, seg := range segments {
			line.Move(seg[0])
			line.Line(seg[1])
		}
		// Lower levels are darker, so that valleys stand out.
		shade := uint32(0x90 + 0x40*i/len(levels))
		s.SetLineStyle(draw.LineStyle{Color: rgb(shade * 0x010101), Width: 0.6})
		s.Stroke(line)
		if at, ok := clearestPoint(s.Rectangle, segments, labels); ok {
			labels = append(labels, caption{number(level, 6), gray, at})
		}
	}
	for _, l := range labels {
		style := textStyle(6.5, l.color, text.XCenter, text.YCenter)
		s.FillPolygon(white, corners(style.Rectangle(l.text).Add(l.at)))
		s.FillText(style, l.at, l.text)
	}
}

type node struct {
	at    vg.Point
	value float64
}

// equalAreaLevels returns quantiles of the values, rounded as far as their spacing allows.
func equalAreaLevels(nodes []node) []float64 {
	var values []float64
	for _, n := range nodes {
		if finite(n.value) {
			values = append(values, n.value)
		}
	}
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	var levels []float64
	previous := values[0]
	for _, q := range []float64{0.02, 0.08, 0.17, 0.28, 0.4, 0.52, 0.64, 0.76, 0.87, 0.96} {
		if v := values[int(q*float64(len(values)))]; v > previous {
			step := roundStep((v - previous) / 4)
			levels, previous = append(levels, math.Round(v/step)*step+0), v
		}
	}
	return slices.Compact(levels)
}

// levelSegments cuts each cell of the grid into two triangles, and returns where
// the plane through each triangle's values meets the level.
func levelSegments(nodes []node, level float64) [][2]vg.Point {
	var segments [][2]vg.Point
	for i := range len(nodes) - contourGrid {
		if i%contourGrid == contourGrid-1 {
			continue
		}
		for _, corner := range [...]int{i + 1, i + contourGrid} {
			triangle := [...]node{nodes[i], nodes[corner], nodes[i+contourGrid+1]}
			var ends []vg.Point
			for j, a := range triangle {
				if b := triangle[(j+1)%3]; (a.value < level) != (b.value < level) && finite(b.value-a.value) {
					t := vg.Length((level - a.value) / (b.value - a.value))
					ends = append(ends, a.at.Add(b.at.Sub(a.at).Scale(t)))
				}
			}
			if len(ends) == 2 {
				segments = append(segments, [2]vg.Point(ends))
			}
		}
	}
	return segments
}

// clearestPoint returns the point of a level line that is furthest from the
// other labels and the edges, and whether a label fits there.
func clearestPoint(area vg.Rectangle, segments [][2]vg.Point, labels []caption) (vg.Point, bool) {
	var best vg.Point
	var most vg.Length
	for _, seg := range segments {
		p := seg[0]
		room := min(p.X-area.Min.X, area.Max.X-p.X, p.Y-area.Min.Y, area.Max.Y-p.Y)
		for _, l := range labels {
			d := p.Sub(l.at)
			room = min(room, vg.Length(math.Sqrt(float64(d.Dot(d))))/2)
		}
		if room > most {
			best, most = p, room
		}
	}
	return best, most > 11 && len(segments) > 40
}
