package column

import "context"

type sparseKey struct{}

// Sparsely marks reads of blocks that lie far apart, for which storage should not fetch the neighbours too.
func Sparsely(ctx context.Context) context.Context { return context.WithValue(ctx, sparseKey{}, true) }

// IsSparse reports whether ctx comes from Sparsely.
func IsSparse(ctx context.Context) bool { return ctx.Value(sparseKey{}) != nil }

type waitKey struct{}

// OnWait has f called, by the reading goroutine, whenever a read with this context is about to wait for a remote store.
// It must not block.
func OnWait(ctx context.Context, f func()) context.Context {
	return context.WithValue(ctx, waitKey{}, f)
}

// NoteWait calls what OnWait was given, if anything.
func NoteWait(ctx context.Context) {
	if f, ok := ctx.Value(waitKey{}).(func()); ok {
		f()
	}
}
