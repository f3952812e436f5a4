package dataset

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A Table is a table held in memory.
type Table struct {
	Columns []string            // names of the numeric columns
	Rows    [][]float64         // the rows without a gap
	Text    map[string][]string // for each name in [Options.Text], one cell a row
	Skipped int                 // rows with a gap
	Notes   []string            // what was left out
}

// Load reads the table in a file.
func Load(path string, o Options) (*Table, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t, err := ReadAll(f, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// ReadAll reads a whole table from r.
func ReadAll(r io.Reader, o Options) (*Table, error) {
	rows, err := NewReader(r, o)
	if err != nil {
		return nil, err
	}
	t := &Table{Columns: rows.Columns(), Notes: rows.Notes(), Text: map[string][]string{}}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			t.Skipped = rows.Skipped()
			return t, nil
		}
		if err != nil {
			return nil, err
		}
		t.Rows = append(t.Rows, slices.Clone(row))
		for i, cell := range rows.Text() {
			t.Text[o.Text[i]] = append(t.Text[o.Text[i]], cell)
		}
	}
}

// Column returns a copy of the numeric column at position j, counted from 0.
func (t *Table) Column(j int) []float64 {
	column := make([]float64, len(t.Rows))
	for i, row := range t.Rows {
		column[i] = row[j]
	}
	return column
}
