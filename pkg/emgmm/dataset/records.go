package dataset

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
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

func newLines(r io.Reader, encodingName string) (l *lines, err error) {
	charset := encoding.Nop
	if encodingName != "" {
		if charset, err = htmlindex.Get(encodingName); err != nil {
			return nil, fmt.Errorf("the encoding %q is unknown; some known ones are utf-8, windows-1252, latin1, macintosh, shift_jis, gbk and utf-16le", encodingName)
		}
	}
	decoded := transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(charset.NewDecoder()))
	return &lines{text: bufio.NewReader(decoded)}, nil
}

const encodingHint = "has bytes that do not decode: name the file's encoding with --encoding (Options.Encoding), such as windows-1252 for Excel on Windows"

// isGarbled reports whether text has bytes that are not UTF-8, or that a decoder has replaced.
func isGarbled(text string) bool { return strings.ContainsRune(text, utf8.RuneError) }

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

// readHead returns the first lines of l, and a reader of the rest.
func (l *lines) readHead() (head []byte, rest *bufio.Reader, err error) {
	rest = bufio.NewReader(l)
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
	return head, rest, nil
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

// A scanner reads the records of a table's data.
type scanner struct {
	text   *bufio.Reader
	csv    *csv.Reader // of the same text
	cells  []string
	passed int // lines that csv has not seen
	line   int // the last that has been read
}

func newScanner(r io.Reader, separator rune) *scanner {
	s := &scanner{text: bufio.NewReaderSize(r, bufferBytes)}
	s.csv = newCSV(s.text, separator)
	s.csv.ReuseRecord, s.csv.LazyQuotes = true, true
	return s
}

// scan returns the next record, which the next call overwrites. A line that
// has no quote is split here, in under half the time that encoding/csv takes.
func (s *scanner) scan() (r record, multiline bool, err error) {
	if line, whole := s.peekLine(); whole && s.csv.Comma != ' ' && bytes.IndexByte(line, '"') < 0 {
		text, from, separator := string(bytes.TrimSuffix(line, []byte("\r"))), 0, byte(s.csv.Comma)
		s.cells = s.cells[:0]
		for i := range len(text) {
			if text[i] == separator {
				s.cells, from = append(s.cells, text[from:i]), i+1
			} else if text[i] == ' ' && i == from && s.csv.TrimLeadingSpace {
				from++
			}
		}
		s.cells, s.passed, s.line = append(s.cells, text[from:]), s.passed+1, s.line+1
		if _, err = s.text.Discard(len(line) + 1); text == "" {
			return record{line: s.line}, false, err
		}
		return record{line: s.line, cells: s.cells}, false, err
	}
	cells, err := s.csv.Read()
	if err != nil {
		return r, false, err
	}
	first, _ := s.csv.FieldPos(0)
	last, _ := s.csv.FieldPos(len(cells) - 1)
	last += strings.Count(cells[len(cells)-1], "\n")
	s.line = s.passed + last
	return record{line: s.passed + first, cells: cells}, last > first, nil
}

// peekLine returns the next line, if it has an end and fits the buffer. Errors come back when csv reads.
func (s *scanner) peekLine() (line []byte, whole bool) {
	for n := s.text.Buffered(); ; n = max(n+1, s.text.Buffered()) {
		buffered, err := s.text.Peek(n)
		if line, _, whole = bytes.Cut(buffered, newline); whole || err != nil {
			return line, whole
		}
	}
}

// A record is a row of a table.
type record struct {
	line  int
	end   int // in the head's bytes
	cells []string
}

// split returns the rows of head that are not empty. A row whose quotes do not
// pair up ends with its line, so that it hides no other.
func split(head []byte, separator rune) []record {
	var records []record
	c, base := newCSV(bytes.NewReader(head), separator), 0
	for line, from := 1, 0; from < len(head); {
		if head[from] == '\n' || head[from] == '\r' { // an empty line, which c passes over
			line, from = line+bytes.Count(head[from:from+1], newline), from+1
			continue
		}
		cells, err := c.Read()
		end := base + int(c.InputOffset())
		if err != nil {
			text, _, _ := bytes.Cut(head[from:], newline)
			end = min(from+len(text)+1, len(head))
			if errors.Is(err, csv.ErrQuote) { // one that opens a cell
				text = bytes.ReplaceAll(text, []byte(`"`), nil)
			}
			lazy := newCSV(bytes.NewReader(text), separator)
			lazy.LazyQuotes = true
			cells, _ = lazy.Read() // lazy quotes refuse nothing
			c, base = newCSV(bytes.NewReader(head[end:]), separator), end
		}
		if !isBlank(cells) {
			if last := len(cells) - 1; separator == ' ' && cells[last] == "" {
				cells = cells[:last]
			}
			records = append(records, record{line, end, cells})
		}
		line, from = line+bytes.Count(head[from:end], newline), end
	}
	return records
}

var newline = []byte("\n")
