package plotting

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/problems"
)

func TestAuditFigureDrawsOnlyWhatWasCredited(t *testing.T) {
	figure := func(p sa.Problem, region sa.Region) *Figure {
		report, err := sa.Audit(t.Context(), p, region, sa.AuditSettings{Effort: 0.125})
		if err != nil {
			t.Fatal(err)
		}
		return Audit("audit", report)
	}
	box, baird := sa.Box([]float64{-3}, []float64{3}), problems.Baird().Problem
	ring, _ := problems.Ring(0.3, 0.3, 1, 0)
	for want, f := range map[string]*Figure{
		"c₀ + c₁⟨∇V, h⟩, estimated; floor 2c₀; bound": figure(ring.Problem, box),
		"floor 2c₀": figure(baird, box),
	} {
		if got := strings.Join(slices.Concat(legendOf(t, f.panels[0]), legendOf(t, f.panels[1])), "; "); got != want {
			t.Errorf("the legends are %q, want %q", got, want)
		}
	}
	encoded(t, figure(ring.Problem, sa.Points([]float64{0, 0})), "svg")
	baird.V, baird.GradV = nil, nil
	if err := figure(baird, box).Encode(io.Discard, "svg"); err == nil || !strings.Contains(err.Error(), "needs V or GradV") {
		t.Errorf("without V the error is %v", err)
	}
}
