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

func TestAuditShowsAsSummaryTableAndFigure(t *testing.T) {
	k := runCell(t, "audit", nil)
	k.expect(t, 0, "A claim fails", "check", "Figure: SGD", "No bound", "check")
	for i, words := range [][]string{{"L = 1 is too small", "(estimated constants)"}, {"refuted", ", …) and ("}} {
		for _, want := range words {
			if text := plainText(k.outputs[i]); !strings.Contains(text, want) {
				t.Errorf("want %q in\n%s", want, text)
			}
		}
	}
}
