package sweep

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

const (
	maxShards     = 1 << 22
	maxReplicates = 1 << 24 // sa's limits
	maxSteps      = 1 << 50
)

// shard is a file of consecutive replicates, as its name describes it.
type shard struct {
	first, count, steps int
	schedule, check     string // see trial.scheduleHash and trial.check
	partial             bool   // saved on the way to more steps
}

func (s shard) name() string {
	kind := "result"
	if s.partial {
		kind = "partial"
	}
	return fmt.Sprintf("%d_%d_%d_%s_%s.%s", s.first, s.count, s.steps, s.schedule, s.check, kind)
}

func parseShard(name string) (s shard, ok bool) {
	_, err := fmt.Sscanf(name, "%d_%d_%d_%16s_%16s", &s.first, &s.count, &s.steps, &s.schedule, &s.check)
	s.partial = strings.HasSuffix(name, ".partial")
	return s, err == nil && s.name() == name && s.count > 0 && s.count <= maxReplicates && s.steps > 0
}

// point is what a driver knows of one point.
type point struct {
	identity
	schedules sync.Map // steps → trial.scheduleHash

	// From the last survey:
	shards   []shard // the finished ones, in order
	diverged int     // replicates
	damaged  []damage
	changed  bool // a shard failed its check
}

type damage struct {
	path  string
	cause error
}

func (d *driver) folder(i int) string { return filepath.Join(d.Dir, "points", d.points[i].key) }

// stored lists the shards in a point's folder.
func (d *driver) stored(i int) ([]shard, error) {
	entries, err := os.ReadDir(d.folder(i))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var shards []shard
	for _, e := range entries {
		if s, ok := parseShard(e.Name()); ok {
			shards = append(shards, s)
		}
	}
	return shards, err
}

// usable lists the stored shards that lie within the trial and have its schedule.
func (d *driver) usable(ctx context.Context, i int, t *trial) ([]shard, error) {
	stored, err := d.stored(i)
	if err != nil {
		return nil, err
	}
	var usable []shard
	for _, s := range stored {
		if s.first < t.First || s.first > t.First+t.Replicates-s.count || s.steps > t.Steps {
			continue
		}
		schedule, err := d.schedule(ctx, i, t, s.steps)
		if err != nil {
			return nil, err
		}
		if s.schedule == schedule {
			usable = append(usable, s)
		}
	}
	return usable, nil
}

// schedule is trial.scheduleHash, remembered.
func (d *driver) schedule(ctx context.Context, i int, t *trial, steps int) (string, error) {
	if known, ok := d.points[i].schedules.Load(steps); ok {
		return known.(string), nil
	}
	sum, err := t.scheduleHash(ctx, steps)
	if err == nil {
		d.points[i].schedules.Store(steps, sum)
	}
	return sum, err
}

var errChanged = errors.New("the problem no longer does what it did when the shard was saved")

// open loads a shard and checks it against the trial.
func (d *driver) open(ctx context.Context, i int, t *trial, s shard) (*sa.Result, error) {
	path := filepath.Join(d.folder(i), s.name())
	r, err := sa.LoadResult(path)
	if err != nil {
		return nil, err
	}
	if r.Steps() != s.steps || r.Replicates() != s.count {
		return nil, fmt.Errorf("loading %s: %w: it is not the shard that its name says", path, sa.ErrDamaged)
	}
	check, err := t.check(ctx, r, s.first)
	if err == nil && check != s.check {
		return nil, errChanged
	}
	return r, err
}

// save stores a shard, even after ctx has ended.
func (d *driver) save(ctx context.Context, i int, t *trial, r *sa.Result, first int) (err error) {
	ctx = context.WithoutCancel(ctx)
	s := shard{first: first, count: r.Replicates(), steps: r.Steps(), partial: r.Steps() < t.Steps}
	if s.schedule, err = d.schedule(ctx, i, t, s.steps); err != nil {
		return err
	}
	if s.check, err = t.check(ctx, r, first); err != nil {
		return err
	}
	return r.Save(filepath.Join(d.folder(i), s.name()))
}
