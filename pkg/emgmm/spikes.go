package emgmm

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/table"
)

// A likelihood grows without bound on equal values, but their probability does not:
// a value stands for the stretch up to the next. So a column in which values repeat
// gets a floor for its variances, and a component on one value is judged by the
// probability that it gives that stretch.

// A grid is the spacing of a column's values, in the data's units. It is zero for a
// column with few repeats, or with so few values that it is a category.
type grid struct {
	finest, typical float64 // the least and the median step between neighbouring values
}

// A spike is a value that far more rows have than its neighbours.
type spike struct {
	column       int
	value, share float64
}

// survey adds the grid and the spikes of the sample's next column. Spikes stay sorted, the largest first.
func (s *search) survey(column []float64) {
	j, shares := len(s.grids), tally(column, s.sample, max(0.01, 4.5/s.sampled))
	if s.grids = append(s.grids, grid{}); len(shares) < 3 {
		return
	}
	values, before := slices.Sorted(maps.Keys(shares)), len(s.spikes)
	for i, value := range values {
		share, around := shares[value], 0.0
		if share < 0.02 {
			continue
		}
		for _, other := range values[max(0, i-4):min(len(values), i+5)] {
			if other != value {
				around = max(around, shares[other])
			}
		}
		if (share-3*around)*s.sampled > 6 {
			s.spikes = append(s.spikes, spike{j, value, share})
		}
	}
	slices.SortStableFunc(s.spikes, func(a, b spike) int { return cmp.Compare(b.share, a.share) })
	if len(values) >= 8 || len(s.spikes) > before {
		steps := floats.SubTo(make([]float64, len(values)-1), values[1:], values[:len(values)-1])
		slices.Sort(steps)
		s.grids[j] = grid{steps[0], steps[(len(steps)-1)/2]}
	}
}

// tally returns the share of each value in a column of the sample, or nil if none has least.
func tally(column []float64, sample *table.Memory, least float64) map[float64]float64 {
	// Counting by hash rules out most columns at a tenth of the cost.
	var byHash [1 << 12]float64
	total := 0.0
	for i, v := range column {
		if isValue(v) {
			byHash[math.Float64bits(v+0)*0x9e3779b97f4a7c15>>52] += sample.Weight(i)
			total += sample.Weight(i)
		}
	}
	if slices.Max(byHash[:]) < least*total {
		return nil
	}
	shares, most := map[float64]float64{}, 0.0
	for i, v := range column {
		if isValue(v) {
			shares[v] += sample.Weight(i)
		}
	}
	for v, weight := range shares {
		shares[v], most = weight/total, max(most, weight/total)
	}
	if most < least {
		return nil
	}
	return shares
}

// setGrids gives each column with a grid the floor step²/12, the variance of rounding to it.
func (f *family) setGrids(grids []grid) {
	f.Floor, f.step = make([]float64, f.d()), make([]float64, f.d())
	for j, g := range grids {
		finest := g.finest / f.Scale[j]
		f.Floor[j], f.step[j] = finest*finest/12, g.typical/f.Scale[j]
	}
	if f.Form == Spherical {
		f.Floor = slices.Repeat([]float64{slices.Min(f.Floor)}, f.d())
	}
	if slices.Max(f.Floor) == 0 {
		f.Floor = nil
	}
}

// onSpike reports whether component k has all but one value in column j, and that has a grid.
func (m *mixture) onSpike(k, j int) bool {
	return m.Floor != nil && m.Floor[j] > 0 && m.components[k].floor[j] > m.variance(k, j)/4
}

// spikeWarnings names the largest spike that no component of m sits on.
func (r *Result) spikeWarnings(m *mixture, spikes []spike) {
	for _, s := range spikes {
		z, held := (s.value-m.Centre[s.column])/m.Scale[s.column], false
		for k, c := range m.components {
			held = held || c.floor[s.column] > m.variance(k, s.column)/4 && math.Abs(c.mean[s.column]-z) < math.Sqrt(m.variance(k, s.column))
		}
		if !held {
			r.warn("%.0f%% of the rows have the value %g in %s, a spike that no component sits on and that distorts the others: "+
				"if it is a code for a gap, write NA instead; otherwise try a larger K, with full or diagonal covariances", 100*s.share, s.value, r.column(s.column))
			return
		}
	}
}

// spikeValue returns the value that a collapsed component sits on, to about the column's step.
func (m *mixture) spikeValue(c collapse) string {
	j := c.column
	unit := math.Pow(10, math.Floor(math.Log10(math.Sqrt(12*m.variance(c.component, j))*m.Scale[j])+0.01))
	return strconv.FormatFloat(math.Round((m.Centre[j]+m.components[c.component].mean[j]*m.Scale[j])/unit)*unit+0, 'g', 12, 64)
}
