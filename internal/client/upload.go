package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/api/batches"
	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/api/render"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/wait"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = 2 * time.Second
)

// frame is one encoded batch.
type frame struct {
	data []byte
	rows int
	// weight estimates what the batch takes of a server's limits.
	weight int64
}

// upload stores the requests of one file, in order.
type upload struct {
	client *Client
	path   string
	query  url.Values
	// room is the weight that the server is believed to take at once.
	room int64

	// stored counts the rows that were acknowledged, among them those that the server refused.
	stored  int
	refused ingest.Report
	// doubtful counts the rows of a request that may have been stored without a reply.
	doubtful int
}

func (c *Client) newUpload(path string, query url.Values) *upload {
	return &upload{client: c, path: path, query: query, room: c.requestBytes}
}

// outcome says what a failed upload left behind.
func (u *upload) outcome() string {
	text := "nothing from it was stored"
	if u.stored > 0 {
		text = "stored: its first " + render.Count(u.stored, "row")
		if len(u.refused.Refused) > 0 {
			text += " (but for " + u.refused.Refusals() + ")"
		}
	} else if u.doubtful > 0 {
		text = "no row is known to be stored"
	}
	if u.doubtful > 0 {
		text += "; in doubt: the next " + render.Count(u.doubtful, "row") + ", which the server stored either all or not at all"
	} else if u.stored > 0 {
		text += ", and no others; importing the whole file again would double those"
	}
	return text
}

// store sends frames as one request or, to a server with little memory, as several.
// No frames make an empty request, which still shows that the server is there.
func (u *upload) store(ctx context.Context, frames []frame) error {
	for {
		var body []byte
		var count, rows int
		var weight int64
		for ; count < len(frames) && (count == 0 || weight+frames[count].weight <= u.room); count++ {
			body, rows, weight = append(body, frames[count].data...), rows+frames[count].rows, weight+frames[count].weight
		}
		err := u.commit(ctx, body, rows)
		if refusal, ok := errors.AsType[*httpapi.Error](err); ok && refusal.Status == http.StatusRequestEntityTooLarge && count > 1 && u.doubtful == 0 {
			u.room = weight / 2
			continue
		} else if err != nil {
			return err
		}
		u.stored, u.doubtful = u.stored+rows, 0
		if frames = frames[count:]; len(frames) == 0 {
			return nil
		}
	}
}

// commit sends one request, under one key, until it is acknowledged or refused for good.
func (u *upload) commit(ctx context.Context, body []byte, rows int) error {
	header := http.Header{"Content-Type": {batches.ContentType}, "Content-Encoding": {"identity"}, "Idempotency-Key": {"import-" + rand.Text()}}
	giveUp, pause := time.Now().Add(u.client.retryFor), firstPause
	for attempt := 0; ; attempt++ {
		asked, err := u.attempt(ctx, header, body, rows)
		refusal, refused := errors.AsType[*httpapi.Error](err)
		_, unreachable := errors.AsType[*unreachableError](err)
		switch {
		case err == nil:
			return nil
		case unreachable:
			// A server that was there may be restarting. One that never was is a mistake to report at once.
			if u.stored == 0 && attempt == 0 {
				return err
			}
		case !refused, refusal.Code == httpapi.CodeInDoubt, refusal.Code == "" && refusal.Status >= http.StatusInternalServerError:
			u.doubtful = rows
		case refusal.Status == http.StatusTooManyRequests: // The server is well, and the wait has an end.
			giveUp = time.Now().Add(u.client.retryFor)
		case refusal.Status != http.StatusServiceUnavailable:
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("%w (gave up after %s)", err, render.Count(attempt+1, "attempt"))
		}
		if !wait.For(ctx, max(pause, min(asked, maxPause))) {
			return errInterrupted
		}
		pause = min(2*pause, maxPause)
	}
}

// attempt returns how long a server that refuses asks the client to wait.
func (u *upload) attempt(ctx context.Context, header http.Header, body []byte, rows int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, u.client.attemptTimeout)
	defer cancel()
	// Hiding the reader's type stops net/http from resending unseen, which would hide a lost reply.
	var reader io.Reader = http.NoBody
	if len(body) > 0 {
		reader = struct{ io.Reader }{bytes.NewReader(body)}
	}
	response, refusalHeader, err := u.client.post(ctx, u.path, u.query, header, reader)
	if err != nil {
		seconds, _ := strconv.Atoi(refusalHeader.Get("Retry-After"))
		return time.Duration(seconds) * time.Second, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	if err != nil {
		return 0, fmt.Errorf("the reply was cut short: %w", err)
	}
	report := ingest.Report{Accepted: -1}
	if json.Unmarshal(reply, &report) != nil || report.Accepted < 0 || report.Accepted+report.RefusedRows() != rows {
		return 0, &httpapi.Error{Message: fmt.Sprintf("%s did not acknowledge the rows as Weir does", u.client.base.Redacted())}
	}
	for _, refusal := range report.Refused {
		u.refused.Refuse(refusal)
	}
	return 0, nil
}
