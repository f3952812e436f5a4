package emgmm

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/sa"
)

// iterate is the state of online EM, as it is saved.
type iterate struct {
	Stats   []float64 `json:"statistics"`
	Average []float64 `json:"average"`
	Steps   int       `json:"steps"`
	Start   int       `json:"start_rows"` // that the first statistics came from
	Seen    int       `json:"seen_rows"`  // the start's included
	Stray   stray     `json:"stray,omitzero"`
}

// onlineEM is the recursion s ← s + γ(s̄(batch; θ̄(s)) − s), with an average
// of the iterates.
type onlineEM struct {
	iterate
	*team
	current *mixture // θ̄(Stats)
	gamma   sa.Schedule
	batch   int
	target  []float64 // scratch
}

func newOnlineEM(start *solution, rows int, s Settings) *onlineEM {
	at := iterate{Stats: start.stats, Average: slices.Clone(start.stats), Start: rows, Seen: rows}
	return resumeOnlineEM(at, start.mixture, s)
}

func resumeOnlineEM(at iterate, current *mixture, s Settings) *onlineEM {
	em := &onlineEM{at, newTeam(s.Workers), current, s.Gamma, s.Batch, make([]float64, len(at.Stats))}
	if em.gamma == nil {
		// Whatever the batch, this moves as far a row as k^−0.6 does with 256 rows.
		// The offset counts the start's rows as seen, and keeps γ below ½.
		const alpha = 0.6
		c := math.Pow(float64(s.Batch)/256, 1-alpha)
		em.gamma = sa.Power(c, alpha, float64(at.Start)/float64(s.Batch)+math.Pow(2*c, 1/alpha))
	}
	return em
}

// constant reports whether the steps have stopped falling.
func (em *onlineEM) constant() bool { return em.gamma(em.Steps+1) == em.gamma(2*em.Steps+2) }

// step learns from rows [from, to) of data, a batch or the last part of one.
func (em *onlineEM) step(ctx context.Context, data Data, from, to int) error {
	k := em.Steps + 1
	gamma := em.gamma(k)
	if !(0 < gamma && gamma <= 1) {
		return fmt.Errorf("emgmm: step %d is %g; online EM needs 0 < γ ≤ 1", k, gamma)
	}
	logLik, err := em.expect(ctx, em.target, em.current, data, from, to)
	if err == nil {
		err = em.noteStray(ctx, data, from, to, logLik)
	}
	if err != nil {
		return err
	}
	blend(em.Stats, gamma*float64(to-from)/float64(em.batch), em.target)

	// The average weighs the iterate after n rows in proportion to n, so that a
	// poor start fades.
	kept := math.Pow(float64(em.Seen)/float64(em.Seen+to-from), 2)
	if em.constant() {
		kept = 0
	}
	blend(em.Average, 1-kept, em.Stats)
	em.Steps, em.Seen = k, em.Seen+to-from
	return em.current.maximize(em.Stats)
}
