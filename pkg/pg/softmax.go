package pg

import "math"

// octave holds 2^(j/256).
var octave = func() (table [256]float64) {
	for j := range table {
		table[j] = math.Exp2(float64(j) / 256)
	}
	return table
}()

// exponentiate adds scale·z to the logits, and writes their exponentials to
// weights and the running sums of those to edges. It reports false, and leaves
// only the logits valid, if one is too large to do without the usual shift.
//
// This is the inner loop of tabular training. On so few numbers a table and a
// short series take less time than math.Exp or a vector kernel.
func exponentiate(weights, edges, logits []float64, scale float64, z []float64) (ok bool) {
	const (
		round = 0x1.8p52 // adding it leaves a whole number in the low bits
		u     = math.Ln2 / 256
	)
	edges, logits, z = edges[:len(weights)], logits[:len(weights)], z[:len(weights)]
	total, size := 0.0, 0.0
	for a := range weights {
		x := logits[a] + scale*z[a]
		logits[a] = x
		// exp x = 2^(k/256)·exp(u·r), with k whole and |r| ≤ 1/2.
		x = float64(x * (1 / u)) // the conversion forbids fusing
		shifted := x + round
		k, r := math.Float64bits(shifted), x-(shifted-round)
		power := math.Float64frombits(math.Float64bits(octave[uint8(k)]) + k>>8<<52)
		weight := power * (1 + r*(u+r*(u*u/2+r*(u*u*u/6+r*(u*u*u*u/24)))))
		total, size = total+weight, size+x*x
		weights[a], edges[a] = weight, total
	}
	return size < (600/u)*(600/u)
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

// locate is choose, given the running sums of the weights.
func locate(edges []float64, point float64) (action int) {
	for _, edge := range edges[:len(edges)-1] {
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
