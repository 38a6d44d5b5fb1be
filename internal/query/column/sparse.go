package column

import "context"

type sparseKey struct{}

// Sparsely marks reads of blocks that lie far apart, for which storage should not fetch the neighbours too.
func Sparsely(ctx context.Context) context.Context { return context.WithValue(ctx, sparseKey{}, true) }

// IsSparse reports whether ctx comes from Sparsely.
func IsSparse(ctx context.Context) bool { return ctx.Value(sparseKey{}) != nil }
