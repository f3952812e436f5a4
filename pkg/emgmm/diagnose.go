package emgmm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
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
}

// collapses finds the collapsed components of a fit to n rows. Directions in
// which the whole of the data are flat count against none.
func (m *mixture) collapses(whole *mixture, n int) []collapse {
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
		rows, own := c.weight*float64(n), c.flatness()
		floats.Sub(own, shared)
		switch {
		case rows < needed-0.5 || rows < 3*needed && m.sliver(k):
			found = append(found, collapse{k, rows, -1, c.weight * max(0, all.logDet-c.logDet) / 2})
		case floats.Sum(own) > 0.25:
			narrower := 0.0
			for j, share := range own {
				narrower += max(0, share) * max(0, math.Log(c.precision[j]/all.precision[j]))
			}
			found = append(found, collapse{k, rows, floats.MaxIdx(own), c.weight * narrower / 2})
		}
	}
	return found
}

// handicap is what to take off m's mean log-likelihood before comparing fits.
// Collapse has no bound on its reward, so it loses that and a margin. It still
// wins where it is the lesser evil: when it isolates an outlier, or when the
// other choice is to count one component twice.
func (m *mixture) handicap(collapses []collapse) (sum float64) {
	const margin = 0.1
	for _, c := range collapses {
		sum += c.windfall + margin/float64(len(collapses))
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
func (r *Result) discrete(sample flat) {
	n, d := sample.Dims()
	few := min(max(3, len(r.Weights)), 10, n/4)
	var names []string
	for j := range d {
		var values []float64
		for i := 0; i < n && len(values) <= few; i++ {
			if x := sample.row(i)[j]; !slices.Contains(values, x) {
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
func (r *Result) outliers(f *family, sample flat) {
	n, d := sample.Dims()
	for j := range d {
		var total, largest, value float64
		for i := range n {
			x := sample.row(i)[j]
			square := (x - f.Centre[j]) * (x - f.Centre[j])
			if total += square; square > largest {
				largest, value = square, x
			}
		}
		if largest > total/2 && largest > 30*30*f.Scale[j]*f.Scale[j] {
			r.warn("the value %g makes most of the variance of %s: is it an outlier, or a code for a gap?", value, r.column(j))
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

// result converts m, fitted to n rows, to the data's units and lists its faults.
// It leaves the components in their order.
func (m *mixture) result(whole *mixture, n int, columns []string) *Result {
	r := &Result{Model: m.model(columns), Rows: n}
	var constant, dependent []string
	for j, share := range whole.components[0].flatness() {
		switch {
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
	if len(dependent) > 0 && n > m.d() {
		r.warn("collinear columns (%.300s)"+consequence+"leave one out", strings.Join(dependent, ", "))
	}
	if p := m.Form.parameters(len(m.components), m.d()); p > n*m.d() || n <= m.d() && !m.Form.diagonal() {
		r.warn("%d rows are too few for %d parameters: use fewer components or columns, or diagonal covariances", n, p)
	}
	collapses := m.collapses(whole, n)
	r.Collapsed, r.handicap = len(collapses) > 0, m.handicap(collapses)
	if a, b, found := m.twins(); found {
		r.warn("components %d and %d are all but the same: K is too large", a, b)
	}
	for _, c := range collapses {
		if c.column < 0 {
			r.warn("component %d collapsed onto about %.0f of the rows, too few to give it a covariance: they may be outliers, or K too large",
				c.component, c.rows)
		} else {
			r.warn("component %d collapsed: its %.0f rows have no spread in %s (or under a millionth of the column's), which may be discrete or rounded",
				c.component, c.rows, r.column(c.column))
		}
	}
	return r
}

func (m *Model) column(j int) string {
	if m.Columns == nil {
		return "column " + strconv.Itoa(j)
	}
	return m.Columns[j]
}

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
