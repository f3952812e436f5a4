package onlineem

import (
	"fmt"

	"github.com/biasedsa/biasedsa/internal/table"
)

// Data is a table of numbers that can be read in any order. [Rows] is the
// usual one; a table too large for memory can read from a file.
type Data interface {
	// Dims returns the numbers of rows and columns.
	Dims() (n, d int)
	// ReadRows fills dst with consecutive rows, from row first on.
	// It may be called from several goroutines at once.
	ReadRows(dst []float64, first int) error
}

// Rows is [Data] in memory.
type Rows [][]float64

// Dims returns the number of rows and the length of the first.
func (r Rows) Dims() (n, d int) {
	if len(r) == 0 {
		return 0, 0
	}
	return len(r), len(r[0])
}

// ReadRows implements [Data]. It fails on a row of another length than the first.
func (r Rows) ReadRows(dst []float64, first int) error {
	d := len(r[0])
	for i, row := range r[first : first+len(dst)/d] {
		if len(row) != d {
			return fmt.Errorf("row %d has %d values, but row 0 has %d", first+i, len(row), d)
		}
		copy(dst[i*d:], row)
	}
	return nil
}

// Weighted returns data in which row i counts as if it stood there weights[i]
// times. A weight may be a fraction, or zero. With nil weights each row counts once.
// The weights are not copied, and are lost if the result is wrapped in other Data.
func Weighted(data Data, weights []float64) Data {
	t := table.Wrap(data)
	if weights != nil {
		t.Weights = table.Flat{Values: weights, D: 1}
	}
	return t
}
