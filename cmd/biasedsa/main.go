// Biasedsa runs the project's notebooks and fits its models from a terminal.
//
// Run "biasedsa help" for the commands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// exitInterrupted is the shell's convention for a program ended by Ctrl-C.
const exitInterrupted = 130

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// The first signal asks the command to wind down; a second one kills it.
	context.AfterFunc(ctx, stop)

	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "biasedsa:", strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1))
		if ctx.Err() != nil {
			os.Exit(exitInterrupted)
		}
		os.Exit(1)
	}
}

// newRootCommand returns the command tree. Commands take their context and
// their writers from cobra, so tests can run them in process.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "biasedsa",
		Short:         "Run, check and use the theory of biased stochastic approximation",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})

	root.AddCommand(newReproduceCommand())
	root.AddCommand(newLabCommand())
	root.AddCommand(newInitCommand())
	root.AddCommand(newTrainCommand())
	root.AddCommand(newFitCommand())
	root.AddCommand(newPredictCommand())

	return root
}
