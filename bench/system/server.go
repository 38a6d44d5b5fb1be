package system

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"github.com/weirdb/weir/bench/process"
)

const (
	pollInterval = 10 * time.Millisecond
	pollTimeout  = 5 * time.Minute
)

// replyBuffers are reused, so that the client's own page faults are not timed.
var replyBuffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, 512<<10)) }}

// Refusal is a reply whose status is not a success.
type Refusal struct {
	Code    string `json:"error_code"`
	Message string `json:"message"`
	text    string
}

func (r *Refusal) Error() string { return r.text }

// server is a system that is reached over HTTP.
type server struct {
	installation
	address string
	// environment is added to the program's.
	environment []string
	client      *http.Client
	running     *process.Process
	// last is the process that was started last, which may have ended.
	last *process.Process
}

// start runs the program on a free port, given to it by addressFlag, and waits until readyPath answers.
func (s *server) start(ctx context.Context, readyPath, addressFlag string, arguments ...string) (err error) {
	if s.address, err = process.FreeAddress(); err != nil {
		return err
	}
	return s.launch(ctx, readyPath, append(arguments, addressFlag+"="+s.address)...)
}

// launch is start for a program whose arguments already make it listen at s.address.
func (s *server) launch(ctx context.Context, readyPath string, arguments ...string) (err error) {
	s.client = &http.Client{Transport: &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 2 * browserConnections}}
	command := exec.CommandContext(ctx, s.Program, arguments...)
	command.Env = append(command.Environ(), s.environment...)
	if s.running, err = process.Start(command, s.logPath()); err != nil {
		return err
	}
	s.last = s.running
	return s.poll(ctx, "the server to be ready", func() (bool, error) {
		_, err := s.get(ctx, readyPath)
		return err == nil, nil
	})
}

// WaitIdle returns once the server is at rest.
func (s *server) WaitIdle(ctx context.Context) error { return s.running.WaitIdle(ctx) }

func (s *server) Close() error {
	if s.running == nil {
		return nil
	}
	s.client.CloseIdleConnections()
	err := s.running.Terminate()
	s.peakMemory, s.running = max(s.peakMemory, s.running.PeakMemory()), nil
	return err
}

// Kill ends the server as a crash would.
func (s *server) Kill() {
	s.running.Kill()
	s.peakMemory, s.running = max(s.peakMemory, s.running.PeakMemory()), nil
}

// CPU is the processor time of the server that was started last.
func (s *server) CPU() time.Duration { return s.last.CPU() }

func (s *server) poll(ctx context.Context, what string, done func() (bool, error)) error {
	for deadline := time.Now().Add(pollTimeout); time.Now().Before(deadline); {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.running.Exited():
			return errors.New("the server exited")
		case <-time.After(pollInterval):
		}
	}
	return fmt.Errorf("waited %s for %s", pollTimeout, what)
}

func (s *server) get(ctx context.Context, path string) ([]byte, error) {
	reply, _, err := s.call(ctx, http.MethodGet, path, "", nil)
	return reply, err
}

// call makes a request, and times it until the reply has been read to its end.
func (s *server) call(ctx context.Context, method, path, contentType string, body []byte) ([]byte, time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	// Room made beforehand keeps the client's allocations out of the time.
	reply := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(reply)
	reply.Reset()
	started := time.Now()
	response, err := s.client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(reply, response.Body)
	elapsed := time.Since(started)
	if err == nil && response.StatusCode/100 != 2 {
		refusal := &Refusal{text: fmt.Sprintf("%s %s: %s: %s", method, path, response.Status, bytes.TrimSpace(reply.Bytes()))}
		_ = json.Unmarshal(reply.Bytes(), refusal) // Only Weir's have these fields.
		err = refusal
	}
	return bytes.Clone(reply.Bytes()), elapsed, err
}
