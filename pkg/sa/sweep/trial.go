package sweep

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// The names of stored folders and shards depend on everything in this file.
const (
	folderVersion = 1
	keySteps      = 48   // steps that tell problems apart at once
	replaySteps   = 8192 // steps from the start in a shard's check
	restarts      = 16   // visited iterates in a shard's check
	restartSteps  = 128  // steps from each of those
)

// trial is the run at one point. A driver keeps only its identity, since the
// problems of a whole grid may not fit in memory.
type trial struct {
	identity
	problem sa.Problem
	gamma   sa.Schedule
	base    sa.Settings // Seed, Average and LastOnly
	about   string      // the text that key is the hash of
}

// identity is what Setup must reproduce each time that it is called.
type identity struct {
	key                      string // names the point's folder; free of the fields below
	First, Replicates, Steps int
	outline                  string // hashes a few step sizes from all along the run
	shardSize                int
}

// trial builds point i again.
func (d *driver) trial(ctx context.Context, i int) (*trial, error) {
	t, err := d.build(ctx, i)
	if err == nil && t.identity != d.points[i].identity {
		return nil, errors.New("a second call of Setup built another run: it must not depend on the time, on unseeded random numbers or on variables that change")
	}
	return t, err
}

func (d *driver) build(ctx context.Context, i int) (t *trial, err error) {
	defer catch(&err, "Setup or the schedule")
	d.setupMu.Lock()
	defer d.setupMu.Unlock()
	p, s, err := d.Setup(d.Grid.point(i))
	if err != nil {
		return nil, err
	}
	if s.Replicates < 0 || s.Replicates > maxReplicates {
		return nil, fmt.Errorf("Settings.Replicates = %d: it must lie between 1 and %d, or be 0 for one", s.Replicates, maxReplicates)
	}
	t = &trial{problem: p, gamma: s.Gamma, base: sa.Settings{Seed: s.Seed, Average: s.Average, LastOnly: s.LastOnly}}
	t.First, t.Replicates, t.Steps = s.First, max(s.Replicates, 1), s.Steps

	// The first of these has sa check the problem and the settings.
	start, outline := newDigest(), newDigest()
	if err := probe(ctx, newDigest(), p, t.settings(s.First, 1, min(s.Steps, 1))); err != nil {
		return nil, err
	}
	if s.Steps > maxSteps {
		return nil, fmt.Errorf("Settings.Steps = %d: it must lie between 1 and 2^50", s.Steps)
	}
	// These are the steps by which sa tells problems apart, so that what it
	// would refuse to merge or extend never shares a folder.
	first := s.Gamma(1)
	if err := probe(ctx, start, p, sa.Settings{Gamma: func(int) float64 { return first }, Steps: keySteps, Average: s.Average, LastOnly: s.LastOnly}); err != nil {
		return nil, err
	}
	start.add(p.Eta0...)
	start.add(p.X0...)
	for j := 1; j <= 64; j++ {
		outline.add(s.Gamma(max(1, s.Steps*j/64)))
	}

	var about strings.Builder
	fmt.Fprintf(&about, "biasedsa sweep %d\nversion %q\n", folderVersion, d.Version)
	at := d.Grid.point(i)
	for _, name := range slices.Sorted(maps.Keys(at)) {
		fmt.Fprintf(&about, "parameter %q %v\n", name, at[name])
	}
	fmt.Fprintf(&about, "seed %d\naverage %t\nlast-only %t\nstart %v\n", s.Seed, s.Average, s.LastOnly, start)
	t.about, t.key, t.outline = about.String(), hashText(about.String()), outline.String()
	if t.shardSize = d.ShardSize; t.shardSize == 0 {
		t.shardSize = defaultShardSize(p, s)
	}
	return t, nil
}

func defaultShardSize(p sa.Problem, s sa.Settings) int {
	iterates := 4
	if !s.LastOnly {
		iterates += 3 * int(math.Log(float64(s.Steps))/math.Log(9./8)) // three for each block
	}
	return min(128, max(1, 64<<20/(8*(iterates*len(p.Eta0)+2*len(p.X0)))))
}

// settings returns those of a shard.
func (t *trial) settings(first, replicates, steps int) sa.Settings {
	s := t.base
	s.Gamma, s.First, s.Replicates, s.Steps = t.gamma, first, replicates, steps
	return s
}

// probe runs one replicate, and adds its kept iterates and its last state to the digest.
func probe(ctx context.Context, sum *digest, p sa.Problem, s sa.Settings) error {
	// Iterates along the way show more, but long ones could outgrow the shard.
	s.LastOnly = s.LastOnly && len(p.Eta0) > 4096
	r, err := sa.Run(ctx, p, s)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && !diverged(err) {
		return err
	}
	_, iterates, err := r.Iterates(0)
	for _, eta := range iterates {
		sum.add(eta...)
	}
	sum.add(r.FinalX()[0]...)
	return err
}

// check hashes the end of a shard, and what the problem does near the start of
// one of its replicates and at iterates that they visited.
func (t *trial) check(ctx context.Context, r *sa.Result, first int) (string, error) {
	sum := newDigest()
	if err := probe(ctx, sum, t.problem, t.settings(first, 1, min(r.Steps(), replaySteps))); err != nil {
		return "", err
	}
	for _, eta := range r.Final() {
		sum.add(eta...)
	}
	// Short shards get fewer restarts, so that the check stays a small part of their cost.
	count := int(min(restarts, math.Ceil(float64(r.Steps())*float64(r.Replicates())/4096)))
	for j := range count {
		ks, iterates, err := r.Iterates(j * r.Replicates() / count)
		if err != nil {
			return "", err
		}
		back := max(0, len(ks)-1-j*j*len(ks)/(count*count)) // the end first, then ever further back
		p, s := t.problem, t.settings(first+j, 1, min(r.Steps(), restartSteps))
		p.Eta0, s.Gamma = iterates[back], func(int) float64 { return t.gamma(max(ks[back], 1)) }
		if j == 0 { // the only place where the chain's state is known
			p.X0 = r.FinalX()[0]
		}
		// A restart can fail, from a diverged iterate for one. It then adds nothing, every time.
		if err := probe(ctx, sum, p, s); err != nil && ctx.Err() != nil {
			return "", err
		}
	}
	return sum.String(), nil
}

// scheduleHash hashes γ_1 … γ_steps.
func (t *trial) scheduleHash(ctx context.Context, steps int) (_ string, err error) {
	defer catch(&err, "the schedule")
	sum, table := newDigest(), make([]float64, 0, min(steps, 1024))
	for k := 1; k <= steps && ctx.Err() == nil; table = table[:0] {
		for ; k <= steps && len(table) < cap(table); k++ {
			table = append(table, t.gamma(k))
		}
		sum.add(table...)
	}
	return sum.String(), ctx.Err()
}

// digest is a SHA-256 of numbers.
type digest struct {
	sha    hash.Hash
	buffer []byte
}

func newDigest() *digest { return &digest{sha: sha256.New()} }

func (d *digest) add(values ...float64) {
	d.buffer = d.buffer[:0]
	for _, v := range values {
		d.buffer = binary.LittleEndian.AppendUint64(d.buffer, math.Float64bits(v))
	}
	d.sha.Write(d.buffer)
}

func (d *digest) String() string { return hex.EncodeToString(d.sha.Sum(nil)[:8]) }

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

func diverged(err error) bool {
	_, ok := errors.AsType[*sa.DivergenceError](err)
	return ok
}

// catch, deferred, turns a panic in the user's code into an error.
func catch(err *error, who string) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("%s panicked: %v", who, v)
	}
}
