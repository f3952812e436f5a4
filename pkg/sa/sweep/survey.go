package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// job is a shard to compute or to extend.
type job struct {
	Point int `json:"point"`
	First int `json:"first"`
	Count int `json:"count"`
}

// survey checks the stored shards and returns what is left to do. It writes nothing.
func (d *driver) survey(ctx context.Context) ([]job, error) {
	byPoint := make([][]job, len(d.points))
	err := d.each(ctx, len(d.points), func(ctx context.Context, i int) (err error) {
		byPoint[i], err = d.surveyPoint(ctx, i)
		return d.at(i, err)
	})
	if err != nil {
		return nil, err
	}
	jobs := slices.Concat(byPoint...)
	d.done = 0
	for i := range d.points {
		d.done += len(d.points[i].shards)
	}
	d.total = d.done + len(jobs)
	d.advance(0)
	return jobs, nil
}

// surveyPoint covers a point's replicates from the first on, with the best
// stored shard that begins at each place, and with new ones in the gaps.
func (d *driver) surveyPoint(ctx context.Context, i int) ([]job, error) {
	t, err := d.trial(ctx, i)
	if err != nil {
		return nil, err
	}
	usable, err := d.usable(ctx, i, t)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(usable, func(a, b shard) int { return cmp.Or(a.first-b.first, b.steps-a.steps, b.count-a.count) })
	p := &d.points[i]
	p.shards, p.diverged, p.damaged, p.changed = nil, 0, nil, false
	var jobs []job
	next := t.First
	fill := func(end int) {
		for ; next < end; next += jobs[len(jobs)-1].Count {
			jobs = append(jobs, job{i, next, min(t.shardSize, end-next)})
		}
	}
	for _, s := range usable {
		if s.first < next {
			continue
		}
		r, err := d.open(ctx, i, t, s)
		if errors.Is(err, errChanged) { // then the shards that pass are suspect too
			p.shards, p.diverged, p.damaged, p.changed, jobs, next = nil, 0, nil, true, nil, t.First
			break
		}
		switch {
		case errors.Is(err, sa.ErrDamaged):
			p.damaged = append(p.damaged, damage{filepath.Join(d.folder(i), s.name()), err})
			continue
		case errors.Is(err, fs.ErrNotExist): // another process has just extended it
			continue
		case err != nil:
			return nil, err
		}
		fill(s.first)
		if next += s.count; s.steps < t.Steps {
			jobs = append(jobs, job{i, s.first, s.count})
			continue
		}
		p.shards = append(p.shards, s)
		for _, eta := range r.Final() {
			if math.IsNaN(eta[0]) {
				p.diverged++
			}
		}
	}
	fill(t.First + t.Replicates)
	return jobs, nil
}

// prepare surveys the folder, and makes it ready for the jobs that it returns.
func (d *driver) prepare(ctx context.Context) ([]job, error) {
	jobs, err := d.survey(ctx)
	if err != nil {
		return nil, err
	}
	for n, j := range jobs {
		if n > 0 && jobs[n-1].Point == j.Point {
			continue
		}
		if err := d.preparePoint(ctx, j.Point); err != nil {
			return nil, d.at(j.Point, err)
		}
	}
	return jobs, nil
}

func (d *driver) preparePoint(ctx context.Context, i int) error {
	p, folder := &d.points[i], d.folder(i)
	for _, bad := range p.damaged {
		d.warn("at %v: a shard is recomputed: %v", d.Grid.point(i), bad.cause)
		if err := os.Remove(bad.path); err != nil {
			return err
		}
	}
	if p.changed {
		aside := folder + time.Now().UTC().Format(".old-20060102T150405.000000000")
		d.warn("at %v: the problem has changed, so the point is recomputed; its old shards are in %s", d.Grid.point(i), aside)
		if err := os.Rename(folder, aside); err != nil {
			return err
		}
	}
	t, err := d.trial(ctx, i)
	if err != nil {
		return err
	}
	if err = os.MkdirAll(folder, 0o777); err == nil {
		err = maybe.WriteFile(filepath.Join(folder, "point.txt"), []byte(t.about), 0o666)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the folder %s: %w", folder, err)
	}
	return nil
}
