package emgmm

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/crew"
	"github.com/biasedsa/biasedsa/internal/vec"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

const (
	// Rows are cut into shards by their number alone, and the shards' sums are
	// added in order, so that the workers leave no trace in the result.
	maxShards    = 32
	minShardRows = 512

	blockRows    = 128     // rows that go through the kernels together,
	blockNumbers = 1 << 20 // unless their features would outnumber this
)

// A workspace holds a block of rows, one in each lane.
type workspace struct {
	raw             []float64 // row after row
	phi             []float64
	r               lanes.Block // by component: log(weight·density), then responsibilities
	logDensity, top []float64
}

func (w *workspace) grow(rows, d, p, k int) {
	w.raw, w.phi = resize(w.raw, rows*d), resize(w.phi, rows*p)
	w.r = lanes.Block{Data: resize(w.r.Data, rows*k), Width: rows}
	w.logDensity, w.top = resize(w.logDensity, rows), resize(w.top, rows)
}

// normalize turns w.r into responsibilities, and sets w.logDensity.
func (w *workspace) normalize() {
	vec.Softmax(w.r.Data, w.top, w.logDensity)
	vec.Log(w.logDensity, w.logDensity)
	vec.Add(w.logDensity, w.logDensity, w.top)
}

func resize(buffer []float64, n int) []float64 {
	if cap(buffer) < n {
		return vec.Private(n)
	}
	return buffer[:n]
}

func (f *family) blockRows() int { return min(blockRows, max(8, blockNumbers/f.p()&^7)) }

// inOrder is the index 0, 1, 2, …, with which a gather transposes.
var inOrder = floats.Span(make([]float64, blockRows), 0, blockRows-1)

// featurize writes φ of the raw rows to phi.
func (f *family) featurize(phi lanes.Block, raw []float64) {
	d := f.d()
	vec.Fill(phi.Row(0), 1)
	vec.Gather(phi.Rows(1, 1+d).Data, raw, inOrder[:phi.Width])
	for j := range d {
		z := phi.Row(1 + j)
		vec.Affine(z, 1, z, -f.Centre[j]) // apart from the scaling, so that a large offset cancels exactly
		vec.Affine(z, 1/f.Scale[j], z, 0)
	}
	for at, ij := range f.pairs {
		vec.Mul(phi.Row(at), phi.Row(1+ij[0]), phi.Row(1+ij[1]))
	}
}

// weigh writes log(weight·density) of each component at the rows in w.raw to dst.
func (m *mixture) weigh(dst lanes.Block, w *workspace) (phi lanes.Block) {
	phi = lanes.Block{Data: w.phi, Width: dst.Width}
	m.featurize(phi, w.raw)
	clear(dst.Data)
	lanes.MatMul(dst, m.natural, phi)
	return phi
}

// accumulate is the E-step of the rows in w.raw. It adds their statistics to s
// and returns the sum of their log densities.
func (m *mixture) accumulate(s []float64, w *workspace) float64 {
	phi := m.weigh(w.r, w)
	w.normalize()
	vec.Affine(w.r.Data, 1, w.r.Data, 1e-250) // some processors crawl on denormals
	vec.Gram(s, w.r.Data, phi.Data, phi.Width)
	return floats.Sum(w.logDensity)
}

// A team runs E-steps on several cores, and keeps their memory.
type team struct {
	crew   *crew.Crew
	spaces []workspace // one a worker
	sums   [maxShards][]float64
}

func newTeam(workers int) *team {
	workers = min(workers, maxShards)
	return &team{crew: crew.New(workers), spaces: make([]workspace, workers)}
}

// expect is the E-step: it writes the mean statistics of rows [from, to) under
// m to s, and returns their mean log density in standardized units.
func (t *team) expect(ctx context.Context, s []float64, m *mixture, data Data, from, to int) (float64, error) {
	for i := range shards(to - from) {
		t.sums[i] = resize(t.sums[i], len(s))
		clear(t.sums[i])
	}
	var logLik [maxShards]float64
	err := t.visit(ctx, m.family, len(m.components), data, from, to, func(w *workspace, shard, _ int) error {
		logLik[shard] += m.accumulate(t.sums[shard], w)
		return nil
	})
	if err != nil {
		return 0, err
	}
	clear(s)
	for _, sum := range t.sums[:shards(to-from)] {
		floats.Add(s, sum)
	}
	n := float64(to - from)
	floats.Scale(1/n, s)
	if !(math.Abs(floats.Sum(s)+floats.Sum(logLik[:])) <= math.MaxFloat64) {
		return 0, errRange
	}
	return floats.Sum(logLik[:]) / n, nil
}

func shards(rows int) int { return min(maxShards, max(1, rows/minShardRows)) }

// visit reads rows [from, to) block by block into workspaces for k components.
// It calls do with each block, its shard and its first row.
func (t *team) visit(ctx context.Context, f *family, k int, data Data, from, to int, do func(w *workspace, shard, first int) error) error {
	count, size := shards(to-from), f.blockRows()
	blocks := (to - from + size - 1) / size
	return t.crew.Do(count, func(worker, shard int) error {
		w := &t.spaces[worker]
		for b := blocks * shard / count; b < blocks*(shard+1)/count; b++ {
			first := from + b*size
			w.grow(min(size, to-first), f.d(), f.p(), k)
			if err := cmp.Or(ctx.Err(), data.ReadRows(w.raw, first)); err != nil {
				return err
			}
			if err := do(w, shard, first); err != nil {
				return err
			}
		}
		return nil
	})
}
