package pg_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/biasedsa/biasedsa/pkg/pg"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// plain returns p without its fast path.
func plain(p sa.Problem) sa.Problem {
	drift := p.Drift
	p.Drift = func(dst []float64, s sa.State) { drift(dst, s) }
	return p
}

func sameRuns(t reporter, fast, slow *sa.Result, average bool) {
	t.Helper()
	if strings.Contains(fast.Route(), "plain") {
		t.Errorf("the run took %s", fast.Route())
	}
	allNear(t, "η", slices.Concat(fast.Final()...), slices.Concat(slow.Final()...), 1e-10)
	if average {
		allNear(t, "the average", slices.Concat(must(fast.Averages())...), slices.Concat(must(slow.Averages())...), 1e-10)
	}
}

func TestFastPathsFollowTheDrift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model, rnd := awkwardModel(t)
		if model.FeatureBound() == 1 && rnd.IntN(3) == 0 {
			model = tabular(untabled{must(pg.RandomMDP(9, 3, 2, rnd.Uint64()))})
		}
		lambda := []float64{0, 0.01, 0.5, 0.9, 0.99}[rnd.IntN(5)]
		p := must(model.Problem(pg.Method{Lambda: lambda, Baseline: rnd.IntN(2) == 0, Entropy: 0.3 * float64(rnd.IntN(2))}))
		p.Eta0 = normals(len(p.Eta0), rnd)
		// Larger steps on a long trace make the scheme itself amplify rounding.
		s := sa.Settings{Gamma: sa.Power(0.05*(1-lambda), 0.5, 0), Steps: 500, Replicates: 1 + rnd.IntN(11), Seed: rnd.Uint64()}
		s.Average = rnd.IntN(2) == 0
		sameRuns(t, must(sa.Run(t.Context(), p, s)), must(sa.Run(t.Context(), plain(p), s)), s.Average)
	})
}

// Long rounds let traces expire, and at a small λ fill the table of epochs.
func TestLazyTraceOverLongRounds(t *testing.T) {
	model := tabular(must(pg.RandomMDP(60, 3, 2, 1)))
	for _, lambda := range []float64{0, 0.3, 0.9, 0.99} {
		p := must(model.Problem(pg.Method{Lambda: lambda, Baseline: true}))
		s := sa.Settings{Gamma: sa.Power(0.1, 0.5, 100), Steps: 30_000, Average: true}
		sameRuns(t, must(sa.Run(t.Context(), p, s)), must(sa.Run(t.Context(), plain(p), s)), true)
	}
}

func TestFastPathsWithHugeLogits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model, rnd := awkwardModel(t)
		p := must(model.Problem(pg.Method{Lambda: 0.5}))
		p.Eta0 = normals(model.Dim(), rnd)
		floats.AddConst([]float64{-900, -250, 590, 1000}[rnd.IntN(4)], p.Eta0)
		s := sa.Settings{Gamma: sa.Power(0.01, 0.5, 0), Steps: 200, Seed: rnd.Uint64()}
		allNear(t, "η", must(sa.Run(t.Context(), p, s)).Final()[0], must(sa.Run(t.Context(), plain(p), s)).Final()[0], 1e-9)
	})
}

func TestWorkersLeaveTheBitsAlone(t *testing.T) {
	for _, model := range []*pg.Model{referenceModel(), tabular(table("frozenlake4x4"))} {
		p := must(model.Problem(pg.Method{Lambda: 0.9, Baseline: true}))
		run := func(workers int) []float64 {
			s := sa.Settings{Gamma: sa.Power(1, 0.5, 0), Steps: 3000, Replicates: 21, Workers: workers}
			return slices.Concat(must(sa.Run(t.Context(), p, s)).Final()...)
		}
		allNear(t, "η", run(5), run(1), 0)
	}
}

// The expected errors come from a separate NumPy implementation, to ±0.4%.
func TestCorollary2OnTheAliasedMDP(t *testing.T) {
	for lambda, want := range map[float64]float64{0.5: 5.35e-3, 0.6: 3.36e-3, 0.7: 1.82e-3, 0.8: 0.853e-3, 0.9: 0.803e-3, 0.95: 2.12e-3, 0.98: 5.08e-3} {
		if testing.Short() && lambda != 0.9 {
			continue
		}
		const n = 100_000
		p := must(pg.Aliased().Problem(pg.Method{Lambda: lambda}))
		run := must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1, 0.5, 100), Steps: n, Replicates: 128}))
		got := must(must(run.Stopped(t.Context(), sa.SqNorm(p.GradV), sa.Stopping{}, []int{n})).At(n))
		t.Logf("λ = %v: %v", lambda, got)
		near(t, fmt.Sprint("E‖∇J‖² at λ = ", lambda), got.Value, want, 4*math.Hypot(got.StdErr, 0.004*want))
	}
}

func TestDriftAveragesToTheMeanField(t *testing.T) {
	corridor := table("short_corridor")
	uneven := must(pg.NewMDP([][][]pg.Outcome{{sure(1, 1), nil, sure(0, 0)}, {nil, sure(0, -1), sure(1, 2)}}, nil))
	for name, c := range map[string]struct {
		model, oracle *pg.Model
		method        pg.Method
	}{
		"plain":     {referenceModel(), referenceModel(), pg.Method{Lambda: 0.8}},
		"options":   {referenceModel(), referenceModel(), pg.Method{Lambda: 0.8, Baseline: true, Entropy: 0.2}},
		"episodes":  {tabular(corridor), tabular(corridor), pg.Method{Lambda: 0.7}},
		"simulator": {tabular(untabled{corridor}), tabular(corridor), pg.Method{Lambda: 0.7}},
		"uneven":    {tabular(uneven), tabular(uneven), pg.Method{Lambda: 0.5, Entropy: 0.5}},
	} {
		p, rnd := must(c.model.Problem(c.method)), rand.New(rand.NewPCG(1, 2))
		s := sa.State{Eta: normals(len(p.Eta0), rnd), X: slices.Clone(p.X0), Rand: rnd, Work: make([]float64, p.Work)}
		const batches, length = 50, 4000
		means, h := make([][]float64, len(s.Eta)), make([]float64, len(s.Eta))
		for range batches {
			sum := make([]float64, len(h))
			for range length {
				clear(h)
				p.Drift(h, s)
				floats.Add(sum, h)
			}
			for j := range means {
				means[j] = append(means[j], sum[j]/length)
			}
		}
		clear(h)
		must(c.oracle.Problem(c.method)).MeanField(h, s.Eta)
		for j := range h {
			mean := sa.MeanOf(means[j])
			near(t, fmt.Sprintf("%s: mean of H[%d]", name, j), mean.Value, h[j], 4*mean.StdErr)
		}
	}
}

func TestProblemOracles(t *testing.T) {
	p := must(referenceModel().Problem(pg.Method{Lambda: 0.8, Baseline: true}))
	eta, got := append(slices.Clone(referenceEta), 5), make([]float64, 3)
	near(t, "V", p.V(eta), -0.25290096045091504, 1e-14)
	p.GradV(got, eta)
	allNear(t, "∇V", got, []float64{0.07054369608449394, -0.0421821643647151, 0}, 1e-14)
	if p.MeanField(got, referenceEta); !math.IsNaN(got[0]) {
		t.Errorf("h = %v at an η of the wrong length", got)
	}
	if must(tabular(twoClasses()).Problem(pg.Method{})).MeanField != nil {
		t.Error("two closed classes have no single mean field")
	}
}

func TestNoRewardMovesNothing(t *testing.T) {
	p := must(tabular(affine(table("forest"), 0, 0)).Problem(pg.Method{Lambda: 0.9}))
	gradient := make([]float64, 6)
	p.GradV(gradient, []float64{1, 2, 3, 0, -1, 4})
	allNear(t, "∇V", gradient, p.Eta0, 0)
	allNear(t, "η", must(sa.Run(t.Context(), p, sa.Settings{Gamma: sa.Power(1, 0.5, 0), Steps: 1000})).Final()[0], p.Eta0, 0)
}
