package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// What [Train] uses where its [Settings] are zero.
const (
	DefaultSteps  = 10_000_000
	DefaultLambda = 0.98
)

// NoTrace is the [Settings.Lambda] that asks for λ = 0.
const NoTrace = -1

// Settings says how to train. The zero value needs no tuning.
type Settings struct {
	// Steps is the number of actions to take; 0 means DefaultSteps.
	Steps int
	// Lambda is the decay of the trace once it has warmed up, below 1.
	// 0 means DefaultLambda, and NoTrace means 0.
	Lambda float64
	// Seed decides the random stream: equal settings give equal results.
	Seed uint64
	// Progress, if set, is called now and then with the steps taken.
	Progress func(done, total int)
}

// Training is the result of [Train].
type Training struct {
	// Policy is Π_η or, if Greedy, the policy that always takes Π_η's likeliest action.
	Policy Policy
	// Greedy is set for a table with tabular features where that earns more.
	Greedy bool
	Eta    []float64
	// Steps is the number taken, which is fewer than was asked for after a cancellation.
	Steps int
	// Curve has one row, with a reward for the end of each stage: with a table
	// the exact J(η), and otherwise the mean that the stage earned.
	Curve sa.Curve
	// Report compares Policy with the optimum. It is nil without a table, and
	// after an error.
	Report *Report
	// Warnings has those of the run, and those of Report.
	Warnings []string
}

// Train learns a policy online, from one stream of experience. A table serves
// to draw that stream and to judge the result.
//
// It runs [Method] with a baseline in stages. From one stage to the next λ rises
// to its setting, the entropy weight falls, and each coordinate's step is scaled
// to the spread of the rewards and to how often its states are visited. So the
// scale and offset of the rewards, and the scale of the features, do not matter.
//
// If ctx ends, or the table is beyond the oracles that judge the result, Train
// returns what it has learned together with the error.
func Train(ctx context.Context, m *Model, s Settings) (*Training, error) {
	if m == nil {
		return nil, errors.New("pg: the model is nil")
	}
	s.Steps, s.Lambda = cmp.Or(s.Steps, DefaultSteps), cmp.Or(s.Lambda, DefaultLambda)
	if s.Lambda == NoTrace {
		s.Lambda = 0
	}
	if s.Steps < 0 {
		return nil, fmt.Errorf("pg: Settings.Steps = %d: it must be positive, or 0 for the default", s.Steps)
	}
	if err := checkLambda(s.Lambda); err != nil {
		return nil, err
	}
	t, err := newTrainer(m, s)
	if err != nil {
		return nil, err
	}
	err = t.run(ctx)
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, err
	}
	t.Eta = t.eta[:m.dim:m.dim]
	var policyErr error
	if t.Policy, policyErr = m.Policy(t.Eta); policyErr != nil {
		return nil, policyErr
	}
	if err == nil {
		err = t.conclude(ctx)
	}
	return t.Training, err
}
