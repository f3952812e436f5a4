package dataset

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Table is a table held in memory.
type Table struct {
	Columns []string            // names of the numeric columns
	Rows    [][]float64         // the rows that were not skipped
	Weights []float64           // one a row, or nil without [Options.Weights]
	Text    map[string][]string // for each name in [Options.Text], one cell a row
	Skipped int                 // rows skipped for a gap
	Notes   []string            // what was left out, or looks doubtful
}

// Load reads the table in a file. If there is none, the error says where it was looked for.
func Load(path string, o Options) (*Table, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(path) {
		folder, _ := filepath.Abs(filepath.Dir(path))
		return nil, &fs.PathError{Op: "looking in " + folder + " for", Path: filepath.Base(path), Err: errors.Unwrap(err)}
	}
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
	t := &Table{Columns: rows.Columns(), Text: map[string][]string{}}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			t.Skipped, t.Notes = rows.Skipped(), rows.Notes()
			return t, nil
		}
		if err != nil {
			return nil, err
		}
		t.Rows = append(t.Rows, slices.Clone(row))
		if o.Weights != "" {
			t.Weights = append(t.Weights, rows.Weight())
		}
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
