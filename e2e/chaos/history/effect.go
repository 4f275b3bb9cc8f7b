package history

// Effect is one call that reached a service outside.
type Effect struct {
	// Key names the step or the call of a tool that made it.
	Key string
	// Once is set if Perch has promised not to repeat it.
	Once bool
	// Value is a result of an earlier step. That was recorded, so a repetition must bring the same.
	Value string
	// Unapproved is set if it needs an approval, and nobody had yet sent one.
	Unapproved bool
}

// checkEffects returns the first Effect of each key.
func (v *verdict) checkEffects(effects []Effect) map[string]Effect {
	happened := map[string]Effect{}
	for _, effect := range effects {
		if effect.Unapproved {
			v.add(OnlyApproved, "%s has happened without an approval", effect.Key)
		}
		first, repeated := happened[effect.Key]
		switch {
		case !repeated:
			happened[effect.Key] = effect
		case effect.Once:
			v.add(AtMostOnce, "%s has happened again", effect.Key)
		case effect.Value != first.Value:
			v.add(CommitsOnce, "%s was done with %q, and again with %q", effect.Key, first.Value, effect.Value)
		}
	}
	return happened
}
