package emgmm

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

const (
	// phantom is the weight of an imaginary row N(0, I) in every component.
	// It is too small to show, but keeps a component without rows defined.
	phantom = 1e-30
	// rounding bounds the relative error of a second moment. A variance is a
	// difference of two, and gets this much on top of the ridge to stay positive.
	rounding = 1e-14
)

// A mixture is a member of a family, in standardized units.
type mixture struct {
	*family
	components []component
	natural    []float64 // K×p, as the E-step wants them
	inverse    []float64 // scratch
}

type component struct {
	weight float64
	mean   []float64
	// The rest are indexed like the products in φ, less 1+d.
	covariance []float64
	floor      []float64 // what regularization added to each variance
	precision  []float64 // the diagonal of the covariance's inverse
	logDet     float64
}

func (f *family) newMixture(k int) *mixture {
	d, p := f.d(), f.p()
	m := &mixture{family: f, components: make([]component, k), natural: make([]float64, k*p)}
	for i := range m.components {
		m.components[i] = component{
			mean: make([]float64, d), covariance: make([]float64, p-1-d),
			floor: make([]float64, d), precision: make([]float64, d),
		}
	}
	if !f.Form.diagonal() {
		m.inverse = make([]float64, d*d)
	}
	return m
}

// maximize is the M-step: it sets m to the best mixture for the statistics s.
func (m *mixture) maximize(s []float64) error {
	// Sums over very many rows may round worse than assumed.
	for margin := rounding; margin < 1e-6; margin *= 100 {
		if m.tryMaximize(s, margin) {
			return nil
		}
	}
	return errRange
}

// tryMaximize reports whether s are the statistics of any mixture.
func (m *mixture) tryMaximize(s []float64, margin float64) bool {
	d, p := m.d(), m.p()
	for k := range m.components {
		c, s := &m.components[k], s[k*p:][:p]
		if c.weight = s[0] + phantom; !(c.weight > 0) {
			return false
		}
		floats.ScaleTo(c.mean, 1/c.weight, s[1:1+d])
		for at, ij := range m.pairs {
			i, j := ij[0], ij[1]
			moment := s[at] / c.weight
			v := moment - c.mean[i]*c.mean[j]
			if i == j {
				c.floor[i] = m.Ridge + margin*moment
				v += c.floor[i] + phantom/c.weight
			}
			c.covariance[at-1-d] = v
		}
	}
	switch m.Form {
	case Tied:
		m.tie()
	case Spherical:
		for _, c := range m.components {
			level(c.covariance)
			level(c.floor)
		}
	}
	return m.naturalize()
}

// tie gives every component the weighted mean of their covariances.
func (m *mixture) tie() {
	pooled, total := m.components[0], m.components[0].weight
	for _, c := range m.components[1:] {
		total += c.weight
		blend(pooled.covariance, c.weight/total, c.covariance)
		blend(pooled.floor, c.weight/total, c.floor)
	}
	for _, c := range m.components[1:] {
		copy(c.covariance, pooled.covariance)
		copy(c.floor, pooled.floor)
	}
}

// blend moves dst the fraction gamma of the way to target.
func blend(dst []float64, gamma float64, target []float64) {
	floats.Scale(1-gamma, dst)
	floats.AddScaled(dst, gamma, target)
}

// level replaces values by their mean.
func level(values []float64) {
	mean := floats.Sum(values) / float64(len(values))
	for i := range values {
		values[i] = mean
	}
}

// naturalize expands log w − ½ log det 2πΣ − ½ (z−μ)ᵀΣ⁻¹(z−μ) in the features.
// It reports whether every Σ is positive definite.
func (m *mixture) naturalize() bool {
	d, p := m.d(), m.p()
	for k := range m.components {
		c, natural := &m.components[k], m.natural[k*p:][:p]
		if !m.invert(c, natural[1+d:]) {
			return false
		}
		linear := natural[1 : 1+d] // Σ⁻¹μ
		clear(linear)
		for at, ij := range m.pairs {
			i, j := ij[0], ij[1]
			entry := natural[at]
			linear[i] += entry * c.mean[j]
			if i == j {
				c.precision[i], natural[at] = entry, -entry/2
			} else {
				linear[j] += entry * c.mean[i]
				natural[at] = -entry
			}
		}
		natural[0] = math.Log(c.weight) - (float64(d)*math.Log(2*math.Pi)+c.logDet+floats.Dot(linear, c.mean))/2
		if !(math.Abs(natural[0]) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}

// invert writes the inverse of c's covariance to dst and sets c.logDet.
func (m *mixture) invert(c *component, dst []float64) bool {
	c.logDet = 0
	if m.Form.diagonal() {
		for i, variance := range c.covariance {
			dst[i] = 1 / variance
			c.logDet += math.Log(variance)
		}
		return !math.IsNaN(c.logDet)
	}
	d := m.d()
	for i := range d {
		copy(m.inverse[i*d:][:i+1], c.covariance[i*(i+1)/2:])
	}
	root, ok := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Lower, N: d, Stride: d, Data: m.inverse})
	if !ok {
		return false
	}
	for i := range d {
		c.logDet += 2 * math.Log(m.inverse[i*d+i])
	}
	_, ok = lapack64.Potri(root)
	for i := range d {
		copy(dst[i*(i+1)/2:], m.inverse[i*d:][:i+1])
	}
	return ok
}
