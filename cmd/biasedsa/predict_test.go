package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/emgmm/dataset"
)

// twoUnitNormals saves a model with the means (0, 0) and (2, 10).
func twoUnitNormals(t *testing.T) (path string) {
	unit := [][]float64{{1, 0}, {0, 1}}
	model := emgmm.Model{Columns: []string{"x", "y"}, Weights: []float64{0.5, 0.5},
		Means: [][]float64{{0, 0}, {2, 10}}, Covariances: [][][]float64{unit, unit}}
	path = filepath.Join(t.TempDir(), "model.json")
	if err := model.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPredictMatchesColumnsByName(t *testing.T) {
	filled, near := filepath.Join(t.TempDir(), "filled.csv"), 1/(1+math.Exp(-2))
	out, _, err := runCommand(t, strings.NewReader("Y;other;X\n10;7;2\n;8;0\n"), "predict", twoUnitNormals(t), "-", "--impute", filled)
	if err != nil {
		t.Fatal(err)
	}
	got, err := dataset.ReadAll(strings.NewReader(out), dataset.Options{Columns: []string{"line", "component", "probability", "log_density"}})
	want := [][]float64{{2, 1, 1, math.Log(0.5 / (2 * math.Pi))}, {3, 0, near, math.Log(0.5 / near / math.Sqrt(2*math.Pi))}}
	if err != nil || !floats.EqualApprox(got.Rows[0], want[0], 1e-9) || !floats.EqualApprox(got.Rows[1], want[1], 1e-9) {
		t.Errorf("got %q, %v; want %v", out, err, want)
	}
	if text := fileText(t, filled); !strings.Contains(text, "\n1.192029") { // 10·(1 − near)
		t.Errorf("the filled table is %q", text)
	}
}

func TestPredictRefuses(t *testing.T) {
	model := twoUnitNormals(t)
	for want, args := range map[string][]string{
		`no column is named "y"`:    {model, "-"},
		"the model has 2 columns":   {model, "-", "--columns", "x"},
		"would overwrite the input": {model, "-", "-o", model},
		"needs a MODEL and a FILE":  {model},
	} {
		out, _, err := runCommand(t, strings.NewReader("x,z\n1,2\n"), append([]string{"predict"}, args...)...)
		if !strings.Contains(fmt.Sprint(err), want) || out != "" {
			t.Errorf("%q: got %q and the error %v, want one with %q", args, out, err, want)
		}
	}
}
