package emgmm_test

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/emgmm/dataset"
)

// These are small inputs of the kinds that break mixture fitters.

var forms = []emgmm.Covariance{emgmm.Full, emgmm.Diagonal, emgmm.Tied, emgmm.Spherical}

func column(values ...float64) emgmm.Rows { return slices.Collect(slices.Chunk(values, 1)) }

// twoTriples has the weights ½, the means 0 and 20 and the variances ⅔, before it is scaled and shifted.
func twoTriples(scale, shift float64) emgmm.Rows {
	rows := column(-1, 0, 1, 19, 20, 21)
	for _, row := range rows {
		row[0] = scale*row[0] + shift
	}
	return rows
}

const twoTriplesLogLik = -1.909353160

func isTwoTriples(t *testing.T, m *emgmm.Model, scale, shift, tolerance float64) {
	t.Helper()
	near(t, "weights", m.Weights, []float64{0.5, 0.5}, tolerance)
	near(t, "means", []float64{(m.Means[0][0] - shift) / scale, (m.Means[1][0] - shift) / scale}, []float64{0, 20}, tolerance)
	near(t, "variances", []float64{m.Covariances[0][0][0] / scale / scale, m.Covariances[1][0][0] / scale / scale}, []float64{2. / 3, 2. / 3}, tolerance)
	near(t, "log-likelihood", []float64{meanLogLik(m, twoTriples(scale, shift))}, []float64{twoTriplesLogLik - math.Log(scale)}, tolerance)
}

func quantiles(n int, shift float64) (values []float64) {
	for i := range n {
		values = append(values, shift+distuv.UnitNormal.Quantile((float64(i)+0.5)/float64(n)))
	}
	return values
}

func penguins() *dataset.Table {
	return must(dataset.Load("../../notebooks/data/penguins.csv", dataset.Options{
		Columns: []string{"bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"},
	}))
}

// cleanFit fits rows, and expects no complaint.
func cleanFit(t *testing.T, rows emgmm.Rows, s emgmm.Settings) *emgmm.Result {
	t.Helper()
	fit := must(emgmm.Fit(t.Context(), rows, s))
	if fit.Collapsed || len(fit.Warnings) > 0 || fit.Rows != len(rows) {
		t.Errorf("%d of %d rows, collapsed: %v, warnings: %q", fit.Rows, len(rows), fit.Collapsed, fit.Warnings)
	}
	return fit
}

func warned(t *testing.T, r *emgmm.Result, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Warnings, "\n"), want) {
		t.Errorf("got the warnings %q, want one with %q", r.Warnings, want)
	}
}

func TestOffsetAndScale(t *testing.T) {
	skipIfShort(t)
	for _, form := range forms {
		for _, c := range []struct{ scale, shift float64 }{{1, 0}, {1, 1e9}, {1e3, 0}, {1e-6, 0}, {1e100, 0}, {1e-100, 0}} {
			t.Run(fmt.Sprint(form, c), func(t *testing.T) {
				fit := cleanFit(t, twoTriples(c.scale, c.shift), emgmm.Settings{K: 2, Covariance: form})
				isTwoTriples(t, fit.Model, c.scale, c.shift, 1e-6)
			})
		}
	}
}

func TestFarPoint(t *testing.T) {
	fit, far := cleanFit(t, twoTriples(1, 0), emgmm.Settings{K: 2}), column(1e4, -1e4)
	want := math.Log(0.5) + distuv.Normal{Mu: 20, Sigma: math.Sqrt(2. / 3)}.LogProb(1e4)
	near(t, "log density, relative", []float64{must(fit.LogDensity(far))[0] / want}, []float64{1}, 1e-8)
	near(t, "responsibilities", slices.Concat(must(fit.Responsibilities(far))...), []float64{0, 1, 1, 0}, 0)
	if labels := must(fit.Labels(far)); !slices.Equal(labels, []int{1, 0}) {
		t.Errorf("the labels are %v", labels)
	}
}

func TestUnequalUnits(t *testing.T) {
	var rows emgmm.Rows
	for _, x := range quantiles(20, 0) {
		for _, y := range []float64{-1.1, -1, -0.9, 0.9, 1, 1.1} {
			rows = append(rows, []float64{1000 * x, y})
		}
	}
	fit := cleanFit(t, rows, emgmm.Settings{K: 2})
	slices.SortFunc(fit.Means, func(a, b []float64) int { return int(a[1] - b[1]) })
	near(t, "means", slices.Concat(fit.Means...), []float64{0, -1, 0, 1}, 1e-6)
	near(t, "log-likelihood", []float64{meanLogLik(fit.Model, rows)}, []float64{-7.901756}, 1e-6)
}

func TestDoesNotStopEarly(t *testing.T) {
	fit := cleanFit(t, column(append(quantiles(400, 0), quantiles(100, 2)...)...), emgmm.Settings{K: 2, Covariance: emgmm.Tied})
	near(t, "weights", fit.Weights, []float64{0.7962, 0.2038}, 1e-4)
	near(t, "means", slices.Concat(fit.Means...), []float64{-0.0066, 1.9888}, 1e-4)
	if !fit.Converged {
		t.Error("not converged")
	}
}

func TestCollapse(t *testing.T) {
	rows := slices.Repeat(column(3, 8), 10)
	_, err := emgmm.Fit(t.Context(), rows, emgmm.Settings{K: 3})
	refused(t, err, "only 2 distinct values")

	fit := must(emgmm.Fit(t.Context(), rows, emgmm.Settings{K: 2}))
	near(t, "means", slices.Concat(fit.Means...), []float64{3, 8}, 1e-9)
	if warned(t, fit, "collapsed"); !fit.Collapsed {
		t.Error("two points are not reported as a collapse")
	}
}

// feed adds rows to s in chunks of the given size.
func feed(t *testing.T, s *emgmm.Stream, rows emgmm.Rows, size int) *emgmm.Stream {
	t.Helper()
	for chunk := range slices.Chunk(rows, size) {
		if err := s.Add(t.Context(), chunk...); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestChunking(t *testing.T) {
	rows, s := slices.Repeat(twoTriples(1, 0), 10_000), emgmm.Settings{K: 2, Starts: 4}
	want := must(feed(t, must(emgmm.NewStream(s)), rows, 1).Result(t.Context()))
	isTwoTriples(t, want.Model, 1, 0, 1e-3)
	same(t, "warnings", want.Warnings, []string(nil))
	for _, size := range []int{7, 1000} {
		same(t, fmt.Sprint(size, " at a time"), must(feed(t, must(emgmm.NewStream(s)), rows, size).Result(t.Context())), want)
	}
	for _, cut := range []int{0, 100, 16_384, len(rows) / 2} {
		path, first := filepath.Join(t.TempDir(), "stream.json"), feed(t, must(emgmm.NewStream(s)), rows[:cut], 1000)
		if cut > 0 {
			must(first.Result(t.Context())) // reading must not disturb it
		}
		if err := first.Save(path); err != nil {
			t.Fatal(err)
		}
		same(t, fmt.Sprint("resumed at ", cut), must(feed(t, must(emgmm.LoadStream(path, nil)), rows[cut:], 1000).Result(t.Context())), want)
	}
}

func sortedTriples(times int) (rows emgmm.Rows) {
	for _, row := range twoTriples(1, 0) {
		rows = append(rows, slices.Repeat(emgmm.Rows{row}, times)...)
	}
	return rows
}

func TestSortedRows(t *testing.T) {
	skipIfShort(t)
	isTwoTriples(t, cleanFit(t, sortedTriples(10_000), emgmm.Settings{K: 2, Starts: 4}).Model, 1, 0, 1e-6)
	isTwoTriples(t, cleanFit(t, sortedTriples(100_000), emgmm.Settings{K: 2}).Model, 1, 0, 1e-3) // one pass
	stream := feed(t, must(emgmm.NewStream(emgmm.Settings{K: 2, Starts: 4})), sortedTriples(10_000), 1000)
	warned(t, must(stream.Result(t.Context())), "not in random order")
}

func TestSpreadIsAVariance(t *testing.T) {
	for _, form := range forms {
		near(t, form.String(), cleanFit(t, column(0, 3, 6), emgmm.Settings{K: 1, Covariance: form}).Covariances[0][0], []float64{6}, 1e-9)
	}
}

func TestPenguins(t *testing.T) {
	skipIfShort(t)
	table := penguins()
	same(t, "rows used and skipped", []int{len(table.Rows), table.Skipped}, []int{342, 2})
	for form, best := range map[emgmm.Covariance]float64{
		emgmm.Full: -15.060491, emgmm.Diagonal: -15.62581, emgmm.Tied: -15.17587, emgmm.Spherical: -26.60901,
	} {
		got := meanLogLik(cleanFit(t, table.Rows, emgmm.Settings{K: 3, Covariance: form}).Model, table.Rows)
		if !(got >= best-1e-5) || form == emgmm.Full && got > best+1e-6 {
			t.Errorf("%v: the mean log-likelihood is %.6f; the best of scikit-learn is %v", form, got, best)
		}
	}
}
