package emgmm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// A header opens every file that this package writes.
type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

var (
	modelHeader  = header{"biasedsa/mixture", 1}
	streamHeader = header{"biasedsa/mixture-stream", 1}
)

type modelFile struct {
	header
	*Model
}

// Save writes the model as JSON, atomically.
func (m *Model) Save(path string) error {
	if _, err := m.parts(); err != nil {
		return err
	}
	return save(path, modelFile{modelHeader, m})
}

// LoadModel reads a model that [Model.Save] wrote.
func LoadModel(path string) (*Model, error) {
	file := modelFile{Model: new(Model)}
	if err := load(path, modelHeader, &file); err != nil {
		return nil, err
	}
	if _, err := file.parts(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file.Model, nil
}

type streamFile struct {
	header
	K          int        `json:"k"`
	Covariance Covariance `json:"covariance"`
	Columns    []string   `json:"columns,omitempty"`
	Ridge      float64    `json:"ridge"`
	Starts     int        `json:"starts"`
	StartRows  int        `json:"start_rows"`
	Batch      int        `json:"batch"`
	Seed       uint64     `json:"seed,string"`
	Gamma      []float64  `json:"gamma,omitempty"` // see probe

	Rows    int          `json:"rows"`
	D       int          `json:"d"`
	Pending []float64    `json:"pending"`
	Started *startedFile `json:"started,omitempty"`
}

type startedFile struct {
	Centre []float64 `json:"centre"`
	Scale  []float64 `json:"scale"`
	Whole  []float64 `json:"whole"`
	First  []float64 `json:"first"`
	iterate
	Order orderTest `json:"order"`
}

// probe samples a schedule, which cannot be saved, so that another is noticed.
func probe(gamma sa.Schedule) []float64 {
	if gamma == nil {
		return nil
	}
	return []float64{gamma(1), gamma(10), gamma(1000)}
}

// Save writes the fit in progress as JSON, atomically. The file includes the
// rows that the stream still holds.
func (s *Stream) Save(path string) error {
	o := s.settings
	file := streamFile{
		header: streamHeader, K: o.K, Covariance: o.Covariance, Columns: o.Columns, Ridge: o.Ridge,
		Starts: o.Starts, StartRows: o.StartRows, Batch: o.Batch, Seed: o.Seed, Gamma: probe(o.Gamma),
		Rows: s.rows, D: s.pending.d, Pending: s.pending.values,
	}
	if s.em != nil {
		file.Started = &startedFile{s.whole.Centre, s.whole.Scale, s.whole.stats, s.first.stats, s.em.iterate, s.order}
	}
	return save(path, file)
}

// LoadStream resumes a stream that [Stream.Save] wrote, which then gives the
// bits it would have given. A function cannot be saved, so pass the stream's
// Settings.Gamma again: nil if it had the default.
func LoadStream(path string, gamma sa.Schedule) (*Stream, error) {
	var file streamFile
	if err := load(path, streamHeader, &file); err != nil {
		return nil, err
	}
	s, err := file.stream(gamma)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

var errDamaged = errors.New("emgmm: the stream's sizes do not agree with each other; the file is damaged")

func (f *streamFile) stream(gamma sa.Schedule) (*Stream, error) {
	if given := probe(gamma); !floats.EqualApprox(given, f.Gamma, 1e-12) {
		return nil, fmt.Errorf("emgmm: steps 1, 10 and 1000 were %v, but the schedule given has %v; pass the stream's own (none for the default)", f.Gamma, given)
	}
	s, err := NewStream(Settings{
		K: f.K, Covariance: f.Covariance, Columns: f.Columns, Ridge: f.Ridge,
		Starts: f.Starts, StartRows: f.StartRows, Batch: f.Batch, Seed: f.Seed, Gamma: gamma,
	})
	if err != nil || f.Rows == 0 {
		return s, err
	}
	if s.settings, err = s.settings.complete(f.D, streamBatch); err != nil {
		return nil, err
	}
	s.rows, s.pending = f.Rows, flat{f.Pending, f.D}
	at := f.Started
	if at == nil {
		if len(f.Pending) != f.Rows*f.D {
			return nil, errDamaged
		}
		return s, nil
	}

	family := &family{f.Covariance, at.Centre, at.Scale, s.settings.Ridge}
	d, p, o := f.D, features(f.Covariance, f.D), orderValues(f.D)
	lengths := []int{
		len(at.Centre), len(at.Scale), len(at.Whole), len(at.First), len(at.Stats), len(at.Average), len(f.Pending),
		len(at.Order.Block), len(at.Order.Sum), len(at.Order.Between), len(at.Order.Squares),
	}
	if !slices.Equal(lengths, []int{d, d, p, f.K * p, f.K * p, f.K * p, (f.Rows - at.Seen) * d, o, o, o, o}) ||
		min(at.Start, at.Seen) < 1 || at.Steps < 0 || f.Rows-at.Seen >= s.settings.Batch {
		return nil, errDamaged
	}
	current := family.newMixture(f.K)
	s.whole, s.order = &solution{mixture: family.newMixture(1), stats: at.Whole}, at.Order
	s.first = &solution{mixture: family.newMixture(f.K), stats: at.First}
	if floats.Min(at.Scale) <= 0 || s.whole.maximize(at.Whole) != nil || s.first.maximize(at.First) != nil ||
		current.maximize(at.Average) != nil || current.maximize(at.Stats) != nil {
		return nil, errors.New("emgmm: the stream's statistics are not those of any mixture; the file is damaged")
	}
	s.em = resumeOnlineEM(at.iterate, current, s.settings)
	return s, nil
}

func save(path string, file any) error {
	text, err := json.Marshal(file)
	if err != nil {
		return fmt.Errorf("emgmm: saving %s: %w", path, err)
	}
	return maybe.WriteFile(path, append(text, '\n'), 0o666)
}

func load(path string, want header, file any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var got header
	if err := json.Unmarshal(text, &got); err != nil {
		return fmt.Errorf("%s: not a %s file: %w", path, want.Format, err)
	}
	if got.Format != want.Format {
		return fmt.Errorf("%s: the format is %q, not %q", path, got.Format, want.Format)
	}
	if got.Version < 1 || got.Version > want.Version {
		return fmt.Errorf("%s: the file has version %d, and this release reads versions 1 to %d", path, got.Version, want.Version)
	}
	if err := json.Unmarshal(text, file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
