package plotting

import (
	"bytes"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
	"gonum.org/v1/plot/vg/vgimg"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

var nan, inf = math.NaN(), math.Inf(1)

func laidOut(t rapid.TB, f *Figure) *page {
	t.Helper()
	pg, err := newPage(f)
	if err != nil {
		t.Fatal(err)
	}
	return pg
}

func firstPanel(t rapid.TB, f *Figure) *panel {
	t.Helper()
	return laidOut(t, f).rows[0].panels[0]
}

func legendOf(t rapid.TB, f *Figure) (labels []string) {
	t.Helper()
	for _, k := range firstPanel(t, f).keys {
		labels = append(labels, k.label)
	}
	return labels
}

func encoded(t *testing.T, f *Figure, format string) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := f.Encode(&b, format); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestMistakesAreNamed(t *testing.T) {
	two, three := []float64{1, 2}, []float64{1, 2, 3}
	for want, f := range map[string]*Figure{
		`Line "a": 2 values of x but 3 of y`: New("").Line("a", two, three).Points("b", nil, nil),
		`Points "b": no points`:              New("").Points("b", nil, nil),
		"margin[1] = -1":                     New("").ErrorBars("", two, two, []float64{0, -1}),
		"2 lower but 3 upper":                New("").Band("", two, two, three),
		"XRange(2, 1)":                       New("").XRange(2, 1),
		"YRange(0, 1): the ends of a log":    New("").YRange(0, 1).LogY(),
		"Diagram: 0 states":                  Diagram("", nil),
		"want states from 0 to 0":            Diagram("", []string{"a"}, Move{To: 1}),
		"want neighbours":                    Diagram("", []string{"a", "b", "c"}, Move{To: 2}),
		"two moves are from 0 to 0":          Diagram("", []string{"a"}, Move{}, Move{}),
		"Size(600, 400): want inches":        New("").Size(600, 400),
		"add data or call XRange":            New("").Func("", math.Sin),
		"both axes must be logarithmic":      New("").Line("", two, two).Slope("", -1),
		"add the series that it belongs to":  LogLog("").Slope("", -1),
		"0 horizons":                         New("").Curve("", sa.Curve{}),
		"replicate 1 has 3 values for 2":     New("").Curve("", sa.Curve{N: []int{1, 2}, Rows: [][]float64{two, three}}),
		`Bound "zero"`:                       New("").XRange(1, 9).Bound("zero", sa.Bound{}),
		"point 1 has 3 coordinates":          New("").Path("", [][]float64{two, three}),
		"not positive semidefinite":          New("").Ellipse("", two, [][]float64{{1, 2}, {2, 1}}),
		"row 1 of Z has 3 values":            HeatMap("", Grid{Z: [][]float64{two, three}}),
		"columns: the value 1 comes twice":   HeatMap("", Grid{Z: [][]float64{two}, X: []float64{1, 1}}),
		"has 'X', want only L, R, U and D":   Policy("", []string{"S"}, [][]float64{nil}, "LX"),
		"row 0 is in group 2":                Pairs("", []string{"a", "b"}, [][]float64{two}, []int{2}, nil),
		"panel 2: XRange":                    Panels("", 2, New(""), New("").XRange(nan, 1)),
		"grids do not nest":                  Panels("", 1, Panels("", 1, New(""))),
		"a grid of panels has no axes":       Panels("", 1, New("")).LogY(),
		`figure "Title": Panels: 0 columns`:  Panels("Title", 0, New("")),
		"nil figure":                         nil,
	} {
		if err := f.Encode(io.Discard, "svg"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func TestFailedSaveKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "figure.PNG")
	if err := new(Figure).Save(path); err != nil {
		t.Fatal(err)
	}
	if New("").XRange(1, 0).Save(path) == nil || New("").Save(path+".gif") == nil {
		t.Error("saved a broken figure or an unknown format")
	}
	if data, err := os.ReadFile(path); err != nil || !bytes.HasPrefix(data, []byte("\x89PNG")) {
		t.Errorf("the old picture is gone: %v", err)
	}
}

func TestUnshowableValuesAreMarked(t *testing.T) {
	x := []float64{1, 2, 3}
	for want, f := range map[string]*Figure{
		"zero or negative":      LogLog("").Line("", x, []float64{1, 0, 2}),
		"x is zero or negative": LogLog("").Line("", []float64{0, 1, 2}, x),
		"not a number":          New("").Histogram("", []float64{1, nan}),
		"infinite (diverged)":   New("").Path("", [][]float64{{0, 0}, {inf, inf}}),
		"−∞":                    New("").Points("", x, []float64{1, -inf, 2}),
		"above the axes":        New("").Line("", x, x).YRange(-2, -1),
		"below the axes":        New("").HLine("", -5).YRange(0, 1),
		"right of the axes":     New("").Mark("", 9, 0).XRange(0, 1),
		"no value":              HeatMap("", Grid{Z: [][]float64{{1, nan}}}),
		"level not finite":      New("").XRange(-1, 1).Contours(func(p []float64) float64 { return math.Sqrt(p[0]) }),
	} {
		p := firstPanel(t, f)
		if got := legendOf(t, f); !slices.Equal(got, []string{want}) {
			t.Errorf("legend %q, want %q", got, want)
		}
		if p.ink.count(grow(p.data, -2)) == 0 {
			t.Errorf("%s: nothing is drawn", want)
		}
	}
}

func TestLegendTellsOfDivergenceAndEstimates(t *testing.T) {
	c := sa.Curve{N: []int{1, 10, 100}, Rows: [][]float64{{1, 1e200, inf}, {1, 1, 1}, {1, 1, 1}}}
	f := LogLog("").Curve("run", c).Bound("", testBound(true)).Bound("proved", testBound(false))
	want := []string{"run (1 of 3 diverged)", "bound (estimated constants)", "proved", "infinite (diverged)"}
	if got := legendOf(t, f); !slices.Equal(got, want) {
		t.Errorf("legend %q, want %q", got, want)
	}
	if top := firstPanel(t, f).plot.Y.Max; top > 1e6 {
		t.Errorf("the diverging run stretched the axis to %g", top)
	}
}

func TestBoundSpansTheData(t *testing.T) {
	bound := testBound(false)
	f := LogLog("").Bound("", bound).Curve("", sa.Curve{N: []int{10, 5000}, Rows: [][]float64{{1, 1}}})
	s := firstPanel(t, f).layers[0].(*series)
	if last := len(s.x) - 1; s.x[0] != 10 || s.x[last] != 5000 {
		t.Errorf("bound drawn from %g to %g, want 10 to 5000", s.x[0], s.x[last])
	}
	for i, n := range s.x {
		if want := embedded(bound.At(int(n))).Total; math.Abs(s.y[i]/want-1) > 1e-12 {
			t.Fatalf("at %g: drew %g, want %g", n, s.y[i], want)
		}
	}
}

func TestSlopeHasItsExponentAndStaysUnderTheData(t *testing.T) {
	x, y := []float64{1, 10, 100, 1000, 1e4}, []float64{5, 1, 0.5, 0.01, 0.02}
	s := firstPanel(t, LogLog("").Line("", x, y).Slope("", -0.5)).layers[1].(*series)
	if got := math.Log(s.y[1]/s.y[0]) / math.Log(s.x[1]/s.x[0]); math.Abs(got+0.5) > 1e-12 {
		t.Errorf("slope %g, want -0.5", got)
	}
	if at := s.y[1] * math.Sqrt(10); at >= 0.01 {
		t.Errorf("the guide is at %g where the data are 0.01", at)
	}
}

func TestEllipseHoldsNinetyFivePercent(t *testing.T) {
	s := New("").Ellipse("", []float64{1, -1}, [][]float64{{2, 1}, {1, 3}}).layers[0].(*series)
	for i := range s.x {
		x, y := s.x[i]-1, s.y[i]+1
		const chiSquared = 5.991464547 // its 95% quantile with two degrees of freedom
		if got := (3*x*x - 2*x*y + 2*y*y) / 5; math.Abs(got-chiSquared) > 1e-8 {
			t.Fatalf("point %d is at squared distance %g, want %g", i, got, chiSquared)
		}
	}
}

func TestHistogramIsADensity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(1e-3, 1e3), 1, 200).Draw(t, "values")
		edges, density := New("").Histogram("", values).layers[0].(histogram).bins(&axis{log: rapid.Bool().Draw(t, "log")})
		area := 0.0
		for i, d := range density {
			area += d * (edges[i+1] - edges[i])
		}
		if math.Abs(area-1) > 1e-9 || len(density) > 160 {
			t.Fatalf("%d bins with area %g", len(density), area)
		}
	})
}

func TestHistogramOfRoundedValuesIsNoComb(t *testing.T) {
	values := make([]float64, 3700)
	for i := range values {
		values[i] = 0.1 * float64(i%37)
	}
	_, density := New("").Histogram("", values).layers[0].(histogram).bins(new(axis))
	if full := density[:len(density)-1]; slices.Max(full) > slices.Min(full)*(1+1e-9) {
		t.Errorf("uniform values give densities %v", density)
	}
}

func TestHeatMapSortsItsAxesAndFindsTheBest(t *testing.T) {
	g := Grid{X: []float64{100, 1, 10}, Z: [][]float64{{1, nan, 3}, {inf, 5, -2}}, Best: Highest}
	f := HeatMap("", g).LogX()
	if i, j, _ := f.layers[0].(*heat).bestCell(); i != 1 || f.x.knots[j] != 1 {
		t.Errorf("best cell in row %d at x = %g, want row 1 at x = 1", i, f.x.knots[j])
	}
	if got := f.x.Normalize(0, 0, math.Sqrt(10)); math.Abs(got-1.0/3) > 1e-12 {
		t.Errorf("√10 is at %g, want the border between the first two cells", got)
	}
}

func TestContourOfAConeIsACircle(t *testing.T) {
	var mesh []node
	for i := range meshSide * meshSide {
		x, y := float64(i%meshSide-50), float64(i/meshSide-50)
		mesh = append(mesh, node{vg.Point{X: vg.Length(x), Y: vg.Length(y)}, math.Hypot(x, y)})
	}
	area, border := sublevel(mesh, 30.5)
	var shoelace, length float64
	for i, c := range area {
		if c.Type == vg.LineComp {
			shoelace += float64(area[i-1].Pos.X*c.Pos.Y-area[i-1].Pos.Y*c.Pos.X) / 2
		}
	}
	for i := 1; i < len(border); i += 2 {
		d := border[i].Pos.Sub(border[i-1].Pos)
		length += math.Sqrt(float64(d.Dot(d)))
	}
	if math.Abs(shoelace/(math.Pi*30.5*30.5)-1) > 1e-3 || math.Abs(length/(2*math.Pi*30.5)-1) > 1e-3 {
		t.Errorf("area %g and length %g are not those of a circle of radius 30.5", shoelace, length)
	}
}

func TestSizeIsThatOfTheFile(t *testing.T) {
	crowded := rateFigure().Labels("n", "error")
	for i := range 5 {
		crowded.Func(strings.Repeat("long ", 3+i), func(n float64) float64 { return math.Pow(10, -float64(i)) })
	}
	for _, f := range []*Figure{
		rateFigure().Size(3.3, 2.5), crowded.Size(3.5, 4), policyFigure().Size(3, 3),
		Panels("Two rows", 1, rateFigure(), rateFigure()).Size(4, 5),
	} {
		var b bytes.Buffer
		if err := f.Encode(&b, "png"); err != nil {
			t.Fatal(err)
		}
		got, err := png.DecodeConfig(&b)
		if err != nil || math.Abs(float64(got.Width)-f.size.X.Dots(dpi)) > 1 || math.Abs(float64(got.Height)-f.size.Y.Dots(dpi)) > 1 {
			t.Errorf("%s: %d × %d pixels for %v points (%v)", f, got.Width, got.Height, f.size, err)
		}
	}
	if pg := laidOut(t, crowded.Size(3.5, 1.5)); pg.cell.Y != vg.Inch || pg.size.Y <= crowded.size.Y {
		t.Errorf("a legend taller than the figure left the axes %v of %v points", pg.cell.Y, pg.size.Y)
	}
}

func TestLegendIsClearOfTheData(t *testing.T) {
	inside := 0
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 30).Draw(t, "n")
		values := rapid.SliceOfN(rapid.Float64Range(0, 1), n, n)
		p := firstPanel(t, New("").Size(4, 3).Line("a line with a name", values.Draw(t, "x"), values.Draw(t, "y")))
		if p.legendBox == (vg.Rectangle{}) {
			return
		}
		inside++
		s := p.layers[0].(*series)
		points := make([]vg.Point, n)
		for i := range points {
			points[i] = p.surface.at(s.x[i], s.y[i])
		}
		if crossing := (&draw.Canvas{Rectangle: p.legendBox}).ClipLinesXY(points); len(crossing) > 0 {
			t.Fatalf("the line crosses the legend at %v", crossing)
		}
	})
	if inside == 0 {
		t.Error("the legend never went inside the axes")
	}
}

func TestAwkwardNumbersAlwaysDraw(t *testing.T) {
	awkward := rapid.OneOf(rapid.Float64(), rapid.Float64Range(-3, 3),
		rapid.SampledFrom([]float64{0, 1, 1 + 1e-15, nan, inf, -inf, math.MaxFloat64, -math.MaxFloat64, 5e-324}))
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 5).Draw(t, "n")
		values := rapid.SliceOfN(awkward, n, n)
		x, y, z := values.Draw(t, "x"), values.Draw(t, "y"), values.Draw(t, "z")
		logX, logY := rapid.Bool().Draw(t, "log x"), rapid.Bool().Draw(t, "log y")
		figures := []*Figure{
			New("").Line("a", x, y, Dashed).Band("b", x, y, z).HLine("c", z[0]).Mark("d", y[0], z[0]),
			New("").Histogram("a", x).Points("", y, z).Path("", [][]float64{{x[0], y[0]}, {y[0], z[0]}}).EqualAxes(),
			New("").Curve("a", sa.Curve{N: []int{0, 1, 2, 3, 4}[:n], Rows: [][]float64{y, z}}),
		}
		for _, f := range figures {
			f.x.log, f.y.log = logX, logY
		}
		figures = append(figures, HeatMap("", Grid{Z: [][]float64{x, y}, Log: logY, Best: Lowest}))
		var drawing recorder.Canvas
		laidOut(t, Panels("", 2, figures...).Size(5, 4)).draw(&drawing)
		for _, action := range drawing.Actions {
			var path vg.Path
			switch a := action.(type) {
			case *recorder.Fill:
				path = a.Path
			case *recorder.Stroke:
				path = a.Path
			}
			for _, c := range path {
				if !(math.Abs(float64(c.Pos.X)) < 1000 && math.Abs(float64(c.Pos.Y)) < 1000) {
					t.Fatalf("drew at %v, off the page", c.Pos)
				}
			}
		}
	})
}

func TestPanelsAlignAndShareALegend(t *testing.T) {
	x := []float64{1, 2}
	pg := laidOut(t, Panels("", 1, New("").Line("a", x, x), New("").Labels("x", "y").Line("a", x, []float64{-1e4, 1e4})))
	upper, lower := pg.rows[0].panels[0], pg.rows[1].panels[0]
	if math.Abs(float64(upper.data.Min.X-lower.data.Min.X)) > 0.01 {
		t.Errorf("axes start at %v and %v", upper.data.Min.X, lower.data.Min.X)
	}
	if len(pg.legend.keys) != 1 || len(upper.keys)+len(lower.keys) != 0 {
		t.Error("the legend is not drawn once")
	}
}

func TestEqualAxes(t *testing.T) {
	size := firstPanel(t, New("").XRange(0, 4).YRange(0, 2).EqualAxes()).data.Size()
	if math.Abs(float64(size.X/size.Y)-2) > 0.005 {
		t.Errorf("axes are %v, want twice as wide as high", size)
	}
}

func TestCustomizeReachesThePlot(t *testing.T) {
	f := New("").Points("", []float64{1}, []float64{1}).Customize(func(p *plot.Plot) { p.Y.Min, p.Y.Max = 5, 6 })
	if got := legendOf(t, f); !slices.Equal(got, []string{"below the axes"}) {
		t.Errorf("legend %q: the new range was not used", got)
	}
}

func TestThinningKeepsSpikes(t *testing.T) {
	points := make([]vg.Point, 1e6)
	for i := range points {
		points[i] = vg.Point{X: vg.Length(i) / 2500, Y: vg.Length(i % 7)}
	}
	points[123456].Y, points[123457].Y = 99, -99
	got := thin(points)
	if len(got) > 5000 || !slices.Contains(got, points[123456]) || !slices.Contains(got, points[123457]) {
		t.Errorf("kept %d points, or lost a spike", len(got))
	}
}

func TestPNGIsRepeatableSmallAndFaithful(t *testing.T) {
	f := pathFigure()
	data := encoded(t, f, "png")
	if !bytes.Equal(data, encoded(t, f, "png")) || !bytes.Equal(data, encoded(t, pathFigure(), "png")) {
		t.Error("two drawings differ")
	}
	if len(data) > 100_000 {
		t.Errorf("%d bytes", len(data))
	}
	pg := laidOut(t, f)
	full := vgimg.NewWith(vgimg.UseWH(pg.size.X, pg.size.Y), vgimg.UseDPI(dpi))
	pg.draw(full)
	want, got := full.Image().(*image.RGBA), embedded(png.Decode(bytes.NewReader(data))).(*image.Paletted)
	total := 0.0
	for i, index := range got.Pix {
		_, green, _, _ := got.Palette[index].RGBA()
		total += math.Abs(float64(green>>8) - float64(want.Pix[4*i+1]))
	}
	if mean := total / float64(len(got.Pix)); mean > 0.2 {
		t.Errorf("the palette is off by %g of 255 a pixel", mean)
	}
}
