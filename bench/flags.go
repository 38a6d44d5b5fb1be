package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/workload"
)

type config struct {
	suite.Options
	work    string
	systems []string
	// programs holds each system's program, by the system's flag.
	programs map[string]*string
}

// parseFlags exits if the arguments are wrong.
func parseFlags(arguments []string) *config {
	c := &config{systems: []string{"weir"}, programs: map[string]*string{}}
	c.Progress, c.Phases = log.Printf, suite.AllPhases
	flags := flag.NewFlagSet("bench", flag.ExitOnError)

	c.programs["weir"] = flags.String("weir", "", "a weir `program` to measure, instead of building this checkout")
	for _, peer := range peers {
		c.systems = append(c.systems, peer.name)
	}
	c.programs["duckdb"] = flags.String("duckdb", "duckdb", "DuckDB's `program`")
	c.programs["victorialogs"] = flags.String("victorialogs", "victoria-logs", "VictoriaLogs' `program`")
	c.programs["chdb"] = flags.String("chdb", "node", "a Node.js `program` that can require chdb, which embeds ClickHouse")
	c.streamedFlags(flags)
	c.metricsFlags(flags)
	c.samplingFlags(flags)
	c.viewsFlags(flags)
	c.bucketFlags(flags)
	c.warehouseFlags(flags)
	c.programs["etcd"] = flags.String("etcd", "etcd", "the `program` for the cluster phase")
	for _, query := range workload.Queries(workload.Dataset{}) {
		c.Queries = append(c.Queries, query.ID)
	}
	phases := slices.Concat(suite.AllPhases, suite.StreamedPhases, []string{suite.Sampling, suite.Views, suite.Bucket, suite.Warehouse, suite.Cluster})
	listFlag(flags, &c.systems, "systems", "systems to run", c.systems)
	listFlag(flags, &c.Phases, "phases", "phases to run", phases)
	listFlag(flags, &c.Queries, "queries", "queries to time", c.Queries)
	listFlag(flags, &c.Profile, "profile", "phases in which to take CPU profiles of Weir", phases)

	flags.StringVar(&c.work, "work", "work", "`directory` for the generated file, the stores and the results")
	flags.StringVar(&c.Memory, "memory", report.TargetMemory, "Weir's memory `size`")
	flags.Int64Var(&c.Rows, "rows", report.TargetRows, "rows to generate")
	flags.IntVar(&c.Loads, "loads", 3, "loads of Weir without summaries, and as many with")
	flags.IntVar(&c.PeerLoads, "peer-loads", 3, "most loads of each peer; they end once they have taken a minute")
	flags.BoolVar(&c.ReusePeers, "reuse-peers", false, "keep the data that an earlier run under -work loaded into a peer, and its figures for ingest")
	flags.IntVar(&c.Runs, "runs", 5, "timed runs of each scan")
	flags.IntVar(&c.Calls, "calls", 200, "timed calls of each repeated query")
	flags.IntVar(&c.Upload.Connections, "connections", 4, "ingest requests in flight")
	flags.Int64Var(&c.Upload.RequestBytes, "request-bytes", 4<<20, "size of an ingest request")

	_ = flags.Parse(arguments) // It exits on an error.
	if c.Soak.Retention == 0 {
		c.Soak.Retention = (c.Soak.Duration / 6).Round(time.Second)
	}
	switch {
	case flags.NArg() > 0:
		log.Fatalf("unexpected argument %q; see -help", flags.Arg(0))
	case c.Rows < 1000:
		log.Fatal("-rows must be at least 1000")
	case min(c.Loads, c.PeerLoads, c.Runs, c.Calls, c.Upload.Connections) < 1 || c.Upload.RequestBytes < 1:
		log.Fatal("-loads, -peer-loads, -runs, -calls, -connections and -request-bytes must be at least 1")
	}
	return c
}

// listFlag defines a flag that takes some of the choices, separated by commas.
func listFlag(flags *flag.FlagSet, list *[]string, name, usage string, choices []string) {
	all, preset := strings.Join(choices, ","), "all"
	if len(*list) == 0 {
		preset = "none"
	} else if len(*list) < len(choices) {
		preset = strings.Join(*list, ",")
	}
	flags.Func(name, fmt.Sprintf("`list` of %s, from %s (default %s)", usage, all, preset), func(value string) error {
		*list = nil
		for item := range strings.SplitSeq(value, ",") {
			at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, item) })
			if at < 0 {
				return fmt.Errorf("%q is not one of %s", item, all)
			}
			if !slices.Contains(*list, choices[at]) {
				*list = append(*list, choices[at])
			}
		}
		return nil
	})
}
