package inline

import (
	"errors"
	"strings"

	"github.com/biasedsa/biasedsa/pkg/plotting"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// Audit is [sa.Audit] with a progress bar and the cell's [Context].
func Audit(p sa.Problem, region sa.Region, s sa.AuditSettings) *sa.Report {
	if s.Progress == nil {
		s.Progress = Progress("auditing")
	}
	return Must(sa.Audit(Context(), p, region, s))
}

// ShowAudit shows the summary of an audit, which leads with its verdict, then its
// checks as a table, and then [plotting.Audit] under the title, if the title is not
// empty and A1 was examined. A refuted check does not fail the cell.
func ShowAudit(title string, r *sa.Report) {
	if r == nil {
		fail(errors.New("inline: nil report"))
	}
	Printf("%s", strings.Join(r.Summary(), "\n"))
	t := NewTable("check", "verdict", "evidence", "witness η")
	for _, c := range r.Checks {
		verdict := cell{text: c.Verdict.String(), css: ";white-space:nowrap"}
		if c.Blocks {
			verdict.text += ": no bound"
		}
		switch {
		case c.Blocks || c.Verdict == sa.Refuted:
			verdict.css += ";color:#e5484d;font-weight:bold"
		case c.Verdict == sa.Unchecked:
			verdict.css += ";opacity:0.6"
		}
		var witness []string
		for _, eta := range c.Witness {
			const most = 8
			text := newCell(eta[:min(len(eta), most)]).text
			if len(eta) > most {
				text = strings.TrimSuffix(text, ")") + ", …)"
			}
			witness = append(witness, text)
		}
		t.rows = append(t.rows, []cell{{text: c.Name}, verdict, {text: c.Detail}, {text: strings.Join(witness, " and ")}})
	}
	t.Show()
	if title != "" && len(r.Frontier) > 0 {
		Show(plotting.Audit(title, r))
	}
}
