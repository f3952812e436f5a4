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
		fmt.Fprintf(os.Stderr, "Error: %v\n%s", err, callSite())
	}
	os.Exit(1)
}

// callSite returns the line that called this package, in the form of a stack
// trace, which GoNB translates into a line of the cell.
func callSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	self, more := frames.Next()
	prefix := strings.TrimSuffix(self.Function, "callSite")
	for more {
		var f runtime.Frame
		if f, more = frames.Next(); !strings.HasPrefix(f.Function, prefix) {
			return fmt.Sprintf("\t%s:%d\n", f.File, f.Line)
		}
	}
	return ""
}
