// Package upload posts a file of lines over HTTP, in requests cut at line ends.
//
// The client shares its cores with the server, so it writes requests itself and
// lets the kernel send the file. net/http would copy every byte twice.
package upload

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/bench/process"
)

const (
	// retryPause is shorter than any Retry-After, so that back-pressure does not leave the server idle.
	retryPause   = 20 * time.Millisecond
	replyTimeout = 5 * time.Minute
	jsonHeaders  = "Content-Type: application/x-ndjson\r\n"
)

// Options is the same for every server.
type Options struct {
	RequestBytes int64 `json:"request_bytes"`
	Connections  int   `json:"connections"`
	// Acknowledged, if set, is told how long each request of File took, with its retries.
	Acknowledged func(time.Duration) `json:"-"`
}

// Span is the part of a file that one request carries.
type Span struct{ Offset, Size int64 }

// File posts the file at path to target, such as "/insert?a=b", on the server at address.
func File(ctx context.Context, path, address, target string, options Options) error {
	return Spread(ctx, path, []string{address}, target, options)
}

// Spread is File for several servers, each of which takes the next request when it is free.
func Spread(ctx context.Context, path string, addresses []string, target string, options Options) error {
	spans, err := split(path, options.RequestBytes)
	if err != nil {
		return err
	}
	shared := slices.Repeat([]<-chan Span{queueOf(spans)}, options.Connections)
	failures := make([]error, len(addresses))
	var servers sync.WaitGroup
	for i, address := range addresses {
		servers.Go(func() {
			failures[i] = send(ctx, path, sender{address: address, target: target, headers: jsonHeaders, acknowledged: options.Acknowledged}, shared)
		})
	}
	servers.Wait()
	return errors.Join(failures...)
}

func queueOf(spans []Span) <-chan Span {
	queue := make(chan Span, len(spans))
	for _, s := range spans {
		queue <- s
	}
	close(queue)
	return queue
}

// send drains each queue on a connection of its own.
func send(ctx context.Context, path string, template sender, queues []<-chan Span) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var senders sync.WaitGroup
	for _, queue := range queues {
		senders.Go(func() {
			s := template
			if err := s.drain(ctx, path, queue); err != nil {
				fail(err)
			}
		})
	}
	senders.Wait()
	return context.Cause(ctx)
}

// split cuts a file at the first line end after every size bytes.
func split(path string, size int64) ([]Span, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	total, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	var spans []Span
	for start := int64(0); start < total; {
		end := min(start+size, total)
		rest, err := bufio.NewReader(io.NewSectionReader(file, end, total-end)).ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		end += int64(len(rest))
		spans, start = append(spans, Span{start, end - start}), end
	}
	return spans, nil
}

// sender makes one request at a time on a kept-alive connection.
type sender struct {
	address, target, headers string
	acknowledged             func(time.Duration)
	connection               net.Conn
}

// payload is a request's body, which can be written again.
type payload struct {
	size    int64
	writeTo func(io.Writer) error
}

func (s *sender) drain(ctx context.Context, path string, queue <-chan Span) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer s.disconnect()
	for span := range queue {
		err := s.deliver(ctx, payload{span.Size, func(connection io.Writer) error {
			_, err := file.Seek(span.Offset, io.SeekStart)
			if err == nil {
				_, err = io.CopyN(connection, file, span.Size)
			}
			return err
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// deliver posts a body until the server has room for it.
func (s *sender) deliver(ctx context.Context, body payload) error {
	started := time.Now()
	status, reply, err := s.post(ctx, body)
	for deadline := time.Now().Add(replyTimeout); status == http.StatusServiceUnavailable && time.Now().Before(deadline); {
		if err := process.Sleep(ctx, retryPause); err != nil {
			return err
		}
		status, reply, err = s.post(ctx, body)
	}
	if err != nil {
		return err
	}
	if status/100 != 2 {
		return fmt.Errorf("POST %s: status %d: %s", s.target, status, bytes.TrimSpace(reply))
	} else if s.acknowledged != nil {
		s.acknowledged(time.Since(started))
	}
	return nil
}

func (s *sender) post(ctx context.Context, body payload) (status int, reply []byte, err error) {
	if s.connection == nil {
		if s.connection, err = new(net.Dialer).DialContext(ctx, "tcp", s.address); err != nil {
			return 0, nil, err
		}
	}
	connection := s.connection
	if err := connection.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return 0, nil, err
	}
	defer context.AfterFunc(ctx, func() { connection.Close() })()

	// A refusal may come before the body has been sent, so the reply is read meanwhile.
	written := make(chan error, 1)
	go func() { written <- s.write(connection, body) }()
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err == nil {
		reply, err = io.ReadAll(response.Body)
		status = response.StatusCode
		response.Body.Close()
	}
	if err != nil || status/100 != 2 || response.Close {
		s.disconnect()
	}
	if writeErr := <-written; status != 0 && status/100 != 2 {
		return status, reply, nil
	} else if err == nil {
		err = writeErr
	}
	return status, reply, err
}

func (s *sender) write(connection net.Conn, body payload) error {
	const header = "POST %s HTTP/1.1\r\nHost: %s\r\n%sContent-Length: %d\r\n\r\n"
	if _, err := fmt.Fprintf(connection, header, s.target, s.address, s.headers, body.size); err != nil {
		return err
	}
	return body.writeTo(connection)
}

func (s *sender) disconnect() {
	if s.connection != nil {
		s.connection.Close()
		s.connection = nil
	}
}
