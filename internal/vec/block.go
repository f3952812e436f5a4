package vec

import (
	"fmt"
	"math"
)

// MatMul sets dst += a·x, for blocks dst (m rows) and x (n rows) of the given
// width and a row-major m×n matrix a.
func MatMul(dst, a, x []float64, width int) {
	m, n := rows(dst, width), rows(x, width)
	need(a, m*n)
	if len(a) == 0 {
		return
	}
	done := matMulHead(dst, a, x, m, n, width)
	if done == width {
		return
	}
	for i := range m {
		out := dst[i*width+done : (i+1)*width]
		for j, alpha := range a[i*n : (i+1)*n] {
			for l, v := range x[j*width+done:][:len(out)] {
				out[l] = math.FMA(alpha, v, out[l])
			}
		}
	}
}

// Gram sets dst += a·bᵀ, for blocks a (m rows) and b (n rows) of the given
// width and a row-major m×n matrix dst. Every path sums the lanes in the same order.
func Gram(dst, a, b []float64, width int) {
	m, n := rows(a, width), rows(b, width)
	need(dst, m*n)
	if len(dst) == 0 {
		return
	}
	whole := width &^ 7
	done := gramHead(dst, a, b, m, n, width)
	if done == width {
		return
	}
	for i := range m {
		for j := range n {
			x, y, sum := a[i*width:][:width], b[j*width:][:width], dst[i*n+j]
			if done < whole {
				sum += dot8(x[:whole], y[:whole])
			}
			for l := whole; l < width; l++ {
				sum = math.FMA(x[l], y[l], sum)
			}
			dst[i*n+j] = sum
		}
	}
}

// dot8 sums in eight interleaved parts, as one AVX-512 register or two of AVX2 do.
func dot8(x, y []float64) float64 {
	var s [8]float64
	for l, v := range x {
		s[l&7] = math.FMA(v, y[l], s[l&7])
	}
	return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

// DotRows sets the row dst += Σ_j a[j·step]·b[j], where j runs over the rows of
// the block b and a[i] is row i of the block a, which may have more rows.
func DotRows(dst, a []float64, step int, b []float64) {
	width := len(dst)
	n := rows(b, width)
	if n == 0 {
		return
	}
	if last := (n - 1) * step * width; step < 0 || len(a) < last+width {
		panic(lengthError{len(a), last + width})
	}
	done := dotRowsHead(dst, a, b, n, step*width)
	for j := 0; j < n && done < width; j++ {
		x, y := a[j*step*width:][:width], b[j*width:][:width]
		for l := done; l < width; l++ {
			dst[l] = math.FMA(x[l], y[l], dst[l])
		}
	}
}

// Gather copies, for each lane l, row index[l] of the row-major table to
// column l of the block dst. The table has as many columns as dst has rows.
// Indices are truncated to integers.
func Gather(dst, table, index []float64) {
	width := len(index)
	n := rows(dst, width)
	if n == 0 {
		return
	}
	count := rows(table, n)
	// The assembly stops short of a bad index, and leaves it to be reported here.
	for l := gatherHead(dst, table, index, n, count); l < width; l++ {
		if !(index[l] > -1 && index[l] < float64(count)) {
			panic(fmt.Errorf("index %v is outside a table of %d rows", index[l], count))
		}
		for j, v := range table[int(index[l])*n:][:n] {
			dst[j*width+l] = v
		}
	}
}

// Softmax replaces each column of the block x by its softmax. It leaves the
// column's maximum in top and Σ exp(x − top) in sum, so that the log-sum-exp
// is top + ln sum.
func Softmax(x, top, sum []float64) {
	width := len(top)
	copy(top, x[:width])
	for i := width; i < len(x); i += width {
		Max(top, top, x[i:i+width])
	}
	for i := 0; i < len(x); i += width {
		Sub(x[i:i+width], x[i:i+width], top)
	}
	Exp(x, x)
	copy(sum, x[:width])
	for i := width; i < len(x); i += width {
		Add(sum, sum, x[i:i+width])
	}
	for i := 0; i < len(x); i += width {
		Div(x[i:i+width], x[i:i+width], sum)
	}
}

func rows(block []float64, width int) int {
	n := len(block) / width
	need(block, n*width)
	return n
}
