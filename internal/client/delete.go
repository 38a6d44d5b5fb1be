package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/api/render"
)

// DeleteOptions are the parameters of /v1/delete. Nil ones are unset.
type DeleteOptions struct {
	Start, End *string
	Zone       string
	DryRun     bool
}

// Delete removes the rows of a selector and says how many they were. It is never
// repeated, since a second attempt would also remove rows written meanwhile.
func (c *Client) Delete(ctx context.Context, selector string, o DeleteOptions, out, notes io.Writer) error {
	form := url.Values{"q": {selector}, "tz": {o.Zone}, "dry_run": {fmt.Sprint(o.DryRun)}}
	for name, value := range map[string]*string{"start": o.Start, "end": o.End} {
		if value != nil {
			form.Set(name, *value)
		}
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	response, _, err := c.post(ctx, "/v1/delete", nil, header, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply httpapi.DeleteReply
	if err := json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&reply); err != nil {
		return fmt.Errorf("the reply cannot be read, so the rows may or may not be deleted: %w", err)
	}
	for _, warning := range reply.Warnings {
		say(notes, "warning: %s", warning)
	}
	if reply.DryRun {
		say(out, "would delete %s", render.Count(reply.Matched, "row"))
	} else {
		say(out, "deleted %s", render.Count(reply.Deleted, "row"))
	}
	return nil
}
