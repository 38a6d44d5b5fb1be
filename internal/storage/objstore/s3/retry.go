package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// A call gives up after minAttempts, once it has taken patience times Options.Timeout.
	minAttempts = 3
	patience    = 5
	// The pause before a retry doubles, from this fraction of Options.Timeout to half of it.
	firstPause = 64
	// slowFactor lengthens the timeout of a request for which the server has much to do.
	slowFactor = 4
)

var errStalled = errors.New("the server did not answer in time")

// deniedError is a refusal of the credentials. Like an outage, it says nothing about the object, and may end.
type deniedError struct{ error }

func (e deniedError) Unwrap() []error { return []error{e.error, objstore.ErrUnavailable} }

// attempt is one try at a request. It is cancelled when no bytes have moved for its timeout.
type attempt struct {
	timeout  time.Duration
	watchdog *time.Timer
}

func (a *attempt) progress() { a.watchdog.Reset(a.timeout) }

// call repeats try while it fails in a way that may pass. The SDK's own retries would cover
// neither a stall nor the reading of a reply's body, and would hide an attempt in doubt.
func (s *Store) call(ctx context.Context, op operation, try func(context.Context, *attempt) error) error {
	started, timeout, pause := time.Now(), s.options.Timeout, s.options.Timeout/firstPause
	if op == opComplete || op == opDeleteBatch {
		timeout *= slowFactor
	}
	// In an outage each call tries once, so that those queued behind it fail soon too.
	once := s.down.Load()
	if once {
		timeout *= 2
	}
	for attempts := 1; ; attempts++ {
		err := s.attempt(ctx, op, timeout, try)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case isDenied(err):
			s.down.Store(false)
			return deniedError{err}
		case err == nil || !mayPass(err):
			s.down.Store(false)
			return err
		case once && s.down.Load() || attempts >= minAttempts && time.Since(started) >= patience*s.options.Timeout:
			s.down.Store(true)
			s.metrics.failures.WithLabelValues(string(op)).Inc()
			// The cause is only quoted: a reply cut short must not pass for an object that is.
			return fmt.Errorf("%w: %s", objstore.ErrUnavailable, err.Error())
		case errors.Is(err, errStalled):
			timeout *= 2
		}
		s.metrics.retries.WithLabelValues(string(op)).Inc()
		if !wait.For(ctx, pause/2+rand.N(pause/2+1)) {
			return ctx.Err()
		}
		pause = min(2*pause, s.options.Timeout/2)
	}
}

func (s *Store) attempt(ctx context.Context, op operation, timeout time.Duration, try func(context.Context, *attempt) error) error {
	select {
	case s.requests <- struct{}{}:
		defer func() { <-s.requests }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &attempt{timeout: timeout, watchdog: time.AfterFunc(timeout, func() { cancel(errStalled) })}
	defer a.watchdog.Stop()
	s.metrics.requests.WithLabelValues(string(op)).Inc()
	err := try(ctx, a)
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		return errStalled
	}
	return err
}

// mayPass reports whether the same request may succeed later.
func mayPass(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	if _, garbled := errors.AsType[*smithy.DeserializationError](err); garbled {
		return true
	}
	switch codeOf(err) {
	case "ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "SlowDown", "BadDigest", "IncompleteBody":
		return true
	}
	// Below 300, the reply never came or broke off.
	status := statusOf(err)
	return status < http.StatusMultipleChoices || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// wasRefused reports whether a failed request is known to have had no effect.
func wasRefused(err error) bool {
	status := statusOf(err)
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError || codeOf(err) == "SlowDown"
}

func responseOf(err error) (status int, _ http.Header) {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.Response.StatusCode, failure.Response.Header
	}
	return 0, nil
}

func statusOf(err error) int {
	status, _ := responseOf(err)
	return status
}

func regionOf(err error) string {
	_, header := responseOf(err)
	return header.Get("X-Amz-Bucket-Region")
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return failure.ErrorCode()
	}
	return ""
}

// isMissing tells a missing object from a missing bucket or a proxy's 404, which must not look like the end of a log.
func isMissing(err error) bool { return codeOf(err) == "NoSuchKey" }

func isDenied(err error) bool {
	return statusOf(err) == http.StatusForbidden || rejectsCredentials(err)
}

func rejectsCredentials(err error) bool {
	return slices.Contains([]string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}, codeOf(err))
}

func isTaken(err error) bool { return statusOf(err) == http.StatusPreconditionFailed }
