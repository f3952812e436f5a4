package inline

import (
	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/forecast"
)

// Outlook is a forecast whose curves fail the cell instead of returning an error.
type Outlook struct{ *forecast.Forecast }

// Forecast is [forecast.New] with a progress bar and the cell's [Context]. A refusal fails the cell.
func Forecast(p sa.Problem) Outlook {
	return Outlook{Must(forecast.New(Context(), p, forecast.Settings{Progress: Progress("forecasting")}))}
}

// Last forecasts E f(η_n) at the horizons, such as another curve's.
func (o Outlook) Last(f func(eta []float64) float64, gamma sa.Schedule, horizons []int) sa.Curve {
	return Must(o.Forecast.Last(Context(), f, gamma, horizons))
}

// Average forecasts E f of the averaged iterate.
func (o Outlook) Average(f func(eta []float64) float64, gamma sa.Schedule, horizons []int) sa.Curve {
	return Must(o.Forecast.Average(Context(), f, gamma, horizons))
}

// Stopped forecasts E f(η_N), where P(N = ℓ) ∝ γ_{ℓ+1}.
func (o Outlook) Stopped(f func(eta []float64) float64, gamma sa.Schedule, horizons []int) sa.Curve {
	return Must(o.Forecast.Stopped(Context(), f, gamma, horizons))
}

// Advise returns the best steps for a budget.
func (o Outlook) Advise(f func(eta []float64) float64, steps int) forecast.Advice {
	return Must(o.Forecast.Advise(Context(), f, steps))
}
