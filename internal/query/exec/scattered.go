package exec

import (
	"context"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

// origin is a batch that some kept rows came from.
type origin struct{ column.Columns }

type rowRef struct {
	from *origin
	row  uint16
}

// scattered presents rows of many batches as one. A column is read only when it is
// asked for, and only from the batches that hold one of the rows.
type scattered struct {
	rows    []rowRef
	origins []*origin
	places  map[*origin][]uint16 // in rows
	account *memory.Account
}

func newScattered(rows []rowRef, account *memory.Account) *scattered {
	s := &scattered{rows: rows, places: map[*origin][]uint16{}, account: account}
	for place, ref := range rows {
		if s.places[ref.from] == nil {
			s.origins = append(s.origins, ref.from)
		}
		s.places[ref.from] = append(s.places[ref.from], uint16(place))
	}
	return s
}

func (s *scattered) Len() int { return len(s.rows) }

func (s *scattered) Column(ctx context.Context, name string) (*column.Vector, error) {
	var found column.Vector
	foundAt := make([]uint16, len(s.rows))
	held := meter{account: s.account}
	defer held.release()
	for _, from := range s.origins {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		v, err := from.Column(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, place := range s.places[from] {
			foundAt[place] = uint16(found.Len())
			if found.Append(v.At(int(s.rows[place].row))); len(found.Data) > maxColumnBytes {
				return nil, errColumnTooLarge
			}
			if err := held.set(int64(cap(found.Data))); err != nil {
				return nil, err
			}
		}
	}
	return column.Gather(new(column.Scratch), &found, foundAt), nil
}

func (s *scattered) FieldNames(ctx context.Context) ([]string, error) {
	all := map[string]struct{}{}
	for _, from := range s.origins {
		names, err := from.FieldNames(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			all[name] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(all)), nil
}
