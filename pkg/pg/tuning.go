package pg

import "math"

// What Train does over a run. All is in units of the rewards' spread.
const (
	stepOffset = 1e4
	// Over the last part of a run the step falls to 0, which averages out the noise.
	coolDown = 0.5

	// Entropy first holds the policy near uniform, so that it learns in every
	// state before it commits to any, and at last leaves it all but free.
	firstEntropy = 3.0
	lastEntropy  = 2e-5

	// A short trace first teaches what each action costs at once. Otherwise states
	// that are still unlearned look bad, and the policy learns to stay away from them.
	firstLambda = 0.5
	warmUp      = 0.25

	leastSpread = 1e-4 // of a table's range of rewards
)

// stepSize returns γ_k in a run of total steps.
func stepSize(k, total int) float64 {
	left := float64(total-k+1) / float64(total)
	return min(1, left/coolDown) / math.Sqrt(float64(k)+stepOffset)
}

// anneal returns λ and the entropy weight at a fraction of the run.
func anneal(lastLambda, fraction float64) (lambda, entropy float64) {
	between := func(from, to, at float64) float64 { return from * math.Pow(to/from, at) }
	lambda = lastLambda
	if fraction < warmUp && lastLambda > firstLambda {
		lambda = 1 - between(1-firstLambda, 1-lastLambda, fraction/warmUp)
	}
	return lambda, between(firstEntropy, lastEntropy, fraction)
}

// stageEnds cuts a run into stages. The first is short, as it only measures the
// rewards. Starting a stage costs time in proportion to dim, so a large model has fewer.
func stageEnds(total, dim int) []int {
	first := 1 + (total-1)/64
	count := min(max(total/(200*dim), 8), 63, total-first)
	ends := []int{first}
	for i := count - 1; i >= 0; i-- {
		ends = append(ends, total-(total-first)/count*i)
	}
	return ends
}

// gains returns the factor of each coordinate's step.
//
// A coordinate that has been at work in n steps moves as if the run were n steps
// old, so rare states learn as well as common ones. Dividing by the feature's
// variance, and by how many are at work at once, gives a logit the same step
// whatever the features. It is a diagonal stand-in for the natural gradient.
func (m *Model) gains(visits []float64, spread float64) []float64 {
	gains := make([]float64, m.dim)
	if spread == 0 {
		return gains
	}
	steps := 0.0
	for _, n := range visits {
		steps += n
	}
	age := func(n float64) float64 { return math.Sqrt((steps+stepOffset)/(n+stepOffset)) / spread }
	if m.features == nil {
		for pair := range gains {
			gains[pair] = age(visits[pair/m.actions])
		}
		return gains
	}
	atWork, together := make([]float64, m.dim), 0.0
	for j := range gains {
		variance := 0.0
		for s, n := range visits {
			if v := m.featureVariance(s, j); v > 0 {
				variance = max(variance, v)
				atWork[j] += n
			}
		}
		if variance > 0 {
			gains[j] = 1 / variance
		}
		together += atWork[j] / steps
	}
	for j := range gains {
		gains[j] *= age(atWork[j]) / max(1, together)
	}
	return gains
}

// featureVariance is the variance of feature j over the actions of a state.
func (m *Model) featureVariance(s, j int) float64 {
	t := make(tally, visitsAt+1)
	for pair := s * m.actions; pair < (s+1)*m.actions; pair++ {
		if m.offers(pair) {
			t.add(0, m.feature(pair)[j])
		}
	}
	_, deviation := t.moments()
	return deviation * deviation
}
