package plotting

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// drawn returns the series of a panel that have the given parts.
func drawn(panel *Figure, p parts) (found []*series) {
	for _, l := range panel.layers {
		if s, ok := l.(*series); ok && s.parts == p {
			found = append(found, s)
		}
	}
	return found
}

func TestPairsShowsANarrowGroupBesideAWideOne(t *testing.T) {
	for _, variance := range []float64{1e-6, 1e-20, 1e-40} {
		groups := []Group{
			{Weight: 0.55, Mean: []float64{0.9, 0}, Cov: [][]float64{{0.03, 0}, {0, 1}}},
			{Weight: 0.45, Mean: []float64{1, 1}, Cov: [][]float64{{variance, 0}, {0, variance}}},
		}
		f := Pairs("", []string{"x", "y"}, [][]float64{{0, -1}, {0.9, math.NaN()}, {1, 1}, {1, 1}}, []int{0, 0, 1, 1}, groups)
		curves, top := drawn(f.panels[0], withLine), f.panels[0].y.fixed.hi
		if wide, narrow := slices.Max(curves[1].y), curves[2].y; wide < top/3 || wide > top || slices.Max(narrow) < top || narrow[0] > top/50 {
			t.Errorf("variance %g: the axis ends at %g, and the peaks are %g and %g", variance, top, wide, slices.Max(narrow))
		}
		markers := drawn(f.panels[2], withMarkers)
		if last := markers[len(markers)-1]; len(markers[0].x) != 1 || last.radius < 4 || last.x[0] != 1 {
			t.Errorf("variance %g: got the markers %+v and %+v", variance, markers[0], last)
		}
		if err := f.Save(t.TempDir() + "/pairs.svg"); err != nil {
			t.Error(err)
		}
	}
}

func TestPairsThinsRowsAtRandomAndSaysWhatItLeavesOut(t *testing.T) {
	rows, member := make([][]float64, 8000), make([]int, 8000)
	for i := range rows {
		rows[i] = slices.Repeat([]float64{float64(i % 2)}, 12)
	}
	member[77], member[78] = 1, 1
	f := Pairs("Wide", strings.Split("abcdefghijkl", ""), rows, member, make([]Group, 2))
	markers := drawn(f.panels[shownPairColumns], withMarkers)
	odd := 0.0
	for _, x := range markers[0].x {
		odd += x
	}
	// Of 2000 rows, 1000 ± 19 are odd.
	if want := "Wide (the first 6 of 12 columns; 2001 rows scattered, at random)"; f.title != want || math.Abs(odd-1000) > 80 || len(markers[1].x) != 2 {
		t.Errorf("%q has %v odd rows, and %d of the rare group", f.title, odd, len(markers[1].x))
	}
}
