package emgmm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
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
			return fmt.Errorf("emgmm: row %d has %d values, but row 0 has %d", first+i, len(row), d)
		}
		copy(dst[i*d:], row)
	}
	return nil
}

// flat is Data stored row after row.
type flat struct {
	values []float64
	d      int
}

func (f flat) Dims() (n, d int) { return len(f.values) / f.d, f.d }

func (f flat) ReadRows(dst []float64, first int) error {
	copy(dst, f.values[first*f.d:])
	return nil
}

func (f flat) row(i int) []float64 { return f.values[i*f.d:][:f.d] }

func checkRow(row []float64, i int) error {
	for j, v := range row {
		if !(math.Abs(v) <= maxValue) {
			return fmt.Errorf("emgmm: row %d, column %d is %g; values must be finite and within ±%g", i, j, v, maxValue)
		}
	}
	return nil
}

// errRange is the E-step's report of a bad value, which explain locates.
var errRange = errors.New("emgmm: a value is too far from the others for its square to be computed")

// explain turns errRange into an error that names the value, if there is one.
func explain(err error, data Data) error {
	if !errors.Is(err, errRange) {
		return err
	}
	n, d := data.Dims()
	row := make([]float64, d)
	for i := range n {
		if err := errors.Join(data.ReadRows(row, i), checkRow(row, i)); err != nil {
			return err
		}
	}
	return err
}

// subsample draws up to size rows without replacement.
func subsample(data Data, size int, random *rand.Rand) (flat, error) {
	n, d := data.Dims()
	chosen := make([]int, min(n, size))
	// Floyd's algorithm: memory in proportion to the sample, not to the data.
	taken := make(map[int]bool, len(chosen))
	for i := range chosen {
		last := n - len(chosen) + i
		if chosen[i] = random.IntN(last + 1); taken[chosen[i]] {
			chosen[i] = last
		}
		taken[chosen[i]] = true
	}
	slices.Sort(chosen)
	sample := flat{make([]float64, len(chosen)*d), d}
	for i, source := range chosen {
		if err := data.ReadRows(sample.row(i), source); err != nil {
			return flat{}, err
		}
		if err := checkRow(sample.row(i), source); err != nil {
			return flat{}, err
		}
	}
	return sample, nil
}

// distinct returns different rows of data, as many as there are up to limit.
func distinct(data Data, limit int) (Rows, error) {
	n, d := data.Dims()
	var found Rows
	row := make([]float64, d)
	for i := 0; i < n && len(found) < limit; i++ {
		if err := errors.Join(data.ReadRows(row, i), checkRow(row, i)); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, func(seen []float64) bool { return slices.Equal(seen, row) }) {
			found = append(found, slices.Clone(row))
		}
	}
	return found, nil
}

// runRows consecutive rows stay together in a shuffle, which suits caches and disks.
const runRows = 64

// shuffled is Data in an order that spreads every batch evenly over the table,
// however it is sorted: runs of rows follow each other at the golden ratio.
type shuffled struct {
	Data
	runs, stride, offset int
}

func shuffle(data Data, seed uint64) shuffled {
	n, _ := data.Dims()
	s := shuffled{Data: data, runs: max(1, n/runRows)}
	s.offset, s.stride = rand.New(rand.NewPCG(seed, 0)).IntN(s.runs), int(float64(s.runs)/math.Phi)
	for gcd(s.stride, s.runs) != 1 {
		s.stride++
	}
	return s
}

func (s shuffled) ReadRows(dst []float64, first int) error {
	_, d := s.Dims()
	for len(dst) > 0 {
		run, within := first/runRows, first%runRows
		if run < s.runs { // an incomplete last run stays last
			run = (s.offset + run*s.stride) % s.runs
		}
		rows := min(runRows-within, len(dst)/d)
		if err := s.Data.ReadRows(dst[:rows*d], run*runRows+within); err != nil {
			return err
		}
		dst, first = dst[rows*d:], first+rows
	}
	return nil
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
