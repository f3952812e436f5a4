package inline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/janpfeifer/gonb/gonbui"
)

var interruptible = sync.OnceValue(func() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second interrupt ends the program
	return ctx
})

// Context returns a context that the kernel's interrupt button, or Ctrl-C, cancels.
func Context() context.Context { return interruptible() }

// Check fails the cell if err is not nil, and shows the error and its line.
func Check(err error) {
	if err != nil {
		fail(err)
	}
}

// Must returns v, or fails the cell as [Check] does.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Must2 is [Must] for a function with two results and an error.
func Must2[T, U any](v T, w U, err error) (T, U) {
	Check(err)
	return v, w
}

// While a slider's figure is redrawn, an error must not end the program. fail
// then panics with a failure, which [Explore] recovers and shows.
var redrawing atomic.Bool

type failure struct{ error }

func fail(err error) {
	if redrawing.Load() {
		panic(failure{err})
	}
	eraseProgress()
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "Interrupted.")
	} else {
		site, topLevel := callSite()
		fmt.Fprintf(os.Stderr, "Error: %v\n%s", err, site)
		if topLevel && gonbui.IsNotebook {
			fmt.Fprintln(os.Stderr, "This is a top-level var, which runs again in every cell. Correct it and run its cell, or restart the kernel.")
		}
	}
	os.Exit(1)
}

// callSite returns the line that called this package, in the form of a stack
// trace, which GoNB translates into a line of the cell. It also reports whether
// the program is still initializing its variables.
func callSite() (site string, topLevel bool) {
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	self, more := frames.Next()
	prefix := strings.TrimSuffix(self.Function, "callSite")
	for more {
		var f runtime.Frame
		if f, more = frames.Next(); site == "" && !strings.HasPrefix(f.Function, prefix) {
			site = fmt.Sprintf("\t%s:%d\n", f.File, f.Line)
		}
		topLevel = topLevel || f.Function == "main.init"
	}
	return site, topLevel
}
