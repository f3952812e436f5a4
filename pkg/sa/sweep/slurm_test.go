package sweep_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/biasedsa/biasedsa/pkg/sa/sweep"
)

// The tests in this file use stand-ins for Slurm's commands, and so run
// anywhere. Those in cluster_test.go use the real ones.

// runArray is an sbatch that runs the array's tasks before it returns.
const runArray = `
while [ "${1#--}" != "$1" ]; do
	case $1 in
	--array=*) last=${1##*-} ;;
	--chdir=*) cd "${1#*=}" ;;
	esac
	shift
done
for i in $(seq 0 "$last"); do SLURM_ARRAY_JOB_ID=17 SLURM_ARRAY_TASK_ID=$i sh "$@"; done
echo '17;cluster'`

// standIns puts scripts named after Slurm's commands on PATH, and returns a
// function that lists the calls made so far.
func standIns(t *testing.T, scripts map[string]string) (calls func() string) {
	skipIfEmulated(t)
	dir := t.TempDir()
	log := filepath.Join(dir, "calls")
	for name, usual := range map[string]string{"sbatch": runArray, "scontrol": "echo 'MaxArraySize = 3'", "squeue": "", "scancel": ""} {
		script := fmt.Sprintf("#!/bin/sh\nprintf '%%s\\n' \"%s $*\" >>\"$CALLS\"\n%s\n", name, cmp.Or(scripts[name], usual))
		check(os.WriteFile(filepath.Join(dir, name), []byte(script), 0o777))
	}
	t.Setenv("CALLS", log)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() string { return string(must(os.ReadFile(log))) }
}

// submit runs a study from this process, with tasks that run program.
func submit(ctx context.Context, t *testing.T, s study) (*sweep.Results, error) {
	t.Setenv(programEnv, string(must(json.Marshal([]study{s}))))
	withProgress := s.sweep()
	withProgress.Progress = func(int, int) {}
	return sweep.Run(ctx, withProgress)
}

func TestSlurmGetsItsOptionsAndGivesTheSameBits(t *testing.T) {
	calls, s := standIns(t, map[string]string{"scontrol": "echo 'MaxArraySize = 1001'; echo 'SchedulerParameters = a=1,max_array_tasks=2'"}), small(t)
	s.Slurm = &sweep.Slurm{Partition: "long", Time: 61 * time.Second, Memory: "2G", CPUs: 3, Options: []string{"--comment=" + awkward}}
	wantCounts(t, must(submit(background, t, s)), 18, 0)
	wantCounts(t, runAndCompare(t, s.sweep()), 0, 18)
	for _, words := range []string{"--partition=long ", "--time=2 ", "--mem=2G ", "--cpus-per-task=3 ", "--comment=" + awkward, "--array=0-1 "} {
		if strings.Count(calls(), words) != 1 {
			t.Errorf("want %q once in the calls:\n%s", words, calls())
		}
	}
}

func TestALimitOnSubmittedJobsShrinksTheArray(t *testing.T) {
	t.Setenv("SBATCH_CLUSTERS", "far")
	calls, s := standIns(t, map[string]string{"scontrol": "echo 'MaxArraySize = 1001'", "sbatch": `
[ -z "$SBATCH_CLUSTERS" ] || exit 1
case "$*" in *--array=0-[0-2]\ *) ;; *) echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1 ;; esac` + runArray}), small(t)
	s.Slurm = &sweep.Slurm{Attempts: 1}
	results := must(submit(background, t, s))
	wantCounts(t, results, 18, 0)
	wantWarning(t, results, "among 2 tasks, not 18")
	wantWarning(t, results, "SBATCH_CLUSTERS=far was ignored")
	if strings.Count(calls(), "sbatch ") != 4 {
		t.Errorf("the calls were:\n%s", calls())
	}
}

func TestResubmissionIsBoundedAndQuotesTheLog(t *testing.T) {
	calls, s := standIns(t, nil), small(t)
	s.Steps, s.Replicates, s.Crash, s.Slurm = 9000, 1, true, &sweep.Slurm{Attempts: 2}
	_, err := submit(background, t, s)
	wantError(t, err, "1 of 6 shards are still missing after 2 attempts")
	wantError(t, err, "a bug in the drift")
	if strings.Count(calls(), "sbatch ") != 2 || !strings.Contains(calls(), "--array=0-0 ") {
		t.Errorf("the calls were:\n%s", calls())
	}
}

// The two sweeps differ only in their folders and in what no check sees.
func TestATaskFindsItsOwnSweepAmongSeveral(t *testing.T) {
	standIns(t, nil)
	one := study{Dir: t.TempDir(), Steps: 9500, Replicates: 1, Slurm: &sweep.Slurm{Tasks: 1}}
	other, local := one, one
	other.Dir, other.Late = t.TempDir(), 1
	local.Dir, local.Late, local.Slurm = t.TempDir(), 2, nil
	start(t, local, one, other).finish(t, true)
	for _, s := range []study{local, one, other} {
		wantCounts(t, runAndCompare(t, s.sweep()), 0, 6)
	}
}

func TestATaskThatBuildsOtherwise(t *testing.T) {
	standIns(t, nil)
	s := small(t)
	s.Slurm = &sweep.Slurm{Attempts: 1}
	inTask := s
	inTask.Steps++
	t.Setenv(programEnv, string(must(json.Marshal([]study{inTask}))))
	_, err := sweep.Run(background, s.sweep())
	wantError(t, err, "must build the same sweeps")

	inTask.Steps, inTask.Dir = s.Steps, t.TempDir() // as with os.MkdirTemp
	t.Setenv(programEnv, string(must(json.Marshal([]study{inTask}))))
	wantCounts(t, runAndCompare(t, s.sweep()), 18, 0)
}

func TestTheQueueDecidesWhetherToWaitOrCancel(t *testing.T) {
	for queue, hopeless := range map[string]bool{
		"RUNNING main None":                                          false,
		"PENDING main QOSMaxJobsPerUserLimit":                        false,
		"PENDING short,long PartitionTimeLimit":                      false,
		"PENDING main PartitionTimeLimit\nRUNNING main None":         false,
		"PENDING main QOSMinCpuNotSatisfied":                         true,
		"PENDING main AssocMaxMemPerNode":                            true,
		"PENDING main QOSMaxCpuPerUserLimit":                         false,
		"PENDING main BadConstraints":                                true,
		"PENDING main QOSNotAllowed":                                 true,
		"PENDING main PartitionNodeLimit":                            true,
		"PENDING short,long InvalidAccount":                          true,
		"CLUSTER: far\nPENDING main InvalidQOS":                      true,
		"REQUEUE_HOLD main job requeued in held state":               true,
		"PENDING main PartitionTimeLimit":                            true,
		"PENDING main QOSMaxWallDurationPerJobLimit":                 true,
		"FAILED main None\nPENDING main launch failed requeued held": true,
	} {
		t.Run("", func(t *testing.T) {
			calls, s := standIns(t, map[string]string{"squeue": "echo '" + queue + "'"}), small(t)
			s.Slurm = &sweep.Slurm{}
			ctx, cancel := context.WithCancel(background)
			defer cancel()
			waiting := s.sweep()
			waiting.Progress = func(int, int) {
				if _, err := os.Stat(os.Getenv("CALLS")); err == nil {
					time.AfterFunc(100*time.Millisecond, cancel)
				}
			}
			_, err := sweep.Run(ctx, waiting)
			if err == nil || errors.Is(err, context.Canceled) == hopeless || strings.Contains(calls(), "sbatch") || !strings.Contains(calls(), "scancel") {
				t.Errorf("with the queue %q, got the error %v after the calls:\n%s", queue, err, calls())
			}
		})
	}
}

func TestSlurmsRefusalsAreQuoted(t *testing.T) {
	for words, scripts := range map[string]map[string]string{
		"Invalid account":       {"sbatch": "echo 'sbatch: error: Invalid account' >&2; exit 1"},
		"not even one more job": {"sbatch": "echo 'sbatch: error: AssocMaxSubmitJobLimit' >&2; exit 1"},
		"job arrays turned off": {"scontrol": "echo 'MaxArraySize = 0'"},
		"left no log":           {"sbatch": "echo 5"},
		"leave Sweep.Slurm nil": nil,
	} {
		t.Run("", func(t *testing.T) {
			if standIns(t, scripts); scripts == nil {
				t.Setenv("PATH", t.TempDir())
			}
			s := small(t)
			s.Slurm = &sweep.Slurm{Attempts: 1}
			_, err := submit(background, t, s)
			wantError(t, err, words)
		})
	}
}
