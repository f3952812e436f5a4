package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/biasedsa/biasedsa/pkg/pg"
)

type trainOptions struct {
	steps, lambda      float64 // steps is a float so that 1e8 parses
	seed               uint64
	policy, save, plot string
	json               bool
}

func newTrainCommand() *cobra.Command {
	var o trainOptions
	cmd := &cobra.Command{
		Use:   "train FILE",
		Short: "Learn a policy for an MDP, and compare it with the optimum",
		Long: `Train learns a policy by online policy gradient, and reports exactly how far it
is from the optimum and how much of that gap is the bias of λ. Rewards are
long-run averages a step.

FILE is {"P": …, "initial": […]}, where P is a Gymnasium table: state → action →
list of [probability, next state, reward, terminated]. P alone starts in state 0.
Python writes one with

  json.dump({"P": env.unwrapped.P, "initial": env.unwrapped.initial_state_distrib.tolist()},
            open("mdp.json", "w"), default=lambda o: o.item())`,
		Example: `  biasedsa train notebooks/data/taxi.json --save policy.json --plot taxi.png
  biasedsa train notebooks/data/taxi.json --steps 0 --policy policy.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.Float64Var(&o.steps, "steps", pg.DefaultSteps, "take `N` actions; 0 only evaluates")
	flags.Float64Var(&o.lambda, "lambda", pg.DefaultLambda, "decay `λ` of the trace, from 0 to below 1: higher has less bias and more noise")
	flags.Uint64Var(&o.seed, "seed", 0, "seed of the random numbers")
	flags.StringVar(&o.policy, "policy", "", "with --steps 0, evaluate the saved policy `FILE` and not the uniform one")
	flags.StringVar(&o.save, "save", "", "save the policy as JSON in `FILE`")
	flags.StringVar(&o.plot, "plot", "", "draw the learning curve and the bias of λ in `FILE` (.png, .svg or .pdf)")
	flags.BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

// check finds before the run what would waste it.
func (o trainOptions) check(input string) error {
	switch {
	case !(o.steps >= 0 && o.steps <= 1e15) || o.steps != math.Trunc(o.steps):
		return fmt.Errorf("--steps %v: it must be a whole number from 0 to 1e15", o.steps)
	case !(o.lambda >= 0 && o.lambda < 1):
		return fmt.Errorf("--lambda %v: the trace needs 0 ≤ λ < 1", o.lambda)
	case o.policy != "" && o.steps != 0:
		return errors.New("--policy evaluates a saved policy, so it needs --steps 0")
	}
	return checkOutputs(input, map[string]string{"--save": o.save, "--plot": o.plot})
}

func (o trainOptions) run(cmd *cobra.Command, path string) error {
	if err := o.check(path); err != nil {
		return err
	}
	mdp, err := pg.LoadMDP(path)
	if err != nil {
		return err
	}
	var t *pg.Training
	if o.steps == 0 {
		t, err = o.evaluate(cmd.Context(), mdp)
	} else {
		t, err = o.train(cmd.Context(), mdp, cmd.ErrOrStderr())
	}
	if t == nil {
		return err
	}
	// An interrupted run still keeps what it learned.
	if o.save != "" {
		saveErr := t.Policy.Save(o.save)
		if err != nil && saveErr == nil {
			err = fmt.Errorf("%w; the policy so far is in %s", err, o.save)
		}
		err = errors.Join(err, saveErr)
	}
	if t.Report == nil {
		return err
	}
	if o.json {
		err = errors.Join(err, writeTrainingJSON(cmd.OutOrStdout(), mdp, t, o.seed))
	} else {
		err = errors.Join(err, writeTraining(cmd.OutOrStdout(), mdp, t, o.policy != ""))
		for _, warning := range t.Warnings {
			cmd.PrintErrln("warning:", warning)
		}
	}
	if o.plot != "" {
		err = errors.Join(err, plotTraining(cmd.Context(), o.plot, filepath.Base(path), mdp, t))
	}
	return err
}

func (o trainOptions) train(ctx context.Context, mdp *pg.MDP, progress io.Writer) (*pg.Training, error) {
	model, err := pg.NewModel(mdp, nil)
	if err != nil {
		return nil, err
	}
	update, erase := newProgress(progress, "training")
	defer erase()
	return pg.Train(ctx, model, pg.Settings{Steps: int(o.steps), Lambda: cmp.Or(o.lambda, pg.NoTrace), Seed: o.seed, Progress: update})
}

func (o trainOptions) evaluate(ctx context.Context, mdp *pg.MDP) (_ *pg.Training, err error) {
	t := &pg.Training{Policy: mdp.Uniform()}
	if o.policy != "" {
		if t.Policy, err = pg.LoadPolicy(o.policy); err != nil {
			return nil, err
		}
	}
	if t.Report, err = mdp.Assess(ctx, t.Policy, o.lambda); err != nil {
		return nil, err
	}
	t.Warnings = t.Report.Warnings
	return t, nil
}
