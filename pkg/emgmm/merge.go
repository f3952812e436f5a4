package emgmm

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/vec"
)

// A group is a component, or several merged, with its part of EM's lower bound
// on the mean log-likelihood: fit + entropy, up to a constant.
type group struct {
	stats   []float64
	r       []float64 // responsibilities by row
	fit     float64   // w·(log w − ½ log det Σ)
	entropy float64   // −mean r·log r
}

// A merger merges the components of a mixture.
type merger struct {
	one          *mixture
	stats, r, ln []float64 // scratch
}

// mergeTo merges the pair of m's components that loses least of EM's lower
// bound, again and again until k are left.
//
// Without the entropy that would be Runnalls' (2007) cost, which would sooner
// give up a small cluster than mend a large one that two components share.
func (b batchEM) mergeTo(ctx context.Context, m *mixture, k int) (*solution, error) {
	groups, err := b.groups(ctx, m)
	if err != nil {
		return nil, err
	}
	n := len(groups[0].r)
	mg := merger{m.newMixture(1), make([]float64, m.p()), make([]float64, n), make([]float64, n)}
	for _, g := range groups {
		g.fit, g.entropy = mg.fit(g.stats), mg.entropy(g.r)
	}
	fits, entropies := map[[2]*group]float64{}, map[[2]*group]float64{}
	for len(groups) > k {
		best, least := [2]*group{groups[0], groups[1]}, math.Inf(1)
		for i, a := range groups {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			for _, b := range groups[i+1:] {
				pair := [2]*group{a, b}
				if _, known := fits[pair]; !known {
					fits[pair] = mg.fit(floats.AddTo(mg.stats, a.stats, b.stats))
				}
				loss := a.fit + b.fit - fits[pair]
				if loss >= least { // merging never adds entropy
					continue
				}
				if _, known := entropies[pair]; !known {
					vec.Add(mg.r, a.r, b.r)
					entropies[pair] = mg.entropy(mg.r)
				}
				if loss += a.entropy + b.entropy - entropies[pair]; loss < least {
					best, least = pair, loss
				}
			}
		}
		floats.Add(best[0].stats, best[1].stats)
		floats.Add(best[0].r, best[1].r)
		groups = slices.DeleteFunc(groups, func(g *group) bool { return g == best[0] || g == best[1] })
		groups = append(groups, &group{best[0].stats, best[0].r, fits[best], entropies[best]})
	}
	merged := &solution{mixture: m.newMixture(k)}
	for _, g := range groups {
		merged.stats = append(merged.stats, g.stats...)
	}
	return merged, merged.maximize(merged.stats)
}

// groups is an E-step that keeps the responsibilities.
func (b batchEM) groups(ctx context.Context, m *mixture) ([]*group, error) {
	n, _ := b.data.Dims()
	stats := make([]float64, len(m.natural))
	var groups []*group
	for s := range slices.Chunk(stats, m.p()) {
		groups = append(groups, &group{stats: s, r: make([]float64, n)})
	}
	err := newTeam(1).visit(ctx, m.family, len(groups), b.data, 0, n, func(w *workspace, _, first int) error {
		m.accumulate(stats, w)
		for k, g := range groups {
			copy(g.r[first:], w.r.Row(k))
		}
		return nil
	})
	floats.Scale(1/float64(n), stats)
	return groups, err
}

func (mg merger) fit(stats []float64) float64 {
	if mg.one.maximize(stats) != nil {
		return math.Inf(-1)
	}
	c := mg.one.components[0]
	return c.weight * (math.Log(c.weight) - c.logDet/2)
}

func (mg merger) entropy(r []float64) float64 {
	vec.Affine(mg.ln, 1, r, phantom) // 0·log 0 = 0
	vec.Log(mg.ln, mg.ln)
	return -floats.Dot(r, mg.ln) / float64(len(r))
}
