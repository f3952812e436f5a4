package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Last forecasts E of(η_n) under the steps gamma, at increasing horizons of up to
// 2⁵⁰, such as those of a simulated curve. The cost grows with their logarithm.
// The curve has one row. of is called from several goroutines at once.
//
// If the minimum of of lies within the root's standard errors, the root is taken
// to be that minimum: a smaller bias cannot be seen.
func (f *Forecast) Last(ctx context.Context, of func(eta []float64) float64, gamma sa.Schedule, horizons []int) (sa.Curve, error) {
	return f.curve(ctx, LastIterate, of, gamma, horizons)
}

// Average is like [Forecast.Last], for the Polyak average (η_0 + … + η_n)/(n+1).
func (f *Forecast) Average(ctx context.Context, of func(eta []float64) float64, gamma sa.Schedule, horizons []int) (sa.Curve, error) {
	return f.curve(ctx, AveragedIterate, of, gamma, horizons)
}

// Stopped is like [Forecast.Last], for the random stop P(N = ℓ) ∝ γ_{ℓ+1}. With
// of = sa.SqNorm(p.MeanField) it forecasts the error that the theorems bound.
func (f *Forecast) Stopped(ctx context.Context, of func(eta []float64) float64, gamma sa.Schedule, horizons []int) (sa.Curve, error) {
	return f.curve(ctx, StoppedIterate, of, gamma, horizons)
}

func (f *Forecast) curve(ctx context.Context, iterate Iterate, of func([]float64) float64, gamma sa.Schedule, horizons []int) (_ sa.Curve, err error) {
	defer catch(&err)
	if len(horizons) == 0 {
		return sa.Curve{}, fmt.Errorf("forecast: there are no horizons: give some, such as %#v or the N of a curve", []int{1000, 10000})
	}
	for i, n := range horizons {
		if n < 0 || n > maxHorizon || i > 0 && n <= horizons[i-1] {
			return sa.Curve{}, fmt.Errorf("forecast: horizon %d: horizons must increase, from 0 to 2^50", n)
		}
	}
	p, err := f.projection(ctx, iterate, of, gamma, horizons[len(horizons)-1])
	if err != nil {
		return sa.Curve{}, err
	}
	values, err := p.values(ctx, horizons)
	if err != nil {
		return sa.Curve{}, err
	}
	if i := slices.IndexFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }); i >= 0 {
		return sa.Curve{}, undefinedAt(horizons[i])
	}
	return sa.Curve{N: slices.Clone(horizons), Rows: [][]float64{values}}, nil
}

func (f *Forecast) projection(ctx context.Context, iterate Iterate, of func([]float64) float64, gamma sa.Schedule, horizon int) (*projection, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	measure, err := f.model.newMeasure(iterate, of)
	if err != nil {
		return nil, err
	}
	return measure.projection(ctx, gamma, horizon)
}

func undefinedAt(n int) error {
	return fmt.Errorf("forecast: the function to measure is NaN or infinite where the iterate may be after %d steps", n)
}

// StepsFor forecasts the horizon from which E of stays at or below target, to
// about 1%. The error wraps [sa.ErrUnreachable] if none up to 2⁵⁰ does.
func (f *Forecast) StepsFor(ctx context.Context, iterate Iterate, of func(eta []float64) float64, gamma sa.Schedule, target float64) (n int, err error) {
	defer catch(&err)
	if math.IsNaN(target) {
		return 0, fmt.Errorf("forecast: the target is %v: it must be a number", target)
	}
	p, err := f.projection(ctx, iterate, of, gamma, maxHorizon)
	if err != nil {
		return 0, err
	}
	// A run that starts near its root first gets worse, so the search ends only once
	// the curve has been under the target, and not rising, for a factor of 1000.
	l, lastAbove, above, previous, calm := *p.from, *p.from, -1, math.Inf(1), 0
	for n := 0; calm < 10 && n <= maxHorizon; n = max(2*n, 1) {
		value, err := p.value(ctx, &l, n)
		switch {
		case err != nil:
			return 0, err
		case math.IsNaN(value):
			return 0, undefinedAt(n)
		case value > target:
			lastAbove, above, calm = l, n, 0
		case value > previous+1e-3*math.Abs(previous):
			calm = 0
		default:
			calm++
		}
		previous = value
	}
	if above == maxHorizon {
		return 0, fmt.Errorf("%w: by the forecast, which is an approximation, these steps still leave %.4g after 2^50 of them, above %v", sa.ErrUnreachable, previous, target)
	}
	lo, hi := above, max(2*above, above+1)
	for hi-lo > 1+lo/4096 {
		l := lastAbove
		if value, err := p.value(ctx, &l, (lo+hi)/2); err != nil {
			return 0, err
		} else if value > target {
			lo, lastAbove = (lo+hi)/2, l
		} else {
			hi = (lo + hi) / 2
		}
	}
	return hi, nil
}

// catch, deferred, turns a panic in the user's code into an error.
func catch(err *error) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("forecast: the function to measure, or the schedule, panicked: %v", v)
	}
}
