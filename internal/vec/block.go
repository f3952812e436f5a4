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
	n := rows(x, width)
	need(sum, width)
	copy(top, x[:width])
	done := softmaxHead(x, top, sum, n)
	if done == width {
		return
	}
	top, sum = top[done:], sum[done:]
	row := func(i int) []float64 { return x[i*width+done : (i+1)*width] }
	for i := 1; i < n; i++ {
		Max(top, top, row(i))
	}
	clear(sum)
	for i := range n {
		Sub(row(i), row(i), top)
		Exp(row(i), row(i))
		Add(sum, sum, row(i))
	}
	for i := range n {
		Div(row(i), row(i), sum)
	}
}

// Products sets the rows of the block dst to x_i·x_j, for each row i of the block x and each j ≤ i in turn.
func Products(dst, x []float64, width int) {
	n := rows(x, width)
	need(dst, n*(n+1)/2*width)
	if n == 0 {
		return
	}
	done := productsHead(dst, x, n, width)
	for i := 0; i < n && done < width; i++ {
		for j := range i + 1 {
			Mul(dst[done:width], x[i*width+done:(i+1)*width], x[j*width+done:(j+1)*width])
			dst = dst[width:]
		}
	}
}

func rows(block []float64, width int) int {
	n := len(block) / width
	need(block, n*width)
	return n
}
