package emgmm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/table"
)

// flatness returns, for each column, the share of c's variance (given the
// other columns) that is only regularization. The shares add up to the number
// of directions in which c's rows do not vary.
func (c component) flatness() []float64 {
	return floats.MulTo(make([]float64, len(c.floor)), c.floor, c.precision)
}

// A collapse is a component whose likelihood is unbounded, or nearly so.
type collapse struct {
	component int
	rows      float64
	column    int     // in which it has no spread, or -1 if it has too few rows
	windfall  float64 // what it adds to the mean log-likelihood by being narrower than the data
	spike     bool    // its rows share a value in a column that has a grid
}

// collapses finds the collapsed components of a fit to n rows. Directions in
// which the whole of the data are flat count against none.
func (m *mixture) collapses(whole *mixture, n float64) []collapse {
	all := whole.components[0]
	shared := all.flatness()
	needed := 2.0 // rows that define a component
	switch m.Form {
	case Full:
		needed = float64(m.d()+1) - floats.Sum(shared)
	case Tied:
		needed = 1
	}
	var found []collapse
	for k, c := range m.components {
		rows, own := c.weight*n, c.flatness()
		floats.Sub(own, shared)
		switch {
		case rows < needed-0.5 || rows < 3*needed && m.sliver(k):
			found = append(found, collapse{k, rows, -1, c.weight * max(0, all.logDet-c.logDet) / 2, false})
		case floats.Sum(own) > 0.25:
			at, narrower, earned := collapse{component: k, rows: rows, column: floats.MaxIdx(own)}, 0.0, 0.0
			for j, share := range own {
				gain := max(0, share) * max(0, math.Log(c.precision[j]/all.precision[j]))
				narrower += gain
				// A spike earns a density of up to 1/step. Only one column counts, or every repeated row would be one.
				if m.step != nil && m.onSpike(k, j) {
					earned = max(earned, gain-max(0, math.Log(c.precision[j]*m.step[j]*m.step[j]/(2*math.Pi))))
				}
			}
			at.windfall, at.spike = c.weight*(narrower-earned)/2, m.onSpike(k, at.column)
			found = append(found, at)
		}
	}
	return found
}

// handicap is what to take off m's mean log-likelihood on n rows before comparing
// fits. Collapse has no bound on its reward, so it loses that and a margin. It still
// wins where it is the lesser evil: when it isolates an outlier, or when the
// other choice is to count one component twice. A spike's margin need only exceed
// what a value gains by being frequent by chance.
func (m *mixture) handicap(collapses []collapse, n float64) (sum float64) {
	const margin, chance = 0.1, 10 // nats a row; nats
	for _, c := range collapses {
		if sum += c.windfall; c.spike {
			sum += min(margin, chance/n)
		} else {
			sum += margin / float64(len(collapses))
		}
	}
	if _, _, found := m.twins(); found {
		sum += math.Log(float64(len(m.components))) + 2*margin // log K bounds what a collapse pays for its weights
	}
	return sum
}

// twins finds two components whose means and covariances agree to a twentieth
// of their spread.
func (m *mixture) twins() (a, b int, found bool) {
	const tolerance = 0.05
	alike := func(x, y component) bool {
		for at, ij := range m.pairs {
			i, j := ij[0], ij[1]
			if math.Abs(x.mean[i]-y.mean[i])*math.Sqrt(x.precision[i]) > tolerance ||
				math.Abs(x.covariance[at-1-m.d()]-y.covariance[at-1-m.d()])*math.Sqrt(x.precision[i]*x.precision[j]) > tolerance {
				return false
			}
		}
		return true
	}
	for b, y := range m.components {
		for a, x := range m.components[:b] {
			if alike(x, y) {
				return a, b, true
			}
		}
	}
	return 0, 0, false
}

// discrete warns of columns in which the sample has a handful of values. The
// search avoids the collapse that they invite, so nothing else would tell.
func (r *Result) discrete(sample *table.Memory, rows float64) {
	n, d := sample.Dims()
	few := int(min(float64(max(3, len(r.Weights))), 10, rows/4))
	var names []string
	for j := range d {
		var values []float64
		for i := 0; i < n && len(values) <= few; i++ {
			if x := sample.Row(i)[j]; isValue(x) && !slices.Contains(values, x) {
				values = append(values, x)
			}
		}
		if 1 < len(values) && len(values) <= few {
			names = append(names, r.column(j))
		}
	}
	if len(names) > 0 && len(r.Weights) > 1 {
		r.warn("at most %d distinct values in %.300s: normal components suit a category poorly, so consider leaving it out", few, strings.Join(names, ", "))
	}
}

// outliers warns of columns in which one row of the sample outweighs the rest.
func (r *Result) outliers(f *family, sample *table.Memory) {
	type spread struct{ total, largest, value float64 }
	columns := make([]spread, sample.D)
	for i := range sample.Len() {
		weight := sample.Weight(i)
		for j, x := range sample.Row(i) {
			if c, square := &columns[j], (x-f.Centre[j])*(x-f.Centre[j]); isValue(x) {
				// Of a row that stands for several, one counts.
				if c.total += weight * square; square > c.largest && min(1, weight)*square > c.largest {
					c.largest, c.value = min(1, weight)*square, x
				}
			}
		}
	}
	for j, c := range columns {
		if c.largest > c.total/2 && math.Abs(c.value-f.Centre[j]) > 30*f.Scale[j] {
			r.warn("the value %g makes most of the variance of %s: is it an outlier, or a code for a gap?", c.value, r.column(j))
			return
		}
	}
}

// sliver reports whether component k is, in some direction, 30 times thinner
// than the typical one. A few rows that happen to lie near a plane make such
// a component, and a spurious optimum.
func (m *mixture) sliver(k int) bool {
	for j, precision := range m.components[k].precision {
		typical := 0.0 // variance given the other columns
		for _, c := range m.components {
			typical += c.weight / c.precision[j]
		}
		if precision*typical > 30*30 {
			return true
		}
	}
	return false
}

// result converts m, fitted to some rows, to the data's units and lists its faults.
// It leaves the components in their order.
func (m *mixture) result(whole *mixture, rows int, totals table.Totals, columns []string) *Result {
	r, n, d := &Result{Model: m.model(columns), Rows: rows}, count(totals), float64(m.d())
	if totals.Weight < float64(totals.Rows)/2 {
		r.warn("the weights of the %d rows add up to %.4g, and BIC takes that for their number: if they are shares, scale them to add up to the rows", totals.Rows, totals.Weight)
	}
	var constant, dependent []string
	for j, share := range whole.components[0].flatness() {
		switch {
		case whole.onSpike(0, j):
		case whole.variance(0, j) < 1.01*whole.components[0].floor[j]:
			constant = append(constant, r.column(j))
		case share > 0.01 && whole.components[0].floor[j] < 2*m.Ridge: // else an outlier swamps it
			dependent = append(dependent, r.column(j))
		}
	}
	const consequence = "; the log-likelihood then depends on the ridge: "
	if len(constant) > 0 {
		r.warn("no variation in %s"+consequence+"leave out what is constant", strings.Join(constant, ", "))
	}
	if len(dependent) > 0 && n > d {
		r.warn("collinear columns (%.300s)"+consequence+"leave one out", strings.Join(dependent, ", "))
	}
	if p := m.Form.parameters(len(m.components), m.d()); float64(p) > n*d || n <= d && !m.Form.diagonal() {
		r.warn("%.0f rows are too few for %d parameters: use fewer components or columns, or diagonal covariances", n, p)
	}
	collapses := m.collapses(whole, n)
	r.Collapsed, r.handicap = len(collapses) > 0, m.handicap(collapses, n)
	if a, b, found := m.twins(); found {
		r.warn("components %d and %d are all but the same: K is too large", a, b)
	}
	for _, c := range collapses {
		switch {
		case c.column < 0:
			r.warn("component %d collapsed onto about %.0f of the rows, too few to give it a covariance: they may be outliers, or K too large",
				c.component, c.rows)
		case c.spike:
			r.warn("component %d collapsed onto a spike: about %.0f rows that have the value %s in %s. Its variance there is that of rounding to the column's step; "+
				"if the value is a code for a gap, write NA instead", c.component, c.rows, m.spikeValue(c), r.column(c.column))
		default:
			r.warn("component %d collapsed: its %.0f rows have no spread in %s (or none, given the other columns), which may be discrete or rounded",
				c.component, c.rows, r.column(c.column))
		}
	}
	return r
}

func (m *Model) column(j int) string { return columnName(m.Columns, j) }

func columnName(names []string, j int) string {
	if names == nil {
		return "column " + strconv.Itoa(j)
	}
	return names[j]
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
