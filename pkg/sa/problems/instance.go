package problems

import (
	"fmt"
	"math"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Instance is a problem together with constants that are proved for it.
// The constants of an assumption that it does not meet are +Inf.
type Instance struct {
	sa.Problem
	Constants sa.Constants
}

// inRange checks a parameter against [lo, hi], and refuses NaN and infinities.
func inRange(name string, value, lo, hi float64) error {
	if value >= lo && value <= hi && !math.IsInf(value, 0) {
		return nil
	}
	return fmt.Errorf("problems: %s = %v: it must be finite and lie in [%v, %v]", name, value, lo, hi)
}
