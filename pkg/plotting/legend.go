package plotting

import (
	"image"
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A key is a line of the legend.
type key struct {
	label string
	pen
}

func sameKey(a, b key) bool {
	return a.label == b.label && a.color == b.color && a.parts == b.parts && slices.Equal(a.dashes, b.dashes)
}

const (
	sampleWidth = 20
	sampleGap   = 5
	columnGap   = 12
	keyGap      = 1.5
	legendInset = 4
)

var keyStyle = textStyle(smallSize, black, text.XLeft, text.YCenter)

// A legend is keys set in columns.
type legend struct {
	keys []key
	at   []vg.Point // left middle of each key, from the legend's top left
	size vg.Point
}

// newLegend sets keys in at most the given number of columns, wrapping labels
// that are wider than the legend may be.
func newLegend(keys []key, columns int, width vg.Length) legend {
	if len(keys) == 0 {
		return legend{}
	}
	var l legend
	x := vg.Length(legendInset)
	for column := range slices.Chunk(keys, (len(keys)+columns-1)/columns) {
		y, widest := vg.Length(legendInset-keyGap), vg.Length(0)
		for _, k := range column {
			k.label = wrap(k.label, smallSize, width-sampleWidth-sampleGap-2*legendInset)
			height := keyStyle.Height(k.label) + keyGap
			l.keys, l.at = append(l.keys, k), append(l.at, vg.Point{X: x, Y: -y - height/2})
			y, widest = y+height, max(widest, keyStyle.Width(k.label))
		}
		x += sampleWidth + sampleGap + widest + columnGap
		l.size = vg.Point{X: x - columnGap + legendInset, Y: max(l.size.Y, y+legendInset-keyGap)}
	}
	return l
}

// wideLegend sets keys in as many columns as fit the width.
func wideLegend(keys []key, width vg.Length) legend {
	for columns := min(len(keys), 8); columns > 1; columns-- {
		if l := newLegend(keys, columns, width); l.size.X <= width {
			return l
		}
	}
	return newLegend(keys, 1, width)
}

func (l legend) draw(c *draw.Canvas, topLeft vg.Point) {
	for i, k := range l.keys {
		left := topLeft.Add(l.at[i])
		middle := left.Add(vg.Point{X: sampleWidth / 2})
		sample := box(left.Sub(vg.Point{Y: 4}), vg.Point{X: sampleWidth, Y: 8})
		if k.parts&withBand != 0 {
			c.FillPolygon(k.fill(), corners(sample))
		}
		if k.parts&withFrame != 0 {
			frame(c, sample, k.color, k.width)
		}
		if k.parts&withArrow != 0 {
			c.FillPolygon(k.color, arrow(left, 0, sampleWidth, 2*sampleWidth))
		}
		if k.parts&withLine != 0 {
			c.StrokeLine2(k.line(), left.X, left.Y, sample.Max.X, left.Y)
		}
		if k.parts&withBars != 0 {
			c.StrokeLine2(draw.LineStyle{Color: k.color, Width: 1}, middle.X, middle.Y-5, middle.X, middle.Y+5)
		}
		if k.parts&withMarkers != 0 {
			k.marker.draw(c, k.color, middle, 2.6)
		}
		c.FillText(keyStyle, left.Add(vg.Point{X: sampleWidth + sampleGap}), k.label)
	}
}

// ink is a picture of a panel at one pixel a point, which tells where there is room.
type ink struct{ *image.RGBA }

func (k ink) pixels(r vg.Rectangle) image.Rectangle {
	h := k.Rect.Dy()
	return image.Rect(int(r.Min.X), h-int(math.Ceil(float64(r.Max.Y))), int(math.Ceil(float64(r.Max.X))), h-int(r.Min.Y)).Intersect(k.Rect)
}

// count returns the number of pixels in r that have been drawn on.
func (k ink) count(r vg.Rectangle) int {
	n, area := 0, k.pixels(r)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if c := k.RGBAAt(x, y); c.R&c.G&c.B != 255 {
				n++
			}
		}
	}
	return n
}

// take marks r as drawn on.
func (k ink) take(r vg.Rectangle) {
	area := k.pixels(r)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			k.Set(x, y, black)
		}
	}
}

// freeBox looks along the edges of area, corners first, for an empty box of the given size.
func (k ink) freeBox(area vg.Rectangle, size vg.Point) (vg.Rectangle, bool) {
	area = grow(area, -5)
	slack := area.Size().Sub(size)
	if slack.X < 0 || slack.Y < 0 {
		return vg.Rectangle{}, false
	}
	for _, t := range []vg.Point{
		{X: 1, Y: 1}, {X: 0, Y: 0}, {X: 0, Y: 1}, {X: 1, Y: 0},
		{X: 1, Y: 0.5}, {X: 0, Y: 0.5}, {X: 0.5, Y: 1}, {X: 0.5, Y: 0},
		{X: 1, Y: 0.8}, {X: 0, Y: 0.2}, {X: 0, Y: 0.8}, {X: 1, Y: 0.2},
	} {
		r := box(area.Min.Add(vg.Point{X: t.X * slack.X, Y: t.Y * slack.Y}), size)
		if k.count(grow(r, 2)) == 0 {
			return r, true
		}
	}
	return vg.Rectangle{}, false
}

// besidePoint returns the emptiest box of the given size next to a point.
func (k ink) besidePoint(area vg.Rectangle, at, size vg.Point) vg.Rectangle {
	var best vg.Rectangle
	least := math.MaxInt
	for _, side := range []vg.Point{{X: 1, Y: 1}, {X: 1}, {Y: 1}, {X: 1, Y: -1}, {X: -1, Y: 1}, {X: -1}, {Y: -1}, {X: -1, Y: -1}} {
		gap := 10 - 3*side.Dot(side)
		r := box(at.Add(vg.Point{X: side.X*gap + (side.X-1)*size.X/2, Y: side.Y*gap + (side.Y-1)*size.Y/2}), size)
		// A box that sticks out of the axes is pushed back in.
		r = r.Add(vg.Point{
			X: max(0, area.Min.X+2-r.Min.X) + min(0, area.Max.X-r.Max.X),
			Y: max(0, area.Min.Y+2-r.Min.Y) + min(0, area.Max.Y-r.Max.Y),
		})
		if n := k.count(r); n < least {
			best, least = r, n
		}
	}
	return best
}
