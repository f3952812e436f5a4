package pg

import (
	"math"
	"slices"
)

// octave holds 2^(j/256).
var octave = func() (table [256]float64) {
	for j := range table {
		table[j] = math.Exp2(float64(j) / 256)
	}
	return table
}()

// exponentiate turns logits into weights in proportion to their softmax, and
// returns the total.
//
// Each step of a single run waits for these few exponentials, so their delay
// matters and not their throughput. A table and a short series take less than
// half as long as math.Exp or a vector kernel, and need no search for the maximum.
func exponentiate(logits []float64) (total float64) {
	for _, x := range logits {
		if !(x*x < 500*500) {
			return exponentiateFar(logits)
		}
	}
	const (
		round  = 0x1.8p52 // adding it leaves a whole number in the low bits
		unit   = math.Ln2 / 256
		unitHi = 0x1.62e42fep-9 // short enough for k·unitHi to be exact
	)
	for a, x := range logits {
		// exp x = 2^(k/256)·exp r, with |r| ≤ unit/2.
		shifted := float64(x*(1/unit)) + round
		k, bits := shifted-round, math.Float64bits(shifted)
		r := x - k*unitHi - k*(unit-unitHi)
		power := math.Float64frombits(math.Float64bits(octave[uint8(bits)]) + bits>>8<<52)
		r2 := r * r
		logits[a] = power * (1 + r + r2*(0.5+r*(1.0/6)+r2*(1.0/24)))
		total += logits[a]
	}
	return total
}

// exponentiateFar is exponentiate for logits of any size, and −Inf.
func exponentiateFar(logits []float64) (total float64) {
	top := max(slices.Max(logits), -math.MaxFloat64)
	for a, x := range logits {
		logits[a] = math.Exp(x - top)
		total += logits[a]
	}
	return total
}

// choose returns the action on whose weight, laid end to end, the point falls.
func choose(weights []float64, point float64) (action int) {
	edge := 0.0
	for _, w := range weights[:len(weights)-1] {
		edge += w
		action += indicator(edge <= point)
	}
	return action
}

// indicator compiles to no branch, which on a random condition would be mispredicted.
func indicator(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
