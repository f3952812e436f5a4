package plotting

import (
	"bytes"
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"pgregory.net/rapid"
)

func TestEveryGlyphIsDrawn(t *testing.T) {
	const symbols = "αβγδεζηθκλμνπρστυφχψωΓΔΘΛΣΦΩ∇∂𝔼ℙℝℓ‖⟨⟩√∑∞∝≈≤≥≠±×·−–…→←↑↓∈′″½Ĥŝ♯" +
		"⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀ₀₁₂₃₄₅₆₇₈₉₊₋ₙₖₘᵢⱼéßЖ\u0304\u0302"
	for _, r := range symbols {
		c := vgimg.New(40, 40)
		outlines{}.Draw(c, string(r), textStyle(10, black, 0, 0), vg.Point{X: 15, Y: 15})
		picture := ink{c.Image().(*image.RGBA)}
		if glyphOf(r).missing || picture.count(box(vg.Point{}, vg.Point{X: 99, Y: 99})) == 0 {
			t.Errorf("%q is not drawn", r)
		}
	}
	if g := glyphOf('漢'); !g.missing || len(g.segments) == 0 {
		t.Error("a character that the font lacks must leave a box")
	}
}

func TestVectorFormatsNeedNoFont(t *testing.T) {
	f := New("∇ <b>&")
	if bytes.Contains(encoded(t, f, "svg"), []byte("<text")) || bytes.Contains(encoded(t, f, "pdf"), []byte("/BaseFont")) {
		t.Error("text depends on a font")
	}
}

func TestOnlyBracesMakeScripts(t *testing.T) {
	for text, want := range map[string]int{"a_b^c": 5, "a_{b}": 2, "e^{x_{k}}": 3, "a_{b": 4, "{a}": 3, "x^{{}}": 3} {
		if glyphs, _ := typeset(text); len(glyphs) != want {
			t.Errorf("%s has %d glyphs, want %d", text, len(glyphs), want)
		}
	}
	if g, _ := typeset("a_{b}^{c}d"); !(g[1].at.Y < 0 && g[2].at.Y > 0 && g[3].at.Y == 0 && g[1].scale < 1) {
		t.Errorf("scripts are misplaced: %v", g)
	}
}

func tickLabels(ticks []plot.Tick) (labels []string) {
	for _, t := range ticks {
		if !t.IsMinor() {
			labels = append(labels, strings.TrimSpace(t.Label))
		}
	}
	return labels
}

func TestTickLabels(t *testing.T) {
	for _, c := range []struct {
		log    bool
		lo, hi float64
		want   []string
	}{
		{true, 5e-5, 0.2, []string{"10^{−4}", "10^{−3}", "10^{−2}", "10^{−1}"}},
		{true, 2, 8, []string{"2", "3", "5"}},
		{true, 1e-100, 1e100, []string{"10^{−100}", "10^{−50}", "10^{0}", "10^{50}", "10^{100}"}},
		{false, -0.25, 0.25, []string{"−0.2", "−0.1", "0.0", "0.1", "0.2"}},
		{false, 0, 1e6, []string{"0", "2×10^{5}", "4×10^{5}", "6×10^{5}", "8×10^{5}", "10^{6}"}},
	} {
		a := axis{log: c.log, vertical: true, length: 130}
		if got := tickLabels(a.Ticks(c.lo, c.hi)); !slices.Equal(got, c.want) {
			t.Errorf("%g to %g: got %q, want %q", c.lo, c.hi, got, c.want)
		}
	}
}

func TestEveryAxisHasTwoDistinctLabels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := axis{log: rapid.Bool().Draw(t, "log"), vertical: true, length: vg.Length(rapid.IntRange(60, 500).Draw(t, "length"))}
		lo := math.Pow(10, rapid.Float64Range(-30, 30).Draw(t, "start"))
		hi := lo * (1 + math.Pow(10, rapid.Float64Range(-10, 30).Draw(t, "width")))
		labels := tickLabels(a.Ticks(lo, hi))
		if len(labels) < 2 || len(slices.Compact(slices.Clone(labels))) != len(labels) {
			t.Fatalf("%g to %g has labels %q", lo, hi, labels)
		}
	})
}

func TestLongNamesAllStay(t *testing.T) {
	names := []string{"eligibility_trace", "baseline_subtracted", "natural_gradient", "plain"}
	x := firstPanel(t, HeatMap("", Grid{XNames: names, Z: [][]float64{{1, 2, 3, 4}}}).Size(3, 3)).plot.X
	if got := tickLabels(x.Tick.Marker.Ticks(x.Min, x.Max)); !slices.Equal(got, names) {
		t.Errorf("got %q", got)
	}
}
