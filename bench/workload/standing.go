package workload

import (
	"fmt"
	"strings"
)

// Hosts is how many hosts the rows come from.
const Hosts = 200

// StandingPerHost is how many of the reference queries each host has.
const StandingPerHost = 5

// HostName names one of them.
func HostName(host int) string { return fmt.Sprintf("host-%03d", host) }

// Where returns a stepped query with a further condition.
func (q Query) Where(condition string) Query {
	if strings.Contains(q.DQL, "{") {
		q.DQL = strings.Replace(q.DQL, "{ ", "{ "+condition+" AND ", 1)
	} else {
		q.DQL = strings.Replace(q.DQL, "[::", "{ "+condition+" } [::", 1)
	}
	q.ID += " where " + condition
	return q
}

// Standing returns Q1-Q5 under a filter on each of so many hosts, by host. With ownCondition,
// each also has a bound on the duration that no other has, and that nearly every row passes.
func Standing(hosts int, ownCondition bool) [][]Query {
	panels, made := make([][]Query, hosts), 0
	for host := range panels {
		for _, query := range Queries(Dataset{})[:StandingPerHost] {
			condition := fmt.Sprintf("host = %q", HostName(host))
			if made++; ownCondition {
				condition += fmt.Sprintf(" AND duration_ms > %.3f", 0.5+float64(made)/1000)
			}
			panels[host] = append(panels[host], query.Where(condition))
		}
	}
	return panels
}
