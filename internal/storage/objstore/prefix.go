package objstore

import (
	"context"
	"strings"
)

// WithPrefix returns the part of a store below a folder such as "shards/0/".
func WithPrefix(store Store, folder string) Store {
	if folder == "" {
		return store
	}
	return prefixed{store: store, folder: strings.TrimSuffix(folder, "/") + "/"}
}

type prefixed struct {
	store  Store
	folder string
}

func (p prefixed) Put(ctx context.Context, name string, parts ...[]byte) error {
	return p.store.Put(ctx, p.folder+name, parts...)
}

func (p prefixed) Get(ctx context.Context, name string) ([]byte, error) {
	return p.store.Get(ctx, p.folder+name)
}

func (p prefixed) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	return p.store.GetRange(ctx, p.folder+name, offset, length)
}

func (p prefixed) List(ctx context.Context, prefix string) ([]Object, error) {
	objects, err := p.store.List(ctx, p.folder+prefix)
	for i := range objects {
		objects[i].Name = objects[i].Name[len(p.folder):]
	}
	return objects, err
}

func (p prefixed) Delete(ctx context.Context, name string) error {
	return p.store.Delete(ctx, p.folder+name)
}
