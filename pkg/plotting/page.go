package plotting

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	pageMargin  = 8
	panelGap    = 12
	titleGap    = 4
	headingSize = 12
)

// A page is a figure laid out: a heading, rows of panels, and a shared legend.
// The layout does not depend on the format that it is drawn in.
type page struct {
	size    vg.Point
	cell    vg.Point
	heading string
	rows    []row
	legend  legend
	// legendInGap puts the legend in the empty top right cell, and not under the panels.
	legendInGap bool
}

type row struct {
	panels       []*panel  // nil for a gap
	above, below vg.Length // room for titles and legends
}

var headingStyle = textStyle(headingSize, black, text.XCenter, text.YTop)

func newPage(f *Figure) (*page, error) {
	columns, rows := 1, 1
	if f.panels != nil {
		columns, rows = f.columns, (len(f.panels)+f.columns-1)/f.columns
	}
	cell := cellSize(f, columns, rows)
	for {
		pg, err := layOut(f, cell)
		if err != nil || !f.exactSize {
			return pg, err
		}
		// Titles and legends take their room from the axes. Smaller axes may in
		// turn push a legend out.
		excess := pg.size.Y - f.size.Y
		if excess < 0.01 {
			pg.size = f.size
			return pg, nil
		}
		if cell.Y <= vg.Inch {
			return pg, nil
		}
		cell.Y = max(vg.Inch, cell.Y-excess/vg.Length(rows))
	}
}

// layOut gives each panel a cell of the given size, and the page what else it needs.
func layOut(f *Figure, cell vg.Point) (*page, error) {
	pg := &page{cell: cell}
	if err := pg.addPanels(f); err != nil {
		return nil, err
	}
	pg.align()

	columns := vg.Length(len(pg.rows[0].panels))
	width := columns*pg.cell.X + (columns-1)*panelGap
	pg.size = vg.Point{X: width + 2*pageMargin, Y: 2*pageMargin - panelGap}
	if f.panels != nil {
		pg.heading = wrap(f.title, headingSize, width)
		keys := slices.Concat(f.keys, pg.takeSharedKeys())
		pg.legend = newLegend(keys, 1, pg.cell.X)
		top := pg.rows[0].panels
		if pg.legendInGap = top[len(top)-1] == nil && pg.legend.size.Y <= pg.cell.Y; !pg.legendInGap {
			pg.legend = wideLegend(keys, width)
		}
	}
	if pg.heading != "" {
		pg.size.Y += headingStyle.Height(pg.heading) + titleGap
	}
	for i := range pg.rows {
		r := &pg.rows[i]
		for _, p := range r.panels {
			if p == nil {
				continue
			}
			r.below = max(r.below, p.placeLegend())
			if p.title != "" {
				r.above = max(r.above, textStyle(titleSize, black, 0, 0).Height(p.title)+titleGap)
			}
		}
		pg.size.Y += r.above + pg.cell.Y + r.below + panelGap
	}
	if pg.legend.keys != nil && !pg.legendInGap {
		pg.size.Y += pg.legend.size.Y + legendInset
	}
	return pg, nil
}

func (pg *page) addPanels(f *Figure) error {
	if f.panels == nil {
		p, err := newPanel(f, pg.cell, nil)
		pg.rows = []row{{panels: []*panel{p}}}
		return err
	}
	if f.err != nil {
		return f.err
	}
	if len(f.layers) > 0 || f.x.label != "" || f.y.label != "" || f.x.log || f.y.log || f.x.fixed != nil || f.y.fixed != nil {
		return errors.New("a grid of panels has no axes of its own: add series and set axes on its panels")
	}
	pg.rows = make([]row, (len(f.panels)+f.columns-1)/f.columns)
	if pg.cell.X < vg.Inch || pg.cell.Y < vg.Inch {
		return fmt.Errorf("%d×%d panels would each be under an inch: set a larger Size", len(pg.rows), f.columns)
	}
	for i, part := range f.panels {
		var p *panel
		if part != nil {
			if part.panels != nil {
				return fmt.Errorf("panel %d is itself a grid of panels, and grids do not nest", i+1)
			}
			var err error
			if p, err = newPanel(part, pg.cell, f.customize); err != nil {
				return fmt.Errorf("panel %d: %w", i+1, err)
			}
		}
		r := &pg.rows[i/f.columns]
		r.panels = append(r.panels, p)
	}
	return nil
}

// cellSize returns the size of each panel's axes with their labels.
func cellSize(f *Figure, columns, rows int) vg.Point {
	switch {
	case f.size != (vg.Point{}):
		size := f.size.Add(vg.Point{X: panelGap - 2*pageMargin, Y: panelGap - 2*pageMargin})
		return vg.Point{X: size.X/vg.Length(columns) - panelGap, Y: size.Y/vg.Length(rows) - panelGap}
	case f.equal:
		return inches(5, 4.6)
	case columns == 1 && rows == 1:
		return inches(6.4, 3.8)
	case columns == 1:
		return inches(6.4, 2.4)
	case columns == 2:
		return inches(4.3, 3.2)
	}
	return inches(3.1, 2.7)
}

// align gives the panels of a column the same left and right margins, and those
// of a row the same top and bottom. A colour bar narrows only its own panel.
func (pg *page) align() {
	byColumn, byRow := make([]margins, len(pg.rows[0].panels)), make([]margins, len(pg.rows))
	pg.each(func(i, j int, p *panel) {
		m := p.wanted()
		byColumn[j].left, byColumn[j].right = max(byColumn[j].left, m.left), max(byColumn[j].right, p.margins.right)
		byRow[i].bottom, byRow[i].top = max(byRow[i].bottom, m.bottom), max(byRow[i].top, m.top)
	})
	pg.each(func(i, j int, p *panel) {
		p.place(margins{byColumn[j].left, max(byColumn[j].right, p.wanted().right), byRow[i].bottom, byRow[i].top})
	})
}

func (pg *page) each(visit func(row, column int, p *panel)) {
	for i, r := range pg.rows {
		for j, p := range r.panels {
			if p != nil {
				visit(i, j, p)
			}
		}
	}
}

// takeSharedKeys removes and returns the legend that several panels all have, if any.
func (pg *page) takeSharedKeys() []key {
	var all []*panel
	pg.each(func(_, _ int, p *panel) { all = append(all, p) })
	keys := all[0].figure.keys
	differs := func(p *panel) bool { return !slices.EqualFunc(p.figure.keys, keys, sameKey) }
	if len(all) == 1 || slices.ContainsFunc(all, differs) {
		return nil
	}
	for _, p := range all {
		p.keys = p.keys[len(keys):]
	}
	return keys
}

func (pg *page) draw(canvas vg.Canvas) {
	c := draw.NewCanvas(canvas, pg.size.X, pg.size.Y)
	c.FillPolygon(white, corners(c.Rectangle))
	y := pg.size.Y - pageMargin
	if pg.heading != "" {
		c.FillText(headingStyle, vg.Point{X: pg.size.X / 2, Y: y}, pg.heading)
		y -= headingStyle.Height(pg.heading) + titleGap
	}
	legendAt := vg.Point{X: pg.size.X - pageMargin - (pg.cell.X+pg.legend.size.X)/2, Y: y - pg.rows[0].above}
	for _, r := range pg.rows {
		y -= r.above + pg.cell.Y
		for j, p := range r.panels {
			if p != nil {
				p.draw(&c, vg.Point{X: pageMargin + vg.Length(j)*(pg.cell.X+panelGap), Y: y})
			}
		}
		y -= r.below + panelGap
	}
	if !pg.legendInGap {
		legendAt = vg.Point{X: (pg.size.X - pg.legend.size.X) / 2, Y: y + panelGap - legendInset}
	}
	pg.legend.draw(&c, legendAt)
}
