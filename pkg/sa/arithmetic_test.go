package sa

import (
	"math"
	"strings"
	"testing"
)

// elsewhere runs a scheme as another architecture would: with steps and a drift
// that differ in their last bits, and hashes that say so.
func elsewhere(t *testing.T, drift func(State) float64, s Settings) *Result {
	gamma := s.Gamma
	s.Gamma = func(k int) float64 { return math.Nextafter(gamma(k), 0) }
	r, err := Run(t.Context(), scalar(func(s State) float64 { return math.Nextafter(drift(s), 0) }), s)
	if err != nil {
		t.Fatal(err)
	}
	r.identity.Arithmetic += 2
	if r, err = decodeResult(r.encode()); err != nil {
		t.Fatal(err)
	}
	return r
}

func scalar(drift func(State) float64) Problem {
	return Problem{Eta0: []float64{0.3}, Drift: func(dst []float64, s State) { dst[0] = drift(s) }}
}

func TestResultsOfAnotherArithmeticAreKnownUpToRounding(t *testing.T) {
	for name, drift := range map[string]func(State) float64{
		"calm":    func(s State) float64 { return s.Eta[0] + s.Rand.NormFloat64() },
		"chaotic": func(s State) float64 { return s.Eta[0] + 30*math.Sin(9*s.Eta[0]) + s.Rand.NormFloat64() },
	} {
		s := Settings{Gamma: Power(0.5, 0.3, 0), Steps: 20_000, Replicates: 2}
		r, longer, next := elsewhere(t, drift, s), s, s
		longer.Steps, next.First = 30_000, 2
		extended, err := r.Extend(t.Context(), scalar(drift), longer)
		if err != nil {
			t.Fatal(name, err)
		}
		if _, err := extended.Attach(scalar(drift), longer); err != nil {
			t.Error(name, err)
		}
		_, err = r.Attach(scalar(func(s State) float64 { return drift(s) + 1e-6 }), s)
		if err == nil || !strings.Contains(err.Error(), "architecture") {
			t.Errorf("%s: another problem gave the error %v", name, err)
		}
		here, _ := Run(t.Context(), scalar(drift), next)
		if _, err := Merge(r, here); err != nil {
			t.Error(name, err)
		}
		here, _ = decodeResult(here.encode())
		if _, err := Merge(r, here); err == nil || !strings.Contains(err.Error(), "architectures") {
			t.Errorf("%s: two loaded results gave the error %v", name, err)
		}
	}
}
