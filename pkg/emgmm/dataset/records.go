package dataset

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxColumns  = 10_000
	maxRowBytes = 1 << 20
	headLines   = 1000
	headBytes   = 4 << 20
	bufferBytes = 64 << 10
)

var errLongRow = errors.New("a row is longer than the limit of 1 MiB; is a quote left open, or is this not a text table?")

// lines passes on text whose lines end in LF or CRLF. It fails once a row has
// taken too many bytes, since encoding/csv would buffer a row of any length.
type lines struct {
	text  *bufio.Reader
	taken int // bytes since the last complete row
}

func newLines(r io.Reader) *lines {
	decoded := transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(transform.Nop))
	return &lines{text: bufio.NewReader(decoded)}
}

func (l *lines) Read(p []byte) (int, error) {
	if l.taken > maxRowBytes {
		return 0, errLongRow
	}
	n, err := l.text.Read(p)
	l.taken += n
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return n, err
		}
		next := rest[i+1:]
		if len(next) == 0 {
			next, _ = l.text.Peek(1) // an error comes back on the next read
		}
		if len(next) == 0 || next[0] != '\n' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}

// readHead returns the first lines of l, and a reader of all its text.
func (l *lines) readHead() (head []byte, all io.Reader, err error) {
	rest := bufio.NewReader(l)
	for n := 0; n < headLines && len(head) < headBytes; n++ {
		line, err := rest.ReadBytes('\n')
		head = append(head, line...)
		l.taken = 0
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return head, io.MultiReader(bytes.NewReader(head), rest), nil
}

// blanks turns tabs into spaces, for tables aligned with both.
type blanks struct{ io.Reader }

func (b blanks) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\t' {
			p[i] = ' '
		}
	}
	return n, err
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	if separator == ' ' {
		r = blanks{r}
	}
	c := csv.NewReader(r)
	c.Comma = separator
	c.FieldsPerRecord = -1
	c.TrimLeadingSpace = separator != '\t' // it would swallow empty fields
	return c
}

// A record is a row of the head of a table.
type record struct {
	line  int
	cells []string
}

// split returns the rows of head that are well formed and not empty.
func split(head []byte, separator rune) []record {
	var records []record
	c := newCSV(bytes.NewReader(head), separator)
	for {
		cells, err := c.Read()
		if err == io.EOF {
			return records
		}
		if err != nil || isBlank(cells) {
			continue
		}
		if last := len(cells) - 1; separator == ' ' && cells[last] == "" {
			cells = cells[:last]
		}
		line, _ := c.FieldPos(0)
		records = append(records, record{line, cells})
	}
}
