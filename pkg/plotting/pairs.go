package plotting

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Group is a cluster in a pair plot, with the normal law fitted to it, if any.
type Group struct {
	Name string
	// Weight is the law's share of the mixture.
	Weight float64
	// Mean and Cov may both be nil.
	Mean []float64
	Cov  [][]float64
}

const maxPairColumns = 10

// Pairs returns a scatter plot of each pair of up to 10 named columns, and a
// histogram of each column. rows[i] belongs to groups[member[i]] and takes its
// colour; member may be nil. A group with a law gets its 95% ellipse on the
// scatter plots, and its weighted density on the histograms.
func Pairs(title string, names []string, rows [][]float64, member []int, groups []Group) *Figure {
	if err := checkPairs(names, rows, member, groups); err != nil {
		return New(title).fail("Pairs: %w", err)
	}
	d := len(names)
	// all[j] is column j, and grouped[g][j] the part of it in group g.
	all, grouped := make([][]float64, d), make([][][]float64, len(groups))
	for g := range grouped {
		grouped[g] = make([][]float64, d)
	}
	for i, row := range rows {
		for j, v := range row {
			all[j] = append(all[j], v)
			if member != nil {
				grouped[member[i]][j] = append(grouped[member[i]][j], v)
			}
		}
	}
	if member == nil {
		grouped = [][][]float64{all}
	}

	panels := make([]*Figure, d*d)
	ranges := make([]interval, d)
	for j := range d {
		ranges[j] = columnRange(all[j], j, groups)
		panels[j*d+j] = marginal(all[j], j, groups)
	}
	for i := range d {
		for j := range i {
			p := New("").YRange(ranges[i].lo, ranges[i].hi)
			for g, columns := range grouped {
				style := Color(g)
				if member == nil && len(groups) > 0 {
					style = Gray
				}
				if len(columns[j]) > 0 {
					p.addSeries("Pairs", "", withMarkers, []Style{style}, &series{x: columns[j], y: columns[i], radius: 0.85 * markerRadius(len(rows))})
				}
			}
			for g, law := range groups {
				if c := law.Cov; c != nil {
					p.Ellipse("", []float64{law.Mean[j], law.Mean[i]}, [][]float64{{c[j][j], c[j][i]}, {c[i][j], c[i][i]}}, Color(g))
				}
			}
			panels[i*d+j] = p
		}
	}
	for j, name := range names {
		for i := j; i < d; i++ {
			panels[i*d+j].XRange(ranges[j].lo, ranges[j].hi)
		}
		panels[(d-1)*d+j].x.label, panels[j*d].y.label = name, name
	}
	panels[0].y.label = "density"

	f := Panels(title, d, panels...)
	if d > 1 {
		side := max(6.4, 2.1*float64(d))
		f.size = inches(side, 0.85*side)
	}
	for g, law := range groups {
		if law.Name == "" {
			law.Name = fmt.Sprintf("group %d", g+1)
		}
		f.keys = append(f.keys, key{law.Name, f.newKey("", pen{parts: withMarkers}, []Style{Color(g)}).pen})
	}
	return f
}

// columnRange returns a range that holds column j and the groups' ellipses.
func columnRange(values []float64, j int, groups []Group) interval {
	var a axis
	a.cover(values...)
	for _, g := range groups {
		if g.Cov != nil {
			reach := math.Sqrt(-2 * math.Log(1-confidence) * g.Cov[j][j])
			a.cover(g.Mean[j]-reach, g.Mean[j]+reach)
		}
	}
	return a.span(dataMargin)
}

// marginal returns the histogram of column j under the groups' densities.
func marginal(values []float64, j int, groups []Group) *Figure {
	f := New("").Histogram("", values, Gray)
	var laws []func(float64) float64
	var colors []Style
	for g, group := range groups {
		if group.Cov != nil && group.Weight > 0 && group.Cov[j][j] > 0 {
			law := distuv.Normal{Mu: group.Mean[j], Sigma: math.Sqrt(group.Cov[j][j])}
			laws = append(laws, func(x float64) float64 { return group.Weight * law.Prob(x) })
			colors = append(colors, Color(g))
		}
	}
	if len(laws) > 1 {
		f.Func("", func(x float64) (sum float64) {
			for _, law := range laws {
				sum += law(x)
			}
			return sum
		}, Black, Thin)
	}
	for i, law := range laws {
		f.Func("", law, colors[i])
	}
	return f
}

func checkPairs(names []string, rows [][]float64, member []int, groups []Group) error {
	d := len(names)
	switch {
	case d < 1 || d > maxPairColumns:
		return fmt.Errorf("%d columns, want 1 to %d", d, maxPairColumns)
	case len(rows) == 0:
		return fmt.Errorf("no rows")
	case member != nil && len(member) != len(rows):
		return fmt.Errorf("%d rows but %d memberships", len(rows), len(member))
	}
	for i, row := range rows {
		if len(row) != d {
			return fmt.Errorf("row %d has %d values, but there are %d names", i, len(row), d)
		}
		if member != nil && (member[i] < 0 || member[i] >= len(groups)) {
			return fmt.Errorf("row %d is in group %d, but there are %d groups", i, member[i], len(groups))
		}
	}
	for g, law := range groups {
		if (law.Mean != nil || law.Cov != nil) && (len(law.Mean) != d || !isSquare(law.Cov, d)) {
			return fmt.Errorf("group %d: want a mean of length %d and a %[2]d×%[2]d covariance", g, d)
		}
	}
	return nil
}
