package emgmm_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestSchemeOracles(t *testing.T) {
	rows := sample(twoEllipses(), 200, 1)
	for _, form := range forms {
		unit := [][]float64{{1, 0}, {0, 1}}
		start := &emgmm.Model{Covariance: form, Weights: []float64{0.4, 0.6}, Means: [][]float64{{-1, 0}, {1, 1}}, Covariances: [][][]float64{unit, unit}}
		scheme := must(emgmm.NewScheme(rows, start, 4))
		p := scheme.Problem()
		near(t, "start", parameters(must(scheme.Model(p.Eta0))), parameters(start), 1e-9)
		near(t, "V", []float64{p.V(p.Eta0)}, []float64{-meanLogLik(start, rows)}, 1e-9)
		next := floats.SubTo(make([]float64, len(p.Eta0)), p.Eta0, field(p.MeanField, p.Eta0))
		near(t, "s − h is a step of EM", parameters(must(scheme.Model(next))), parameters(textbookEM(start, rows)), 1e-9)
		driftAveragesToMeanField(t, p, 4000)
	}
}

func TestSchemeConvergesAndPassesAnAudit(t *testing.T) {
	skipIfShort(t)
	rows := sample(twoEllipses(), 200, 1)
	scheme := must(emgmm.NewScheme(rows, twoEllipses(), 16))
	p, best := scheme.Problem(), must(emgmm.Fit(t.Context(), rows, emgmm.Settings{K: 2, Starts: 4}))
	run := must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(2, 1, 20), Steps: 1000, Replicates: 8}))
	// Steps of 2/k leave about 4/3 of the efficient excess, which is 11 parameters over twice 16,000 rows.
	const excess = 4. / 3 * 11 / (2 * 16_000)
	if gap := must(must(run.Last(t.Context(), p.V)).At(1000)); !(math.Abs(gap.Value+meanLogLik(best.Model, rows)-excess) < 4*gap.StdErr) {
		t.Errorf("V is %v, and at best %g", gap, -meanLogLik(best.Model, rows))
	}
	report := must(sa.Audit(t.Context(), p, sa.Points(run.Final()[:3]...), sa.AuditSettings{Effort: 1. / 16}))
	if len(report.Refuted()) > 0 || report.Theorem != sa.Theorem1 {
		t.Error(report)
	}
}

func TestSchemeErrors(t *testing.T) {
	rows := sample(twoEllipses(), 20, 1)
	_, err := emgmm.NewScheme(rows, twoEllipses(), 0)
	refused(t, err, "batch has 0 rows")
	_, err = emgmm.NewScheme(rows, nil, 1)
	refused(t, err, "0 weights")
	scheme := must(emgmm.NewScheme(rows, twoEllipses(), 1))
	_, err = scheme.Model([]float64{1})
	refused(t, err, "the scheme has 12")
	_, err = sa.Run(t.Context(), scheme.Problem(), sa.Settings{Gamma: sa.Power(2, 0.5, 0), Steps: 5})
	refused(t, err, "2")
}

func TestSchemeRefusesAStepAboveOne(t *testing.T) {
	p := must(emgmm.NewScheme(sample(twoEllipses(), 200, 1), twoEllipses(), 100)).Problem()
	must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1, 0, 0), Steps: 1}))
	_, err := sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1.001, 0, 0), Steps: 1})
	refused(t, err, "MaxStep")
}

func TestSchemeWithWeightsAndGaps(t *testing.T) {
	rows, weights := sample(twoEllipses(), 100, 1), make([]float64, 100)
	for i, row := range rows {
		if weights[i] = float64(i%4) / 2; i%3 == 0 {
			row[i%2] = gap
		}
	}
	data := emgmm.WithGaps(emgmm.Weighted(rows, weights))
	scheme := must(emgmm.NewScheme(data, twoEllipses(), 4))
	p := scheme.Problem()
	next := floats.SubTo(make([]float64, len(p.Eta0)), p.Eta0, field(p.MeanField, p.Eta0))
	near(t, "V", []float64{p.V(next)}, []float64{-must(must(scheme.Model(next)).Score(data)).MeanLogLik}, 1e-9)
	driftAveragesToMeanField(t, p, 4000)
}
