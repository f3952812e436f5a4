package emgmm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/internal/table"
)

// A stray is the row that a mixture expects least. If the starts' sample missed
// it, it has no component of its own and stretches another.
type stray struct {
	Row      []float64 `json:"row"`      // with the column's centre for a gap
	Surprise float64   `json:"surprise"` // nats below a typical row: half its squared distance
}

// typicalLogDensity is about the mean log density of m's own rows.
func (m *mixture) typicalLogDensity() float64 {
	typical := -float64(m.d()) * math.Log(2*math.Pi*math.E) / 2
	for _, c := range m.components {
		typical += c.weight * (c.logWeight - c.logDet/2)
	}
	return typical
}

func (m *mixture) findStray(ctx context.Context, data table.Table, workers int) (stray, error) {
	typical, worst := m.typicalLogDensity(), slices.Repeat([]stray{{Surprise: math.Inf(-1)}}, table.Shards(data.Len()))
	err := m.visit(ctx, data, workers, func(w *workspace, b table.Block) error {
		w.normalize()
		for i, logDensity := range w.logDensity {
			if surprise := typical - logDensity; surprise > worst[b.Shard].Surprise && b.Weight(i) > 0 {
				worst[b.Shard] = stray{slices.Clone(b.Row(i)), surprise}
			}
		}
		return nil
	})
	found := slices.MaxFunc(worst, func(a, b stray) int { return cmp.Compare(a.Surprise, b.Surprise) })
	for j, v := range found.Row {
		if math.IsNaN(v) {
			found.Row[j] = m.Centre[j]
		}
	}
	return found, err
}

// stray warns of a row that is enough to add about a tenth to a variance.
func (r *Result) stray(s stray) {
	if s.Surprise > float64(r.Rows)/float64(20*len(r.Weights)) {
		r.warn("the row %.6g lay about %.3g standard deviations from every component, and distorts a single pass: is it an outlier, or a rare group that needs a fit to convergence?",
			s.Row[:min(len(s.Row), 10)], math.Sqrt(2*s.Surprise))
	}
}

// budded returns m with one more component at a row, in the shape of its heaviest.
func (m *mixture) budded(row []float64, weight float64) *mixture {
	out := m.grown(1)
	added := &out.components[len(m.components)]
	added.weight = weight
	m.place(added.mean, row)
	copy(added.covariance, slices.MaxFunc(m.components, func(a, b component) int { return cmp.Compare(a.weight, b.weight) }).covariance)
	return out
}

// rescue looks in all the data for groups too rare to show in the sample. It
// merges two components and puts the spare one on the stray, while that pays.
func (s *search) rescue(ctx context.Context, best *solution) (*solution, error) {
	n := count(s.totals)
	for range s.K - 1 {
		far, err := best.findStray(ctx, s.data, s.Workers)
		if err != nil || far.Surprise < 30+float64(best.d()) { // normal rows stay under that
			return best, err
		}
		merged, err := s.onSample().mergeTo(ctx, best.mixture, s.K-1)
		if err != nil {
			return nil, err
		}
		trial, err := s.onData().climb(ctx, merged.budded(far.Row, 1/n), roughTolerance, roughPasses)
		if err != nil || s.judge(trial, n).merit < s.judge(best, n).merit+roughTolerance {
			return best, err
		}
		if best, err = s.polish(ctx, []candidate{{solution: trial}}); err != nil {
			return nil, err
		}
	}
	return best, nil
}
