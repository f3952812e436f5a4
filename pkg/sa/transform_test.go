package sa_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
	"github.com/biasedsa/biasedsa/pkg/sa/problems"
)

// Adam (Kingma and Ba 2015) is a transformation that remembers two moments.
func ExampleProblem_Transform() {
	const beta1, beta2, dim = 0.9, 0.999, 2
	adam := sa.Transformation{X0: make([]float64, 2*dim), Apply: func(h []float64, s sa.State) {
		m, v, k := s.X[:dim], s.X[dim:], float64(s.K)
		for i, g := range h {
			m[i] = beta1*m[i] + (1-beta1)*g
			v[i] = beta2*v[i] + (1-beta2)*g*g
			h[i] = m[i] / (1 - math.Pow(beta1, k)) / (math.Sqrt(v[i]/(1-math.Pow(beta2, k))) + 1e-8)
		}
	}}
	sgd := sa.Problem{Eta0: make([]float64, dim), Drift: func(dst []float64, s sa.State) {
		dst[0] = 1000 * (s.Eta[0] - 1 + s.Rand.NormFloat64()) // the scales differ a millionfold
		dst[1] = (s.Eta[1] - 2 + s.Rand.NormFloat64()) / 1000
	}}
	run, err := sa.Run(context.Background(), sgd.Transform(adam), sa.Settings{Gamma: sa.Power(1, 0.75, 0), Steps: 100_000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", run.Final()[0])
	// Output: [1.0 2.0]
}

func TestChainedTransformationsFollowTheirFormulasInLanesAndWithout(t *testing.T) {
	full, diagonal := mat.NewDense(2, 2, []float64{1, 0.5, -0.25, 2}), mat.NewDiagDense(2, []float64{0.5, 2})
	rapid.Check(t, func(t *rapid.T) {
		base := autoregression()
		plain, inLanes, formulas := base["scalar"], base["lanes"], []func(h []float64){}
		for _, kind := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(t, "kinds") {
			switch m, x := make([]float64, 2), rapid.Float64Range(0.01, 0.99).Draw(t, "x"); kind {
			case 0:
				plain, inLanes = plain.WithMomentum(x), inLanes.WithMomentum(x)
				formulas = append(formulas, func(h []float64) { m[0], m[1] = x*m[0]+(1-x)*h[0], x*m[1]+(1-x)*h[1]; copy(h, m) })
			case 1:
				plain, inLanes = plain.WithClipping(x), inLanes.WithClipping(x)
				formulas = append(formulas, func(h []float64) { floats.Scale(x/max(x, math.Hypot(h[0], h[1])), h) })
			default:
				by := []mat.Matrix{full, diagonal}[kind-2]
				plain, inLanes = plain.WithPreconditioner(by), inLanes.WithPreconditioner(by)
				formulas = append(formulas, func(h []float64) {
					h[0], h[1] = by.At(0, 0)*h[0]+by.At(0, 1)*h[1], by.At(1, 0)*h[0]+by.At(1, 1)*h[1]
				})
			}
		}
		s := sa.Settings{Gamma: sa.Constant(0.02), Steps: 30}
		path := must(sa.Trace(background, plain, s))
		for k, got := range path.H {
			eta := path.Eta[k]
			want := []float64{eta[0] - path.X[k+1][0], eta[1] - eta[0]}
			for _, apply := range formulas {
				apply(want)
			}
			if !floats.EqualApprox(got, want, 1e-12) {
				t.Fatalf("H_%d = %v, want %v", k, got, want)
			}
		}
		if r := must(sa.Run(background, inLanes, s)); r.Route() != "the lane drift" || !floats.EqualApprox(r.Final()[0], path.Eta[30], 1e-12) {
			t.Fatalf("%s ends at %v, want %v", r.Route(), r.Final()[0], path.Eta[30])
		}
	})
}

func TestClippingTamesADriftWhoseSquareOverflows(t *testing.T) {
	p := sa.Problem{Eta0: make([]float64, 4)}.WithLanes(func(dst lanes.Block, _ sa.LaneState) { lanes.Fill(dst.Data, 1e200) })
	for _, p := range []sa.Problem{p, {Eta0: p.Eta0, Drift: p.Drift}} {
		got := must(sa.Run(background, p.WithClipping(2), sa.Settings{Gamma: sa.Constant(1), Steps: 1})).Final()[0]
		if !floats.EqualApprox(got, slices.Repeat([]float64{-1}, 4), 1e-15) {
			t.Errorf("got %v", got)
		}
	}
}

func TestTransformationsKeepOnlyTrueOracles(t *testing.T) {
	skipIfShort(t)
	p := must(problems.SteeredChain(0.25, 0.5)).Problem
	for name, c := range map[string]struct {
		problem          sa.Problem
		meanField, chain bool
	}{
		"momentum":       {p.WithMomentum(0.5), true, false},
		"clipping":       {p.WithClipping(0.5), false, true},
		"preconditioner": {p.WithPreconditioner(mat.NewDense(1, 1, []float64{3})), true, true},
		"all":            {p.WithPreconditioner(mat.NewDiagDense(1, []float64{3})).WithClipping(2).WithMomentum(0.5), false, false},
	} {
		if q := c.problem; (q.MeanField != nil) != c.meanField || (q.Chain != nil) != c.chain || q.V == nil || q.GradV == nil {
			t.Errorf("%s keeps the wrong oracles", name)
		}
		report := must(sa.Audit(background, c.problem, cube(3), sa.AuditSettings{Effort: 0.25}))
		if report.Check("MeanField").Verdict == sa.Refuted || report.Check("Chain").Verdict == sa.Refuted {
			t.Errorf("%s:\n%v", name, report)
		}
	}
}

func TestTransformationsNameMistakes(t *testing.T) {
	p := autoregression()["lanes"]
	for words, q := range map[string]sa.Problem{
		"momentum is 1":         p.WithMomentum(1).WithClipping(1),
		"clipping limit is NaN": p.WithClipping(math.NaN()),
		"preconditioner is nil": p.WithPreconditioner(nil),
		"it must be 2×2":        p.WithPreconditioner(mat.NewDense(2, 3, nil)),
		"the entry +Inf":        p.WithPreconditioner(mat.NewDiagDense(2, []float64{1, math.Inf(1)})),
		"Apply is nil":          p.Transform(sa.Transformation{}),
		"Drift is nil":          sa.Problem{Eta0: p.Eta0}.WithMomentum(0.5),
	} {
		_, err := sa.Run(background, q, sa.Settings{Gamma: sa.Constant(0.1), Steps: 1})
		wantError(t, err, words)
	}
}
