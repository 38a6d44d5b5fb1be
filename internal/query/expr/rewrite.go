package expr

// Rewrite returns e with each part replaced for which replace returns an expression, trying the largest parts first.
func Rewrite(e *Expr, replace func(*Expr) *Expr) (*Expr, error) {
	if e == nil {
		return nil, nil
	} else if other := replace(e); other != nil {
		return other, nil
	}
	args, changed := make([]*Expr, len(e.args)), false
	for i, arg := range e.args {
		var err error
		if args[i], err = Rewrite(arg, replace); err != nil {
			return nil, err
		}
		changed = changed || args[i] != arg
	}
	if !changed {
		return e, nil
	}
	return Call(e.fn, args...)
}
