package lanes_test

import (
	"fmt"

	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// Three lanes each hold a point of the plane: (3, 4), (0, 1) and (5, 12).
func Example() {
	eta := lanes.Block{Data: []float64{3, 0, 5, 4, 1, 12}, Width: 3}
	norm := make([]float64, eta.Width)
	lanes.Dot(norm, eta, eta)
	lanes.Sqrt(norm, norm)
	fmt.Println(eta.Row(0), eta.Row(1), norm)
	// Output: [3 0 5] [4 1 12] [5 1 13]
}

// Each lane picks its own row of a data set.
func ExampleGather() {
	data := []float64{
		10, 11,
		20, 21,
	}
	picked := lanes.Block{Data: make([]float64, 2*3), Width: 3}
	lanes.Gather(picked, data, []float64{1, 0, 1})
	fmt.Println(picked.Row(0), picked.Row(1))
	// Output: [20 10 20] [21 11 21]
}
