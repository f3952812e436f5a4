package problems

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Instance is a problem together with constants that are proved for it.
// The constants of an assumption that it does not meet are +Inf.
type Instance struct {
	sa.Problem
	Constants sa.Constants
}

// From returns the instance started at eta0, with the V0n of that start.
func (p Instance) From(eta0 ...float64) (Instance, error) {
	if p.V == nil {
		return Instance{}, errors.New("problems: the instance has no V, so the V0n of another start is unknown")
	}
	if err := checkStart(eta0, len(p.Eta0)); err != nil {
		return Instance{}, err
	}
	p.Constants.V0n = max(0, p.Constants.V0n-p.V(p.Eta0)+p.V(eta0))
	p.Eta0 = slices.Clone(eta0)
	return p, nil
}

func checkStart(eta0 []float64, dim int) error {
	if len(eta0) != dim {
		return fmt.Errorf("problems: the start has %d coordinates: it must have %d", len(eta0), dim)
	}
	for i, x := range eta0 {
		if err := inRange(fmt.Sprintf("eta0[%d]", i), x, math.Inf(-1), math.Inf(1)); err != nil {
			return err
		}
	}
	return nil
}

// inRange checks a parameter against [lo, hi], and refuses NaN and infinities.
func inRange(name string, value, lo, hi float64) error {
	if value >= lo && value <= hi && !math.IsInf(value, 0) {
		return nil
	}
	return fmt.Errorf("problems: %s = %v: it must be finite and lie in [%v, %v]", name, value, lo, hi)
}
