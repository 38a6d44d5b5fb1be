package clickhouse

import (
	"context"
	"fmt"
	"net"
)

func (w *warehouse) server(address string) *server {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.servers[address] == nil {
		w.servers[address] = &server{address: address, conn: w.connect(address)}
	}
	return w.servers[address]
}

// topology returns the replicas of each shard, as they were when it first succeeded.
func (w *warehouse) topology(ctx context.Context) ([][]*server, error) {
	w.mu.Lock()
	shards := w.shards
	w.mu.Unlock()
	if shards != nil {
		return shards, nil
	}
	var seeds []*server
	for _, address := range w.seeds {
		seeds = append(seeds, w.server(address))
	}
	if w.cluster == "" {
		return [][]*server{seeds}, nil
	}
	var rows [][]string
	err := onAny(seeds, func(s *server) (err error) {
		from := "system.clusters WHERE cluster = " + text(w.cluster) + " ORDER BY shard_num, replica_num"
		if rows, err = s.texts(ctx, from, "shard_num", "host_name", "port"); err == nil && len(rows) == 0 {
			err = fmt.Errorf("ClickHouse at %s has no cluster %q in system.clusters", s.address, w.cluster)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for i, row := range rows {
		address := net.JoinHostPort(row[1], row[2])
		if seen[address] {
			return nil, fmt.Errorf("the ClickHouse cluster %q has the server %s twice; Weir needs a server of its own for each replica", w.cluster, address)
		}
		seen[address] = true
		if i == 0 || row[0] != rows[i-1][0] {
			shards = append(shards, nil)
		}
		shards[len(shards)-1] = append(shards[len(shards)-1], w.server(address))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shards == nil {
		w.shards = shards
	}
	return w.shards, nil
}
