package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/weirdb/weir/bench/system"
)

// enoughLoading is how long a peer's loads may take before they are not repeated. So long a time averages the noise by itself.
const enoughLoading = time.Minute

// loadRecord is kept beside a peer's data. It is written last, so that an interrupted load is never reused.
type loadRecord struct {
	Rows    int64  `json:"rows"`
	Version string `json:"version"`
	Loads   Loads  `json:"loads"`
}

func (r *run) peer(ctx context.Context, peer system.System, results *SystemResults) error {
	if !r.ReusePeers || !r.reuse(peer, results) {
		if err := r.loadPeer(ctx, peer, results); err != nil {
			return err
		}
	}
	if !r.Has(Warm, Restart, Repeated) {
		return nil
	}
	if err := peer.Open(ctx); err != nil {
		return err
	}
	if peer.Name() == system.DuckDBName {
		if err := r.collectExact(ctx, peer); err != nil {
			return err
		}
	}
	return r.scans(ctx, peer, results)
}

// reuse takes an earlier run's figures for the loads, if that left the same rows in the same version.
func (r *run) reuse(peer system.System, results *SystemResults) bool {
	var record loadRecord
	encoded, err := os.ReadFile(peer.RecordPath())
	if err != nil || json.Unmarshal(encoded, &record) != nil || record.Rows != r.dataset.Rows || record.Version != results.Version {
		return false
	}
	r.Progress("%s: reusing its data", peer.Name())
	results.Loads, results.Reused = record.Loads, true
	return true
}

func (r *run) loadPeer(ctx context.Context, peer system.System, results *SystemResults) error {
	var spent time.Duration
	for i := 0; i == 0 || r.Has(Ingest) && i < r.PeerLoads && spent < enoughLoading; i++ {
		elapsed, err := peer.Load(ctx, r.dataset)
		if spent += elapsed; err != nil {
			return fmt.Errorf("loading: %w", err)
		}
		if err := r.recordLoad(peer, peer.Name(), elapsed, &results.Loads); err != nil {
			return err
		}
		if err := r.checkLoad(ctx, peer); err != nil {
			return err
		}
		results.PeakMemory = max(results.PeakMemory, peer.PeakMemory())
	}
	encoded, err := json.Marshal(loadRecord{r.dataset.Rows, results.Version, results.Loads})
	if err != nil {
		return err
	}
	return os.WriteFile(peer.RecordPath(), encoded, 0o644)
}
