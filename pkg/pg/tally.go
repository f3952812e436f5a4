package pg

import "math"

// tally is what a stage of training has met: the number of steps, the mean
// reward, the sum of squared deviations from it, and the visits to each state.
// It rides at the end of X, since a drift may keep nothing of its own.
type tally []float64

const (
	countAt = iota
	meanAt
	squaresAt
	magnifiedAt // the same sum for deviations times magnify, for when it underflows
	visitsAt
)

const magnify = 0x1p600

func newTally(states int) tally { return make(tally, visitsAt+states) }

// add is Welford's update, which a large offset in the rewards does not harm.
func (t tally) add(state int, reward float64) {
	t[visitsAt+state]++
	t[countAt]++
	deviation := reward - t[meanAt]
	t[meanAt] += deviation / t[countAt]
	t[squaresAt] += deviation * (reward - t[meanAt])
	t[magnifiedAt] += deviation * magnify * ((reward - t[meanAt]) * magnify)
}

func (t tally) visits() []float64 { return t[visitsAt:] }

func (t tally) moments() (mean, deviation float64) {
	if t[squaresAt] < 1e-250 {
		return t[meanAt], math.Sqrt(t[magnifiedAt]/t[countAt]) / magnify
	}
	return t[meanAt], math.Sqrt(t[squaresAt] / t[countAt])
}
