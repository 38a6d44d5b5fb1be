package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/config"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/release"
	"github.com/weirdb/weir/internal/server"
	"github.com/weirdb/weir/internal/storage/place"
)

// maxQueries is far above what any machine runs well.
const maxQueries = 10_000

type serveCommand struct {
	Log logFlags `embed:""`

	Data         string        `placeholder:"DIR" help:"Where to keep the data: a directory or s3://BUCKET/PREFIX (default: ${data}, or a temporary directory with --demo)."`
	WorkDir      string        `placeholder:"DIR" help:"Where to keep disposable files (default: the data directory, or a temporary one for a bucket)."`
	DiskCache    config.Size   `default:"10GiB" help:"The disk space for copies of a bucket's objects. 0 keeps none."`
	HTTP         string        `name:"http" default:"${address}" help:"The address to listen on. Port 0 picks a free one."`
	Postgres     string        `default:"127.0.0.1:9471" help:"The address for PostgreSQL clients, or off."`
	Memory       config.Size   `default:"1GiB" help:"The memory that the process may use."`
	QueryTimeout time.Duration `default:"1m" help:"How long one query may run."`
	MaxSeries    int           `default:"1000000" placeholder:"N" help:"How many metric series may be active (default: 1000000). Rows of further ones are refused."`
	MaxQueries   int           `placeholder:"N" help:"How many queries may run at once (default: by memory and processors). Others wait."`
	SlowQuery    time.Duration `default:"5s" help:"Log each query that takes this long. 0 logs none."`
	Demo         bool          `help:"Generate a day of history and live traffic."`
	Pprof        bool          `help:"Serve profiles at /debug/pprof/."`
	Extract      bool          `help:"Store the fields of agents' log lines that are JSON or logfmt."`

	DisableSampling bool  `help:"Read every row of every query, however many there are."`
	SampleRows      int64 `default:"10000000" placeholder:"N" help:"Sample about this many rows when an aggregate would read more (default: 10000000)."`

	Access    accessFlags    `embed:""`
	Retention retentionFlags `embed:""`
	Kafka     kafkaFlags     `embed:""`
	Syslog    syslogFlags    `embed:""`
	Monitors  monitorFlags   `embed:""`
	Warehouse warehouseFlags `embed:""`
	Join      joinFlags      `embed:""`
}

type syslogFlags struct {
	TCP   string `name:"syslog-tcp" default:"off" help:"Receive syslog over TCP on this address."`
	UDP   string `name:"syslog-udp" default:"off" help:"Receive syslog over UDP on this address."`
	Index string `name:"syslog-index" default:"default" help:"The index for syslog."`
	Zone  string `name:"syslog-tz" placeholder:"ZONE" help:"The zone of syslog times that have none (default: UTC)."`
}

func (c *serveCommand) Validate() error {
	switch {
	case c.MaxSeries <= 0:
		return errors.New("--max-series must be positive")
	case c.MaxQueries < 0 || c.MaxQueries > maxQueries:
		return fmt.Errorf("--max-queries must be from 1 to %d", maxQueries)
	case c.SlowQuery < 0:
		return errors.New("--slow-query cannot be negative")
	case c.SampleRows <= 0:
		return errors.New("--sample-rows must be positive; --disable-sampling turns sampling off")
	case c.Warehouse.URL != "" && c.Demo && c.Data == "":
		return errors.New("--demo with --warehouse needs --data, or its tables would outlive the only store that knows them")
	case len(c.Join.Etcd) > 0 && c.Data == "":
		return errors.New("--etcd needs --data: the bucket, or the directory, that all nodes share")
	}
	_, err := c.Retention.limits()
	_, _, kafkaErr := c.Kafka.options()
	_, tokensErr := c.Access.tokens()
	_, monitorsErr := c.Monitors.options()
	return cmp.Or(err, kafkaErr, tokensErr, monitorsErr, c.Warehouse.check(), c.Join.check(), checkLimits(c.Memory, c.QueryTimeout), server.CheckData(c.Data))
}

func checkLimits(size config.Size, queryTimeout time.Duration) error {
	if queryTimeout <= 0 {
		return errors.New("--query-timeout must be positive")
	}
	if size < db.MinMemory {
		return fmt.Errorf("--memory must be at least %s, not %s", memory.Size(db.MinMemory), memory.Size(int64(size)))
	}
	return nil
}

func (c *serveCommand) Run(ctx context.Context) error {
	retention, err := c.Retention.limits()
	if err != nil {
		return err
	}
	broker, topicDefaults, err := c.Kafka.options()
	if err != nil {
		return err
	}
	monitors, err := c.Monitors.options()
	if err != nil {
		return err
	}
	tokens, err := c.Access.tokens()
	if err != nil {
		return err
	}
	warehouse, err := c.Warehouse.open()
	if err != nil {
		return err
	} else if warehouse.Driver != nil {
		defer warehouse.Driver.Close()
	}
	logger := c.Log.install()
	encryption, err := server.LoadTLS(c.Access.TLSCert, c.Access.TLSKey, logger)
	if err != nil {
		return err
	}
	mayExpose := tokens != nil || c.Access.Insecure
	listener, err := server.Listen(c.HTTP, mayExpose)
	if err != nil {
		return err
	}
	memory.LimitProcess(int64(c.Memory))
	options := server.Options{
		Data: c.Data, Demo: c.Demo, TLS: encryption, Logger: logger,
		DB:  db.Options{Memory: int64(c.Memory), QueryTimeout: c.QueryTimeout, MaxSeries: c.MaxSeries, Retention: retention, Warehouse: warehouse},
		API: httpapi.Options{Tokens: tokens, CheckHost: !c.Access.Insecure || c.Access.AllowHost != nil, AllowedHosts: c.Access.AllowHost, Profiling: c.Pprof, Extract: c.Extract},
	}
	options.Place = place.Options{WorkDir: c.WorkDir, DiskCache: int64(c.DiskCache)}
	options.DB.SampleRows, options.DB.DisableSampling = c.SampleRows, c.DisableSampling
	options.DB.MaxQueries, options.DB.SlowQuery = c.MaxQueries, c.SlowQuery
	options.KafkaOptions, options.DB.TopicDefaults = broker, topicDefaults
	if !c.Demo {
		options.Data = cmp.Or(c.Data, defaultData)
	}
	url := "http://" + listener.Addr().String()
	if encryption != nil {
		url = "https://" + listener.Addr().String()
	}
	if err := c.listenToOthers(&options, mayExpose, url); err != nil {
		options.CloseListeners()
		return errors.Join(err, listener.Close())
	}
	options.Logger.Info("listening", "url", url, "version", release.Version())
	options.Monitors = monitors
	options.Monitors.ExternalURL = cmp.Or(monitors.ExternalURL, url)
	options.Ready = func() { server.Welcome(os.Stdout, url, defaultURL, options) }
	return server.Run(ctx, listener, options)
}

// listenToOthers binds the addresses besides that of HTTP.
func (c *serveCommand) listenToOthers(options *server.Options, mayExpose bool, httpURL string) (err error) {
	if options.Syslog, err = server.ListenSyslog(server.SyslogSettings(c.Syslog), c.Access.Insecure); err != nil {
		return err
	} else if options.Postgres, err = server.ListenPostgres(c.Postgres, mayExpose); err != nil {
		return err
	} else if options.Kafka, err = server.ListenKafka(c.Kafka.Address, mayExpose); err != nil || len(c.Join.Etcd) == 0 {
		return err
	}
	return c.join(options, httpURL)
}
