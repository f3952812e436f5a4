//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputsSpareTheInputAndEachOther(t *testing.T) {
	input := tableFile(t, sixValues)
	t.Chdir(filepath.Dir(input))
	if err := errors.Join(os.Symlink(".", "here"), os.Symlink("new.csv", "link"), os.Link(input, "twin")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		want string
		args []string
	}{
		{"overwrite the input", []string{"-", "--labels", input}},
		{"overwrite the input", []string{input, "--impute", "twin"}},
		{"overwrite the file of --labels", []string{input, "--labels", "new.csv", "--save", "here/new.csv"}},
		{"overwrite the file of --labels", []string{input, "--labels", "link", "--save", filepath.Join(filepath.Dir(input), "new.csv")}},
		{"not a file", []string{"absent.csv", "--save", "here"}},
		{"too long", []string{"absent.csv", "--save", strings.Repeat("x", 300)}},
	} {
		stdin, err := os.Open(input)
		if err != nil {
			t.Fatal(err)
		}
		_, _, err = runCommand(t, stdin, append([]string{"fit", "-k", "2"}, c.args...)...)
		if stdin.Close(); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got the error %v, want one with %q", c.args, err, c.want)
		}
	}
	if left, _ := os.ReadDir("."); len(left) != 4 || fileText(t, input) != sixValues {
		t.Errorf("the folder now holds %v", left)
	}
}

// watcher is a standard output that runs a check at each write.
type watcher func()

func (w watcher) Write(p []byte) (int, error) { w(); return len(p), nil }

// A write to a closed pipe ends the program, so nothing may be left to save by then.
func TestFilesComeBeforeStandardOutput(t *testing.T) {
	const forest = "../../notebooks/data/forest.json"
	for _, args := range [][]string{
		{"fit", "-", "-k", "1", "--json", "--save"},
		{"fit", "-", "-k", "1", "--plot"},
		{"predict", twoUnitNormals(t), "-", "--impute"},
		{"train", forest, "--steps", "1000", "--plot"},
		{"train", forest, "--steps", "1000", "--json", "--save"},
		{"train", forest, "--steps", "0", "--save-optimal"},
	} {
		path, root := filepath.Join(t.TempDir(), "out.svg"), newRootCommand()
		root.SetArgs(append(args, path))
		root.SetIn(strings.NewReader("x,y\n0,0\n1,3\n2,1\n3,5\n"))
		root.SetErr(io.Discard)
		root.SetOut(watcher(func() {
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%q printed first: %v", args, err)
			}
		}))
		if err := root.ExecuteContext(t.Context()); err != nil {
			t.Errorf("%q: %v", args, err)
		}
	}
}

func TestAnIdlePipeEndsOnInterrupt(t *testing.T) {
	idle, writer := io.Pipe()
	defer writer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		fmt.Fprintln(writer, "1")
		interrupt()
	}()
	root := newRootCommand()
	root.SetIn(idle)
	root.SetArgs([]string{"fit", "-", "-k", "1"})
	if err := root.ExecuteContext(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNotebooksAreRefusedWhereTheKernelCannotRun(t *testing.T) {
	if err := needsKernel("windows")(newLabCommand(), nil); !strings.Contains(fmt.Sprint(err), "WSL or Docker") {
		t.Errorf("on Windows, got %v", err)
	}
	dir := filepath.Join(t.TempDir(), "a,b")
	_, _, err := runCommand(t, nil, "init", dir)
	if _, absent := os.Stat(dir); !strings.Contains(fmt.Sprint(err), "comma") || absent == nil {
		t.Errorf("init gave %v, and the folder %v", err, absent)
	}
}
