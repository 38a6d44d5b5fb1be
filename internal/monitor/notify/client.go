package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/trust"
)

const (
	// ResendEvery is how often Alertmanager must hear of an alert that still fires.
	ResendEvery = time.Minute
	// validFor lets three resends fail before Alertmanager takes an alert for resolved.
	validFor       = 4 * ResendEvery
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 10
	webhookVersion = 1
)

// ErrRefused marks alerts that the receiver will never take, so that repeating them is useless.
var ErrRefused = errors.New("the receiver refused the alerts")

// Alert is what a webhook is sent. EndsAt is zero while it fires.
type Alert struct {
	// ID is the same when a notification is repeated.
	ID          string            `json:"id"`
	Monitor     string            `json:"monitor"`
	Status      string            `json:"status"`
	Reason      string            `json:"reason,omitempty"`
	Fingerprint string            `json:"fingerprint"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Values      any               `json:"values"`
	StartsAt    time.Time         `json:"starts_at"`
	EndsAt      time.Time         `json:"ends_at,omitzero"`
	URL         string            `json:"url"`
}

// postableAlert is the form of Alertmanager's API v2.
type postableAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// Client sends to one receiver.
type Client struct {
	receiver Receiver
	url      *url.URL
	http     *http.Client
}

// NewClient checks a receiver, without connecting to it.
func NewClient(r Receiver) (*Client, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	target, _ := ParseURL(cmp.Or(r.Alertmanager, r.Webhook)) // Validate has tried both.
	encryption, _ := trust.PEM(r.TLSCA, r.TLSCert, r.TLSKey)
	if r.Alertmanager != "" && !strings.HasSuffix(target.Path, "/api/v2/alerts") {
		target = target.JoinPath("/api/v2/alerts")
	}
	return &Client{r, target, &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: encryption, IdleConnTimeout: 2 * ResendEvery},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}}, nil
}

// Kind is "alertmanager" or "webhook".
func (c *Client) Kind() string { return c.receiver.Kind() }

// Address is the part of the URL that may be shown.
func (c *Client) Address() string { return c.url.Scheme + "://" + c.url.Host }

// Forgets reports whether the receiver needs its alerts again every ResendEvery.
func (c *Client) Forgets() bool { return c.receiver.Alertmanager != "" }

// Close ends idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func (c *Client) body(alerts []Alert, now time.Time) any {
	if !c.Forgets() {
		return map[string]any{"version": webhookVersion, "receiver": c.receiver.Name, "alerts": alerts}
	}
	list := make([]postableAlert, len(alerts))
	for i, a := range alerts {
		if list[i] = (postableAlert{a.Labels, a.Annotations, a.StartsAt, a.EndsAt, a.URL}); a.EndsAt.IsZero() {
			list[i].EndsAt = now.Add(validFor).UTC()
		}
	}
	return list
}

// Send makes one request.
func (c *Client) Send(ctx context.Context, alerts []Alert, now time.Time) error {
	body, err := json.Marshal(c.body(alerts, now))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Weir")
	for name, value := range c.receiver.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	response, err := c.http.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReplyBytes) // Only so that the connection can be used again.
	code := response.StatusCode
	status := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
	switch {
	case code/100 == 2:
		return nil
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w with %s", ErrRefused, status)
	case code/100 == 3:
		return fmt.Errorf("the receiver answered %s, and redirects are not followed", status)
	}
	return fmt.Errorf("the receiver answered %s", status)
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
