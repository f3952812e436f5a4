package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// noSeparator reads each line as one field.
const noSeparator = '\x1f'

// A layout is one way to read the head of a table.
type layout struct {
	separator rune
	width     int      // fields in a row
	numeric   []bool   // by column: most of its values are numbers
	header    *record  // nil if there is none
	titles    []record // other rows above the data
	top       int      // bytes that the header and the titles take
	rows      []record
	digits    int // in the numbers of well-formed rows
}

// detect returns the layout under which head holds the most numbers.
func detect(head []byte, o Options) (*layout, error) {
	if len(bytes.TrimSpace(head)) == 0 {
		return nil, errors.New("the table is empty")
	}
	if err := checkFormat(head); err != nil {
		return nil, err
	}
	single := newLayout(head, noSeparator, o.Header)
	best := single
	for _, separator := range ",;\t| " {
		if !bytes.ContainsRune(head, separator) {
			continue
		}
		l := newLayout(head, separator, o.Header)
		if l.width > 1 && l.score() > 0 && (best == single || l.score() > best.score()) {
			best = l
		}
	}
	// 1,5 is one number only if the user, or a header of one name, says so.
	if best.separator == ',' && best.width == 2 && single.digits >= best.digits {
		if h := single.header; o.Decimal == ',' || h != nil && !strings.Contains(h.cells[0], ",") {
			best = single
		}
	}
	switch {
	case best.width > maxColumns:
		return nil, fmt.Errorf("the table has %d columns; the limit is %d", best.width, maxColumns)
	case best.digits == 0 && bytes.IndexByte(head, 0) >= 0:
		return nil, errors.New("this is not text in UTF-8: if it is text, name its encoding with --encoding (Options.Encoding), such as utf-16le")
	case best.digits == 0 && len(best.rows) == 1:
		return nil, errors.New("the table has a header but no rows")
	case best.digits == 0 || len(best.rows) == 0:
		first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
		return nil, fmt.Errorf("no column of numbers found in the table that begins %.80q", first)
	}
	return best, nil
}

func (l *layout) score() int {
	if l.header != nil {
		return 2 * l.digits // a header of the same width confirms the separator
	}
	return l.digits
}

func newLayout(head []byte, separator rune, header Header) *layout {
	l := &layout{separator: separator, rows: split(head, separator)}
	l.findWidth()
	l.findNumeric()
	if l.digits > 0 {
		l.findHeader(header)
	}
	return l
}

// findWidth takes the commonest width of the rows that hold a number, less
// the empty fields that separators at the ends of all lines leave.
func (l *layout) findWidth() {
	count := map[int]int{}
	for _, r := range l.rows {
		if w := len(r.cells); slices.ContainsFunc(r.cells, isNumber) {
			if count[w]++; count[w] > count[l.width] || count[w] == count[l.width] && w > l.width {
				l.width = w
			}
		}
	}
	filled := 0
	for _, r := range l.rows {
		for w := min(len(r.cells), l.width); w > filled; w-- {
			if !isBlank(r.cells[w-1 : w]) {
				filled = w
			}
		}
	}
	l.width = filled
}

// fits reports whether cells has the table's width, apart from empty fields.
func (l *layout) fits(cells []string) bool {
	return len(cells) >= l.width && isBlank(cells[l.width:])
}

func (l *layout) findNumeric() {
	numbers, texts := make([]int, l.width), make([]int, l.width)
	for _, r := range l.rows {
		if !l.fits(r.cells) || l.digits == 0 && !slices.ContainsFunc(r.cells, isNumber) {
			continue
		}
		for j, cell := range r.cells[:l.width] {
			if isNumber(cell) {
				numbers[j]++
				l.digits += len(strings.Trim(cell, " ")) - strings.Count(cell, ",")
			} else if !isGap(cell) {
				texts[j]++
			}
		}
	}
	l.numeric = make([]bool, l.width)
	for j := range l.numeric {
		l.numeric[j] = numbers[j] > 0 && numbers[j] >= texts[j]
	}
}

// count returns how many of the numeric columns of cells pass test.
func (l *layout) count(cells []string, test func(string) bool) (n int) {
	for j, cell := range cells[:min(len(cells), l.width)] {
		if l.numeric[j] && test(cell) {
			n++
		}
	}
	return n
}

// findHeader splits the rows into titles, header and data. Of several rows of
// names (groups above, units below) the header has the most distinct ones.
func (l *layout) findHeader(header Header) {
	first, most := 0, 0 // the first row of data; distinct names in the header
	for i, r := range l.rows {
		numbers := l.count(r.cells, isNumber)
		if l.fits(r.cells) && numbers == l.count(r.cells, func(string) bool { return true }) {
			break
		}
		names := l.asNames(r.cells)
		switch {
		case header != NoHeader && names != nil && l.count(names, isText) > l.count(names, isNumber):
			if n := len(slices.Compact(slices.Sorted(slices.Values(names)))); n >= most {
				l.header, most = &record{r.line, r.end, names}, n
			}
			first = i + 1
		case i == first && l.header == nil && !l.fits(r.cells) && !slices.ContainsFunc(r.cells, isNumber):
			first++
		}
	}
	if l.header == nil && first < len(l.rows) && l.fits(l.rows[first].cells) &&
		(header == HasHeader || header == DetectHeader && l.numbered(first)) {
		l.header = &l.rows[first]
		first++
	}
	if first > 0 {
		l.top = l.rows[first-1].end
	}
	l.titles = slices.DeleteFunc(slices.Clone(l.rows[:first]), func(r record) bool {
		return l.header != nil && r.line == l.header.line
	})
	l.rows = l.rows[first:]
}

// asNames returns cells as one name a column, or nil if their number is wrong.
func (l *layout) asNames(cells []string) []string {
	cells = slices.Clone(cells)
	if cells[0] == "#" && len(cells) > l.width { // NumPy's savetxt
		cells = cells[1:]
	}
	cells[0] = strings.TrimPrefix(cells[0], "# ")
	switch {
	case l.fits(cells):
		return cells[:l.width]
	case len(cells) == l.width-1 && l.startsWithRowNames(): // R's write.table
		return append([]string{""}, cells...)
	}
	return nil
}

// startsWithRowNames reports whether the first column could name the rows:
// it holds text or whole numbers, and never repeats itself.
func (l *layout) startsWithRowNames() bool {
	seen := map[string]bool{}
	for _, r := range l.rows {
		if name := r.cells[0]; l.fits(r.cells) {
			if _, err := strconv.ParseUint(name, 10, 64); seen[name] || err != nil && isNumber(name) {
				return false
			}
			seen[name] = true
		}
	}
	return true
}

// numbered reports whether row i is the header 0, 1, 2, … that pandas gives
// unnamed columns, rather than data that happen to begin so.
func (l *layout) numbered(i int) bool {
	names := l.rows[i].cells[:l.width]
	indexed := names[0] == ""
	if indexed {
		names = names[1:]
	}
	for j, name := range names {
		if name != strconv.Itoa(j) {
			return false
		}
	}
	rest := l.rows[i+1:]
	return len(rest) > 0 && (indexed || len(names) > 1 && !slices.ContainsFunc(rest, func(r record) bool {
		return !strings.ContainsAny(strings.Join(r.cells, ""), ".,")
	}))
}

// checkQuotes refuses a record in which a stray quote has swallowed rows: most
// of its lines, and at least two, would be rows of the table without it.
func (l *layout) checkQuotes(r record) error {
	j := slices.IndexFunc(r.cells, func(cell string) bool { return strings.Contains(cell, "\n") })
	if j < 0 {
		return nil
	}
	lines, rows := 0, 0
	for line := range strings.Lines(strings.Join(r.cells, string(l.separator))) {
		cells := strings.Split(line, string(l.separator))
		if l.separator == ' ' {
			cells = strings.Fields(line)
		}
		if isBlank(cells) {
			continue
		}
		if lines++; len(cells) >= l.width && l.count(cells, isNumber) > l.count(cells, isText) {
			rows++
		}
	}
	if rows < 2 || 2*rows <= lines {
		return nil
	}
	text, _, _ := strings.Cut(r.cells[j], "\n")
	return fmt.Errorf(`line %d, column %d: the quote before %.40q is not closed on its line, and hides the rows that follow; remove it, or write it as "" inside a quoted cell`,
		r.line, j+1, text)
}

// column returns the cells of column j in the head.
func (l *layout) column(j int) []string { return l.columns([]int{j}) }

// columns returns the cells of several columns in the head.
func (l *layout) columns(positions []int) []string {
	cells := make([]string, 0, len(l.rows)*len(positions))
	for _, r := range l.rows {
		if l.fits(r.cells) {
			for _, j := range positions {
				cells = append(cells, r.cells[j])
			}
		}
	}
	return cells
}
