package emgmm_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
)

// textbookDensities returns the rows' log densities and responsibilities, by gonum's normal law.
func textbookDensities(m *emgmm.Model, rows emgmm.Rows) (logDensity []float64, r *mat.Dense) {
	r = mat.NewDense(len(rows), len(m.Weights), nil)
	for k, mean := range m.Means {
		normal, _ := distmv.NewNormal(mean, mat.NewSymDense(len(mean), slices.Concat(m.Covariances[k]...)), nil)
		for i, row := range rows {
			r.Set(i, k, math.Log(m.Weights[k])+normal.LogProb(row))
		}
	}
	for i := range rows {
		logDensity = append(logDensity, floats.LogSumExp(r.RawRowView(i)))
	}
	r.Apply(func(i, _ int, v float64) float64 { return math.Exp(v - logDensity[i]) }, r)
	return logDensity, r
}

func TestDensitiesMatchGonum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := small
		p.k, p.d = rapid.IntRange(1, 9).Draw(t, "K"), rapid.IntRange(1, 11).Draw(t, "d")
		p.separation = rapid.SampledFrom([]float64{1, 100, 1e7}).Draw(t, "separation")
		m := p.draw(rapid.Uint64().Draw(t, "seed"))
		rows := sample(m, rapid.IntRange(1, 600).Draw(t, "n"), 1)
		logDensity, r := textbookDensities(m, rows)
		near(t, "log densities", must(m.LogDensity(rows)), logDensity, 1e-7)
		near(t, "responsibilities", slices.Concat(must(m.Responsibilities(rows))...), r.RawMatrix().Data, 1e-7)
		near(t, "mean", []float64{meanLogLik(m, rows)}, []float64{floats.Sum(logDensity) / float64(len(rows))}, 1e-8)
		for i, label := range must(m.Labels(rows)) {
			if want := floats.MaxIdx(r.RawRowView(i)); label != want {
				t.Fatalf("row %d has the label %d, want %d", i, label, want)
			}
		}
	})
}

func twoEllipses() *emgmm.Model {
	return &emgmm.Model{
		Columns:     []string{"x", "y"},
		Weights:     []float64{0.25, 0.75},
		Means:       [][]float64{{-3, 1}, {2, 0.1}},
		Covariances: [][][]float64{{{1, 0.5}, {0.5, 2}}, {{0.5, -0.25}, {-0.25, 1}}},
	}
}

func TestSample(t *testing.T) {
	rows, labels, err := twoEllipses().Sample(20_000, 1)
	if err != nil {
		t.Fatal(err)
	}
	var moments [][]float64
	for i, row := range rows {
		moments = append(moments, []float64{float64(labels[i]), float64(labels[i]) * row[0], row[0], row[0] * row[1]})
	}
	centredOn(t, moments, []float64{0.75, 1.5, 0.75, 0.25*(0.5-3) + 0.75*(-0.25+0.2)})
}

func TestModelErrors(t *testing.T) {
	for want, spoil := range map[string]func(m *emgmm.Model){
		"add up to 1":                  func(m *emgmm.Model) { m.Weights[0] = 0.5 },
		"2 weights, 1 means":           func(m *emgmm.Model) { m.Means = m.Means[:1] },
		"a mean of length 2":           func(m *emgmm.Model) { m.Means[1] = []float64{1} },
		"must be finite":               func(m *emgmm.Model) { m.Means[1][0] = math.NaN() },
		"entry (1, 0) of covariance 0": func(m *emgmm.Model) { m.Covariances[0][0][1] = 0 },
		"diag covariance cannot":       func(m *emgmm.Model) { m.Covariance = emgmm.Diagonal },
		"1 is not positive definite":   func(m *emgmm.Model) { m.Covariances[1] = [][]float64{{1, 2}, {2, 1}} },
	} {
		m := twoEllipses()
		spoil(m)
		_, err := m.Score(emgmm.Rows{{0, 0}})
		refused(t, err, want)
		_, _, err = m.Sample(1, 0)
		refused(t, err, want)
	}
	_, err := twoEllipses().Labels(column(1))
	refused(t, err, "1 columns")
	_, err = twoEllipses().LogDensity(emgmm.Rows{{0, 0}, {0, math.NaN()}})
	refused(t, err, "row 1, column 1 is NaN")
}
