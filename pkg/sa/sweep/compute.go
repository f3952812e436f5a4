package sweep

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// compute does jobs on this machine: one for each worker, or, if there are
// fewer than workers, each on several.
func (d *driver) compute(ctx context.Context, jobs []job) error {
	return d.each(ctx, len(jobs), func(ctx context.Context, n int) error {
		if err := d.computeShard(ctx, jobs[n], (d.Workers-1)/min(d.Workers, len(jobs)-n)+1); err != nil {
			return d.at(jobs[n].Point, err)
		}
		d.advance(1)
		return nil
	})
}

// computeShard goes on from the furthest stored shard of the job's replicates.
// It looks for that itself, because a requeued task may have got further than
// the driver knows.
func (d *driver) computeShard(ctx context.Context, j job, workers int) error {
	t, err := d.trial(ctx, j.Point)
	if err != nil {
		return err
	}
	usable, err := d.usable(ctx, j.Point, t)
	if err != nil {
		return err
	}
	var from shard
	for _, s := range usable {
		if s.first == j.First && s.count == j.Count && s.steps > from.steps {
			from = s
		}
	}
	if from.steps == t.Steps {
		return nil
	}
	run := sa.Run
	if from.steps > 0 {
		start, err := d.open(ctx, j.Point, t, from)
		if err != nil {
			return err
		}
		run = start.Extend
	}
	s := t.settings(j.First, j.Count, t.Steps)
	s.Workers = workers
	r, runErr := run(ctx, t.problem, s)
	if r == nil || r.Steps() <= from.steps {
		return runErr
	}
	if err := d.save(ctx, j.Point, t, r, j.First); err != nil {
		return err
	}
	if from.partial {
		if err := os.Remove(filepath.Join(d.folder(j.Point), from.name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if r.Steps() < t.Steps {
		return runErr
	}
	return nil // a divergence is part of the result
}
