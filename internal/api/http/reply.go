package httpapi

import (
	"encoding/json"
	"strconv"
	"strings"
)

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
	csvType  = "text/csv; charset=utf-8"
)

// marshal leaves <, > and & alone, since queries and messages are full of them.
func marshal(value any) ([]byte, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return []byte(out.String()), err
}

func (x *exchange) replyJSON(status int, value any) error {
	body, err := marshal(value)
	if err != nil {
		return err
	}
	return x.reply(status, body)
}

func (x *exchange) reply(status int, body []byte) error { return x.replyAs(status, jsonType, body) }

func (x *exchange) replyAs(status int, contentType string, body []byte) error {
	x.Header().Set("Content-Type", contentType)
	x.setLength(len(body))
	x.WriteHeader(status)
	_, err := x.Write(body)
	return err
}

func (x *exchange) setLength(length int) { x.Header().Set("Content-Length", strconv.Itoa(length)) }
