package sa_test

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

func TestCurveAsCSV(t *testing.T) {
	curve := sa.Curve{N: []int{1, 1000000, 2000000}, Rows: [][]float64{{1, 1.0 / 3, math.Inf(1)}, {3, 1.0 / 3, 0}}}
	var got strings.Builder
	const want = "n,mean,stderr,replicates\n1,2,1,2\n1000000,0.3333333333333333,0,2\n2000000,Inf,Inf,2\n"
	if err := curve.WriteCSV(&got); err != nil || got.String() != want {
		t.Errorf("got %q and error %v", got.String(), err)
	}
	wantError(t, sa.Curve{}.WriteCSV(io.Discard), "empty")
	reader, closed := io.Pipe()
	reader.Close()
	wantError(t, curve.WriteCSV(closed), "closed pipe")
}
