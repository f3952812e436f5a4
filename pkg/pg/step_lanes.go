package pg

import (
	"math"

	"github.com/biasedsa/biasedsa/internal/vec"
	"github.com/biasedsa/biasedsa/pkg/sa"
	"github.com/biasedsa/biasedsa/pkg/sa/lanes"
)

// laneLearner is the drift of a table with given features, for many replicates at once.
type laneLearner struct {
	*learner
	// Row s holds x(s,a) − x(s,0) for each a ≥ 1. A softmax and its score depend
	// on these differences alone, which saves the work of one action.
	contrasts []float64
	// Row s holds 0 for each action that s offers and −Inf for the others.
	masks []float64
	// Row s holds the uniform policy.
	uniforms []float64
}

func newLaneLearner(l *learner) *laneLearner {
	f := &laneLearner{learner: l}
	for pair := range l.states * l.actions {
		s, a := pair/l.actions, pair%l.actions
		for j := 0; a > 0 && j < l.dim; j++ {
			f.contrasts = append(f.contrasts, l.feature(pair)[j]-l.feature(pair - a)[j])
		}
		mask, uniform := math.Inf(-1), 0.0
		if l.offers(pair) {
			mask, uniform = 0, l.uniform(s)
		}
		f.masks, f.uniforms = append(f.masks, mask), append(f.uniforms, uniform)
	}
	return f
}

// work is the number of scratch rows that drift takes.
func (f *laneLearner) work() int { return 4 + 2*f.actions + (f.actions-1)*f.dim }

func (f *laneLearner) drift(dst lanes.Block, s sa.LaneState) {
	n, d := f.actions, f.dim
	draws, reward, total := s.Work.Rows(0, 2), s.Work.Row(2), s.Work.Row(3)
	prob, weights, x := s.Work.Rows(4, 4+n), s.Work.Rows(4+n, 4+2*n), s.Work.Rows(4+2*n, f.work())
	state, action, trace := s.X.Row(stateAt), s.X.Row(actionAt), s.X.Rows(traceAt, traceAt+d)

	s.Rand.Uniform(draws.Data)
	for lane, u := range draws.Row(0) {
		state[lane] = float64(f.mdp.successor(int(state[lane])*n+int(action[lane]), u))
	}
	lanes.Gather(x, f.contrasts, state)
	if f.mdp.partial {
		lanes.Gather(prob, f.masks, state)
	} else {
		clear(prob.Data)
	}
	for a := 1; a < n; a++ {
		lanes.Dot(prob.Row(a), x.Rows((a-1)*d, a*d), s.Eta.Rows(0, d))
	}
	vec.Softmax(prob.Data, reward, total)
	chooseLanes(action, weights, prob, draws.Row(1))

	// G ← λG + Σ_a (1{a = A} − Π(a; S))·x(S,a)
	lanes.Sub(weights.Data, weights.Data, prob.Data)
	lanes.Affine(trace.Data, f.Lambda, trace.Data, 0)
	addContrasts(trace, x, weights)

	pair := total
	lanes.Affine(pair, float64(n), state, 0)
	lanes.Add(pair, pair, action)
	vec.Gather(reward, f.mdp.reward, pair)
	lanes.Affine(reward, -1, reward, 0)
	if f.Baseline {
		lanes.Add(reward, reward, s.Eta.Row(d))
		copy(dst.Row(d), reward)
	}
	for j := range d {
		lanes.Mul(dst.Row(j), trace.Row(j), reward)
	}
	if f.Entropy > 0 {
		lanes.Gather(weights, f.uniforms, state)
		lanes.Sub(weights.Data, prob.Data, weights.Data)
		lanes.Affine(weights.Data, f.Entropy, weights.Data, 0)
		addContrasts(dst.Rows(0, d), x, weights)
	}
}

// chooseLanes is choose in every lane. It writes the action, and its indicator to chosen.
func chooseLanes(action []float64, chosen, prob lanes.Block, uniform []float64) {
	last := len(prob.Data)/prob.Width - 1
	copy(chosen.Row(0), prob.Row(0))
	for a := 1; a <= last; a++ {
		lanes.Add(chosen.Row(a), chosen.Row(a-1), prob.Row(a))
	}
	lanes.Mul(uniform, uniform, chosen.Row(last))
	// Row a becomes 1{A ≤ a}, and then the difference of two such rows.
	lanes.Fill(chosen.Row(last), 1)
	lanes.Fill(action, float64(last))
	for a := last - 1; a >= 0; a-- {
		lanes.Less(chosen.Row(a), uniform, chosen.Row(a))
		lanes.Sub(action, action, chosen.Row(a))
		lanes.Sub(chosen.Row(a+1), chosen.Row(a+1), chosen.Row(a))
	}
}

// addContrasts adds Σ_a weights[a]·x(S,a) to dst, for weights that sum to 0.
func addContrasts(dst, contrasts, weights lanes.Block) {
	d := len(dst.Data) / dst.Width
	for j := 0; j < d && len(contrasts.Data) > 0; j++ {
		vec.DotRows(dst.Row(j), contrasts.Data[j*dst.Width:], d, weights.Data[dst.Width:])
	}
}
