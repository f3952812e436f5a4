package sa

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/internal/estimate"
	"github.com/biasedsa/biasedsa/internal/vec"
)

const (
	maxAuditDim = 4096
	// falseAlarm is the chance allowed that any interval of one kind misses its mean.
	falseAlarm = 1e-3
	// forAudit keeps the audit's random streams apart from those of runs.
	forAudit = 100
)

// AuditSettings says what an audit tests, and how hard. The zero value is useful.
type AuditSettings struct {
	// Claims are constants to test. Those of a proof are Constants.Claims().
	Claims Claims
	// Steps is the horizon at which the chosen constants make the bound least; 0 means 10⁵.
	Steps int
	// Gamma, if set, is the schedule to bound, in place of the theorem's own.
	Gamma Schedule
	// Effort multiplies the draws and the searches, from 1/16 to 64; 0 means 1.
	Effort float64
	// Seed alone decides the audit's random numbers.
	Seed uint64
	// Workers is the number of goroutines; 0 means one for each core.
	// It has no effect on the report.
	Workers int
	// Progress, if set, is called from the calling goroutine after each stage.
	Progress func(done, total int)
}

func (s AuditSettings) resolve() (AuditSettings, error) {
	switch {
	case s.Steps < 0 || s.Steps > maxSteps:
		return s, fmt.Errorf("sa: AuditSettings.Steps = %d: it must lie between 1 and 2^50, or be 0 for 100000", s.Steps)
	case s.Effort != 0 && !(s.Effort >= 1.0/16 && s.Effort <= 64):
		return s, fmt.Errorf("sa: AuditSettings.Effort = %v: it must lie between 1/16 and 64, or be 0 for 1", s.Effort)
	case s.Workers < 0:
		return s, fmt.Errorf("sa: AuditSettings.Workers = %d: it must be positive, or 0 for all cores", s.Workers)
	}
	s.Steps, s.Effort, s.Workers = cmp.Or(s.Steps, 100_000), cmp.Or(s.Effort, 1), cmp.Or(s.Workers, runtime.GOMAXPROCS(0))
	return s, s.Claims.validate()
}

// Audit looks for evidence that a problem breaks the theorems' assumptions on a
// region. It checks the oracles against the drift and each other, tells
// martingale from Markov noise, estimates the constants, and tests those that
// are claimed. Only Eta0 and Drift are required, but A1–A3 need V or GradV.
// η may have up to 4096 coordinates.
//
// A finding is never an error: see [Report.Refuted]. That includes a NaN or a
// panic in part of the region. If ctx ends, Audit returns its error and no report.
// docs/your-algorithm.md gives the method, and what it cannot see.
func Audit(ctx context.Context, p Problem, region Region, s AuditSettings) (*Report, error) {
	a, err := newAuditor(ctx, p, region, s)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { a.stop.Store(true) })
	defer release()
	stages := []func(){a.checkPurity, a.checkDomain, a.checkChain, a.survey, a.checkMeanField, a.checkGradient, a.classifyNoise,
		a.probeRegion, a.checkSmoothness, a.checkTails, a.checkPoisson, a.chooseConstants, a.conclude}
	for i, stage := range stages {
		stage()
		if err := cmp.Or(ctx.Err(), a.err); err != nil {
			return nil, err
		}
		if s.Progress != nil {
			s.Progress(i+1, len(stages))
		}
	}
	return a.report, nil
}

// auditor carries an audit from stage to stage.
type auditor struct {
	AuditSettings
	ctx     context.Context
	stop    atomic.Bool
	problem Problem
	dim     int
	space   estimate.Space
	points  [][]float64 // of the region, where the problem is defined
	report  *Report
	err     error // ends the audit
	streams int   // random streams handed out

	meanField, gradV estimate.Field // nil if there is no oracle to trust
	chain            *Chain         // nil if there is none to trust
	chainPoints      []chainPoint

	starts  [][]float64 // states from which chains set out
	samples []*sample
	reach   []float64 // the widest range seen of each coordinate of H
	t       float64   // Student's quantile, for all intervals at once
	loudest []float64 // for a martingale difference with a state, the X after which it varies most
	heavy   bool      // the variance looks infinite
	probes  []probe

	mu    sync.Mutex
	fault *Check // the problem's failure at the least η, so that timing has no say
}

func newAuditor(ctx context.Context, p Problem, region Region, s AuditSettings) (a *auditor, err error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	if len(p.Eta0) > maxAuditDim {
		return nil, fmt.Errorf("sa: Problem.Eta0 has length %d: an audit takes up to %d", len(p.Eta0), maxAuditDim)
	}
	if s, err = s.resolve(); err != nil {
		return nil, err
	}
	p.fast = fastPath{}
	inf := math.Inf(1)
	a = &auditor{AuditSettings: s, ctx: ctx, problem: p, dim: len(p.Eta0), report: &Report{
		Theorem: Theorem1, MixingTime: 1, horizon: s.Steps, maxStep: p.MaxStep,
		Constants: Constants{C0: inf, C1: inf, D0: inf, D1: inf, L: inf, Sigma0Sq: inf, Sigma1Sq: inf,
			L0: inf, L1: inf, Sigma: inf, V0n: inf, Estimated: true},
	}}
	for _, name := range checkNames {
		a.report.Checks = append(a.report.Checks, Check{Name: name})
	}
	if a.points, a.space, err = region.lay(p.Eta0, streamOf(a.key())); err != nil {
		return nil, err
	}
	if region.diverged != nil {
		a.warn("the run diverged at step %d, so the region ends where its iterates were still within ±1e100", region.diverged.Step)
	}
	if p.Project != nil {
		a.space.Project = func(eta []float64) bool {
			return a.try("Project", slices.Clone(eta), func() bool { p.Project(eta); return firstNonFinite(eta) < 0 })
		}
	}
	a.t, err = studentQuantile(1-falseAlarm/float64(maxSamples*a.dim), chains)
	return a, err
}

// key names a new random stream.
func (a *auditor) key() uint64 {
	a.streams++
	return draw(a.Seed, a.streams, forAudit, 0)
}

// subkey names the i-th stream under a key.
func subkey(key uint64, i int) uint64 { return vec.Mix(vec.Mix(key) + uint64(i)) }

func streamOf(key uint64) *rand.Rand { return rand.New(rand.NewPCG(key, vec.Mix(key))) }

// scaled applies the effort to an amount of work.
func (a *auditor) scaled(n int) int { return int(float64(n) * a.Effort) }

// each runs n jobs on all workers, each with a random stream of its own.
func (a *auditor) each(n int, job func(i int, key uint64)) {
	key := a.key()
	a.err = cmp.Or(a.err, parallel(a.ctx, a.Workers, n, "the audit", func(_, i int) error {
		job(i, subkey(key, i))
		return nil
	}))
}

// try calls the problem's code at eta, and reports whether the result is finite.
// A failure is evidence against the domain, unless eta is nil.
func (a *auditor) try(who string, eta []float64, call func() bool) (ok bool) {
	defer func() {
		what := who + " is NaN, infinite or too large to square"
		if v := recover(); v != nil {
			what = fmt.Sprintf("%s panicked: %v", who, v)
		}
		if ok || eta == nil || a.stop.Load() {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.fault == nil || cmp.Or(slices.Compare(eta, a.fault.Witness[0]), cmp.Compare(what, a.fault.Detail)) < 0 {
			a.fault = &Check{Name: "domain", Verdict: Refuted, Detail: what, Witness: [][]float64{slices.Clone(eta)}}
		}
	}()
	return !a.stop.Load() && call()
}

// find records the outcome of a check. A witness makes it Refuted, and that stands.
func (a *auditor) find(name string, verdict Verdict, witness [][]float64, format string, args ...any) {
	check := &a.report.Checks[slices.Index(checkNames, name)]
	if check.Verdict == Refuted {
		return
	}
	*check = Check{Name: name, Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
	for _, eta := range witness {
		check.Witness = append(check.Witness, slices.Clone(eta))
	}
}

func (a *auditor) refute(name string, eta []float64, format string, args ...any) {
	a.find(name, Refuted, [][]float64{eta}, format, args...)
}

func (a *auditor) pass(name, format string, args ...any) {
	a.find(name, NotRefuted, nil, format, args...)
}

func (a *auditor) skip(name, format string, args ...any) {
	a.find(name, Unchecked, nil, format, args...)
}

func (a *auditor) warn(format string, args ...any) {
	a.report.Warnings = append(a.report.Warnings, fmt.Sprintf(format, args...))
}

// standing notes, for a check that is not refuted, the claims that it tested.
func (a *auditor) standing(names ...string) string {
	if claims := a.Claims.list(names...); claims != "" {
		return "; claimed " + claims
	}
	return ""
}

// largest returns up to n of the items, those with the largest scores first.
func largest[T any](items []T, n int, score func(T) float64) []T {
	scores, order := make([]float64, len(items)), make([]int, len(items))
	for i, item := range items {
		scores[i], order[i] = score(item), i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
	top := make([]T, min(n, len(items)))
	for i := range top {
		top[i] = items[order[i]]
	}
	return top
}

func (a *auditor) conclude() {
	if a.fault != nil {
		a.refute("domain", a.fault.Witness[0], "%s; the other checks leave such points out", a.fault.Detail)
	}
	a.pass("domain", "finite at %d points", len(a.points))
	if a.problem.Project != nil {
		a.warn("the region was projected by Problem.Project, and the theorems do not cover a projection that acts")
	}
	for i, lo := range a.space.Lo {
		if x := a.problem.Eta0[i]; x < lo || x > a.space.Hi[i] {
			a.warn("Eta0 lies outside the box, where the constants may differ")
			break
		}
	}
	if len(a.samples) < min(len(a.points), 16) && a.chain == nil {
		a.warn("the drift was sampled at only %d points, as its chain is slow: raise AuditSettings.Effort", len(a.samples))
	}
	a.judgeBound()
	for _, p := range a.probes {
		a.report.Probes = append(a.report.Probes, Probe{slices.Clone(p.eta), p.h.Value, p.grad.Value, p.h.Radius, p.grad.Radius})
	}
	a.handOverOracles()
}

// judgeBound warns of a bound that is of no use, or whose steps leave the region.
func (a *auditor) judgeBound() {
	gamma, _, err := a.report.Bound()
	if err != nil {
		return
	}
	top := a.demands(probe.descent).Intercept(0)
	if a.boundFor(a.report.Constants) >= top {
		a.warn("the bound exceeds every ‖h‖² seen, at most %.3g, so at this horizon it says nothing of this region", top)
	}
	var width float64
	for _, eta := range a.points {
		width = max(width, floats.Distance(eta, a.points[0], 2))
	}
	quietest := largest(a.samples, 1, func(s *sample) float64 { return -floats.Sum(s.variance) })[0]
	if move := gamma(1) * math.Sqrt(top+floats.Sum(quietest.variance)/chains); move > width {
		a.warn("a first step moves η by about %.3g, out of the region, where the constants may differ: audit a larger one", move)
	}
}
