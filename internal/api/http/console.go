package httpapi

import (
	"net/http"
	"strings"

	"github.com/weirdb/weir/internal/api/console"
)

// serveIndex gives browsers the console. Elasticsearch's clients, which do not all say who they are, need JSON.
func serveIndex(x *exchange) error {
	x.Header().Set("Vary", "Accept")
	if !strings.Contains(x.request.Header.Get("Accept"), "text/html") {
		return serveElasticRoot(x)
	}
	console.Serve(x, x.request, console.Page)
	return nil
}

func serveConsoleFile(x *exchange) error {
	if name := x.request.PathValue("file"); name == console.Page || !console.Serve(x, x.request, name) {
		return refusal(http.StatusNotFound, "not_found", "the console is at /, and has no file %.80q", name)
	}
	return nil
}
