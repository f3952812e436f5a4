package forecast

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// caution is the share of the error that Tune gives up to make the first step e
// times smaller. Large early steps are what throws runs off, too rarely for a pilot to see.
const caution = 0.05

// Advice is the choice of steps for a budget.
type Advice struct {
	// Gamma is sa.Power(Scale, Alpha, Offset).
	Gamma                sa.Schedule
	Scale, Alpha, Offset float64
	// Error is the forecast of E f(η_Steps) under those steps.
	Error float64
	Steps int
	// Covered says whether a theorem's bound holds for those steps, by the constants
	// that an audit estimates. Why gives that bound, or what stands in its way.
	Covered bool
	Why     string
}

// String gives the steps, their error and their standing.
func (a Advice) String() string {
	verdict := "The theorems do not cover these steps"
	if a.Covered {
		verdict = "The theorems cover these steps"
	}
	return fmt.Sprintf("For %d steps use sa.Power(%v, %v, %v), which begins at %.3g. The forecast, an approximation, is then %.3g.\n%s: %s.",
		a.Steps, a.Scale, a.Alpha, a.Offset, a.Scale/math.Pow(1+a.Offset, a.Alpha), a.Error, verdict, a.Why)
}

// Tune returns the steps c/(k + k0)^α with about the least E of(η_steps), among
// those that a pilot run survives. They are seldom within the theorems'
// conditions: [Forecast.Advise] returns them with their error, and says so.
func (f *Forecast) Tune(ctx context.Context, of func(eta []float64) float64, steps int) (sa.Schedule, error) {
	advice, err := f.tune(ctx, of, steps)
	return advice.Gamma, err
}

// Advise is [Forecast.Tune], and also audits the problem around its path, to say whether the theorems cover the steps.
func (f *Forecast) Advise(ctx context.Context, of func(eta []float64) float64, steps int) (Advice, error) {
	advice, err := f.tune(ctx, of, steps)
	if err != nil {
		return Advice{}, err
	}
	advice.Covered, advice.Why = f.coverage(ctx, advice)
	return advice, ctx.Err()
}

func (f *Forecast) tune(ctx context.Context, of func([]float64) float64, steps int) (_ Advice, err error) {
	defer catch(&err)
	if err := f.check(); err != nil {
		return Advice{}, err
	}
	if steps < 1 || steps > maxHorizon {
		return Advice{}, fmt.Errorf("forecast: steps = %d: it must lie between 1 and 2^50", steps)
	}
	measure, err := f.model.newMeasure(LastIterate, of)
	if err != nil {
		return Advice{}, err
	}
	t := tuner{measure, steps, of(slices.Clone(measure.centre)), f.model.largestStep()}
	var best Advice
	for range 8 {
		advice := t.search(ctx)
		if advice.Gamma == nil {
			return Advice{}, errors.Join(ctx.Err(), undefinedAt(steps))
		}
		// The search trusts the approximation. If a pilot does not bear it out, try gentler steps.
		hoped := advice.Error
		var p *projection
		if p, err = measure.projection(ctx, advice.Gamma, steps); err == nil {
			l := *p.from
			advice.Error, err = p.value(ctx, &l, steps)
		}
		switch {
		case err != nil && !errors.Is(err, ErrPilot) && !errors.Is(err, ErrDiverges):
			return Advice{}, err
		case err != nil || math.IsNaN(advice.Error):
		case best.Gamma != nil && best.Error < advice.Error:
			return best, nil
		case advice.Error-hoped <= 2*tolerance*math.Abs(hoped-t.floor):
			return advice, nil
		default:
			best = advice
		}
		t.largest = advice.Gamma(1) / 3
	}
	if best.Gamma == nil {
		return best, fmt.Errorf("forecast: no steps were found that a pilot run survives: %w", errors.Join(err, ErrPilot))
	}
	return best, nil
}

// largestStep returns the step past which some mode, somewhere on the path, is overshot.
func (m *model) largestStep() float64 {
	largest := math.Inf(1)
	if m.problem.MaxStep > 0 {
		largest = m.problem.MaxStep
	}
	for _, s := range m.stations {
		var eigen mat.Eigen
		if !eigen.Factorize(s.a, mat.EigenNone) {
			continue
		}
		for _, v := range eigen.Values(nil) {
			if size := real(v)*real(v) + imag(v)*imag(v); real(v) > 0 {
				largest = min(largest, max(real(v), 0.01*math.Sqrt(size))/size)
			}
		}
	}
	return largest
}

// tuner searches the schedules whose first step is at most largest.
type tuner struct {
	*measure
	steps          int
	floor, largest float64 // floor is f at the root
}

// advice returns the schedule of an exponent whose first step is largest·e^−x[0]
// and whose last is e^−x[1] times that, or the nearest in the family, to three digits.
func (t tuner) advice(alpha float64, x []float64) Advice {
	round := func(v float64) float64 { // down, so that the first step keeps to its limit
		unit := math.Pow10(2 - int(math.Floor(math.Log10(v))))
		if unit < 1 {
			return math.Floor(v*unit) * math.Round(1/unit)
		}
		return math.Floor(v*unit) / unit
	}
	first, fall := t.largest*math.Exp(-min(math.Abs(x[0]), 40)), max(math.Abs(x[1]), 0.01)
	a := Advice{Alpha: alpha, Steps: t.steps}
	if offset := float64(t.steps-1)/math.Expm1(fall/alpha) - 1; offset >= 1 {
		a.Offset = round(math.Round(offset))
	}
	a.Scale = round(first * math.Pow(1+a.Offset, alpha))
	a.Gamma = sa.Power(a.Scale, a.Alpha, a.Offset)
	return a
}

// search returns the best advice by the approximation alone. Its Gamma is nil if none has a finite error.
func (t tuner) search(ctx context.Context) (best Advice) {
	least := math.Inf(1)
	var panicked any
	for _, alpha := range []float64{1, 0.5, 2} {
		cost := func(x []float64) (cost float64) {
			defer func() { // gonum calls from a goroutine of its own
				if v := recover(); v != nil {
					panicked, cost = v, math.Inf(1)
				}
			}()
			a := t.advice(alpha, x)
			value, err := walk{t.model, a.Gamma, 5 * fine}.to(ctx, t.start(), t.steps, t.measure)
			if err != nil || math.IsNaN(value) {
				return math.Inf(1)
			}
			excess := value - t.floor
			// Another exponent must be clearly better: 1/k goes on working past the budget.
			if cost = excess * math.Pow(a.Gamma(1)/t.largest, math.Copysign(caution, excess)); cost < least-0.1*math.Abs(cost) || cost < least && alpha == best.Alpha {
				best, least = a, cost
				best.Error = value
			}
			return cost
		}
		from, lowest, span := []float64{0, 0}, math.Inf(1), math.Log(float64(t.steps))+1
		for i := range 20 {
			x := []float64{span * float64(i/4) / 4, span * float64(i%4) / 3}
			if c := cost(x); c < lowest {
				from, lowest = x, c
			}
		}
		// cost has noted the best, so neither the result nor a failure to converge matters.
		_, _ = optimize.Minimize(optimize.Problem{Func: cost}, from, &optimize.Settings{FuncEvaluations: 50}, &optimize.NelderMead{SimplexSize: 1})
	}
	if panicked != nil {
		panic(panicked)
	}
	return best
}

// coverage audits a box around the path of the advised steps.
func (f *Forecast) coverage(ctx context.Context, a Advice) (covered bool, why string) {
	m := f.model
	p, lyapunov := m.problem, "the problem's V"
	if p.V == nil && p.GradV == nil {
		p, _ = f.WithQuadraticV() // the forecast has curves, so it has this
		lyapunov = "the quadratic V"
	}
	settings := sa.Settings{Gamma: a.Gamma, Steps: min(a.Steps, 1<<14), Replicates: 64, Seed: m.key(forPilot), Workers: m.settings.Workers}
	run, err := sa.Run(ctx, p, settings)
	if err != nil {
		return false, err.Error()
	}
	lo, hi := slices.Clone(m.root), slices.Clone(m.root)
	for r := range run.Replicates() {
		_, path, _ := run.Iterates(r)
		for _, eta := range path {
			for i, x := range eta {
				lo[i], hi[i] = min(lo[i], x), max(hi[i], x)
			}
		}
	}
	report, err := sa.Audit(ctx, p, sa.Box(lo, hi), sa.AuditSettings{Steps: a.Steps, Gamma: a.Gamma, Seed: m.settings.Seed, Workers: m.settings.Workers})
	var bound sa.Bound
	if err == nil {
		_, bound, err = report.Bound()
	}
	var terms sa.Terms
	if err == nil {
		terms, err = bound.At(a.Steps)
	}
	if err != nil {
		return false, fmt.Sprintf("with %s, %s", lyapunov, plain(err))
	}
	return true, fmt.Sprintf("with %s, %v bounds E‖h(η_N)‖² by %.3g", lyapunov, bound, terms.Total)
}
