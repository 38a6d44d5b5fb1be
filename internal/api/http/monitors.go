package httpapi

import (
	"errors"
	"net/http"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/config/strict"
	"github.com/weirdb/weir/internal/monitor"
)

// listedGroups keeps the list of a thousand monitors small.
const listedGroups = 5

// SetMonitors gives the handler its monitors. Call it once, before SetReady.
func (h *Handler) SetMonitors(monitors *monitor.Manager) {
	h.monitors = monitors
	h.AddMetrics(monitorCollector{monitors})
}

func (h *Handler) addMonitorRoutes() {
	for _, r := range []route{
		{"/v1/monitors", []string{http.MethodGet, http.MethodHead}, needs(access.Inspect), h.listMonitors},
		{"/v1/monitors/{name}", []string{http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete}, needs(access.Inspect), h.serveMonitor},
		{"/v1/monitors/{name}/pause", []string{http.MethodPut, http.MethodDelete}, needs(access.Admin), h.pauseMonitor},
		{"/v1/monitors/{name}/preview", []string{http.MethodPost}, needs(access.Inspect), h.previewMonitor},
	} {
		serve := r.serve
		r.serve = func(x *exchange) error { return describeMonitorError(x, serve(x)) }
		h.add(nativeError, r)
	}
}

func describeMonitorError(x *exchange, err error) error {
	if mistake, ok := errors.AsType[*strict.Error](err); ok {
		reply := describe(mistake.Cause)
		if reply.Code == "internal" {
			reply = Error{Status: http.StatusBadRequest, Code: "invalid_request"}
		}
		reply.Message, reply.Key = err.Error(), mistake.Key
		return &reply
	}
	switch {
	case errors.Is(err, monitor.ErrNotFound):
		return refusal(http.StatusNotFound, "not_found", "there is no monitor %.80q", x.request.PathValue("name"))
	case errors.Is(err, monitor.ErrExists):
		return &Error{Status: http.StatusPreconditionFailed, Code: "conflict", Message: err.Error(), Key: "name"}
	case errors.Is(err, monitor.ErrReadOnly):
		return refusal(http.StatusConflict, "read_only", "%v", err)
	}
	return err
}

func (h *Handler) listMonitors(x *exchange) error {
	return x.replyJSON(http.StatusOK, h.monitors.Report(listedGroups))
}

func (h *Handler) serveMonitor(x *exchange) error {
	ctx, name, method := x.request.Context(), x.request.PathValue("name"), x.request.Method
	if method == http.MethodGet || method == http.MethodHead {
		return h.replyMonitor(x)
	} else if err := x.grant().Need(access.Admin); err != nil {
		return err
	} else if method == http.MethodDelete {
		if err := h.monitors.Delete(ctx, name); err != nil {
			return err
		}
		return x.replyJSON(http.StatusOK, map[string]string{"deleted": name})
	}
	d, err := h.readMonitor(x)
	if err != nil {
		return err
	}
	if err := h.monitors.Put(ctx, d, x.request.Header.Get("If-None-Match") != "*"); err != nil {
		return err
	}
	return h.replyMonitor(x)
}

func (h *Handler) replyMonitor(x *exchange) error {
	status, err := h.monitors.Get(x.request.PathValue("name"))
	if err != nil {
		return err
	}
	return x.replyJSON(http.StatusOK, status)
}

// readMonitor reads YAML or JSON, which may leave its name to the path.
func (h *Handler) readMonitor(x *exchange) (monitor.Definition, error) {
	name := x.request.PathValue("name")
	d := monitor.Definition{Name: name}
	body, err := h.readWholeBody(x)
	if err != nil {
		return d, err
	} else if len(body) > monitor.MaxDefinitionBytes {
		return d, tooLarge("monitor size", monitor.MaxDefinitionBytes)
	}
	err = strict.Unmarshal(body, &d)
	if mistake, ok := errors.AsType[*strict.Error](err); ok {
		if mistake.Key != "" && body[0] == '{' && mistake.Line == 1 {
			mistake.Line = 0 // In one line of JSON it would only be confused with the query's.
		}
		return d, err
	} else if err != nil {
		return d, badRequest("the body is neither JSON nor YAML: %v", err)
	} else if d.Name != name {
		return d, badRequest("the body names the monitor %.80q, and the path %.80q", d.Name, name)
	}
	return d, nil
}

func (h *Handler) pauseMonitor(x *exchange) error {
	if err := h.monitors.Pause(x.request.Context(), x.request.PathValue("name"), x.request.Method == http.MethodPut); err != nil {
		return err
	}
	return h.replyMonitor(x)
}

func (h *Handler) previewMonitor(x *exchange) error {
	d, err := h.readMonitor(x)
	if err != nil {
		return err
	}
	status, err := h.monitors.Preview(x.request.Context(), d)
	if err != nil {
		return err
	}
	return x.replyJSON(http.StatusOK, status)
}
