package jupyter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A Job is a notebook to execute.
type Job struct {
	// Path is the notebook's absolute path. Its cells run in its folder.
	Path string
	// Env is added to the cells' environment.
	Env []string
	// Timeout limits each cell, unless it is zero.
	Timeout time.Duration
	// Starting is told of each code cell, counted from 1, as it starts.
	Starting func(cell int)
}

// An Execution is a notebook that ran to its end or to the first failed cell.
type Execution struct {
	// Notebook and HTML hold the outputs, and no timings.
	Notebook, HTML []byte
	// Cells lists the code cells that started, in order.
	Cells []CellTime
	// Stopped, if not empty, says why the last of them never answered.
	Stopped string
}

// A CellTime is how long a code cell, counted from 1, took to build and run.
type CellTime struct {
	Cell int
	Time time.Duration
}

// Execute runs a notebook in a new kernel. A failed cell is no error: it shows
// in the notebook's outputs.
func (s *Session) Execute(ctx context.Context, job Job) (Execution, error) {
	// Without -raw_error, the compiler's messages come as HTML.
	if err := s.writeKernelSpec("-raw_error"); err != nil {
		return Execution{}, err
	}
	dir, err := os.MkdirTemp(s.scratch, "execution")
	if err != nil {
		return Execution{}, err
	}
	defer os.RemoveAll(dir)

	seconds := int(math.Ceil(job.Timeout.Seconds()))
	cmd := s.pythonCommand(ctx, "execute.py", job.Path, dir, strconv.Itoa(seconds))
	cmd.Env = append(cmd.Env, job.Env...)
	var log strings.Builder
	cmd.Stderr = &log
	events, err := cmd.StdoutPipe()
	if err != nil {
		return Execution{}, err
	}
	if err := cmd.Start(); err != nil {
		return Execution{}, err
	}
	var e Execution
	errEvents := e.follow(events, job.Starting)
	if err := errors.Join(cmd.Wait(), errEvents); err != nil {
		return Execution{}, cmp.Or(ctx.Err(), fmt.Errorf("could not run Jupyter: %w\n%s", err, tail(log.String())))
	}
	if e.Notebook, err = os.ReadFile(filepath.Join(dir, "executed.ipynb")); err != nil {
		return Execution{}, err
	}
	e.HTML, err = os.ReadFile(filepath.Join(dir, "executed.html"))
	return e, err
}

// follow reads the events that execute.py describes until they end.
func (e *Execution) follow(events io.Reader, starting func(cell int)) error {
	var running int
	var since time.Time
	for d := json.NewDecoder(events); d.More(); {
		var event struct {
			Cell    int
			Stopped string
		}
		if err := d.Decode(&event); err != nil {
			return err
		}
		if running > 0 {
			e.Cells = append(e.Cells, CellTime{running, time.Since(since)})
		}
		running, since = event.Cell, time.Now()
		e.Stopped = cmp.Or(e.Stopped, event.Stopped)
		if running > 0 {
			starting(running)
		}
	}
	return nil
}
