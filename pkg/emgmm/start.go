package emgmm

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/table"
)

// A starter makes starting points for EM from a sample of the rows.
type starter struct {
	batchEM
	sample *table.Memory
	draw   func(*rand.Rand) int // the number of a row
	whole  *mixture             // one component fitted to the sample
	random *rand.Rand
}

func newStarter(sample *table.Memory, whole *mixture, workers int, random *rand.Rand) starter {
	return starter{batchEM{data: table.Wrap(sample), workers: workers}, sample, sample.Sampler(), whole, random}
}

// someRow returns a random row of the sample.
func (s starter) someRow() []float64 { return s.sample.Row(s.draw(s.random)) }

// place writes a row as a mean: standardized, and with the column's centre for a gap.
func (f *family) place(mean, row []float64) []float64 {
	f.standardize(mean, row)
	for j, z := range mean {
		if math.IsNaN(z) {
			mean[j] = 0
		}
	}
	return mean
}

func (f *family) standardize(dst, row []float64) {
	floats.SubTo(dst, row, f.Centre)
	floats.Div(dst, f.Scale)
}

// seeded returns k components that share the rows by distance to seeds, which
// greedy k-means++ picks. Distances are in the columns' standard deviations or,
// if sphered, Mahalanobis distances under the covariance of the whole sample.
func (s starter) seeded(ctx context.Context, k int, sphered bool, lloyd int) (*mixture, error) {
	m := s.whole.newMixture(k)
	metric := slices.Clone(s.whole.components[0].covariance)
	for at, ij := range m.pairs {
		if ij[0] != ij[1] && !sphered {
			metric[at-1-m.d()] = 0
		}
	}
	const sharpness = 0.02 // small variances make the E-step assign by distance alone
	floats.Scale(sharpness, metric)
	for i, seed := range s.seeds(k) {
		copy(m.components[i].mean, seed)
	}
	for round := 0; ; round++ {
		for i := range m.components {
			m.components[i].weight = 1 / float64(k)
			copy(m.components[i].covariance, metric)
		}
		if round == lloyd {
			return m, nil
		}
		fit, err := s.step(ctx, m)
		if err != nil {
			return nil, err
		}
		m = fit.grown(0)
	}
}

// seeds picks k means by greedy k-means++ (Arthur and Vassilvitskii 2007) among
// some rows of the sample.
func (s starter) seeds(k int) Rows {
	n, d := s.sample.Dims()
	pool := make(Rows, 64*k)
	if s.sample.Weights == nil {
		pool = pool[:min(n, len(pool))]
	}
	for i := range pool {
		if len(pool) == n && s.sample.Weights == nil {
			pool[i] = s.whole.place(make([]float64, d), s.sample.Row(i))
		} else {
			pool[i] = s.whole.place(make([]float64, d), s.someRow())
		}
	}
	shrink := make([]float64, d)
	for j := range d {
		shrink[j] = 1 / math.Sqrt(s.whole.variance(0, j))
	}
	nearest := slices.Repeat([]float64{math.MaxFloat64 / float64(2*len(pool))}, len(pool))
	cumulative, trial, best := slices.Clone(nearest), slices.Clone(nearest), slices.Clone(nearest)
	seeds := make(Rows, k)
	for i := range seeds {
		floats.CumSum(cumulative, nearest)
		least := math.Inf(1)
		for range 1 + s.random.IntN(2+int(math.Log(float64(k)))) {
			seed := pool[sort.SearchFloat64s(cumulative, s.random.Float64()*cumulative[len(pool)-1])]
			for r, row := range pool {
				distance := 0.0
				for j, v := range row {
					gap := (v - seed[j]) * shrink[j]
					distance += gap * gap
				}
				trial[r] = min(nearest[r], distance)
			}
			if cost := floats.Sum(trial); cost < least {
				least, seeds[i], best, trial = cost, seed, trial, best
			}
		}
		copy(nearest, best)
	}
	return seeds
}

// overfitted fits twice too many components briefly and merges them down to k.
// Seeds that miss a cluster are the usual cause of a poor optimum.
func (s starter) overfitted(ctx context.Context, k int, sphered bool) (*mixture, error) {
	m, err := s.seeded(ctx, 2*k, sphered, 0)
	if err != nil {
		return nil, err
	}
	return s.prune(ctx, m, k)
}

// regrown returns a neighbour of a mixture: it adds wide components at rows
// that are poorly explained, and prunes as many.
func (s starter) regrown(ctx context.Context, from *mixture) (*mixture, error) {
	const entrants = 32 // random rows, of which the least likely gets a component
	if from.natural == nil && from.prepare() != nil {
		return nil, errRange
	}
	k := len(from.components)
	m := from.grown(max(1, k/2))
	var w workspace
	for i := k; i < len(m.components); i++ {
		var rows []float64
		for range entrants {
			rows = append(rows, s.someRow()...)
		}
		w.load(from.family, rows, k)
		from.weigh(&w)
		w.normalize()
		added := &m.components[i]
		added.weight = 0.5 / float64(k)
		m.place(added.mean, w.rows.Row(floats.MinIdx(w.logDensity)))
		copy(added.covariance, s.whole.components[0].covariance)
	}
	return s.prune(ctx, m, k)
}

// relocated returns a neighbour of a mixture: one component moves to a random
// row and takes the shape of another.
func (s starter) relocated(from *mixture) *mixture {
	m, k := from.grown(0), len(from.components)
	moved := &m.components[s.random.IntN(k)]
	moved.weight = max(moved.weight, 0.5/float64(k))
	m.place(moved.mean, s.someRow())
	copy(moved.covariance, from.components[s.random.IntN(k)].covariance)
	return m
}

// jolted returns a neighbour of a mixture: where EM takes it on half the rows.
func (s starter) jolted(ctx context.Context, m *mixture) (*mixture, error) {
	half, err := subsample(s.data, (s.sample.Len()+1)/2, s.random)
	if err != nil {
		return nil, err
	}
	for range 3 {
		fit, err := batchEM{data: table.Wrap(half), workers: s.workers}.step(ctx, m)
		if err != nil {
			return nil, err
		}
		m = fit.mixture
	}
	return m, nil
}

// spiked returns a neighbour of a mixture: it adds a component on a spike, and prunes one.
func (s starter) spiked(ctx context.Context, from *mixture, at spike) (*mixture, error) {
	k, j := len(from.components), at.column
	m := from.grown(1)
	added, all := &m.components[k], s.whole.components[0]
	added.weight = at.share
	copy(added.mean, all.mean)
	added.mean[j] = (at.value - m.Centre[j]) / m.Scale[j]
	for i := range m.d() {
		added.covariance[m.varianceAt(i)] = s.whole.variance(0, i)
	}
	added.covariance[m.varianceAt(j)] = max(m.Ridge, m.step[j]*m.step[j]/1000)
	return s.prune(ctx, m, k)
}

// grown returns a copy of m's parameters, with room for more components.
func (m *mixture) grown(more int) *mixture {
	out := m.newMixture(len(m.components) + more)
	for i, c := range m.components {
		out.components[i].weight = c.weight
		copy(out.components[i].mean, c.mean)
		copy(out.components[i].covariance, c.covariance)
	}
	return out
}
