package inline

import (
	"strings"
	"testing"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/problems"
)

func init() {
	cells["audit"] = func() {
		p, box := Must(problems.NonConvexSGD(9, 1)).Problem, sa.Box([]float64{-3}, []float64{3})
		settings := sa.AuditSettings{Claims: sa.Claims{"L": 1}, Effort: 0.125}
		ShowAudit("SGD", Must(sa.Audit(Context(), p, box, settings)))
		p.V, p.GradV = nil, nil
		ShowAudit("no figure", Must(sa.Audit(Context(), p, box, settings)))
	}
}

func TestAuditShowsAsTableSummaryAndFigure(t *testing.T) {
	k := runCell(t, "audit", nil)
	k.expect(t, 0, "check", "The noise", "Figure: SGD", "check", "The noise")
	for i, words := range [][]string{{"refuted", "L = 1 is too small", ", …) and ("}, {"(estimated constants)"}} {
		for _, want := range words {
			if text := plainText(k.outputs[i]); !strings.Contains(text, want) {
				t.Errorf("want %q in\n%s", want, text)
			}
		}
	}
}
