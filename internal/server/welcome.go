package server

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/weirdb/weir/internal/demo"
)

// Welcome says where a server listens and, for the demo, what to try.
func Welcome(w io.Writer, url, defaultURL string, options Options) {
	where := "data in " + options.Data
	if options.Data == "" {
		where = "temporary data, removed on exit"
	}
	fmt.Fprintf(w, "Weir is ready at %s (%s)\n", url, where)
	if options.Cluster != nil {
		fmt.Fprintf(w, "It is the node %s, which other nodes reach at %s\n", options.Cluster.Name, options.Cluster.Address)
	}
	if tcp := options.Syslog.TCP; tcp != nil {
		fmt.Fprintf(w, "Syslog is received at tcp://%s\n", tcp.Addr())
	}
	if udp := options.Syslog.UDP; udp != nil {
		fmt.Fprintf(w, "Syslog is received at udp://%s\n", udp.LocalAddr())
	}
	if options.Postgres != nil {
		var password string
		if options.API.Tokens != nil {
			password = " (the password is a token)"
		}
		fmt.Fprintf(w, "For SQL, run: psql postgres://weir@%s/weir%s\n", options.Postgres.Addr(), password)
	}
	if options.Kafka != nil {
		var password string
		if options.API.Tokens != nil {
			password = " (with SASL; the password is a token)"
		}
		fmt.Fprintf(w, "Kafka clients connect to %s%s\n", options.Kafka.Addr(), password)
	}
	if !options.Demo {
		fmt.Fprintf(w, "For the console, open %s in a browser\n", url)
		return
	}
	var flags, header string
	if url != defaultURL {
		flags = " --url " + url
	}
	if options.API.Tokens != nil {
		flags, header = flags+` --token "$WEIR_TOKEN"`, ` -H "Authorization: Bearer $WEIR_TOKEN"`
	}
	fmt.Fprintf(w, `
The demo holds a day of a web shop's logs (L::shop), metrics (M::shop_host) and traces, and more are arriving.
Open its dashboard in a browser, and watch the panels turn from raw to accelerated:

  %[4]s/#/dashboards/%[5]s

Or ask this three times in another terminal, and watch the datasource in the last line change:

  %[6]s query%[1]s '%[2]s'

or

  curl%[3]s '%[4]s/v1/query?format=table' --data-urlencode 'q=%[2]s'

`, flags, demo.Query, header, url, demo.DashboardID, ownCommand())
}

// ownCommand is how the user has run this program, and can again.
func ownCommand() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/weir"
	}
	return os.Args[0]
}
