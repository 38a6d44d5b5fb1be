package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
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

// authorize accepts the token as a bearer header, as a parameter, or from the body.
func (h *Handler) authorize(x *exchange, bodyToken string) error {
	if h.options.Token == "" {
		return nil
	}
	scheme, bearer, _ := strings.Cut(x.request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	// Comparing digests hides the token's length too.
	want := sha256.Sum256([]byte(h.options.Token))
	for _, offered := range []string{strings.TrimSpace(bearer), x.request.URL.Query().Get("token"), bodyToken} {
		if got := sha256.Sum256([]byte(offered)); subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			return nil
		}
	}
	x.Header().Set("WWW-Authenticate", "Bearer")
	return refusal(http.StatusUnauthorized, "unauthorized", `the token is missing or wrong; send it as "Authorization: Bearer TOKEN" or ?token=`)
}
