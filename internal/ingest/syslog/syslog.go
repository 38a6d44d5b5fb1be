// Package syslog reads one message of RFC 5424 or RFC 3164 as a row.
//
// It is written by hand because RFC 3164 describes habits rather than a grammar,
// and the libraries refuse what does not fit.
//
// Nothing is dropped: whatever does not parse stays in the row's message.
package syslog

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// Source is that of every message. Senders are not authenticated, so they do not choose it.
const Source = "syslog"

var (
	severities = [...]string{"emerg", "alert", "critical", "error", "warning", "notice", "info", "debug"}
	facilities = [...]string{
		"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
		"ntp", "audit", "alert", "clock", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
)

// Message is one message without its framing.
type Message struct {
	Text    string
	Peer    string // the sender's address, which is the host if the text names none
	Arrived time.Time
	// Fault is what the transport found wrong, such as a length that made it cut the text.
	Fault string
}

// Read stores messages. The zone is that of times which have none.
func Read(messages []Message, zone *time.Location, out *records.Writer) {
	own, data := out.Fields(), out.Fields()
	for _, m := range messages {
		own.Reset()
		data.Reset()
		p := parser{own: own, data: data, zone: zone, now: m.Arrived, nanos: m.Arrived.UnixNano(), fault: m.Fault}
		text := strings.TrimPrefix(p.parse(strings.TrimRight(m.Text, "\r\n\x00")), input.ByteOrderMark)
		own.Set(rows.MessageField, column.StringValue(text))
		own.SetText("host", cmp.Or(p.host, m.Peer))
		if p.fault != "" {
			own.SetText(rows.ErrorField, p.fault)
			out.Report.AddError(0, p.fault)
		}
		data.ExtractFrom(strings.TrimPrefix(strings.TrimSpace(text), "@cee:"))
		out.Row(Source, p.nanos, own, data)
	}
}

type parser struct {
	own, data   *records.Fields
	zone        *time.Location
	now         time.Time
	nanos       int64
	host, fault string
}

func (p *parser) fail(fault string) { p.fault = cmp.Or(p.fault, "invalid syslog: "+fault) }

// parse reads the header, and returns the text that follows it.
func (p *parser) parse(text string) string {
	digits, rest, closed := strings.Cut(strings.TrimPrefix(text, "<"), ">")
	priority, err := strconv.ParseUint(digits, 10, 8)
	if !strings.HasPrefix(text, "<") || !closed || err != nil || int(priority) >= len(facilities)*len(severities) {
		p.fail("expected a priority such as <13>")
		return text
	}
	p.own.SetText("facility", facilities[priority/8])
	p.own.SetText("status", severities[priority%8])
	if header, ok := strings.CutPrefix(rest, "1 "); ok {
		return p.parse5424(header)
	}
	return p.parse3164(rest)
}

func (p *parser) parse5424(text string) string {
	var header [5]string // the time, host, app, process and message id
	rest := text
	for i := range header {
		word, after, found := strings.Cut(rest, " ")
		if !found {
			p.fail("the header is cut short")
			return text
		}
		if rest = after; word != "-" {
			header[i] = word
		}
	}
	if header[0] != "" {
		if nanos, err := times.Instant(header[0], p.zone, p.now); err != nil {
			p.fail("the time " + input.Quote(header[0]) + " " + err.Error())
		} else {
			p.nanos = nanos
		}
	}
	p.host = header[1]
	p.own.SetText("app", header[2])
	p.own.SetText("proc_id", header[3])
	p.own.SetText("msg_id", header[4])
	message, ok := p.structuredData(rest)
	if !ok {
		p.fail("the structured data does not parse")
		p.data.Reset()
		return rest
	}
	return strings.TrimPrefix(message, " ")
}

// maxNameBytes is the RFC's limit on the name of an element or a parameter.
const maxNameBytes = 32

// structuredData sets each parameter of [id name="value"]... as id.name.
func (p *parser) structuredData(text string) (rest string, ok bool) {
	if text == "-" || strings.HasPrefix(text, "- ") {
		return text[1:], true
	}
	for ok = false; strings.HasPrefix(text, "["); text, ok = text[1:], true {
		end := strings.IndexAny(text, " ]")
		if end < 2 || end > maxNameBytes+1 {
			return "", false
		}
		id := text[1:end]
		if text = text[end:]; text[0] == ']' {
			p.data.Set(id, column.JSONValue("{}"))
		}
		for !strings.HasPrefix(text, "]") {
			name, quoted, found := strings.Cut(text, `="`)
			if !found || len(name) < 2 || name[0] != ' ' || strings.ContainsAny(name[1:], ` ]"`) {
				return "", false
			}
			var value string
			if value, text, found = unquote(quoted); !found {
				return "", false
			}
			p.data.Set(p.data.Keep(id, ".", name[1:]), column.StringValue(value))
		}
	}
	return text, ok && (text == "" || text[0] == ' ')
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\]`, `]`)

func unquote(text string) (value, rest string, closed bool) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			if value = text[:i]; strings.Contains(value, `\`) {
				value = unescaper.Replace(value)
			}
			return value, text[i+1:], true
		}
	}
	return "", "", false
}

// parse3164 reads "Mmm dd hh:mm:ss host app[pid]: text", of which senders leave out any part.
func (p *parser) parse3164(text string) string {
	// The time's extent is fixed here, or a host named like a zone would be taken for one.
	spelling, _, _ := strings.Cut(text, " ")
	if len(spelling) == len("Mmm") {
		if clock := strings.IndexByte(text, ':'); clock > 0 && clock <= len("Mmm dd yyyy hh") {
			seconds, _, _ := strings.Cut(text[clock:], " ")
			spelling = text[:clock+len(seconds)]
		}
	}
	if stamp := strings.TrimSuffix(spelling, ":"); strings.Contains(stamp, ":") {
		if nanos, err := times.Instant(stamp, p.zone, p.now); err == nil {
			p.nanos, text = nanos, strings.TrimPrefix(text[len(spelling):], " ")
			if host, rest, found := strings.Cut(text, " "); found && !strings.HasSuffix(host, ":") && !strings.ContainsAny(host, `[{="`) {
				p.host, text = host, rest
			}
		}
	}
	tag, rest, _ := strings.Cut(text, " ")
	tag, isTag := strings.CutSuffix(tag, ":")
	if !isTag || strings.ContainsAny(tag, `{="`) {
		return text
	}
	app, process, _ := strings.Cut(tag, "[")
	p.own.SetText("app", app)
	p.own.SetText("proc_id", strings.TrimSuffix(process, "]"))
	return rest
}
