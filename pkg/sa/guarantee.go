package sa

// Guarantee returns the theorem's own steps, those of [Theorem.Schedule], with their bound.
func (t Theorem) Guarantee(c Constants, offset int) (Schedule, Bound, error) {
	gamma, err := t.Schedule(c, offset)
	if err != nil {
		return nil, Bound{}, err
	}
	bound, err := t.Bound(c, gamma)
	if err != nil {
		return nil, Bound{}, err
	}
	return gamma, bound, nil
}
