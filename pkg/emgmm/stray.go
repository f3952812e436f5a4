package emgmm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A stray is the row that a mixture expects least. If the starts' sample missed
// it, it has no component of its own and stretches another.
type stray struct {
	Row      []float64 `json:"row"`
	Surprise float64   `json:"surprise"` // nats below a typical row: half its squared distance
}

// typicalLogDensity is about the mean log density of m's own rows.
func (m *mixture) typicalLogDensity() float64 {
	typical := -float64(m.d()) * math.Log(2*math.Pi*math.E) / 2
	for _, c := range m.components {
		typical += c.weight * (math.Log(c.weight) - c.logDet/2)
	}
	return typical
}

// findStray looks through rows [from, to).
func (t *team) findStray(ctx context.Context, m *mixture, data Data, from, to int) (stray, error) {
	typical, worst := m.typicalLogDensity(), make([]stray, shards(to-from))
	err := t.visit(ctx, m.family, len(m.components), data, from, to, func(w *workspace, shard, _ int) error {
		m.weigh(w.r, w)
		w.normalize()
		i := floats.MinIdx(w.logDensity)
		if surprise := typical - w.logDensity[i]; surprise > worst[shard].Surprise {
			worst[shard] = stray{slices.Clone(w.raw[i*m.d():][:m.d()]), surprise}
		}
		return nil
	})
	return slices.MaxFunc(worst, func(a, b stray) int { return cmp.Compare(a.Surprise, b.Surprise) }), err
}

// noteStray searches a batch whose mean log density is suspiciously low.
func (em *onlineEM) noteStray(ctx context.Context, data Data, from, to int, logLik float64) error {
	least := max(30*30/2, em.Stray.Surprise) // 30 standard deviations
	if (em.current.typicalLogDensity()-logLik)*float64(to-from) < least {
		return nil
	}
	found, err := em.findStray(ctx, em.current, data, from, to)
	if err == nil && found.Surprise > least {
		em.Stray = found
	}
	return err
}

// stray warns of a row that is enough to add about a tenth to a variance.
func (r *Result) stray(s stray) {
	if s.Surprise > float64(r.Rows)/float64(20*len(r.Weights)) {
		r.warn("the row %.6g lay about %.3g standard deviations from every component, and distorts a single pass: is it an outlier, or a rare group that needs a fit to convergence?",
			s.Row[:min(len(s.Row), 10)], math.Sqrt(2*s.Surprise))
	}
}

// rescue looks in all the data for groups too rare to show in the sample. It
// merges two components and puts the spare one on the stray, while that pays.
func (s *search) rescue(ctx context.Context, best *solution, data Data) (*solution, error) {
	n, d := data.Dims()
	em := batchEM{newTeam(s.Workers), data}
	for range s.K - 1 {
		far, err := em.findStray(ctx, best.mixture, data, 0, n)
		if err != nil || far.Surprise < 30+float64(d) { // normal rows stay under that
			return best, err
		}
		merged, err := batchEM{em.team, s.sample}.mergeTo(ctx, best.mixture, s.K-1)
		if err != nil {
			return nil, err
		}
		m := merged.grown(1)
		added := &m.components[s.K-1]
		added.weight = 1 / float64(n)
		m.standardize(added.mean, far.Row)
		copy(added.covariance, slices.MaxFunc(m.components, func(a, b component) int { return cmp.Compare(a.weight, b.weight) }).covariance)
		trial, err := em.begin(ctx, m)
		if err == nil {
			err = em.climb(ctx, trial, roughTolerance, roughPasses)
		}
		if err != nil || s.judge(trial, n).merit < s.judge(best, n).merit+roughTolerance {
			return best, err
		}
		if best, err = s.polish(ctx, []candidate{{solution: trial}}, data); err != nil {
			return nil, err
		}
	}
	return best, nil
}
