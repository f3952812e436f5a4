package plotting

import (
	"image/color"
	"math"
	"strings"
	"sync"
	"unicode"

	"codeberg.org/go-fonts/dejavu/dejavusans"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// Sizes of text in points.
const (
	titleSize = 11
	labelSize = 10
	smallSize = 8.5
)

// Proportions of a line, in units of the font size. They centre digits in it.
const (
	lineHeight  = 1.3
	baseline    = 0.29
	scriptScale = 0.72
	superRise   = 0.38
	subDrop     = 0.18
)

func textStyle(size vg.Length, c color.Color, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{Color: c, Font: font.Font{Size: size}, XAlign: x, YAlign: y, Handler: outlines{}}
}

// outlines is a text.Handler that fills the outlines of DejaVu Sans. Real text
// would lose Greek and mathematics: gonum's PDF encodes it as Windows-1252, and
// its SVG depends on the reader's fonts.
type outlines struct{}

func (outlines) Cache() *font.Cache { return font.DefaultCache }

func (outlines) Extents(f font.Font) font.Extents {
	return font.Extents{Ascent: lineHeight * f.Size, Height: lineHeight * f.Size}
}

func (outlines) Lines(s string) []string { return strings.Split(strings.TrimRight(s, "\n"), "\n") }

func (outlines) Box(s string, f font.Font) (width, height, depth vg.Length) {
	_, width = typeset(s)
	return width * f.Size, lineHeight * f.Size, 0
}

func (o outlines) Draw(c vg.Canvas, s string, style text.Style, at vg.Point) {
	sin, cos := math.Sincos(style.Rotation)
	lines := o.Lines(s)
	var path vg.Path
	for i, line := range lines {
		glyphs, width := typeset(line)
		origin := vg.Point{
			X: vg.Length(style.XAlign) * width,
			Y: (vg.Length(style.YAlign)*vg.Length(len(lines))+vg.Length(len(lines)-1-i))*lineHeight + baseline,
		}
		for _, g := range glyphs {
			g.trace(&path, func(p vg.Point) vg.Point {
				p = p.Scale(g.scale).Add(g.at).Add(origin).Scale(style.Font.Size)
				return at.Add(rotate(p, sin, cos))
			})
		}
	}
	if len(path) > 0 {
		c.SetColor(style.Color)
		c.Fill(path)
	}
}

func rotate(p vg.Point, sin, cos float64) vg.Point {
	s, c := vg.Length(sin), vg.Length(cos)
	return vg.Point{X: p.X*c - p.Y*s, Y: p.X*s + p.Y*c}
}

// A placedGlyph has its position and scale in units of the font size.
type placedGlyph struct {
	*glyph
	at    vg.Point
	scale vg.Length
}

// typeset sets one line at size 1, and returns its glyphs and width.
func typeset(line string) ([]placedGlyph, vg.Length) {
	var glyphs []placedGlyph
	var set func(runes []rune, at vg.Point, scale vg.Length) vg.Length
	set = func(runes []rune, at vg.Point, scale vg.Length) vg.Length {
		base := at.X // where scripts start, so that a subscript and a superscript stack
		for i := 0; i < len(runes); i++ {
			if n := scriptLength(runes[i:]); n > 0 {
				shift := vg.Length(superRise)
				if runes[i] == '_' {
					shift = -subDrop
				}
				at.X = max(at.X, set(runes[i+2:i+n-1], vg.Point{X: base, Y: at.Y + shift*scale}, scale*scriptScale))
				i += n - 1
				continue
			}
			g := glyphOf(runes[i])
			glyphs = append(glyphs, placedGlyph{g, at, scale})
			at.X += g.advance * scale
			base = at.X
		}
		return at.X
	}
	width := set([]rune(line), vg.Point{}, 1)
	return glyphs, width
}

// scriptLength returns the length of the _{…} or ^{…} that runes start with, or 0.
func scriptLength(runes []rune) int {
	if len(runes) < 3 || runes[0] != '_' && runes[0] != '^' || runes[1] != '{' {
		return 0
	}
	depth := 0
	for i, r := range runes {
		switch r {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// wrap breaks text at spaces so that its lines fit the width where they can.
func wrap(s string, size, width vg.Length) string {
	var lines []string
	for paragraph := range strings.SplitSeq(s, "\n") {
		line := ""
		for i, word := range strings.Split(paragraph, " ") {
			if i == 0 {
				line = word
				continue
			}
			inScript := strings.Count(line, "{") > strings.Count(line, "}")
			if _, w := typeset(line + " " + word); w*size > width && !inScript {
				lines, line = append(lines, line), word
			} else {
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

type glyph struct {
	segments sfnt.Segments
	advance  vg.Length
	missing  bool // drawn as the font's empty box
}

// unitsPerEm is the size at which outlines are loaded.
const unitsPerEm = 2048

var (
	glyphCache sync.Map // rune → *glyph
	dejaVu     = sync.OnceValue(func() *sfnt.Font { return embedded(sfnt.Parse(dejavusans.TTF)) })
)

// embedded unwraps a result that depends only on data compiled into the program.
func embedded[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func glyphOf(r rune) *glyph {
	if unicode.IsControl(r) {
		r = ' '
	}
	if g, ok := glyphCache.Load(r); ok {
		return g.(*glyph)
	}
	f, size := dejaVu(), fixed.Int26_6(unitsPerEm)
	index := embedded(f.GlyphIndex(nil, r))
	segments, err := f.LoadGlyph(nil, index, size, nil)
	if err != nil {
		index, segments = 0, embedded(f.LoadGlyph(nil, 0, size, nil))
	}
	advance := embedded(f.GlyphAdvance(nil, index, size, 0))
	g := &glyph{segments, vg.Length(advance) / unitsPerEm, index == 0}
	glyphCache.Store(r, g)
	return g
}

// trace appends the outline to path, moved from size 1 by place.
func (g *glyph) trace(path *vg.Path, place func(vg.Point) vg.Point) {
	var current vg.Point
	for _, s := range g.segments {
		var p [3]vg.Point
		for i, a := range s.Args {
			p[i] = place(vg.Point{X: vg.Length(a.X) / unitsPerEm, Y: -vg.Length(a.Y) / unitsPerEm})
		}
		switch s.Op {
		case sfnt.SegmentOpMoveTo:
			current = p[0]
			path.Move(current)
		case sfnt.SegmentOpLineTo:
			current = p[0]
			path.Line(current)
		case sfnt.SegmentOpQuadTo: // PDF has only cubics
			pull := p[0].Scale(2.0 / 3)
			path.CubeTo(pull.Add(current.Scale(1.0/3)), pull.Add(p[1].Scale(1.0/3)), p[1])
			current = p[1]
		case sfnt.SegmentOpCubeTo:
			current = p[2]
			path.CubeTo(p[0], p[1], current)
		}
	}
}
