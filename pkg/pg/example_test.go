package pg_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/biasedsa/biasedsa/pkg/pg"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

func ExampleTrain() {
	// A machine earns 2 while it works, and breaks one day in ten. Broken, it
	// limps on for 1 a day, or is repaired for 3.
	machine, err := pg.NewMDP([][][]pg.Outcome{
		{{{Probability: 0.9, Next: 0, Reward: 2}, {Probability: 0.1, Next: 1, Reward: 2}}},
		{{{Probability: 1, Next: 1, Reward: 1}}, {{Probability: 1, Next: 0, Reward: -3}}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	model, err := pg.NewModel(machine, nil)
	if err != nil {
		log.Fatal(err)
	}
	t, err := pg.Train(context.Background(), model, pg.Settings{Steps: 200_000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("policy %.0f earns %.3f; the optimum is %.3f\n", t.Policy, t.Report.Reward, t.Report.Optimal)
	// Output: policy [[1 0] [0 1]] earns 1.545; the optimum is 1.545
}

func ExampleReadMDP() {
	m, err := pg.ReadMDP(strings.NewReader(`{
		"P": {"0": {"0": [[1.0, 0, 1, false]], "1": [[1.0, 1, 0, false]]},
		      "1": {"0": [[0.5, 0, 12, true], [0.5, 1, 0, false]]}},
		"initial": [1.0, 0.0]}`))
	if err != nil {
		log.Fatal(err)
	}
	policy, reward, err := m.Optimal(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v earns %.3f\n", policy, reward)
	// Output: [[0 1] [1 0]] earns 4.000
}

// The paper's method settles at η = −ln λ, and not at the optimum η = 0.
func ExampleModel_Problem() {
	const lambda = 0.5
	p, err := pg.Aliased().Problem(pg.Method{Lambda: lambda})
	if err != nil {
		log.Fatal(err)
	}
	result, err := sa.Run(context.Background(), p, sa.Settings{Gamma: sa.Power(1, 0.5, 100), Steps: 20_000, Replicates: 64})
	if err != nil {
		log.Fatal(err)
	}
	mean := 0.0
	for _, eta := range result.Final() {
		mean += eta[0] / 64
	}
	fmt.Printf("η = %.1f, −ln λ = %.1f\n", mean, -math.Log(lambda))
	// Output: η = 0.7, −ln λ = 0.7
}

// shop orders 0 to 2 units a day at 1 each, holds at most 4, and sells at 3.
type shop struct{}

func (shop) States() int          { return 5 }
func (shop) Actions() int         { return 3 }
func (shop) Start(*rand.Rand) int { return 0 }
func (shop) Step(stock, order int, rnd *rand.Rand) (next int, reward float64, terminated bool) {
	stock = min(stock+order, 4)
	sold := min(stock, rnd.IntN(3))
	return stock - sold, float64(3*sold - order), false
}

func ExampleSimulator() {
	ctx := context.Background()
	model, err := pg.NewModel(shop{}, nil)
	if err != nil {
		log.Fatal(err)
	}
	t, err := pg.Train(ctx, model, pg.Settings{Steps: 1_000_000})
	if err != nil {
		log.Fatal(err)
	}
	reward, err := pg.Simulate(ctx, shop{}, t.Policy, 1_000_000, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f a day, to within 0.01: %v\n", reward.Value, reward.StdErr < 0.005)
	// Output: 2.0 a day, to within 0.01: true
}
