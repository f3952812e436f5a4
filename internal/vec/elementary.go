package vec

import (
	"math"

	"github.com/biasedsa/biasedsa/internal/vec/series"
)

// Exp sets dst = exp x, within 2 ulp.
func Exp(dst, x []float64) {
	need(x, len(dst))
	for i := expHead(dst, x); i < len(dst); i++ {
		dst[i] = exp(x[i])
	}
}

// Log sets dst = ln x, within 2 ulp.
func Log(dst, x []float64) {
	need(x, len(dst))
	for i := logHead(dst, x); i < len(dst); i++ {
		dst[i] = log(x[i])
	}
}

// SinCos sets sin and cos to the sine and cosine of x, within 4·10⁻¹⁶ for
// |x| ≤ 10¹². Larger arguments give meaningless results.
func SinCos(sin, cos, x []float64) {
	need(sin, len(x))
	need(cos, len(x))
	for i := sinCosHead(sin, cos, x); i < len(x); i++ {
		sin[i], cos[i] = sinCos(x[i])
	}
}

func horner(coefficients []float64, x float64) float64 {
	p := coefficients[0]
	for _, c := range coefficients[1:] {
		p = math.FMA(p, x, c)
	}
	return p
}

// exp x = 2ᵏ·exp r with r = x − k·ln 2. 2ᵏ is applied in two halves, so that
// denormal results and overflow need no special case.
func exp(x float64) float64 {
	x = min(max(x, series.ExpMin), series.ExpMax)
	t := math.FMA(x, math.Log2E, series.ExpRound)
	k := t - series.ExpRound
	r := math.FMA(k, -series.Ln2Lo, math.FMA(k, -series.Ln2Hi, x))
	exponent := math.Float64bits(t)
	half := exponent >> 1
	return horner(series.Exp[:], r) * math.Float64frombits(half<<52) * math.Float64frombits((exponent-half)<<52)
}

func log(x float64) float64 {
	switch {
	case x < 0:
		return math.NaN()
	case x == 0:
		return math.Inf(-1)
	case !(x < math.Inf(1)):
		return x
	case x < 0x1p-1022:
		return logNormal(x*0x1p54, 1023+54)
	}
	return logNormal(x, 1023)
}

// logNormal is k·ln 2 + ln m for x = 2ᵏm, √½ ≤ m < √2, with ln m = 2·atanh((m−1)/(m+1)).
func logNormal(x, bias float64) float64 {
	bits := math.Float64bits(x) + (series.OneBits - series.SqrtHalfBits)
	k := float64(bits>>52) - bias
	m := math.Float64frombits(bits&series.Mantissa + series.SqrtHalfBits)
	f := m - 1
	s := f / (m + 1)
	z := s * s
	logM := math.FMA(-s, math.FMA(-z, horner(series.Log[:], z), f), f)
	return math.FMA(k, series.Ln2Hi, math.FMA(k, series.Ln2Lo, logM))
}

// sinCos reduces x to r = x − q·π/2, and turns the result by q quarters.
func sinCos(x float64) (sin, cos float64) {
	t := math.FMA(x, 2/math.Pi, series.Round)
	q := t - series.Round
	r := math.FMA(q, -series.HalfPiLo, math.FMA(q, -series.HalfPiHi, x))
	z := r * r
	s := math.Float64bits(math.FMA(r*z, horner(series.Sin[:], z), r))
	c := math.Float64bits(horner(series.Cos[:], z))
	quarter := math.Float64bits(t)
	swap := (s ^ c) & -(quarter & 1)
	return math.Float64frombits(s ^ swap ^ quarter>>1<<63), math.Float64frombits(c ^ swap ^ (quarter+1)>>1<<63)
}
