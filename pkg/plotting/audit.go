package plotting

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Audit returns a figure of what an audit found of A1, c0 + c1·⟨∇V, h⟩ ≥ ‖h‖².
// One panel has the points examined, which must lie under that line. The other
// has the frontier of the pairs (c0, c1), with the bound that each gives. The
// problem must have had V or GradV.
func Audit(title string, r *sa.Report) *Figure {
	if r == nil || len(r.Frontier) == 0 {
		return New(title).fail("Audit: the report has no points for A1, which needs V or GradV, and a chain that mixes")
	}
	var descent, size []float64
	for _, p := range r.Probes {
		descent, size = append(descent, floats.Dot(p.GradV, p.MeanField)), append(size, floats.Dot(p.MeanField, p.MeanField))
	}
	points := New("A1 at each point").Labels("⟨∇V, h⟩", "‖h‖²").Points("", descent, size).VLine("", 0, Gray)

	var c1, floors, bounds []float64
	for _, pair := range r.Frontier {
		c1, floors, bounds = append(c1, pair.C1), append(floors, 2*pair.C0), append(bounds, pair.Bound)
	}
	frontier := New("The frontier, from estimated constants").LogX().Labels("c₁", "").Line("floor 2c₀", c1, floors)
	if chosen := slices.Index(c1, r.Constants.C1); chosen >= 0 && !math.IsInf(bounds[chosen], 1) {
		frontier.Line("bound", c1, bounds).Mark("chosen", c1[chosen], bounds[chosen], Black).YRange(0, math.Inf(1))
	}
	if c := r.Constants; !math.IsInf(c.C0, 1) {
		points.Func("c₀ + c₁⟨∇V, h⟩, estimated", func(x float64) float64 { return c.C0 + c.C1*x }, Black, Dashed)
	}
	return Panels(title, 2, points, frontier)
}
