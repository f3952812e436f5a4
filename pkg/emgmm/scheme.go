package emgmm

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A Scheme is online EM for a multivariate mixture on a finite data set, seen
// as stochastic approximation, so that it can be replicated and audited.
//
// Its iterate holds, for each component in turn, the means of r, r·z_i and
// r·z_i·z_j for j ≤ i (only j = i with diagonal or spherical covariances), where
// r is the responsibility and z the row standardized by medians. The drift is
// H = s − s̄ for a mini-batch drawn with replacement.
type Scheme struct {
	family  *family
	rows    flat
	k       int
	batch   int
	columns []string
	start   []float64
	spare   sync.Pool // of *schemeScratch
}

type schemeScratch struct {
	*mixture
	*team
	batch flat
}

// NewScheme returns online EM from the model start, on a copy of data, in
// mini-batches of the given number of rows.
func NewScheme(data Data, start *Model, batch int) (*Scheme, error) {
	if batch < 1 || batch > manyRows {
		return nil, fmt.Errorf("emgmm: the batch has %d rows; it needs 1 to %d", batch, manyRows)
	}
	if start == nil {
		start = new(Model)
	}
	if _, err := start.Score(data); err != nil { // checks both
		return nil, err
	}
	n, d := data.Dims()
	rows := flat{make([]float64, n*d), d}
	if err := data.ReadRows(rows.values, 0); err != nil {
		return nil, err
	}
	f, err := newFamily(rows, start.Covariance, defaultRidge)
	if err != nil {
		return nil, err
	}
	k := len(start.Weights)
	m, err := start.mixture(f, 0, k)
	if err != nil {
		return nil, err
	}
	s := &Scheme{family: f, rows: rows, k: k, batch: batch, columns: slices.Clone(start.Columns), start: m.statistics()}
	s.spare.New = func() any {
		return &schemeScratch{f.newMixture(k), newTeam(1), flat{make([]float64, batch*d), d}}
	}
	return s, nil
}

// statistics returns the statistics whose M-step is m, apart from the ridge.
func (m *mixture) statistics() []float64 {
	d, p := m.d(), m.p()
	all := make([]float64, len(m.natural))
	for k, c := range m.components {
		s := all[k*p:][:p]
		s[0] = 1
		copy(s[1:], c.mean)
		for at, ij := range m.pairs {
			s[at] = c.covariance[at-1-d] + c.mean[ij[0]]*c.mean[ij[1]]
		}
		floats.Scale(c.weight, s)
	}
	return all
}

// Problem returns the scheme with its exact mean field, and with V the negative
// mean log-likelihood. They are NaN where s are not the statistics of a mixture.
func (s *Scheme) Problem() sa.Problem {
	return sa.Problem{
		Eta0:    slices.Clone(s.start),
		MaxStep: 1,
		Drift: func(dst []float64, state sa.State) {
			w := s.spare.Get().(*schemeScratch)
			defer s.spare.Put(w)
			n, _ := s.rows.Dims()
			for i := range s.batch {
				copy(w.batch.row(i), s.rows.row(state.Rand.IntN(n)))
			}
			w.residual(dst, state.Eta, w.batch)
		},
		MeanField: func(dst, eta []float64) { s.exact(dst, eta) },
		V:         func(eta []float64) float64 { return -s.exact(make([]float64, len(eta)), eta) },
	}
}

func (s *Scheme) exact(dst, eta []float64) (logLik float64) {
	w := s.spare.Get().(*schemeScratch)
	defer s.spare.Put(w)
	return w.residual(dst, eta, s.rows) - s.family.logJacobian()
}

// residual writes s − s̄(rows; θ̄(s)) to dst, and returns the rows' mean log density.
func (w *schemeScratch) residual(dst, s []float64, rows flat) (logLik float64) {
	if err := w.set(s); err == nil {
		n, _ := rows.Dims()
		if logLik, err = w.expect(context.Background(), dst, w.mixture, rows, 0, n); err == nil {
			floats.SubTo(dst, s, dst)
			return logLik
		}
	}
	floats.AddConst(math.NaN(), dst)
	return math.NaN()
}

// set is the M-step for statistics that come from the user.
func (m *mixture) set(s []float64) error {
	if len(s) != len(m.natural) {
		return fmt.Errorf("emgmm: there are %d statistics; the scheme has %d", len(s), len(m.natural))
	}
	if m.maximize(s) != nil {
		return fmt.Errorf("emgmm: %.3g are not the statistics of any mixture", s)
	}
	// V must not reward statistics whose weights add up to more than 1.
	total := m.totalWeight()
	for k := range m.components {
		m.components[k].weight /= total
		m.natural[k*m.p()] -= math.Log(total)
	}
	return nil
}

// Model is the M-step: it returns the mixture for an iterate of the problem.
func (s *Scheme) Model(eta []float64) (*Model, error) {
	m := s.family.newMixture(s.k)
	if err := m.set(eta); err != nil {
		return nil, err
	}
	return m.model(s.columns), nil
}
