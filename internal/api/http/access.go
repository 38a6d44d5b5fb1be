package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"
)

// access says when a route checks the token.
type access int

const (
	public access = iota
	tokenFirst
	// tokenInBody leaves the check to the route, which calls authorize once it has read the body.
	tokenInBody
)

func (h *Handler) admit(x *exchange, level access) error {
	// Without a token, any web page that the user opens could otherwise write to a server on loopback.
	if h.options.Token == "" && h.crossOrigin.Check(x.request) != nil {
		return refusal(http.StatusForbidden, "cross_origin", "a server without a token refuses writes from other sites' pages")
	}
	if level != tokenFirst {
		return nil
	}
	return h.authorize(x, "")
}

// authorize accepts the token from the Authorization header, a parameter, or the body.
func (h *Handler) authorize(x *exchange, bodyToken string) error {
	if h.options.Token == "" {
		return nil
	}
	// Comparing digests hides the token's length too.
	want := sha256.Sum256([]byte(h.options.Token))
	parameters := x.request.URL.Query() // InfluxDB's clients send a password as p.
	for _, offered := range append(headerTokens(x.request), parameters.Get("token"), parameters.Get("p"), x.request.Header.Get(apiKeyHeader), bodyToken) {
		if got := sha256.Sum256([]byte(offered)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return nil
		}
	}
	x.Header().Set("WWW-Authenticate", "Bearer")
	return refusal(http.StatusUnauthorized, "unauthorized", `the token is missing or wrong; send it as "Authorization: Bearer TOKEN" or ?token=`)
}

// headerTokens returns what may be the token in each of the ways that agents send one. A user's name is ignored.
func headerTokens(r *http.Request) []string {
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	credentials = strings.TrimSpace(credentials)
	decoded, _ := base64.StdEncoding.DecodeString(credentials) // What is not base64 matches nothing.
	_, password, _ := strings.Cut(string(decoded), ":")
	switch strings.ToLower(scheme) {
	case "bearer":
		return []string{credentials}
	case "basic":
		return []string{password}
	case "apikey":
		return []string{credentials, password}
	case "token":
		_, password, _ = strings.Cut(credentials, ":")
		return []string{credentials, password}
	}
	return nil
}
