// Package server runs a database behind its APIs, from start to shutdown.
//
// Invariants:
//   - The address is checked before it is bound, and bound before recovery starts.
//   - The database closes only after every request, PostgreSQL session, Kafka connection, syslog, the monitors and the demo have stopped.
//   - In a cluster that holds for each shard, and the sockets stay open until the shards have been handed over.
//   - A temporary store is removed on every exit but a forced one.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/api/kafka"
	"github.com/weirdb/weir/internal/api/postgres"
	"github.com/weirdb/weir/internal/api/syslog"
	"github.com/weirdb/weir/internal/cluster"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/demo"
	"github.com/weirdb/weir/internal/monitor"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/place"
)

// Options configures a server.
type Options struct {
	// Data is the store's directory or bucket. Empty means a temporary directory.
	Data  string
	Place place.Options
	Demo  bool
	DB    db.Options
	API   httpapi.Options
	// TLS, unless nil, is required on the ports of HTTP, PostgreSQL and Kafka.
	TLS *tls.Config
	// Postgres, which Run closes, is nil unless that protocol is served. Its passwords are the API's tokens.
	Postgres net.Listener
	// Kafka is like Postgres. The tokens, TLS and logger of KafkaOptions are replaced.
	Kafka        net.Listener
	KafkaOptions kafka.Options
	// Syslog has sockets, which Run closes, if it is to be received.
	Syslog   syslog.Options
	Monitors monitor.Options
	// Cluster, unless nil, makes the server one node of several, and needs Data. Run closes its listener, and sets Open and Logger.
	Cluster *cluster.Options
	// Logger is required. It replaces those of the parts.
	Logger *slog.Logger
	// Ready is called once requests are being answered.
	Ready func()
}

// CloseListeners closes those that the options hold.
func (o Options) CloseListeners() {
	o.Syslog.Close()
	listeners := []net.Listener{o.Postgres, o.Kafka}
	if o.Cluster != nil {
		listeners = append(listeners, o.Cluster.Listener)
	}
	for _, listener := range listeners {
		if listener != nil {
			_ = listener.Close() // It may be closed already.
		}
	}
}

// Run serves on a listener, which it closes, until ctx ends. It then drains requests, saves the summaries and seals the store.
func Run(ctx context.Context, listener net.Listener, options Options) (err error) {
	options.DB.Logger, options.API.Logger = options.Logger, options.Logger
	defer options.CloseListeners()
	if options.Cluster != nil {
		return runNode(ctx, listener, options)
	}
	handler := httpapi.New(options.API)
	front := serve(listener, handler, options.TLS, options.Logger)
	defer front.stop()

	temporary := options.Data == ""
	if temporary {
		if options.Data, err = os.MkdirTemp("", "weir-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(options.Data)) }()
	}
	options.Place.Logger = options.Logger
	store, err := place.Open(ctx, options.Data, options.Place)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	handler.AddMetrics(store.Metrics...)
	options.DB.WorkDir = store.WorkDir
	database, err := db.Open(ctx, store.Objects, options.DB)
	if err != nil {
		return unlessStopped(ctx, fmt.Errorf("open %s: %w", options.Data, err))
	}

	err = operate(ctx, database, handler, front, options)
	front.stop()
	if temporary || errors.Is(err, objstore.ErrFenced) {
		database.Abandon()
	} else if closeErr := database.Close(context.WithoutCancel(ctx)); closeErr != nil {
		err = errors.Join(err, fmt.Errorf("seal at shutdown (every acknowledged row is still in the log): %w", closeErr))
	}
	return err
}

// operate returns when it is time to shut down.
func operate(ctx context.Context, database *db.DB, handler *httpapi.Handler, front *front, options Options) error {
	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chores, err := prepareChores(ctx, database, handler, options)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	for _, chore := range chores {
		traffic.Go(func() { chore(ctx) })
	}
	traffic.Go(func() { receiveSyslog(ctx, syslog.In(database), handler, options) })
	if options.Postgres != nil {
		wire := postgres.New(database, options.forPostgres())
		handler.AddMetrics(wire.Metrics()...)
		traffic.Go(func() { wire.Serve(ctx, options.Postgres) })
	}
	if options.Kafka != nil {
		broker := kafka.New(database, options.forKafka())
		handler.AddMetrics(broker.Metrics()...)
		traffic.Go(func() { broker.Serve(ctx, options.Kafka) })
	}
	replaced := make(chan error, 1)
	if place.IsBucket(options.Data) {
		traffic.Go(func() {
			if err := database.WatchForNewerWriter(ctx); err != nil {
				replaced <- err
			}
		})
	}
	handler.SetReady(database)
	defer handler.EndStreams()
	options.Ready()
	select {
	case <-ctx.Done():
		options.Logger.Info("shutting down; a second signal exits at once")
		return nil
	case err := <-replaced:
		return fmt.Errorf("%s: %w, so this server stops; every write that it acknowledged is kept", options.Data, err)
	case err := <-front.failed:
		return err
	}
}

// prepareChores returns what runs once for a whole store: the monitors, and perhaps the demo.
func prepareChores(ctx context.Context, database *db.DB, handler *httpapi.Handler, options Options) (chores []func(context.Context), _ error) {
	if options.Demo {
		shop, err := demo.Start(ctx, database)
		if err != nil {
			return nil, err
		}
		chores = append(chores, func(ctx context.Context) { shop.Run(ctx, options.Logger) })
		options.Monitors.Examples = demo.Monitors()
	}
	options.Monitors.Logger = options.Logger
	monitors, err := monitor.Open(ctx, database, options.Monitors)
	if err != nil {
		return nil, err
	}
	handler.SetMonitors(monitors)
	return append(chores, monitors.Run), nil
}

func (o Options) forPostgres() postgres.Options {
	return postgres.Options{Tokens: o.API.Tokens, TLS: o.TLS, Logger: o.Logger}
}

func (o Options) forKafka() kafka.Options {
	o.KafkaOptions.Tokens, o.KafkaOptions.TLS, o.KafkaOptions.Logger = o.API.Tokens, o.TLS, o.Logger
	return o.KafkaOptions
}

// unlessStopped drops the error of a start that was interrupted on purpose.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// CheckData refuses a store that is neither a directory nor a bucket.
func CheckData(data string) error {
	if err := place.Check(data); err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	return nil
}
