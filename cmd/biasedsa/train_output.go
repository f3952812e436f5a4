package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"text/tabwriter"

	"github.com/biasedsa/biasedsa/pkg/pg"
	"github.com/biasedsa/biasedsa/pkg/plotting"
)

func writeTrainingJSON(w io.Writer, mdp *pg.MDP, t *pg.Training, seed uint64) error {
	r := t.Report
	return json.NewEncoder(w).Encode(struct {
		States        int       `json:"states"`
		Actions       int       `json:"actions"`
		Reachable     int       `json:"reachable"`
		Steps         int       `json:"steps"`
		Lambda        float64   `json:"lambda"`
		Seed          uint64    `json:"seed"`
		Optimal       float64   `json:"optimal_reward"`
		Limit         float64   `json:"limit_reward"`
		Reward        float64   `json:"reward"`
		Uniform       float64   `json:"initial_reward"`
		Score         float64   `json:"score"`
		Memory        float64   `json:"memory"`
		AdvisedLambda float64   `json:"advised_lambda"`
		Greedy        bool      `json:"greedy"`
		Warnings      []string  `json:"warnings"`
		Policy        pg.Policy `json:"policy"`
	}{
		mdp.States(), mdp.Actions(), len(mdp.Reachable()), t.Steps, r.Lambda, seed,
		r.Optimal, r.Limit, r.Reward, r.Uniform, r.Score, r.Memory, r.AdvisedLambda,
		t.Greedy, append([]string{}, t.Warnings...), t.Policy,
	})
}

func writeTraining(w io.Writer, mdp *pg.MDP, t *pg.Training, saved bool) error {
	r := t.Report
	// Six digits, and more where an offset would hide the differences.
	digits := 6
	if gap := r.Optimal - r.Uniform; gap > 0 {
		digits += int(min(max(math.Log10(math.Abs(r.Optimal)/gap), 0), 9))
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	row := func(name string, reward float64) { fmt.Fprintf(table, "%s\t%.*g\n", name, digits, reward) }
	fmt.Fprintf(table, "%d states (%d reachable), %d actions\n\npolicy\treward a step\n", mdp.States(), len(mdp.Reachable()), mdp.Actions())
	row("optimal", r.Optimal)
	row(fmt.Sprint("limit of λ = ", r.Lambda), r.Limit)
	switch {
	case t.Greedy:
		row(fmt.Sprintf("learned in %d steps, made greedy", t.Steps), r.Reward)
		row("learned, as a softmax", t.Curve.Rows[0][len(t.Curve.N)-1])
	case t.Steps > 0:
		row(fmt.Sprintf("learned in %d steps", t.Steps), r.Reward)
	case saved:
		row("saved", r.Reward)
	}
	row("uniform", r.Uniform)
	fmt.Fprintln(table)
	if t.Steps > 0 || saved {
		fmt.Fprintf(table, "Score %.3f (uniform is 0, optimal is 1). The gap to the optimum is %.3g; the bias of λ would leave %.3g.\n",
			r.Score, max(0, r.Optimal-r.Reward), max(0, r.Optimal-r.Limit))
	}
	fmt.Fprintf(table, "The optimal chain has a memory of %.3g steps. Use a λ of at least %v.\n", r.Memory, r.AdvisedLambda)
	return table.Flush()
}

func plotTraining(ctx context.Context, path, title string, mdp *pg.MDP, t *pg.Training) error {
	yardsticks := func(f *plotting.Figure) *plotting.Figure {
		return f.HLine("optimal", t.Report.Optimal, plotting.Black, plotting.Dashed).HLine("uniform", t.Report.Uniform, plotting.Gray, plotting.Dotted)
	}
	var horizons, limits []float64
	var names []string
	for _, lambda := range []float64{0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999} {
		limit, err := mdp.Limit(ctx, lambda)
		if err != nil {
			return err
		}
		horizons, limits = append(horizons, 1/(1-lambda)), append(limits, limit)
		names = append(names, strconv.FormatFloat(lambda, 'g', -1, 64))
	}
	panels := []*plotting.Figure{yardsticks(plotting.New("Bias of λ").Labels("λ", "reward a step").LogX().
		Line("limit of λ", horizons, limits, plotting.Markers, plotting.Color(1)).XTicks(horizons, names...))}
	if t.Steps > 0 {
		learning := plotting.New("Learning").Labels("steps", "reward a step").Curve("softmax policy, exact", t.Curve)
		panels = append([]*plotting.Figure{yardsticks(learning)}, panels...)
	}
	return plotting.Panels(title, len(panels), panels...).Size(5.5*float64(len(panels)), 4).Save(path)
}
