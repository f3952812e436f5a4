package pg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 30

// LoadMDP reads the file at path with [ReadMDP].
func LoadMDP(path string) (*MDP, error) { return load(path, parseMDP) }

// ReadMDP reads a Gymnasium table as JSON: {"P": …, "initial": […]}, where P maps
// state → action → list of [probability, next state, reward, terminated]. States
// and actions are numbered from 0, by the keys of an object or the places of a
// list. A bare P starts in state 0, with a warning. Python exports a table with
//
//	json.dump({"P": env.unwrapped.P, "initial": env.unwrapped.initial_state_distrib.tolist()},
//	          open("mdp.json", "w"), default=lambda o: o.item())
func ReadMDP(r io.Reader) (*MDP, error) {
	text, err := readJSON(r)
	if err != nil {
		return nil, err
	}
	return parseMDP(text)
}

// readJSON returns all of r as UTF-8, having checked its syntax.
func readJSON(r io.Reader) ([]byte, error) {
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("pg: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("pg: the file is over the limit of %d bytes", maxFileSize)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("pg: line 1, column 1: the file is empty")
	}
	var syntax *json.SyntaxError
	if errors.As(json.Unmarshal(text, new(struct{})), &syntax) {
		return nil, fmt.Errorf("pg: %s: not valid JSON: %w", place(text, int(syntax.Offset)-1), syntax)
	}
	return text, nil
}

// place names the position of the byte text[offset].
func place(text []byte, offset int) string {
	before := text[:max(0, offset)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", 1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(line))
}

// tableReader walks valid JSON in order, which lets it place its errors and
// notice repeated keys.
type tableReader struct {
	text     []byte
	dec      *json.Decoder
	table    [][][]Outcome
	actions  int
	initial  []float64
	padded   bool // initial was an object, which may leave out states
	warnings []string
}

func parseMDP(text []byte) (*MDP, error) {
	r := &tableReader{text: text, dec: json.NewDecoder(bytes.NewReader(text))}
	if err := r.readFile(); err != nil {
		return nil, err
	}
	if r.initial == nil {
		r.warnings = append(r.warnings, `the file has no "initial" law, so every episode starts in state 0`)
	}
	if r.padded {
		r.initial = grow(r.initial, len(r.table))
	}
	m, err := NewMDP(r.table, r.initial)
	if err != nil {
		return nil, err
	}
	m.warnings = r.warnings
	return m, nil
}

// grow pads s with zeros to at least length n.
func grow[T any](s []T, n int) []T { return append(s, make([]T, max(0, n-len(s)))...) }

// ahead returns the offset of the next value.
func (r *tableReader) ahead() int {
	return len(r.text) - len(bytes.TrimLeft(r.text[r.dec.InputOffset():], " \t\r\n,:"))
}

func (r *tableReader) errorAt(offset int, format string, args ...any) error {
	return fmt.Errorf("pg: %s: %s", place(r.text, offset), fmt.Sprintf(format, args...))
}

// members calls read at each member of an object or list; null has none.
func (r *tableReader) members(what string, read func(key string, at int) error) error {
	at := r.ahead()
	open, err := r.dec.Token()
	if _, ok := open.(json.Delim); !ok {
		if open == nil && err == nil {
			return nil
		}
		return r.errorAt(at, "expected an object or a list of %ss, found %.40s", what, r.text[at:max(at, int(r.dec.InputOffset()))])
	}
	for i := 0; r.dec.More(); i++ {
		key, at := strconv.Itoa(i), r.ahead()
		if open == json.Delim('{') {
			token, err := r.dec.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
		}
		if err := read(key, at); err != nil {
			return err
		}
	}
	_, err = r.dec.Token()
	return err
}

// numbered is like members, for distinct keys that count from 0.
func (r *tableReader) numbered(what string, read func(i int) error) error {
	seen := map[int]bool{}
	return r.members(what, func(key string, at int) error {
		i, err := strconv.Atoi(key)
		switch {
		case err != nil || i < 0 || i >= maxPairs:
			return r.errorAt(at, "%s %.40q is not a whole number from 0 to %d", what, key, maxPairs-1)
		case seen[i]:
			return r.errorAt(at, "%s %d appears twice", what, i)
		}
		seen[i] = true
		return read(i)
	})
}

// isBare reports whether the file is P alone: a list, or an object whose first key is a number.
func (r *tableReader) isBare() bool {
	dec := json.NewDecoder(bytes.NewReader(r.text))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return true
	}
	token, _ := dec.Token()
	key, _ := token.(string)
	_, err := strconv.Atoi(key)
	return err == nil
}

func (r *tableReader) readFile() error {
	if r.isBare() {
		return r.readTable()
	}
	seen := map[string]bool{}
	err := r.members("field", func(key string, at int) error {
		name := strings.ToLower(key)
		if seen[name] {
			return r.errorAt(at, "%.40q appears twice", key)
		}
		seen[name] = true
		switch name {
		case "p":
			return r.readTable()
		case "initial":
			return r.readInitial()
		}
		r.warnings = append(r.warnings, fmt.Sprintf("the field %.40q is ignored", key))
		return r.dec.Decode(new(json.RawMessage))
	})
	if err == nil && !seen["p"] {
		return r.errorAt(0, `found no table: expected {"P": …, "initial": […]}, or P alone with states numbered from 0`)
	}
	return err
}

func (r *tableReader) readTable() error {
	return r.numbered("state", func(s int) error {
		r.table = grow(r.table, s+1)
		return r.numbered("action", func(a int) error {
			r.actions = max(r.actions, a+1)
			if err := checkSize(len(r.table), r.actions); err != nil {
				return err
			}
			r.table[s] = grow(r.table[s], a+1)
			return r.members("outcome", func(string, int) error {
				at := r.ahead()
				var fields []any
				err := r.dec.Decode(&fields)
				outcome, ok := newOutcome(fields)
				if err != nil || !ok {
					return r.errorAt(at, "state %d, action %d: expected a list of [probability, next state, reward, terminated], found the item %.60s",
						s, a, bytes.Join(bytes.Fields(r.text[at:r.dec.InputOffset()]), []byte(" ")))
				}
				r.table[s][a] = append(r.table[s][a], outcome)
				return nil
			})
		})
	})
}

// newOutcome reads [probability, next state, reward, terminated]. The last may be
// left out, or be 0 or 1.
func newOutcome(fields []any) (o Outcome, ok bool) {
	if len(fields) != 3 && len(fields) != 4 {
		return o, false
	}
	var numbers [3]float64
	for i := range numbers {
		if numbers[i], ok = fields[i].(float64); !ok {
			return o, false
		}
	}
	o = Outcome{Probability: numbers[0], Next: int(numbers[1]), Reward: numbers[2]}
	if len(fields) == 4 {
		o.Terminated = fields[3] == true || fields[3] == 1.0
		ok = o.Terminated || fields[3] == false || fields[3] == 0.0
	}
	return o, ok && numbers[1] == math.Trunc(numbers[1]) && math.Abs(numbers[1]) <= math.MaxInt32
}

func (r *tableReader) readInitial() error {
	first := r.text[r.ahead()]
	if r.padded = first == '{'; first != 'n' {
		r.initial = []float64{}
	}
	return r.numbered("initial state", func(s int) error {
		at := r.ahead()
		r.initial = grow(r.initial, s+1)
		if err := r.dec.Decode(&r.initial[s]); err != nil {
			return r.errorAt(at, "the initial probability of state %d is not a number", s)
		}
		return nil
	})
}
