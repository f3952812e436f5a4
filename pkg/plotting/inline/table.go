package inline

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A Table collects rows to show. Its text is never read as HTML or LaTeX.
type Table struct {
	header []string
	rows   [][]cell
	mark   string // an attribute by which a page's style knows the kind of table
}

type cell struct {
	text    string
	numeric bool
	css     string
}

// NewTable returns an empty table with the given column headings.
func NewTable(header ...string) *Table { return &Table{header: slices.Clone(header)} }

// Row adds a row, with one value a column. A float64 or []float64 shows four
// significant digits, an [sa.Estimate] its value ± its standard error, nil
// nothing, and any other value what [fmt.Sprint] makes of it.
func (t *Table) Row(values ...any) *Table {
	if len(values) != len(t.header) {
		fail(fmt.Errorf("inline: row %d has %d values, but the table has %d columns", len(t.rows)+1, len(values), len(t.header)))
	}
	row := make([]cell, len(values))
	for i, v := range values {
		row[i] = newCell(v)
	}
	t.rows = append(t.rows, row)
	return t
}

// Show shows the table.
func (t *Table) Show() { send(t.output()) }

func (t *Table) output() *protocol.DisplayData {
	return &protocol.DisplayData{Data: content{protocol.MIMETextHTML: t.html(), protocol.MIMETextPlain: t.String()}}
}

// String returns the table as aligned plain text.
func (t *Table) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	line := func(text func(column int) string) {
		fields := make([]string, len(t.header))
		for j := range fields {
			fields[j] = strings.Join(strings.Fields(text(j)), " ")
		}
		fmt.Fprintln(w, strings.Join(fields, "\t"))
	}
	line(func(j int) string { return t.header[j] })
	for _, row := range t.rows {
		line(func(j int) string { return row[j].text })
	}
	_ = w.Flush() // a strings.Builder takes every write
	return strings.TrimSuffix(b.String(), "\n")
}

// noMath keeps MathJax 2 and 3 from typesetting text between dollar signs.
const noMath = `class="tex2jax_ignore mathjax_ignore"`

// html sets no colours of its own, so that the table follows the page's theme.
func (t *Table) html() string {
	var b strings.Builder
	align := make([]string, len(t.header))
	b.WriteString(`<table ` + noMath + t.mark + ` style="margin-left:0;table-layout:auto"><thead><tr>`)
	for j, heading := range t.header {
		align[j] = "text-align:left"
		if slices.ContainsFunc(t.rows, func(row []cell) bool { return row[j].numeric }) {
			align[j] = "text-align:right"
		}
		fmt.Fprintf(&b, `<th style="%s">%s</th>`, align[j], html.EscapeString(heading))
	}
	b.WriteString("</tr></thead><tbody>\n")
	for _, row := range t.rows {
		b.WriteString("<tr>")
		for j, c := range row {
			if c.numeric {
				c.css += ";white-space:nowrap"
			}
			fmt.Fprintf(&b, `<td style="%s%s">%s</td>`, align[j], c.css, html.EscapeString(c.text))
		}
		b.WriteString("</tr>\n")
	}
	b.WriteString("</tbody></table>")
	return b.String()
}

func newCell(value any) cell {
	switch v := value.(type) {
	case nil:
		return cell{}
	case int, int64, uint64:
		return cell{text: fmt.Sprint(v), numeric: true}
	case float64:
		return cell{text: number(v, 4), numeric: true}
	case sa.Estimate:
		return cell{text: estimate(v, 4), numeric: true}
	case []float64:
		texts := make([]string, len(v))
		for i := range v {
			texts[i] = number(v[i], 4)
		}
		return cell{text: "(" + strings.Join(texts, ", ") + ")"}
	}
	return cell{text: fmt.Sprint(value)}
}

// number writes v to the given significant digits, and whole up to a million.
func number(v float64, digits int) string {
	if size := math.Abs(v); size >= 1 && size < 1e6 {
		digits = max(digits, int(math.Log10(size))+1)
	}
	return strconv.FormatFloat(v, 'g', digits, 64)
}

func estimate(e sa.Estimate, digits int) string {
	if e.StdErr == 0 || math.IsInf(e.Value, 0) {
		return number(e.Value, digits)
	}
	return number(e.Value, digits) + " ± " + number(e.StdErr, 2)
}
