package sweep_test

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/biasedsa/biasedsa/pkg/sa/sweep"
)

var cluster = flag.Bool("cluster", false, "run the tests that need the Slurm of .ci/slurm")

// gated returns a study for the cluster whose last point stops midway until its gate is removed.
func gated(t *testing.T) study {
	if !*cluster {
		t.Skip("run .ci/slurm")
	}
	t.Parallel()
	return study{Dir: filepath.Join(t.TempDir(), awkward), Gate: t.TempDir(), Steps: 20_000, Replicates: 8, ShardSize: 4,
		Slurm: &sweep.Slurm{Partition: "main", Time: 3 * time.Minute, Memory: "100M", Options: []string{"--comment=" + t.Name()}}}
}

// waitingTasks waits for both shards of the last point to reach the gate, and returns their process IDs.
func waitingTasks(t *testing.T, s study) (pids []int) {
	eventually(t, "two tasks are midway", func() bool { return len(must(os.ReadDir(s.Gate))) == 2 })
	for _, e := range must(os.ReadDir(s.Gate)) {
		pids = append(pids, must(strconv.Atoi(e.Name())))
	}
	return pids
}

// queue lists this test's tasks in the given states, as "ARRAY_TASK".
func queue(t *testing.T, states string) (tasks []string) {
	out := must(exec.Command("squeue", "--array", "--noheader", "--states="+states, "--format=%i %k").Output())
	for line := range strings.Lines(string(out)) {
		if task, ok := strings.CutSuffix(line, " "+t.Name()+"\n"); ok {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func wantLocalBits(t *testing.T, s study) {
	t.Helper()
	local := s
	local.Dir, local.Slurm = t.TempDir(), nil
	runAndCompare(t, local.sweep())
	if got := shards(s.Dir); len(got) != 12 || !maps.Equal(got, shards(local.Dir)) {
		t.Errorf("the cluster's %d shards are not the local ones", len(got))
	}
}

func wantTasks(t *testing.T, want int) {
	t.Helper()
	if tasks := queue(t, "all"); len(tasks) != want {
		t.Errorf("got the tasks %q, want %d", tasks, want)
	}
}

func TestClusterReplacesAKilledTask(t *testing.T) {
	s := gated(t)
	driver := start(t, s)
	check(syscall.Kill(waitingTasks(t, s)[0], syscall.SIGKILL))
	check(os.RemoveAll(s.Gate))
	driver.finish(t, true, "submitted again")
	wantTasks(t, 4+1) // MaxArraySize, then the lost shard
	wantLocalBits(t, s)
	if logs := must(fs.Glob(os.DirFS(s.Dir), "slurm/*/*.log")); len(logs) != 5 {
		t.Errorf("got the logs %q", logs)
	}
}

func TestClusterWaitsForARequeuedTask(t *testing.T) {
	s := gated(t)
	driver := start(t, s)
	waitingTasks(t, s)
	eventually(t, "the other tasks have ended", func() bool { return len(queue(t, "running")) == 2 })
	check(exec.Command("scontrol", "requeue", queue(t, "running")[0]).Run())
	check(os.RemoveAll(s.Gate))
	driver.finish(t, true)
	wantTasks(t, 4)
	wantLocalBits(t, s)
}

func TestClusterJobsEndOnInterrupt(t *testing.T) {
	s := gated(t)
	s.Dir = strings.ReplaceAll(s.Dir, `\`, "") // so that Slurm can write to the logs too
	driver := start(t, s)
	waitingTasks(t, s)
	check(driver.Process.Signal(os.Interrupt))
	driver.finish(t, false, "run it again to go on")
	if running, cancelled := queue(t, "pending,running"), queue(t, "cancelled,completing"); len(running) > 0 || len(cancelled) < 2 {
		t.Errorf("%q still run, and %q were cancelled", running, cancelled)
	}
	check(os.RemoveAll(s.Gate))
	start(t, s).finish(t, true)
	wantLocalBits(t, s)
	var logs string
	for _, path := range must(fs.Glob(os.DirFS(s.Dir), "slurm/*/*.log")) {
		logs += string(must(os.ReadFile(filepath.Join(s.Dir, path))))
	}
	if !strings.Contains(logs, "CANCELLED") {
		t.Errorf("the logs lack Slurm's message:\n%s", logs)
	}
}

func TestClusterJobsOutliveTheirDriver(t *testing.T) {
	s := gated(t)
	driver := start(t, s)
	waitingTasks(t, s)
	check(driver.Process.Kill())
	driver.finish(t, false)

	// A driver rewrites point.txt once it has looked at the queue.
	for _, path := range must(fs.Glob(os.DirFS(s.Dir), "points/*/point.txt")) {
		check(os.Remove(filepath.Join(s.Dir, path)))
	}
	driver = start(t, s)
	eventually(t, "the second driver waits", func() bool { return len(must(fs.Glob(os.DirFS(s.Dir), "points/*/point.txt"))) > 0 })
	check(os.RemoveAll(s.Gate))
	driver.finish(t, true, "this run waited for them")
	wantTasks(t, 4)
	wantLocalBits(t, s)
}

func TestClusterFailuresAreExplained(t *testing.T) {
	s := gated(t)
	s.Gate = ""
	for words, change := range map[string]func(*study){
		"a bug in the drift": func(s *study) { s.Crash, s.Slurm.Attempts = true, 1 },
		"nvalid partition":   func(s *study) { s.Slurm.Partition = "absent" },
		"PartitionTimeLimit": func(s *study) { s.Slurm.Partition, s.Slurm.Time = "short", time.Hour },
	} {
		s, slurm := s, *s.Slurm
		s.Dir, s.Slurm = filepath.Join(t.TempDir(), awkward), &slurm
		change(&s)
		start(t, s).finish(t, false, words)
	}
	if left := queue(t, "pending,running"); len(left) > 0 {
		t.Errorf("%q are left in the queue", left)
	}
}
