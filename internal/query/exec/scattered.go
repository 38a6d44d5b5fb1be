package exec

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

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
// asked for, and only from the batches that hold one of the rows. It is for one worker.
type scattered struct {
	rows    []rowRef
	origins []*origin
	places  map[*origin][]uint16 // in rows
	account *memory.Account
	fields  map[string]*fieldPlaces // once FieldNames has been called
}

// fieldPlaces says which batches have a column for a field, and what values it has in the overflow of the others.
type fieldPlaces struct {
	origins []*origin
	rare    []placedValue
}

type placedValue struct {
	place uint16
	value column.Value
}

const (
	// fieldBytes estimates what noting one field takes.
	fieldBytes = 128
	// fewOrigins are read without their neighbours.
	fewOrigins = 8
)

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
	origins, rare := s.origins, []placedValue(nil)
	if field := s.fields[name]; field != nil {
		origins, rare = field.origins, field.rare
	}
	found, foundAt := column.Of(column.Value{}), make([]uint16, len(s.rows))
	held := meter{account: s.account}
	defer held.release()
	put := func(place uint16, v column.Value) error {
		foundAt[place] = uint16(found.Len())
		if found.Append(v); len(found.Data) > MaxColumnBytes {
			return ErrColumnTooLarge
		}
		return held.set(int64(cap(found.Data)))
	}
	if len(origins) <= fewOrigins {
		ctx = column.Sparsely(ctx)
	}
	for _, from := range origins {
		v, err := from.Column(ctx, name)
		for i := 0; i < len(s.places[from]) && err == nil; i++ {
			place := s.places[from][i]
			err = put(place, v.At(int(s.rows[place].row)))
		}
		if err != nil {
			return nil, err
		}
	}
	for _, p := range rare {
		if err := put(p.place, p.value); err != nil {
			return nil, err
		}
	}
	return column.Gather(new(column.Scratch), found, foundAt), ctx.Err()
}

// FieldNames also notes where each field is. Searching an overflow column anew
// for each of its names would take time quadratic in their number.
func (s *scattered) FieldNames(ctx context.Context) ([]string, error) {
	s.fields = map[string]*fieldPlaces{}
	for _, from := range s.origins {
		if err := s.findFields(ctx, from); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(s.fields)), nil
}

func (s *scattered) findFields(ctx context.Context, from *origin) error {
	names, err := from.FieldNames(ctx)
	if err != nil {
		return err
	}
	overflow, err := from.Column(ctx, column.RareName)
	if err != nil {
		return err
	}
	rareNames, err := column.WithRareNames(nil, overflow)
	var size int
	field := func(name string) *fieldPlaces {
		if s.fields[name] == nil {
			s.fields[strings.Clone(name)], size = new(fieldPlaces), size+fieldBytes+len(name)
		}
		return s.fields[name]
	}
	for _, name := range names {
		if _, isRare := slices.BinarySearch(rareNames, name); !isRare {
			f := field(name)
			f.origins = append(f.origins, from)
		}
	}
	for i := 0; i < len(s.places[from]) && err == nil; i++ {
		place := s.places[from][i]
		err = column.ScanRare(overflow.At(int(s.rows[place].row)).Text(), func(name string, _ bool, v column.Value) {
			f := field(name)
			f.rare, size = append(f.rare, placedValue{place, v.Clone()}), size+keyBytes+len(v.Text())
		})
	}
	return cmp.Or(err, ctx.Err(), s.account.Grow(int64(size)))
}
