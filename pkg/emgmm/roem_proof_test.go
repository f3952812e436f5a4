package emgmm_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func eigenRange(a mat.Symmetric) (least, largest float64) {
	var eigen mat.EigenSym
	eigen.Factorize(a, false)
	return floats.Min(eigen.Values(nil)), floats.Max(eigen.Values(nil))
}

// varianceOnTwoPoints is Var s̄(Y) for two components and Y = ±y: ‖s̄(y) − s̄(−y)‖²/4.
func varianceOnTwoPoints(em *emgmm.ROEM, s []float64, y float64) float64 {
	w, mu, _ := em.Parameters(s)
	r := func(y float64) float64 { return 1 / (1 + w[1]/w[0]*math.Exp((mu[1]-mu[0])*(y-(mu[0]+mu[1])/2))) }
	return math.Pow(floats.Distance([]float64{r(y), y * r(y), y}, []float64{r(-y), -y * r(-y), -y}, 2), 2) / 4
}

// The grid uses the plain oracles, and shares no formula with the proof.
func TestProvedConstantsLieJustAboveAGrid(t *testing.T) {
	skipIfShort(t)
	em := must(emgmm.NewROEM(must(emgmm.Empirical([]float64{-2, 2})), []float64{0.9, 0.1}, []float64{2, 1}, 0.5))
	p, proved, found := em.Problem(), must(em.Prove(t.Context())), sa.Constants{}
	axis, hessian := floats.Span(make([]float64, 25), -1, 1), mat.NewDense(3, 3, nil)
	for _, u := range axis {
		for _, z1 := range axis {
			for _, z2 := range axis {
				s := []float64{(1 + u) / 2, (1 + u) * z1, (1+u)*z1 + (1-u)*z2}
				least, largest := eigenRange(must(em.Preconditioner(s)))
				fd.Jacobian(hessian, p.GradV, s, &fd.JacobianSettings{Formula: fd.Central})
				down, up := eigenRange(mat.NewSymDense(3, hessian.RawMatrix().Data))
				found.C1, found.D1, found.L = max(found.C1, largest), max(found.D1, 1/least), max(found.L, up, -down)
				found.Sigma0Sq, found.V0n = max(found.Sigma0Sq, varianceOnTwoPoints(em, s, 2)), max(found.V0n, p.V(p.Eta0)-p.V(s))
			}
		}
	}
	for name, bound := range proved.Claims() {
		if grid := found.Claims()[name]; !(grid <= bound && bound <= 1.03*grid) {
			t.Errorf("%s is proved at most %v, and the grid finds %v", name, bound, grid)
		}
	}
	if !(found.V0n <= proved.V0n && proved.V0n <= 1.03*found.V0n) || proved.Estimated {
		t.Errorf("proved %+v, and the grid finds V0n = %v", proved, found.V0n)
	}
}

func TestProveRefusesWhatItCannotProve(t *testing.T) {
	prove := func(ctx context.Context, law *emgmm.Law, weights, means []float64, epsilon float64) error {
		_, err := must(emgmm.NewROEM(law, weights, means, epsilon)).Prove(ctx)
		return err
	}
	ctx, halves := t.Context(), []float64{0.5, 0.5}
	refused(t, prove(ctx, threeNormals(6), halves, halves, 1), "made by Empirical")
	refused(t, prove(ctx, sevenValues(), thirds, thirds, 1), "3 components")
	refused(t, prove(ctx, sevenValues(), halves, halves, 0), "ε is 0")
	refused(t, prove(ctx, sevenValues(), halves, []float64{0, 4}, 1), "beyond Ȳ = 3.8")
	refused(t, prove(ctx, must(emgmm.Empirical(threeNormals(6).Sample(20_000, 1))), halves, halves, 1e-3), "too many boxes")
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if err := prove(ended, sevenValues(), halves, halves, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
}
