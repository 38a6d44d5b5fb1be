package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/storage/backup"
)

// backups serves them, and counts them for alerts.
type backups struct {
	*Handler
	failures  prometheus.Counter
	succeeded prometheus.Gauge
}

func (h *Handler) addBackupRoute(counted bool) {
	auto := promauto.With(nil)
	if counted {
		auto = promauto.With(h.metrics.registry)
	}
	b := backups{
		Handler:   h,
		failures:  auto.NewCounter(prometheus.CounterOpts{Name: "weir_backup_failures_total", Help: "Backups that were not sent whole."}),
		succeeded: auto.NewGauge(prometheus.GaugeOpts{Name: "weir_backup_last_success_timestamp_seconds", Help: "When the last whole backup since the start began, or 0."}),
	}
	h.add(nativeError, route{"/v1/backup", []string{http.MethodPost}, needs(access.Admin), b.serve})
}

func (b backups) serve(x *exchange) error {
	ctx, cancel := context.WithCancelCause(x.request.Context())
	defer cancel(nil)
	defer context.AfterFunc(b.streaming, func() { cancel(errShuttingDown) })()
	header, err := sendBackup(ctx, x)
	if errors.Is(err, backup.ErrBusy) {
		return refusal(http.StatusConflict, "backup_running", "%v", err)
	} else if err != nil {
		if b.failures.Inc(); errors.Is(err, context.Canceled) {
			err = fmt.Errorf("its client has left: %w", err)
		}
		b.options.Logger.Warn("a backup failed", "error", err)
		return err
	}
	b.succeeded.Set(float64(header.Taken.Unix()))
	b.options.Logger.Info("sent a backup", "objects", header.Objects, "bytes", header.Bytes, "took", time.Since(header.Taken))
	return nil
}

func sendBackup(ctx context.Context, x *exchange) (backup.Header, error) {
	snapshot, err := x.db.BeginBackup(ctx)
	if err != nil {
		return backup.Header{}, err
	}
	defer snapshot.Release()
	x.Header().Set("Content-Type", "application/x-tar")
	x.Header().Set("Cache-Control", "no-store")
	// With the length, any client can tell an archive that is cut short.
	x.setLength(int(snapshot.Size()))
	return snapshot.Header(), snapshot.Write(ctx, x)
}
