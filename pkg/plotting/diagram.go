package plotting

import (
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// A Move is an arrow of a [Diagram], between states counted from 0.
type Move struct {
	From, To int
	Label    string
}

// Diagram returns the states of a small chain or MDP in a row, with an arrow for
// each move: above the row if it goes right, and below if it goes left. A move
// joins neighbours, or loops from a state to itself. There may be 8 states.
func Diagram(title string, states []string, moves ...Move) *Figure {
	f := New(title)
	if len(states) < 1 || len(states) > 8 {
		return f.fail("Diagram: %d states, want 1 to 8", len(states))
	}
	for i, m := range moves {
		switch {
		case min(m.From, m.To) < 0 || max(m.From, m.To) >= len(states):
			return f.fail("Diagram: move %d is from %d to %d, want states from 0 to %d", i, m.From, m.To, len(states)-1)
		case max(m.From-m.To, m.To-m.From) > 1:
			return f.fail("Diagram: move %d is from %d to %d, want neighbours", i, m.From, m.To)
		case slices.ContainsFunc(moves[:i], func(o Move) bool { return o.From == m.From && o.To == m.To }):
			return f.fail("Diagram: two moves are from %d to %d, want one with both labels", m.From, m.To)
		}
	}
	// States are a unit apart.
	width := float64(len(states))
	f.size, f.x.hidden, f.y.hidden = inches(2.4*width, 1.9), true, true
	return f.XRange(-0.5, width-0.5).YRange(-0.3, 0.45).EqualAxes().add(diagram{slices.Clone(states), slices.Clone(moves)}, key{})
}

type diagram struct {
	states []string
	moves  []Move
}

const stateRadius = 0.13

func (diagram) fit(_, _ *axis) {}

func (d diagram) draw(s *surface) {
	for _, m := range d.moves {
		m.draw(s)
	}
	for i, name := range d.states {
		x, c := float64(i), seriesColors[0]
		rim := make([]vg.Point, 49)
		for j := range rim {
			sin, cos := math.Sincos(2 * math.Pi * float64(j) / float64(len(rim)-1))
			rim[j] = s.at(x+stateRadius*cos, stateRadius*sin)
		}
		s.fill(translucent(c, 0.15), rim)
		s.stroke(pen{color: c, width: 1.5}, rim)
		s.FillText(textStyle(labelSize, black, text.XCenter, text.YCenter), s.at(x, 0), name)
	}
}

// draw draws a parabola from rim to rim, with the label at its apex.
func (m Move) draw(s *surface) {
	const points, head = 40, 7
	reach := stateRadius * 0.93 // at an angle of 22°
	side := math.Copysign(1, float64(m.To-m.From))
	from, to, base, rise := float64(m.From)+side*reach, float64(m.To)-side*reach, stateRadius*0.37, 0.08
	bulge := 0.0
	if m.From == m.To {
		from, to, base, rise, bulge = float64(m.From)-0.05, float64(m.To)+0.05, stateRadius*0.93, 0.16, 0.05
	}
	line := make([]vg.Point, points+1)
	for i := range line {
		t := float64(i) / points
		line[i] = s.at(from+t*(to-from)-bulge*math.Sin(2*math.Pi*t), side*(base+4*rise*t*(1-t)))
	}
	s.stroke(pen{color: darkGray, width: 1.1}, line[:points])
	last := line[points].Sub(line[points-3])
	sin, cos := math.Sincos(math.Atan2(float64(last.Y), float64(last.X)))
	barb := func(y vg.Length) vg.Point { return line[points].Add(rotate(vg.Point{X: -head, Y: y}, sin, cos)) }
	s.FillPolygon(darkGray, []vg.Point{line[points], barb(0.4 * head), barb(-0.4 * head)})
	align := text.YBottom
	if side < 0 {
		align = text.YTop
	}
	s.FillText(textStyle(smallSize, black, text.XCenter, align), line[points/2].Add(vg.Point{Y: 2 * vg.Length(side)}), m.Label)
}
