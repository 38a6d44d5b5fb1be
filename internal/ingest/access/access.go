// Package access reads web servers' common and combined access logs.
//
// A part written as "-" is absent. Nothing else in a line is lost: a request that
// is not "METHOD path [protocol]" is kept as request, and what follows the last
// standard part as extra.
package access

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	vhost = iota
	remoteAddr
	ident
	remoteUser
	method
	path
	protocol
	request
	status
	size
	referer
	userAgent
	extra
	numParts
)

var partNames = [numParts]string{
	"vhost", "remote_addr", "ident", "remote_user", "method", "path", "protocol", "request",
	"status", "bytes", "referer", "user_agent", "extra",
}

type entry struct {
	parts [numParts]string
	time  string
	dated bool // the line is sound as far as its time
}

const invalidLine = "invalid access log line: "

// Read is a rows.Parser.
func Read(in *input.Stream, out *rows.Writer) error {
	var fields [numParts]rows.Field
	for i, name := range partNames {
		fields[i] = out.Field(name)
	}
	for {
		line, err := in.NextLine()
		if line == "" {
			return err
		}
		var e entry
		switch fault := e.parse(line); {
		case fault == "":
			err = e.store(out, &fields)
		case e.dated:
			// A line that was cut short belongs beside its neighbours, not at the time of the import.
			out.Set(out.Field(rows.MessageField), column.StringValue(input.TrimLine(line)))
			out.Flag(invalidLine + fault)
			err = out.EndSpelled(e.time)
		default:
			err = out.Malformed(line, invalidLine+fault)
		}
		if err != nil {
			return err
		}
	}
}

// Resembles reports whether a line parses.
func Resembles(line string) bool { return new(entry).parse(line) == "" }

func (e *entry) store(out *rows.Writer, fields *[numParts]rows.Field) error {
	for i, text := range &e.parts {
		switch {
		case text == "" || text == "-":
		case i == status || i == size:
			out.Set(fields[i], rows.Typed(text))
		default:
			out.Set(fields[i], column.StringValue(text))
		}
	}
	return out.EndSpelled(e.time)
}

// parse returns the line's fault, or "".
func (e *entry) parse(line string) string {
	client, rest, _ := strings.Cut(strings.TrimLeft(line, " \t"), " [")
	var found bool
	if e.time, rest, found = strings.Cut(rest, "] "); !found || !e.parseClient(client) {
		return "expected an address, two names and a [time]"
	}
	e.dated = true
	if e.parts[request], rest, found = quoted(rest); !found {
		return "expected the request in quotes"
	}
	e.splitRequest()
	for _, part := range [...]int{status, size} {
		e.parts[part], rest, _ = strings.Cut(rest, " ")
		if !isCount(e.parts[part]) {
			return "expected a number for " + partNames[part] + ", found " + input.Quote(e.parts[part])
		}
	}
	for part := referer; part <= userAgent && strings.HasPrefix(rest, `"`); part++ {
		if e.parts[part], rest, found = quoted(rest); !found {
			return partNames[part] + " has no closing quote"
		}
	}
	if only, after, found := quoted(rest); found && after == "" {
		rest = only
	}
	e.parts[extra] = rest
	return ""
}

// parseClient reads "[vhost] address ident user". A proxy's address may be a list, and a user may have spaces.
func (e *entry) parseClient(text string) bool {
	if host, rest, _ := strings.Cut(text, " "); strings.Count(text, " ") == 3 && !strings.HasSuffix(host, ",") && !strings.HasPrefix(rest, "- ") {
		e.parts[vhost], text = host, rest
	}
	end := 0
	for end < len(text) && (text[end] != ' ' || text[end-min(end, 1)] == ',') {
		end++
	}
	e.parts[remoteAddr] = text[:end]
	e.parts[ident], e.parts[remoteUser], _ = strings.Cut(strings.TrimPrefix(text[end:], " "), " ")
	return e.parts[remoteUser] != "" && (e.parts[ident] == "-" || !strings.Contains(e.parts[remoteUser], " "))
}

func (e *entry) splitRequest() {
	verb, target, _ := strings.Cut(e.parts[request], " ")
	if verb == "" || target == "" || strings.ContainsFunc(verb, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' && r != '_' }) {
		return
	}
	if space := strings.LastIndexByte(target, ' '); space >= 0 && strings.HasPrefix(target[space:], " HTTP/") {
		target, e.parts[protocol] = target[:space], target[space+1:]
	}
	e.parts[method], e.parts[path], e.parts[request] = verb, target, ""
}

func isCount(text string) bool {
	return text == "-" || text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// The \xNN escapes stay, since they stand for bytes that need not be text.
var unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// quoted reads the quoted part with which text starts, and the spaces after it.
func quoted(text string) (value, rest string, found bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", "", false
	}
	for end := 1; ; end++ {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", false
		}
		end += next
		value, rest = text[1:end], text[end+1:]
		escaped := (len(value)-len(strings.TrimRight(value, `\`)))%2 == 1
		if !escaped && (rest == "" || rest[0] == ' ') {
			if strings.Contains(value, `\`) {
				value = unescaper.Replace(value)
			}
			return value, strings.TrimLeft(rest, " "), true
		}
	}
}
