package dataset

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Header says whether a table's first row names its columns.
type Header int

// A header must be declared only if its names are numbers, such as years.
const (
	DetectHeader Header = iota
	HasHeader
	NoHeader
)

// Options choose what to read. The zero value reads every numeric column.
type Options struct {
	// Columns are the numeric columns to read, by name or by position from 1.
	// Case, spaces and punctuation matter only where they tell names apart.
	Columns []string
	// Text are columns to keep as text, such as a class. Gaps in them skip no row.
	Text []string
	// Header overrides the detection of a header.
	Header Header
	// Decimal, if '.' or ',', is the decimal mark. The other mark may then
	// group thousands, which is otherwise refused as ambiguous.
	Decimal rune
}

// A Reader streams the rows of a table in constant memory.
type Reader struct {
	lines     *lines
	csv       *csv.Reader
	layout    *layout
	notation  notation
	names     []string
	used      []int // positions of the numeric columns
	kept      []int // positions of the text columns
	firstLine int   // of the data
	notes     []string

	row           []float64
	cells         []string
	line, skipped int
}

// NewReader reads the head of a table from r and works out its layout.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	if o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',' {
		return nil, fmt.Errorf("the decimal mark is %q; it must be '.' or ','", o.Decimal)
	}
	lines := newLines(r)
	head, all, err := lines.readHead()
	if err != nil {
		return nil, err
	}
	l, err := detect(head, o)
	if err != nil {
		return nil, err
	}
	t := &Reader{lines: lines, csv: newCSV(all, l.separator), layout: l, names: l.names()}
	t.csv.ReuseRecord = true
	if err := t.choose(o); err != nil {
		return nil, err
	}
	t.row = make([]float64, len(t.used))

	t.notation = notation{decimal: o.Decimal, stated: true}
	if o.Decimal == 0 {
		var cells []string
		for _, j := range t.used {
			cells = append(cells, l.column(j)...)
		}
		t.notation = guessNotation(cells, l.separator)
	}
	if l.header != nil {
		t.firstLine = l.header.line + 1
	}
	if n := len(l.titles); n > 0 {
		t.firstLine = max(t.firstLine, l.titles[n-1].line+1)
		t.notes = append(t.notes, fmt.Sprintf("passed over %d rows above the data, from line %d: %.60q",
			n, l.titles[0].line, strings.Join(l.titles[0].cells, " ")))
	}
	l.rows = nil
	return t, nil
}

func (r *Reader) choose(o Options) (err error) {
	if r.kept, err = find(o.Text, r.names); err != nil {
		return err
	}
	if len(o.Columns) > 0 {
		r.used, err = find(o.Columns, r.names)
		return err
	}
	r.used, r.notes, err = r.layout.defaultColumns(r.names, r.kept)
	return err
}

// Read returns the next row that has no gap, or [io.EOF] after the last.
// The next call overwrites the row.
func (r *Reader) Read() ([]float64, error) {
	for {
		if err := r.next(); err != nil {
			return nil, err
		}
		complete := true
		for i, j := range r.used {
			v, err := r.notation.parse(r.cells[j])
			if err != nil && !errors.Is(err, errGap) {
				line, _ := r.csv.FieldPos(j)
				return nil, fmt.Errorf("line %d, column %d (%s): %.40q %w", line, j+1, r.names[j], r.cells[j], err)
			}
			r.row[i], complete = v, complete && err == nil
		}
		if complete {
			return r.row, nil
		}
		r.skipped++
	}
}

// next moves to the next row of data.
func (r *Reader) next() error {
	for {
		cells, err := r.csv.Read()
		r.lines.taken = 0
		if err == io.EOF {
			return err
		}
		if err != nil {
			malformed, ok := errors.AsType[*csv.ParseError](err)
			if !ok {
				return fmt.Errorf("after line %d: %w", r.line, err)
			}
			if malformed.Line < r.firstLine {
				continue
			}
			return err
		}
		r.line, _ = r.csv.FieldPos(0)
		if r.line < r.firstLine || isBlank(cells) {
			continue
		}
		if !r.layout.fits(cells) {
			return fmt.Errorf("line %d has %d fields where the table has %d: %.60q",
				r.line, len(cells), r.layout.width, strings.Join(cells, string(r.layout.separator)))
		}
		r.cells = cells
		return nil
	}
}

// Columns returns the names of the numeric columns. A column without a name
// is called column1, column2, … after its position.
func (r *Reader) Columns() []string { return pick(r.names, r.used) }

// Text returns the cells of the last row in the columns of [Options.Text].
func (r *Reader) Text() []string { return pick(r.cells, r.kept) }

// Line returns the line, counted from 1, on which the last row began.
func (r *Reader) Line() int { return r.line }

// Skipped returns how many rows have been skipped for a gap so far.
func (r *Reader) Skipped() int { return r.skipped }

// Notes tells which columns and title rows are left out.
func (r *Reader) Notes() []string { return slices.Clone(r.notes) }

func pick(cells []string, positions []int) []string {
	if len(cells) == 0 {
		return nil
	}
	picked := make([]string, len(positions))
	for i, j := range positions {
		picked[i] = strings.TrimSpace(cells[j])
	}
	return picked
}
