package plotting

import (
	"image/color"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Style changes how a series is drawn. Later styles override earlier ones.
type Style int

// The styles, besides those that [Color] returns.
const (
	Solid     Style = -1 - iota // an unbroken line
	Dashed                      // a dashed line
	Dotted                      // a dotted line
	Thin                        // a fine, translucent line, for one run among many
	Markers                     // markers on a line, or a line through markers
	SameColor                   // the colour of the series added before
	Black                       // black, for theory drawn over data
	Gray                        // gray, for background
)

// Color returns the style with the palette's i-th colour: blue, vermilion,
// green, orange, purple, sky blue, indigo and olive, and then round again.
func Color(i int) Style {
	n := len(seriesColors)
	return Style((i%n + n) % n)
}

// The first six are Okabe and Ito's; the last two are from Tol's muted scheme.
var seriesColors = []color.NRGBA{
	rgb(0x0072b2), rgb(0xd55e00), rgb(0x009e73), rgb(0xe69f00),
	rgb(0xcc79a7), rgb(0x56b4e9), rgb(0x332288), rgb(0x999933),
}

var (
	black     = rgb(0x1a1a1a)
	darkGray  = rgb(0x555555)
	gray      = rgb(0x8c8c8c)
	lightGray = rgb(0xd9d9d9)
	gridGray  = rgb(0xececec)
	white     = rgb(0xffffff)

	dashed      = []vg.Length{5.5, 2.5}
	dotted      = []vg.Length{1.3, 2}
	guideDashes = [][]vg.Length{dotted, {7, 2, 1.3, 2}, {3.5, 3.5}, {12, 3}}
)

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 255}
}

func translucent(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(float64(c.A) * opacity)
	return c
}

// parts says what a series is made of.
type parts uint8

const (
	withLine parts = 1 << iota
	withMarkers
	withBand
	withBars
	withFrame
	withArrow
)

// A pen is the look of a series.
type pen struct {
	color  color.NRGBA // zero until one is chosen
	width  vg.Length
	dashes []vg.Length
	marker marker
	parts  parts
}

func (p pen) line() draw.LineStyle {
	return draw.LineStyle{Color: p.color, Width: p.width, Dashes: p.dashes}
}

func (p pen) fill() color.NRGBA { return translucent(p.color, 0.22) }

// newKey applies styles to a series' default pen. Unless they or the label
// settle the colour, it takes the next of the palette.
func (f *Figure) newKey(label string, p pen, styles []Style) key {
	if p.width == 0 {
		p.width = 1.5
	}
	if i := f.keyIndex(label); i >= 0 {
		p.color, p.marker = f.keys[i].color, f.keys[i].marker
	}
	thin := false
	for _, s := range styles {
		switch s {
		case Solid:
			p.dashes = nil
		case Dashed:
			p.dashes = dashed
		case Dotted:
			p.dashes = dotted
		case Thin:
			thin = true
		case Markers:
			p.parts |= withLine | withMarkers
		case SameColor:
			p.color, p.marker = f.last.color, f.last.marker
		case Black:
			p.color = black
		case Gray:
			p.color = gray
		default:
			p.setColor(int(s))
		}
	}
	if p.color == (color.NRGBA{}) {
		p.setColor(f.colorsUsed)
		if f.colorsUsed >= len(seriesColors) && p.dashes == nil {
			p.dashes = guideDashes[f.colorsUsed/len(seriesColors)%len(guideDashes)]
		}
		f.colorsUsed++
	}
	p.color.A = 255
	f.last = p
	if thin {
		p.width, p.color = 0.7, translucent(p.color, 0.65)
	}
	return key{label, p}
}

// setColor also sets the marker, which tells series apart in gray print.
func (p *pen) setColor(i int) {
	p.color = seriesColors[Color(i)]
	p.marker = seriesMarkers[int(Color(i))%len(seriesMarkers)]
}

// newGuideKey is newKey for reference lines, which differ by their dashes and
// leave the palette to the data.
func (f *Figure) newGuideKey(label string, styles []Style) key {
	last := f.last
	p := pen{color: darkGray, width: 1.1, dashes: guideDashes[f.guidesUsed%len(guideDashes)], parts: withLine}
	if i := f.keyIndex(label); i >= 0 {
		p.dashes = f.keys[i].dashes
	} else if label != "" {
		f.guidesUsed++
	} else {
		p.color, p.width, p.dashes = gray, 0.7, nil
	}
	k := f.newKey(label, p, styles)
	f.last = last
	return k
}
