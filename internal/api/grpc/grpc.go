// Package grpc frames unary gRPC calls for a handler of net/http.
//
// A gRPC server would want a port of its own, and would hold and decompress each
// message before any budget was charged for it.
package grpc

import (
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weirdb/weir/internal/ingest/input"
)

const (
	contentType = "application/grpc"
	prefixBytes = 5
	// retrySeconds is the pause that Unavailable asks for.
	retrySeconds = 1
)

// Code says how a call ended.
type Code int

// The codes in use.
const (
	Canceled          Code = 1
	InvalidArgument   Code = 3
	PermissionDenied  Code = 7
	ResourceExhausted Code = 8
	Unimplemented     Code = 12
	Internal          Code = 13
	Unavailable       Code = 14
	Unauthenticated   Code = 16
)

// Status is a google.rpc.Status.
type Status struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Protobuf encodes the status, with a RetryInfo if it is Unavailable.
func (s Status) Protobuf() []byte {
	number := func(value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), value)
	}
	field := func(to []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), value)
	}
	status := field(number(uint64(s.Code)), 2, []byte(input.ToUTF8(s.Message)))
	if s.Code == Unavailable {
		typeURL, retryInfo := "type.googleapis.com/google.rpc.RetryInfo", field(nil, 1, number(retrySeconds))
		status = field(status, 3, field(field(nil, 1, []byte(typeURL)), 2, retryInfo))
	}
	return status
}

// Is reports whether a media type is gRPC's with protobuf.
func Is(mediaType string) bool { return mediaType == contentType || mediaType == contentType+"+proto" }

// Unframe returns the one message of a request's body, and how it is compressed.
func Unframe(body []byte, header http.Header) (message []byte, encoding string, err error) {
	if len(body) < prefixBytes {
		return nil, "", input.Errorf(0, "the call has no message")
	}
	message, encoding = body[prefixBytes:], strings.ToLower(header.Get("Grpc-Encoding"))
	switch flag, length := body[0], int64(binary.BigEndian.Uint32(body[1:])); {
	case length > input.MaxRequestBytes:
		return nil, "", input.TooLarge("request size", input.MaxRequestBytes)
	case length != int64(len(message)):
		return nil, "", input.Errorf(0, "the call's message claims %d bytes, but %d follow", length, len(message))
	case flag == 0:
		return message, "identity", nil
	case flag != 1 || encoding == "" || encoding == "identity":
		return nil, "", input.Errorf(0, "the call's message has the flag %d, which its grpc-encoding does not explain", flag)
	case encoding == "snappy":
		encoding = "x-snappy-framed" // It is not the block format that HTTP means by the name.
	}
	return message, encoding, nil
}

func begin(w http.ResponseWriter) {
	w.Header().Set("Content-Type", contentType)
	w.Header()["Content-Length"] = nil // Given a length, some clients and proxies stop before the trailer.
	w.Header().Set("Grpc-Accept-Encoding", "gzip,zstd,snappy,deflate")
}

// Reply ends a call that succeeded.
func Reply(w http.ResponseWriter, message []byte) error {
	begin(w)
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, err := w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
	return err
}

// Refuse ends a call with a status alone. The handler must then return without flushing.
func Refuse(w http.ResponseWriter, s Status) {
	begin(w)
	w.Header().Set("Grpc-Status", strconv.Itoa(int(s.Code)))
	w.Header().Set("Grpc-Message", url.PathEscape(s.Message))
	w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(s.Protobuf()))
	w.WriteHeader(http.StatusOK)
}
