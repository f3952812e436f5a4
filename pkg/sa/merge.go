package sa

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Merge joins shards, results that differ only in Settings.First and
// Settings.Replicates, into what one run of all their replicates gives, to the
// bit. They may come in any order, but must neither overlap nor leave a gap.
// The result shares their memory, and has a schedule if any of them has.
func Merge(shards ...*Result) (*Result, error) {
	if len(shards) == 0 {
		return nil, errors.New("sa: there are no results to merge")
	}
	if i := slices.IndexFunc(shards, func(r *Result) bool { return r == nil || len(r.replicates) == 0 }); i >= 0 {
		return nil, fmt.Errorf("sa: result %d of the %d to merge is nil or empty", i, len(shards))
	}
	shards = slices.SortedFunc(slices.Values(shards), func(a, b *Result) int { return cmp.Compare(a.settings.First, b.settings.First) })
	merged := *shards[0]
	merged.replicates, merged.settings.Workers = slices.Clone(merged.replicates), 0
	for i, next := range shards[1:] {
		if err := shards[i].precedes(next); err != nil {
			return nil, fmt.Errorf("sa: cannot merge %s with %s: %w", shards[i].span(), next.span(), err)
		}
		if merged.replicates = append(merged.replicates, next.replicates...); len(merged.replicates) > maxReplicates {
			return nil, fmt.Errorf("sa: the merged result would pass the limit of %d replicates", maxReplicates)
		}
		if merged.settings.Gamma == nil {
			merged.settings.Gamma = next.settings.Gamma
		}
	}
	merged.settings.Replicates = len(merged.replicates)
	if 8*merged.replicateWords() > maxResultFile/len(merged.replicates)-8 {
		return nil, errors.New("sa: the merged result would pass the limit of 16 GiB: measure the shards, and join the Rows of their curves")
	}
	return &merged, nil
}

// precedes reports why next is not the shard that follows r.
func (r *Result) precedes(next *Result) error {
	a, b := r.settings, next.settings
	for _, field := range []struct {
		name string
		a, b any
	}{
		{"Seed", a.Seed, b.Seed}, {"Steps", a.Steps, b.Steps}, {"Average", a.Average, b.Average},
		{"LastOnly", a.LastOnly, b.LastOnly}, {"len(Eta0)", r.dim, next.dim}, {"len(X0)", r.xDim, next.xDim},
	} {
		if field.a != field.b {
			return fmt.Errorf("%s is %v in one and %v in the other", field.name, field.a, field.b)
		}
	}
	switch end := a.First + len(r.replicates); {
	case r.gammaHash != next.gammaHash:
		return errors.New("they were made with different schedules")
	case r.problemHash != next.problemHash:
		return errors.New("they were made with different problems")
	case b.First < end:
		return errors.New("they overlap, and a replicate must count once: give each shard its own Settings.First")
	case b.First > end:
		return fmt.Errorf("replicates %d to %d are missing", end, b.First-1)
	}
	return nil
}

func (r *Result) span() string {
	return fmt.Sprintf("replicates %d to %d", r.settings.First, r.settings.First+len(r.replicates)-1)
}
