package client

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/api/render"
)

// QueryOptions are the parameters of /v1/query. Empty ones are unset.
type QueryOptions struct {
	Format, Start, End, Step, Zone string
	Explain, DisableSummaries      bool
	DisableSampling                bool
	// SQL sends the text to /v1/sql instead, with Format, Zone and DisableSummaries.
	SQL bool
}

func (c *Client) ask(ctx context.Context, text string, o QueryOptions) (*http.Response, http.Header, error) {
	form := url.Values{"format": {o.Format}, "tz": {o.Zone}, "disable_streaming_aggregation": {fmt.Sprint(o.DisableSummaries)}}
	if o.SQL {
		return c.post(ctx, "/v1/sql", form, http.Header{"Content-Type": {"application/sql"}}, strings.NewReader(text))
	}
	maps.Copy(form, url.Values{
		"q": {text}, "start": {o.Start}, "end": {o.End}, "step": {o.Step},
		"explain": {fmt.Sprint(o.Explain)}, "disable_sampling": {fmt.Sprint(o.DisableSampling)},
	})
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	return c.post(ctx, "/v1/query", nil, header, strings.NewReader(form.Encode()))
}

// Query writes an answer to out, and to notes any warning for which the format has no place.
func (c *Client) Query(ctx context.Context, text string, o QueryOptions, out, notes io.Writer) error {
	response, _, err := c.ask(ctx, text, o)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer io.Reader = response.Body
	if isTerminal(out) {
		answer = printable(answer)
	}
	if _, err := io.Copy(out, answer); err != nil {
		return fmt.Errorf("the answer is incomplete: %w", err)
	}
	for _, warning := range response.Header.Values(httpapi.WarningHeader) {
		say(notes, "warning: %s", warning)
	}
	return nil
}

func printable(r io.Reader) io.Reader { return transform.NewReader(r, runes.Map(render.Printable)) }
