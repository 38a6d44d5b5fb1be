// Package notify sends alerts to Alertmanager and to webhooks.
//
// Invariants:
//   - A request goes only to the URL that was configured: no redirect is followed.
//   - Of a URL only the scheme and host are ever shown, and no header or reply is.
package notify

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"

	"golang.org/x/net/http/httpguts"

	"github.com/weirdb/weir/internal/config/strict"
	"github.com/weirdb/weir/internal/trust"
)

var receiverName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Receiver is a place to send alerts to. It has one of the two URLs.
type Receiver struct {
	Name         string            `yaml:"name"`
	Alertmanager string            `yaml:"alertmanager"`
	Webhook      string            `yaml:"webhook"`
	Headers      map[string]string `yaml:"headers"`
	TLSCA        string            `yaml:"tls_ca"`
	TLSCert      string            `yaml:"tls_cert"`
	TLSKey       string            `yaml:"tls_key"`
}

// Kind is the key that holds the URL.
func (r *Receiver) Kind() string {
	if r.Alertmanager != "" {
		return "alertmanager"
	}
	return "webhook"
}

// Validate names the key that is wrong.
func (r *Receiver) Validate() error {
	if !receiverName.MatchString(r.Name) {
		return strict.Mistake("name", "a receiver needs one of up to 64 letters, digits, dots, dashes and underscores")
	} else if (r.Alertmanager == "") == (r.Webhook == "") {
		return errors.New("a receiver needs either alertmanager or webhook, with a URL")
	} else if _, err := ParseURL(cmp.Or(r.Alertmanager, r.Webhook)); err != nil {
		return strict.Mistake(r.Kind(), "%w", err)
	}
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return strict.Mistake("headers", "one has a character that HTTP does not allow")
		}
	}
	_, err := trust.PEM(r.TLSCA, r.TLSCert, r.TLSKey)
	return err
}

// ParseURL reads an HTTP URL. Its error does not quote the text, which may hold a secret.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("it must be a URL that starts with http:// or https://")
	}
	return parsed, nil
}
