package emgmm

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// A Score says how well a model fits some rows.
type Score struct {
	Rows       int
	Parameters int     // that are free
	MeanLogLik float64 // in nats a row
}

// BIC returns the Bayesian information criterion. Lower is better.
func (s Score) BIC() float64 { return s.deviance() + float64(s.Parameters)*math.Log(float64(s.Rows)) }

// AIC returns Akaike's information criterion. Lower is better.
func (s Score) AIC() float64 { return s.deviance() + 2*float64(s.Parameters) }

func (s Score) deviance() float64 { return -2 * float64(s.Rows) * s.MeanLogLik }

// Score scores the model on data, in constant memory.
func (m *Model) Score(data Data) (Score, error) {
	var sums [maxShards]float64
	err := m.evaluate(data, func(_ lanes.Block, logDensity []float64, shard, _ int) {
		sums[shard] += floats.Sum(logDensity)
	})
	if err != nil {
		return Score{}, err
	}
	n, d := data.Dims()
	return Score{n, m.Covariance.parameters(len(m.Weights), d), floats.Sum(sums[:]) / float64(n)}, nil
}

// LogDensity returns the logarithm of the model's density at each row.
func (m *Model) LogDensity(data Data) ([]float64, error) {
	n, _ := data.Dims()
	out := make([]float64, n)
	err := m.evaluate(data, func(_ lanes.Block, logDensity []float64, _, first int) { copy(out[first:], logDensity) })
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Responsibilities returns, for each row, the probability that it came from
// each component.
func (m *Model) Responsibilities(data Data) ([][]float64, error) {
	n, _ := data.Dims()
	k := max(1, len(m.Weights))
	out := slices.Collect(slices.Chunk(make([]float64, n*k), k))
	err := m.evaluate(data, func(r lanes.Block, _ []float64, _, first int) {
		for c := range k {
			for i, v := range r.Row(c) {
				out[first+i][c] = v
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Labels returns the most probable component of each row, counted from 0.
func (m *Model) Labels(data Data) ([]int, error) {
	n, _ := data.Dims()
	out := make([]int, n)
	err := m.evaluate(data, func(r lanes.Block, _ []float64, _, first int) {
		for c := range m.Weights {
			for i, v := range r.Row(c) {
				if v > r.Row(out[first+i])[i] {
					out[first+i] = c
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// evaluate calls use with the responsibilities and log densities of each block
// of rows, on all cores.
func (m *Model) evaluate(data Data, use func(r lanes.Block, logDensity []float64, shard, first int)) error {
	parts, err := m.parts()
	if err != nil {
		return err
	}
	n, d := data.Dims()
	if n == 0 || d != parts[0].d() {
		return fmt.Errorf("emgmm: the data have %d rows of %d columns; the model needs at least one row of %d", n, d, parts[0].d())
	}
	for _, part := range parts { // so that densities come out in the data's units
		for natural := range slices.Chunk(part.natural, part.p()) {
			natural[0] -= part.logJacobian()
		}
	}
	team := newTeam(runtime.GOMAXPROCS(0))
	defer team.crew.Dismiss()
	return explain(team.visit(context.Background(), parts[0].family, len(m.Weights), data, 0, n, func(w *workspace, shard, first int) error {
		size := len(m.Weights) / len(parts)
		for i, part := range parts {
			part.weigh(w.r.Rows(i*size, (i+1)*size), w)
		}
		w.normalize()
		if !(math.Abs(floats.Sum(w.logDensity)) <= math.MaxFloat64) {
			return errRange
		}
		use(w.r, w.logDensity, shard, first)
		return nil
	}), data)
}
