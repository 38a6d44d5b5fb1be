package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/remote/elastic"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/stream/rowformat"
	"github.com/weirdb/weir/internal/stream/sink"
	"github.com/weirdb/weir/internal/stream/view"
)

const (
	// A part has at most this share of the memory for writes. It is held in several forms at once.
	partsInBudget = 32
	maxPartBytes  = 4 << 20
)

// sinkOptions are those of a sink. It has an index or a topic.
type sinkOptions struct {
	endpoint
	index  *elastic.Config
	format string
	key    []int
}

func parseSinkOptions(o, source *catalog.Object) (s sinkOptions, _ error) {
	r := &optionReader{options: o.Options}
	if address := r.text("elasticsearch", ""); address == "" {
		s.endpoint, s.format = r.endpoint(), r.choice("format", "json", "debezium")
	} else {
		s.format, s.index = "json", &elastic.Config{
			URL: address, Index: r.required("index"), User: r.text("user", ""), APIKey: r.text("api_key", ""), TLS: r.tls(false),
		}
		if s.index.User != "" {
			s.index.Password = r.required("password")
		}
		r.check(s.index.Validate())
	}
	for name := range strings.SplitSeq(r.required("key"), ",") {
		name = strings.TrimSpace(name)
		at := slices.IndexFunc(source.Columns, func(c catalog.Column) bool { return c.Name == name })
		if at < 0 {
			r.err = cmp.Or(r.err, error(types.Errorf(types.UndefinedColumn, "the key's column %q is not in %s", name, source)))
		} else if slices.Contains(s.key, at) {
			r.fail("the key has the column %q twice", name)
		}
		s.key = append(s.key, at)
	}
	return s, r.close()
}

func sinkStore(o *catalog.Object) sink.Store {
	return sink.Store{Entry: positionEntry(o), Copy: o.ID, Staged: o.Staged}
}

func (e *Engine) openDestination(o *catalog.Object, s sinkOptions) (sink.Destination, error) {
	if s.index != nil {
		return sink.ToIndex(*s.index), nil
	} else if s.remote != nil {
		return sink.ToKafka(*s.remote)
	}
	return sink.ToTopic(e.options.Topics, s.topic, markOf(o)), nil
}

// PublishesTo reports whether a sink writes to one of Weir's own topics of this name.
func (e *Engine) PublishesTo(name string) bool {
	return slices.ContainsFunc(e.Catalog().All(), func(o *catalog.Object) bool {
		return o.Kind == catalog.Sink && o.Options["topic"] == name && o.Options["brokers"] == ""
	})
}

func (x *execution) createSink(o *catalog.Object, from string) error {
	e := x.engine
	source, err := findMaterializedView(x.resolver.catalog, from)
	if err != nil {
		return err
	}
	options, err := parseSinkOptions(o, source)
	if err != nil {
		return err
	} else if err := x.ensureTopic(options.endpoint, true); err != nil {
		return err
	}
	destination, err := e.openDestination(o, options)
	if err == nil {
		_, err = destination.Identity(x.ctx)
		destination.Close()
	}
	if errors.Is(err, sink.ErrSpread) {
		return invalidOption("%v", err)
	} else if err != nil {
		return x.unreachable(err)
	}
	o.Uses, o.Staged = []uint64{source.ID}, e.newID()
	return e.redefine(x.ctx, func(c *catalog.Catalog) (*change, error) {
		if !sameDefinition(source, c.ByID(source.ID)) {
			return nil, errRedefined
		}
		return &change{
			set:  []*catalog.Object{o},
			also: func(tx *relation.Tx) error { return sinkStore(o).Create(tx, e.options.Now()) },
			then: func() { e.startJob(o) },
		}, checkJobIsNew(c, o)
	})
}

func (j *job) newSink() (task, error) {
	e, o := j.engine, j.object
	source := e.Catalog().ByID(o.Uses[0])
	options, err := parseSinkOptions(o, source)
	if err != nil {
		return nil, err
	}
	return &sink.Sink{
		Store: sinkStore(o), Tables: e.options.Tables, Budget: e.options.Writes, Now: e.options.Now, Notify: j.notify,
		PartBytes: int(min(e.options.Writes.Limit()/partsInBudget, maxPartBytes)),
		Encoder: rowformat.NewEncoder(rowformat.Table{
			Name: source.Name, Columns: catalog.Typed(source.Columns), Key: options.key, Debezium: options.format == "debezium",
		}),
		Open: func() (sink.Destination, error) { return e.openDestination(o, options) },
		View: func() (sink.View, error) {
			now := e.Catalog().ByID(source.ID)
			if now == nil {
				return sink.View{}, view.ErrGone
			}
			follow := func(ctx context.Context, after *uint64, visit func(view.Delivery) error, reached func(uint64) error) error {
				return e.Follow(ctx, now, after, visit, reached)
			}
			return sink.View{Instance: now.Instance, Follow: follow}, nil
		},
		Running: func(isCopying bool) {
			if isCopying {
				j.report(copying, nil)
			} else {
				j.report(streaming, nil)
			}
		},
	}, nil
}
