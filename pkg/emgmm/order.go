package emgmm

import "gonum.org/v1/gonum/stat/distuv"

const (
	orderBlock = 512 // consecutive rows that an orderTest averages
	clip       = 6   // the largest |z| that it sees
)

// An orderTest detects rows that are sorted or drift. It is an analysis of
// variance between blocks of rows, of each column and of its square. Columns
// are standardized and clipped, so that outliers neither trigger nor blind it.
type orderTest struct {
	Rows    int       `json:"rows"`
	Block   []float64 `json:"block"`   // sums over the current block
	Sum     []float64 `json:"sum"`     // of the finished blocks' sums
	Between []float64 `json:"between"` // of their squares
	Squares []float64 `json:"squares"` // over all rows
}

func newOrderTest(d int) orderTest {
	return orderTest{0, make([]float64, 2*d), make([]float64, 2*d), make([]float64, 2*d), make([]float64, 2*d)}
}

func (t *orderTest) add(f *family, rows flat) {
	n, _ := rows.Dims()
	for i := range n {
		for j, x := range rows.row(i) {
			z := min(clip, max(-clip, (x-f.Centre[j])/f.Scale[j]))
			t.Block[2*j] += z
			t.Block[2*j+1] += z * z
			t.Squares[2*j] += z * z
			t.Squares[2*j+1] += z * z * z * z
		}
		if t.Rows++; t.Rows%orderBlock == 0 {
			for j, sum := range t.Block {
				t.Sum[j] += sum
				t.Between[j] += sum * sum
			}
			clear(t.Block)
		}
	}
}

// drifting returns the column whose blocks differ most, if they differ by more
// than independent rows would once in 10⁹ times.
func (t *orderTest) drifting() (column int, found bool) {
	blocks, rows := float64(t.Rows/orderBlock), float64(t.Rows)
	if blocks < 4 {
		return 0, false
	}
	worst := 0.0
	for j, sum := range t.Sum {
		mean := (sum + t.Block[j]) / rows
		// The χ² law needs the variance to come from many rows, not a few rare values.
		variance := max(t.Squares[j]/rows-mean*mean, 0.01+10*clip*clip*clip*clip/rows/orderBlock)
		if chiSquared := (t.Between[j] - sum*sum/blocks) / orderBlock / variance; chiSquared > worst {
			column, worst = j/2, chiSquared
		}
	}
	return column, distuv.ChiSquared{K: blocks - 1}.Survival(worst) < 1e-9
}
