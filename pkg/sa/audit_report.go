package sa

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Verdict is the outcome of a [Check]. Sampling proves nothing, so none says "holds".
type Verdict int

const (
	// Unchecked means that the audit could not tell, or had no need to.
	Unchecked Verdict = iota
	// NotRefuted means that the audit looked for a counterexample and found none.
	NotRefuted
	// Refuted means that the audit found a witness.
	Refuted
)

func (v Verdict) String() string {
	switch v {
	case Unchecked:
		return "unchecked"
	case NotRefuted:
		return "not refuted"
	case Refuted:
		return "refuted"
	}
	return fmt.Sprintf("Verdict(%d)", int(v))
}

// Check is one finding of an audit.
type Check struct {
	// Name is "domain" (the problem's functions are finite on the region), an
	// oracle ("MeanField", "GradV", "Chain"), "mixing", or an assumption ("A1",
	// "A2", "A3", "A4", "A6", "A7").
	Name    string
	Verdict Verdict
	Detail  string
	// Witness holds the η at which a refuted check fails: two where it takes two.
	Witness [][]float64
}

var checkNames = []string{"domain", "MeanField", "GradV", "Chain", "mixing", "A1", "A2", "A3", "A4", "A6", "A7"}

// String gives the verdict, the detail and the witness.
func (c Check) String() string { return fmt.Sprintf("%s %v: %s", c.Name, c.Verdict, c.evidence()) }

func (c Check) evidence() string {
	var points []string
	for _, eta := range c.Witness {
		points = append(points, brief(eta))
	}
	if points == nil {
		return c.Detail
	}
	return c.Detail + "; witness η = " + strings.Join(points, " and ")
}

// brief prints the start of a vector.
func brief(x []float64) string {
	const most = 8
	if len(x) > most {
		return strings.TrimSuffix(brief(x[:most]), "]") + " …]"
	}
	return fmt.Sprintf("%.4g", x)
}

// Probe is what an audit found at one point.
type Probe struct {
	Eta, MeanField, GradV []float64 // GradV is nil if the problem has neither V nor GradV
	// The true values lie within these margins, coordinate by coordinate: rounding
	// for an oracle, a confidence interval or a bound on the error for an estimate.
	MeanFieldErr, GradVErr []float64
}

// Tradeoff is a pair of constants that satisfies A1 at every point examined.
type Tradeoff struct {
	C0, C1 float64
	Bound  float64 // what the pair gives at the audit's horizon; +Inf if there is no bound
}

// Report is the result of an [Audit].
type Report struct {
	Checks []Check
	// Theorem is Theorem1 if the noise passes for a martingale difference, and
	// Theorem2Sharp if it was shown to be Markov.
	Theorem Theorem
	// MixingTime is 1/(1−ρ) for noise that forgets like ρⁿ, at the slowest η
	// examined: 1 for a martingale difference, +Inf for a chain that does not mix.
	MixingTime float64
	// Constants are the least that fit all that the audit saw, so the true ones
	// may be larger. They are +Inf where it credits none, and marked Estimated.
	Constants Constants
	// Frontier lists the pairs of A1 by increasing C1. Constants has the one with
	// the least bound, among those that the claims allow. If all the bounds exceed
	// every ‖h‖² seen, it passes over the smallest C1, whose steps are wild.
	Frontier []Tradeoff
	Probes   []Probe
	// MeanField and GradV are the problem's oracles or, where one is missing or
	// refuted, the audit's estimate: an average of thousands of drifts, or central
	// differences of V. They write NaN where they fail. GradV may be nil.
	MeanField, GradV func(dst, eta []float64)
	Warnings         []string

	horizon int
	maxStep float64
}

// Check returns the check of that name; an unknown name is Unchecked.
func (r *Report) Check(name string) Check {
	if i := slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name }); i >= 0 {
		return r.Checks[i]
	}
	return Check{Name: name, Detail: "there is no such check: the names are " + strings.Join(checkNames, ", ")}
}

// Refuted returns the checks that were refuted.
func (r *Report) Refuted() []Check {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool { return c.Verdict != Refuted })
}

// Bound returns the largest admissible steps γ_1/√k, within the problem's
// MaxStep, and the bound that r.Theorem gives for them from r.Constants. It is
// labelled as estimated. Bound refuses if the problem's functions fail or
// contradict each other, or if a constant that the theorem needs is +Inf.
func (r *Report) Bound() (Schedule, Bound, error) {
	c := r.Constants
	if check, ok := r.obstacle(); ok {
		return nil, Bound{}, fmt.Errorf("sa: the audit gives no bound: %v", check)
	}
	if r.Checks == nil {
		return nil, Bound{}, errors.New("sa: the report is empty: make one with sa.Audit")
	}
	gamma, err := r.Theorem.Schedule(c, 0)
	if err != nil {
		return nil, Bound{}, err
	}
	if r.maxStep > 0 && gamma(1) > r.maxStep {
		gamma = Power(r.maxStep, 0.5, 0)
	}
	bound, err := r.Theorem.Bound(c, gamma)
	if err != nil {
		return nil, Bound{}, err
	}
	return gamma, bound, nil
}

// obstacle returns the check that stands in the way of a bound, if one does.
func (r *Report) obstacle() (Check, bool) {
	c, markov := r.Constants, r.Theorem != Theorem1
	refuted := func(name string) bool { return r.Check(name).Verdict == Refuted }
	noPoisson := markov && !finite(c.poissonBound(r.Theorem)+c.L1)
	for _, o := range []struct {
		name   string
		blocks bool
	}{
		{"domain", refuted("domain")}, {"mixing", noPoisson && refuted("mixing")},
		{"MeanField", refuted("MeanField")}, {"GradV", refuted("GradV")}, {"Chain", refuted("Chain")},
		{"A1", !finite(c.C0 + c.C1)}, {"A2", markov && !finite(c.D0+c.D1)}, {"A3", !finite(c.L)},
		{"A4", !markov && !finite(c.Sigma0Sq+c.Sigma1Sq)}, {"mixing", noPoisson && r.Check("mixing").Verdict != NotRefuted},
		{"A7", markov && !finite(c.Sigma)}, {"A6", noPoisson},
	} {
		if o.blocks && r.Checks != nil {
			return r.Check(o.name), true
		}
	}
	return Check{}, false
}

// Summary says in a few lines what kind of noise the audit found, the steps and
// the bound that follow, and its warnings.
func (r *Report) Summary() []string {
	lines := []string{"The noise passes for a martingale difference: a case for Theorem 1."}
	switch {
	case !finite(r.MixingTime):
		lines[0] = "The noise is Markov, and is not seen to mix."
	case r.Theorem != Theorem1:
		lines[0] = fmt.Sprintf("The noise is Markov, with mixing time %.3g: a case for Theorem 2.", r.MixingTime)
	}
	gamma, bound, err := r.Bound()
	var terms Terms
	if err == nil {
		terms, err = bound.At(r.horizon)
	}
	if check, ok := r.obstacle(); ok {
		lines = append(lines, fmt.Sprintf("No bound: %s is %v.", check.Name, check.Verdict))
	} else if err != nil {
		lines = append(lines, fmt.Sprintf("No bound: %v.", err))
	} else {
		lines = append(lines, fmt.Sprintf("With γ_k = %.4g/√k, by %v, E‖h(η_N)‖² ≤ %v.", gamma(1), r.Theorem, terms))
	}
	for _, w := range r.Warnings {
		lines = append(lines, "Warning: "+w+".")
	}
	return lines
}

// String gives a line for each check, and then the summary.
func (r *Report) String() string {
	var b strings.Builder
	for _, c := range r.Checks {
		fmt.Fprintf(&b, "%-9s  %-11v  %s\n", c.Name, c.Verdict, c.evidence())
	}
	return b.String() + strings.Join(r.Summary(), "\n")
}
