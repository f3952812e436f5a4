package sweep_test

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/sweep"
)

func TestKilledAtRandomMomentsEndsWithTheSameBits(t *testing.T) {
	const kills = 20
	s := study{Dir: filepath.Join(t.TempDir(), awkward), Steps: 2000, Replicates: 200, ShardSize: 4}
	if testing.Short() {
		s.Steps = 100
	}
	calm := s
	calm.Dir = t.TempDir()
	must(sweep.Run(background, calm.sweep()))

	// Each kill comes a random time after the process has made its first shard.
	random, killed := rand.New(rand.NewPCG(1, 2)), 0
	count := func() int { return len(must(fs.Glob(os.DirFS(s.Dir), "points/*/*.result"))) }
	for killed < kills {
		before, p := count(), start(t, s)
		if before == 300 { // a fast machine may finish first
			p.finish(t, true)
			if !maps.Equal(shards(s.Dir), shards(calm.Dir)) {
				t.Fatalf("the shards differ after %d kills", killed)
			}
			check(os.RemoveAll(s.Dir))
			continue
		}
		for deadline := time.Now().Add(time.Minute); count() == before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				p.finish(t, true)
				t.Fatal("the program made no shard")
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
		_ = p.Process.Kill()
		if p.Wait() != nil {
			killed++
		}
	}
	results := must(sweep.Run(background, s.sweep()))
	if len(results.Warnings) > 0 || !maps.Equal(shards(s.Dir), shards(calm.Dir)) {
		t.Errorf("the shards differ, or some were damaged: %q", results.Warnings)
	}
}

func TestDamagedShardsAreNamedAndRecomputed(t *testing.T) {
	s := small(t)
	before := must(sweep.Run(background, s.sweep()))
	good := shards(s.Dir)
	names := slices.Sorted(maps.Keys(good))
	damaged := []string{"", good[names[1]][:1000], good[names[0]], good[names[3]][:500] + "x" + good[names[3]][501:], "n,mean\n"}
	for i, data := range damaged {
		check(os.WriteFile(filepath.Join(s.Dir, names[i]), []byte(data), 0o666))
	}
	check(os.WriteFile(filepath.Join(s.Dir, filepath.Dir(names[0]), "notes.txt"), nil, 0o666))
	_, err := before.Table(background, func(sweep.Point, sa.Problem, *sa.Result) (sa.Estimate, error) { return sa.Estimate{}, nil })
	wantError(t, err, "run the sweep again")

	results := runAndCompare(t, s.sweep())
	wantCounts(t, results, len(damaged), 18-len(damaged))
	for i := range damaged {
		wantWarning(t, results, filepath.Join(s.Dir, names[i]))
	}
	if !maps.Equal(shards(s.Dir), good) {
		t.Error("the folder is not as it was")
	}
}

// limitFiles makes longer writes fail part way, as on a full disk.
func limitFiles(bytes uint64) {
	signal.Ignore(syscall.SIGXFSZ)
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: bytes}))
}

func TestAFailedWriteDamagesNothing(t *testing.T) {
	s := small(t)
	must(sweep.Run(background, s.sweep()))
	before := shards(s.Dir)
	s.Steps, s.FileLimit = 400, 1000
	start(t, s).finish(t, false, "saving "+s.Dir, "file too large")
	if all := must(fs.Glob(os.DirFS(s.Dir), "points/*/*.result*")); len(all) != len(before) || !maps.Equal(shards(s.Dir), before) {
		t.Errorf("the folder has changed: %q", all)
	}
	if results := runAndCompare(t, s.sweep()); len(results.Warnings) > 0 {
		t.Errorf("got the warnings %q", results.Warnings)
	}
}

func TestAFileInPlaceOfTheFolder(t *testing.T) {
	s := small(t)
	check(os.WriteFile(s.Dir, nil, 0o666))
	_, err := sweep.Run(background, s.sweep())
	wantError(t, err, "cannot write to the folder "+s.Dir)
}

func TestAnUnwritableFolderStillServesWhatIsFinished(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	s := small(t)
	must(sweep.Run(background, s.sweep()))
	chmod := func(mode fs.FileMode) {
		check(filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, mode) }))
	}
	chmod(0o555)
	defer chmod(0o755)
	wantCounts(t, runAndCompare(t, s.sweep()), 0, 18)
	s.Steps++
	_, err := sweep.Run(background, s.sweep())
	wantError(t, err, "cannot write to the folder "+s.Dir)
}
