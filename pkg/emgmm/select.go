package emgmm

import (
	"context"
	"errors"
	"fmt"
)

// A Candidate is the fit for one K, scored on its own data.
type Candidate struct {
	Result *Result
	Score  Score
}

// Select fits every K from minK to maxK, ignoring s.K, and returns the fit with
// the lowest BIC along with all of them. A collapsed fit gets no credit for the
// likelihood that collapse brings, and so is usually passed over.
// A K above the number of distinct rows gets no fit.
func Select(ctx context.Context, data Data, minK, maxK int, s Settings) (best Candidate, all []Candidate, err error) {
	if minK < 1 || minK > maxK {
		return Candidate{}, nil, fmt.Errorf("emgmm: the range of K is %d to %d; it must start at 1 or more and not fall", minK, maxK)
	}
	_, d := data.Dims()
	s.K = maxK
	checked, err := s.complete(d, 1)
	if err != nil {
		return Candidate{}, nil, err
	}
	var notes []string
	for s.K = minK; s.K <= maxK; s.K++ {
		const ticks = 100 // of progress for each K
		s.Progress = func(done, total int) { checked.Progress((s.K-minK)*ticks+done*ticks/total, (maxK-minK+1)*ticks) }
		var c Candidate
		c.Result, err = Fit(ctx, data, s)
		if few, ok := errors.AsType[*tooFewError](err); ok && s.K > minK {
			notes = append(notes, fmt.Sprintf("K above %d was not tried: the data have only %[1]d distinct values", few.distinct))
			break
		}
		if err == nil {
			c.Score, err = c.Result.Score(data)
		}
		if err != nil {
			return Candidate{}, nil, err
		}
		if all = append(all, c); s.K == minK || c.criterion() < best.criterion() {
			best = c
		}
	}
	var passedOver []int
	for _, c := range all {
		if c.Result.Collapsed && c.Score.BIC() < best.Score.BIC() {
			passedOver = append(passedOver, len(c.Result.Weights))
		}
	}
	if len(passedOver) > 0 {
		best.Result.warn("K = %v had a lower BIC only through collapsed components, and were passed over", passedOver)
	}
	if k := len(best.Result.Weights); k == maxK && minK < maxK {
		best.Result.warn("BIC is lowest at K = %d, the end of the range: a larger K may be better", k)
	}
	best.Result.Warnings = append(best.Result.Warnings, notes...)
	return best, all, nil
}

// criterion is BIC without the reward for collapse.
func (c Candidate) criterion() float64 {
	score := c.Score
	score.MeanLogLik -= c.Result.handicap
	return score.BIC()
}
