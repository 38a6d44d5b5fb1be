package httpapi

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	heartbeatSeconds = 3
	leaseDuration    = 5 * heartbeatSeconds * time.Second
	maxElections     = 1024
	maxElectionName  = 255
)

// elections picks, in each namespace, the one DataKit that runs the collectors which must not run twice.
// They are not stored: after a restart the first to call wins, and any other learns so at its next heartbeat.
type elections struct {
	mu     sync.Mutex
	leases map[string]lease
}

type lease struct {
	holder  string
	expires time.Time
}

// claim returns the namespace's holder, which is id if it was free, or "" if there are too many.
func (e *elections) claim(namespace, id string, now time.Time) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.leases, func(_ string, l lease) bool { return !now.Before(l.expires) })
	if l, taken := e.leases[namespace]; taken && l.holder != id || !taken && len(e.leases) >= maxElections {
		return l.holder
	}
	if e.leases == nil {
		e.leases = map[string]lease{}
	}
	e.leases[strings.Clone(namespace)] = lease{strings.Clone(id), now.Add(leaseDuration)}
	return id
}

func (h *Handler) serveElection(x *exchange) error {
	p := parseParameters(x.request.URL.RawQuery)
	namespace, id := p.text("namespace"), p.text("id")
	if id == "" || max(len(namespace), len(id)) > maxElectionName {
		p.fail("an election needs an id and a namespace of at most %d bytes", maxElectionName)
	}
	if p.err != nil {
		return p.err
	}
	holder, status := h.elections.claim(namespace, id, x.db.Now()), "defeat"
	switch holder {
	case "":
		return refusal(http.StatusServiceUnavailable, "overloaded", "the limit of %d elections is reached", maxElections)
	case id:
		status = "success"
	}
	return x.replyJSON(http.StatusOK, map[string]any{"content": map[string]any{
		"status": status, "namespace": namespace, "id": id, "incumbency_id": holder, "interval": heartbeatSeconds,
	}})
}
