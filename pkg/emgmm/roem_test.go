package emgmm_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func field(f func(dst, s []float64), s []float64) []float64 {
	dst := make([]float64, len(s))
	f(dst, s)
	return dst
}

var thirds = []float64{1. / 3, 1. / 3, 1. / 3}

func threeNormals(bound float64) *emgmm.Law {
	return must(emgmm.Normals([]float64{0.3, 0.5, 0.2}, []float64{-3, 0, 3}, bound))
}

func sevenValues() *emgmm.Law {
	return must(emgmm.Empirical([]float64{-3.1, -2.4, -0.7, 0.2, 0.9, 2.6, 3.8}))
}

// The values were computed from the definitions at 40 digits.
func TestROEMReference(t *testing.T) {
	em := must(emgmm.NewROEM(sevenValues(), thirds, []float64{-1, 0, 1}, 0.05))
	p, s := em.Problem(), []float64{0.25, 0.4, -0.5, 0.1, 0.3}
	weights, means, err := em.Parameters(s)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "weights", weights, []float64{0.2608695652173913, 0.391304347826087, 0.34782608695652173}, 1e-12)
	near(t, "means", means, []float64{-1.6666666666666667, 0.2222222222222222, 1.75}, 1e-12)
	near(t, "V", []float64{p.V(s)}, []float64{2.7173809381710585}, 1e-12)
	near(t, "h", field(p.MeanField, s),
		[]float64{-0.09286163361258505, 0.10875194291385945, 0.2907361508408247, 0.054013598430244864, 0.11428571428571428}, 1e-12)
	near(t, "∇V", field(p.GradV, s),
		[]float64{-0.40106208078116534, -0.6199622273149601, 0.9598625225587003, 0.5729655398368522, -0.5066399842703126}, 1e-12)
}

func TestROEMFixedPoint(t *testing.T) {
	em := must(emgmm.NewROEM(threeNormals(6), thirds, []float64{-1, 0, 1}, 0.01))
	weights, means, err := em.Parameters(must(em.FixedPoint(t.Context())))
	if err != nil {
		t.Fatal(err)
	}
	near(t, "weights", weights, []float64{0.31261, 0.46613, 0.22126}, 1e-5)
	near(t, "means", means, []float64{-2.83728, -0.01863, 2.73438}, 1e-5)
}

// Without a penalty the truth is the fixed point, KL is 0 there, and the scheme finds it.
func TestCappeMoulines(t *testing.T) {
	em := must(emgmm.NewROEM(threeNormals(math.Inf(1)), thirds, []float64{-2, 0, 2}, 0))
	p, truth := em.Problem(), []float64{0.3, 0.5, -0.9, 0, -0.3}
	near(t, "fixed point", must(em.FixedPoint(t.Context())), truth, 1e-9)
	near(t, "V", []float64{p.V(truth)}, []float64{0}, 1e-12)
	near(t, "h and ∇V", append(field(p.MeanField, truth), field(p.GradV, truth)...), make([]float64, 10), 1e-12)
	driftAveragesToMeanField(t, p, 20_000)
	final := must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(2, 0.8, 20), Steps: 50_000, Replicates: 32, Seed: 1})).Final()
	centredOn(t, final, truth)
}

// centredOn checks that each column's mean is within 4.5 standard errors of want.
func centredOn(t *testing.T, rows [][]float64, want []float64) {
	t.Helper()
	for j := range want {
		column := make([]float64, len(rows))
		for i, row := range rows {
			column[i] = row[j]
		}
		if mean := sa.MeanOf(column); !(math.Abs(mean.Value-want[j]) <= 4.5*mean.StdErr+1e-12) {
			t.Errorf("coordinate %d: got %v, want %g", j, mean, want[j])
		}
	}
}

// A step of 1 lands on s − H, so replicates of it average to s − h.
func driftAveragesToMeanField(t *testing.T, p sa.Problem, replicates int) {
	t.Helper()
	want := floats.SubTo(make([]float64, len(p.Eta0)), p.Eta0, field(p.MeanField, p.Eta0))
	centredOn(t, must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1, 1, 0), Steps: 1, Replicates: replicates, Seed: 2})).Final(), want)
}

func TestROEMDriftAveragesToMeanField(t *testing.T) {
	for _, law := range []*emgmm.Law{sevenValues(), threeNormals(3), threeNormals(math.Inf(1))} {
		driftAveragesToMeanField(t, must(emgmm.NewROEM(law, thirds, []float64{-2, 0.5, 1}, 0.01)).Problem(), 50_000)
	}
}

func TestTruncatedNormal(t *testing.T) {
	law := must(emgmm.Normals([]float64{1}, []float64{0}, 1))
	want := 1 - 2*distuv.UnitNormal.Prob(1)/(2*distuv.UnitNormal.CDF(1)-1)
	near(t, "E Y²", []float64{law.Expect(func(y float64) float64 { return y * y })}, []float64{want}, 1e-12)
	var rows [][]float64
	for _, y := range law.Sample(50_000, 1) {
		rows = append(rows, []float64{y, y * y, max(1, math.Abs(y))})
	}
	centredOn(t, rows, []float64{0, want, 1})
}

func drawROEM(t *rapid.T) *emgmm.ROEM {
	m := rapid.IntRange(1, 6).Draw(t, "M")
	weights := rapid.SliceOfN(rapid.Float64Range(0.2, 1), m, m).Draw(t, "weights")
	floats.Scale(1/floats.Sum(weights), weights)
	means := rapid.SliceOfN(rapid.Float64Range(-3, 3), m, m).Draw(t, "means")
	law := []*emgmm.Law{sevenValues(), threeNormals(3.5), threeNormals(math.Inf(1))}[rapid.IntRange(0, 2).Draw(t, "law")]
	return must(emgmm.NewROEM(law, weights, means, rapid.SampledFrom([]float64{0, 0.01, 1}).Draw(t, "ε")))
}

func TestROEMOraclesAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		em := drawROEM(t)
		p := em.Problem()
		s, gradient := p.Eta0, field(p.GradV, p.Eta0)
		near(t, "∇V", gradient, fd.Gradient(nil, p.V, s, &fd.Settings{Formula: fd.Central, Step: 1e-6}), 1e-5*(1+floats.Norm(gradient, 2)))

		c := must(em.Preconditioner(s))
		var product mat.VecDense
		product.MulVec(c, mat.NewVecDense(len(s), gradient))
		near(t, "C·∇V", product.RawVector().Data, field(p.MeanField, s), 1e-9)
		if trace, c1 := mat.Trace(c), em.Constants().C1; trace > c1 {
			t.Errorf("C has the trace %g, above c1 = %g", trace, c1)
		}
	})
}

// Both constants are within 40% of values that are attained, so neither could be halved.
func TestROEMConstantsAreNearlyAttained(t *testing.T) {
	law := must(emgmm.Empirical([]float64{-6, 6}))
	apart := must(emgmm.NewROEM(law, []float64{0.5, 0.49, 0.01}, []float64{6, -6, 0}, 1e-3))
	lopsided := must(emgmm.NewROEM(law, []float64{0.999, 0.001}, []float64{0, 0}, 1e-3))
	_, largest := eigenRange(must(apart.Preconditioner(apart.Problem().Eta0)))
	for name, share := range map[string]float64{
		"c1":  largest / apart.Constants().C1,
		"σ0²": varianceOnTwoPoints(lopsided, lopsided.Problem().Eta0, 6) / lopsided.Constants().Sigma0Sq,
	} {
		if !(share > 0.6 && share <= 1) {
			t.Errorf("%s: a point attains %v of it", name, share)
		}
	}
}

func TestROEMLanesFollowTheScalarDrift(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		p := drawROEM(r).Problem()
		s := sa.Settings{Gamma: sa.Power(0.3, 0.5, 0), Steps: 50, Replicates: rapid.IntRange(1, 40).Draw(r, "replicates"), Seed: 3}
		scalar := sa.Problem{Eta0: p.Eta0, Drift: func(dst []float64, s sa.State) { p.Drift(dst, s) }}
		near(r, "iterates", slices.Concat(must(sa.Run(t.Context(), p, s)).Final()...),
			slices.Concat(must(sa.Run(t.Context(), scalar, s)).Final()...), 1e-9)
	})
}

func TestROEMErrors(t *testing.T) {
	law, means := sevenValues(), []float64{-1, 0, 1}
	second := func(_ any, err error) error { return err }
	refused(t, second(emgmm.Empirical(nil)), "empty")
	refused(t, second(emgmm.Empirical([]float64{1, math.NaN()})), "value 1 is NaN")
	refused(t, second(emgmm.Normals(thirds, means, 0.5)), "bound is 0.5")
	refused(t, second(emgmm.NewROEM(nil, thirds, means, 0)), "law is empty")
	refused(t, second(emgmm.NewROEM(law, thirds, means[:2], 0)), "3 weights and 2 means")
	refused(t, second(emgmm.NewROEM(law, []float64{1, 1, 1}, means, 0)), "add up to 1")
	refused(t, second(emgmm.NewROEM(law, thirds, means, -1)), "ε is -1")

	em := must(emgmm.NewROEM(law, thirds, means, 0.01))
	refused(t, second(em.Preconditioner([]float64{1})), "3 components need 5")
	refused(t, second(em.Preconditioner([]float64{1, 1, 0, 0, 0})), "must all be positive")
	p := em.Problem()
	refused(t, second(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1.5, 0.5, 0), Steps: 10})), "1.5")
	p.Eta0 = append(p.Eta0, 0)
	refused(t, second(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1, 0.5, 0), Steps: 10, Replicates: 16})), "3 components need 5")
}

// An independent implementation in NumPy measured these values, to ±1%.
func TestCorollary1Rate(t *testing.T) {
	p := must(emgmm.NewROEM(threeNormals(6), thirds, []float64{-1, 0, 1}, 0.01)).Problem()
	run := must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(0.5, 0.5, 0), Steps: 10_000, Replicates: 512, Seed: 1}))
	curve := must(run.Stopped(t.Context(), sa.SqNorm(p.GradV), sa.Stopping{}, nil))
	curve = curve.Map(func(n int, v float64) float64 { return math.Sqrt(float64(n)) * v })
	for n, want := range map[int]float64{100: 53.6, 1000: 69.6, 10_000: 85.7} {
		if got := must(curve.At(n)); !(math.Abs(got.Value-want) <= 4*math.Hypot(got.StdErr, want/100)) {
			t.Errorf("n = %d: √n·E‖∇V‖² is %v, want %v", n, got, want)
		}
	}
}
