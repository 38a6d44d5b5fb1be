// Package elastic keeps the documents of one index through Elasticsearch's bulk API. It is written by hand
// because it needs one route, and Elastic's client refuses other servers that have it.
//
// Invariants:
//   - A write has one action for each id, and returns once each is applied or refused for good. So retries keep the order.
//   - Each action has an external version, so one that is delayed cannot undo a later one,
//     for as long as the index remembers a deletion.
package elastic

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/wait"
)

const (
	requestTimeout = time.Minute
	maxIDBytes     = 512
	// A request has at most maxActions, which bounds its reply.
	maxActions    = 2000
	maxReplyBytes = 16 << 20
	// A write gives up after maxStalls requests in a row of which nothing was taken.
	maxStalls  = 5
	firstPause = 25 * time.Millisecond
)

// Config says how to reach an index.
type Config struct {
	URL, Index             string
	User, Password, APIKey string
	TLS                    *tls.Config
}

// Validate never quotes the URL, which may hold a password.
func (c *Config) Validate() error {
	u, err := url.Parse(c.URL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "":
		return errors.New("elasticsearch must be a URL such as https://host:9200")
	case u.User != nil:
		return errors.New("give the options user and password, and leave them out of the URL")
	case c.TLS != nil && u.Scheme != "https":
		return errors.New("the options for TLS need a URL that starts with https")
	case c.APIKey != "" && c.User+c.Password != "":
		return errors.New("give api_key, or user and password, but not both")
	case strings.ContainsFunc(c.APIKey, func(c rune) bool { return c <= ' ' || c > '~' }):
		return errors.New("api_key must be the encoded form of the key")
	case c.Index == "" || len(c.Index) > 255 || c.Index != strings.ToLower(c.Index) || strings.ContainsAny(c.Index, `\/*?"<>| ,#:`) ||
		strings.ContainsAny(c.Index[:1], "-_+") || strings.Trim(c.Index, ".") == "":
		return fmt.Errorf("%.300q cannot be the name of an index", c.Index)
	}
	return nil
}

// Action replaces a document, or deletes it if Document is nil. That is JSON on one line.
type Action struct {
	ID       string
	Document []byte
}

// Client serves one goroutine.
type Client struct {
	config        Config
	authorization string
	http          http.Client
}

// New takes a valid configuration.
func New(config Config) *Client {
	c := &Client{config: config, http: http.Client{
		Timeout: requestTimeout, Transport: &http.Transport{TLSClientConfig: config.TLS, IdleConnTimeout: requestTimeout},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if config.APIKey != "" {
		c.authorization = "ApiKey " + config.APIKey
	} else if config.User != "" {
		c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(config.User+":"+config.Password))
	}
	return c
}

// Close ends its connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Write applies the last action of each id. Versions must not fall. It returns why each was refused for good that was.
func (c *Client) Write(ctx context.Context, version int64, actions []Action) (refusals []string, _ error) {
	last := make(map[string]int, len(actions))
	for i, a := range actions {
		last[a.ID] = i
	}
	var left []Action
	for i, a := range actions {
		if last[a.ID] == i && len(a.ID) <= maxIDBytes {
			left = append(left, a)
		} else if last[a.ID] == i && a.Document != nil { // The server would refuse the whole request.
			refusals = append(refusals, fmt.Sprintf("document %.64q: its id is longer than %d bytes", a.ID, maxIDBytes))
		}
	}
	for size, stalls := maxActions, 0; len(left) > 0; {
		part := left[:min(size, len(left))]
		outcomes, err := c.send(ctx, version, part)
		if errors.Is(err, errTooLarge) && len(part) > 1 {
			size = len(part) / 2
			continue
		} else if errors.Is(err, errTooLarge) {
			outcomes = []outcome{{Status: http.StatusRequestEntityTooLarge}}
		} else if err != nil {
			return nil, err
		}
		var again []Action
		for i, o := range outcomes {
			switch a := part[i]; {
			case o.Status/100 == 2, o.Status == http.StatusNotFound && a.Document == nil:
			case o.mayPass():
				again, err = append(again, a), fmt.Errorf("document %.64q: %s", a.ID, c.explain(o))
			default:
				refusals = append(refusals, fmt.Sprintf("document %.64q: %s", a.ID, c.explain(o)))
			}
		}
		if stalls++; len(again) < len(part) {
			stalls = 0
		} else if stalls == maxStalls {
			return nil, err
		}
		left = left[len(part)-len(again):]
		if copy(left, again) > 0 {
			if !wait.For(ctx, firstPause<<stalls) {
				return nil, ctx.Err()
			}
		}
	}
	return refusals, nil
}

// outcome is that of an action, or of a request that failed whole.
type outcome struct {
	Status int
	Error  struct{ Type, Reason string }
}

// These faults of an index have the status of a bad document. Some have its type too, and differ only in their reason.
var (
	indexFaultTypes   = []string{"index_closed_exception", "invalid_index_name_exception", "validation_exception"}
	indexFaultReasons = []string{"no write index is defined", "allowed in data streams", "pipeline with id", "this action would add"}
)

// mayPass reports whether the fault lies with the server or the index, and not with the document.
func (o outcome) mayPass() bool {
	switch o.Status {
	case http.StatusBadRequest:
		if o.Error.Type == "illegal_argument_exception" {
			return slices.ContainsFunc(indexFaultReasons, func(part string) bool { return strings.Contains(o.Error.Reason, part) })
		}
		return slices.Contains(indexFaultTypes, o.Error.Type)
	case http.StatusConflict, http.StatusRequestEntityTooLarge:
		return false
	}
	return true
}

func (c *Client) explain(o outcome) string {
	text := strings.TrimSpace(fmt.Sprintf("status %d %s %s", o.Status, o.Error.Type, o.Error.Reason))
	_, token, _ := strings.Cut(c.authorization, " ")
	for _, secret := range []string{token, c.config.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "...")
		}
	}
	return fmt.Sprintf("%.500s", text)
}

var errTooLarge = errors.New("the request is too large")

func (c *Client) send(ctx context.Context, version int64, actions []Action) ([]outcome, error) {
	var body []byte
	for _, a := range actions {
		if a.Document == nil {
			body = append(body, `{"delete":{"_id":`...)
		} else {
			body = append(body, `{"index":{"_id":`...)
		}
		body = append(column.AppendJSONString(body, a.ID), `,"version_type":"external_gte","version":`...)
		if body = append(strconv.AppendInt(body, version, 10), "}}\n"...); a.Document != nil {
			body = append(append(body, a.Document...), '\n')
		}
	}
	route := strings.TrimRight(c.config.URL, "/") + "/" + url.PathEscape(c.config.Index) + "/_bulk"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, route, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header.Set("Content-Type", "application/x-ndjson"); c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct {
		outcome
		Items []map[string]outcome
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	switch reply.Status = response.StatusCode; {
	case reply.Status == http.StatusRequestEntityTooLarge:
		return nil, errTooLarge
	case reply.Status != http.StatusOK:
		return nil, fmt.Errorf("%s answered with %s", route, c.explain(reply.outcome))
	case err != nil || len(reply.Items) != len(actions):
		return nil, fmt.Errorf("%s did not answer as the bulk API does, with an item for each of %d actions", route, len(actions))
	}
	outcomes := make([]outcome, len(actions))
	for i, item := range reply.Items {
		if outcomes[i] = item["index"]; actions[i].Document == nil {
			outcomes[i] = item["delete"]
		}
	}
	return outcomes, nil
}
