package inline

import (
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Run is a finished run, whose methods fail the cell instead of returning an error.
type Run struct {
	Problem sa.Problem
	Result  *sa.Result
}

// Simulate is [sa.Run] with a progress bar and the cell's [Context]. An error,
// divergence included, fails the cell.
func Simulate(p sa.Problem, s sa.Settings) Run {
	if s.Progress == nil {
		s.Progress = Progress("running")
	}
	return Run{p, Must(sa.Run(Context(), p, s))}
}

// ErrorCurve returns E‖h(η_N)‖² against the horizon: the error that the theorems
// bound. The problem needs a MeanField.
func (r Run) ErrorCurve() sa.Curve { return r.Stopped(sa.SqNorm(r.Problem.MeanField)) }

// GradientCurve returns E‖∇V(η_N)‖², which the corollaries bound. The problem needs a GradV.
func (r Run) GradientCurve() sa.Curve { return r.Stopped(sa.SqNorm(r.Problem.GradV)) }

// Stopped returns E f(η_N), where P(N = ℓ) ∝ γ_{ℓ+1}.
func (r Run) Stopped(f func(eta []float64) float64) sa.Curve {
	return Must(r.Result.Stopped(Context(), f, sa.Stopping{}, nil))
}

// Last returns E f(η_n).
func (r Run) Last(f func(eta []float64) float64) sa.Curve {
	return Must(r.Result.Last(Context(), f))
}

// Averaged returns E f of the averaged iterate. The run needs Settings.Average.
func (r Run) Averaged(f func(eta []float64) float64) sa.Curve {
	return Must(r.Result.Averaged(Context(), f))
}

// Trace returns every step of one replicate: see [sa.Trace].
func Trace(p sa.Problem, s sa.Settings) *sa.Path { return Must(sa.Trace(Context(), p, s)) }

// Rate returns the exponent of a power law fitted to a curve from the horizon from to its end.
func Rate(c sa.Curve, from int) sa.Estimate { return Must(c.Rate(from, math.MaxInt)) }

// TimesRoot returns the curve of √n·value, on which a rate 1/√n is flat and log n/√n a line in ln n.
func TimesRoot(c sa.Curve) sa.Curve {
	return c.Map(func(n int, value float64) float64 { return math.Sqrt(float64(n)) * value })
}

// Rise returns how much a curve rises for each unit of ln n, from its horizon from to its end.
func Rise(c sa.Curve, from int) sa.Estimate {
	At(c, from) // refuses a horizon that the curve lacks
	first, last, rises := slices.Index(c.N, from), len(c.N)-1, make([]float64, len(c.Rows))
	for r, row := range c.Rows {
		rises[r] = (row[last] - row[first]) / math.Log(float64(c.N[last])/float64(from))
	}
	return sa.MeanOf(rises)
}

// At returns a curve's mean at the horizon n.
func At(c sa.Curve, n int) sa.Estimate { return Must(c.At(n)) }

// Guarantee returns a theorem's own steps with their bound: see [sa.Theorem.Guarantee].
func Guarantee(t sa.Theorem, c sa.Constants, offset int) (sa.Schedule, sa.Bound) {
	return Must2(t.Guarantee(c, offset))
}

// Bound returns a theorem's bound for the steps gamma, which must meet its condition.
func Bound(t sa.Theorem, c sa.Constants, gamma sa.Schedule) sa.Bound { return Must(t.Bound(c, gamma)) }

// TermsAt returns a bound's terms at the horizon n.
func TermsAt(b sa.Bound, n int) sa.Terms { return Must(b.At(n)) }

// BoundAt returns a bound's total at the horizon n.
func BoundAt(b sa.Bound, n int) float64 { return TermsAt(b, n).Total }

// BoundCurve returns a bound's totals at the given horizons, such as another curve's.
func BoundCurve(b sa.Bound, horizons []int) sa.Curve {
	var totals []float64
	for _, t := range Must(b.Over(horizons)) {
		totals = append(totals, t.Total)
	}
	return sa.Curve{N: slices.Clone(horizons), Rows: [][]float64{totals}}
}

// A Checklist gathers the claims of a loop. Its zero value is empty.
type Checklist []Claim

// Add appends claims.
func (l *Checklist) Add(claims ...Claim) { *l = append(*l, claims...) }

// Check is [Claims] for the list and any last claims.
func (l Checklist) Check(last ...Claim) { Claims(append(l[:len(l):len(l)], last...)...) }
