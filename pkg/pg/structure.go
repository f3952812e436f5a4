package pg

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Reachable returns, in order, the states in which some policy can come to act.
// The others have no effect on any result.
func (m *MDP) Reachable() []int { return m.statesWhere(true) }

func (m *MDP) statesWhere(reachable bool) []int {
	var states []int
	for s, r := range m.reachable[:m.states] {
		if r == reachable {
			states = append(states, s)
		}
	}
	return states
}

// Warnings describes what a user may not expect of the table: an assumed start,
// unreachable states, several closed classes.
func (m *MDP) Warnings() []string {
	warnings := slices.Clone(m.warnings)
	if lost := m.statesWhere(false); len(lost) > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of %d states are unreachable, or only end an episode, and are ignored: %s",
			len(lost), m.states, abridge(lost)))
	}
	if classes := m.closedClasses(); len(classes) > 1 {
		names := make([]string, 0, 4)
		for _, class := range classes[:min(3, len(classes))] {
			names = append(names, "{"+abridge(class)+"}")
		}
		if len(classes) > 3 {
			names = append(names, "…")
		}
		warnings = append(warnings, fmt.Sprintf("there are %d closed classes of states, %s: a run never leaves the one it enters, and rewards are averaged over which that is",
			len(classes), strings.Join(names, ", ")))
	}
	return warnings
}

// abridge lists the first few states.
func abridge(states []int) string {
	const most = 8
	var words []string
	for _, s := range states[:min(most, len(states))] {
		words = append(words, strconv.Itoa(s))
	}
	if len(states) > most {
		words = append(words, "…")
	}
	return strings.Join(words, ", ")
}

// closedClasses returns the sets of states that no policy leaves.
func (m *MDP) closedClasses() [][]int {
	classes := newChain(context.Background(), m, slices.Concat(m.Uniform()...)).P.ClosedClasses()
	for i, class := range classes {
		classes[i] = m.withoutRestart(class)
	}
	return classes
}

// withoutRestart drops the restart node from a sorted class.
func (m *MDP) withoutRestart(class []int) []int {
	if class[len(class)-1] == m.states {
		return class[:len(class)-1]
	}
	return class
}

// communicates reports whether every reachable state can be reached from every other.
func (m *MDP) communicates() bool {
	return len(m.closedClasses()[0]) == len(m.Reachable())
}

// withRestarts returns m with a further chance that any step ends the episode.
func (m *MDP) withRestarts(chance float64) (*MDP, error) {
	return NewMDPFunc(m.states, m.actions, func(s, a int) []Outcome {
		outcomes := m.Outcomes(s, a)
		if outcomes == nil {
			return nil
		}
		for i := range outcomes {
			outcomes[i].Probability *= 1 - chance
		}
		return append(outcomes, Outcome{Probability: chance, Reward: outcomes[0].Reward, Terminated: true})
	}, m.Initial())
}
