package upload

import (
	"context"
	"io"
	"sync"
)

// Source makes bodies on the way, for several connections at once.
type Source interface {
	// Next appends a body to buffer, and returns what to call once it is acknowledged. After the last, the body is nil.
	Next(buffer []byte) (body []byte, acknowledge func(), err error)
}

// Bodies is File for JSON lines that no file holds.
func Bodies(ctx context.Context, source Source, address, target string, connections int) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			s := sender{address: address, target: target, headers: jsonHeaders}
			if err := s.exhaust(ctx, source); err != nil {
				fail(err)
			}
		})
	}
	senders.Wait()
	return context.Cause(ctx)
}

func (s *sender) exhaust(ctx context.Context, source Source) error {
	defer s.disconnect()
	for buffer := []byte{}; ; {
		lines, acknowledge, err := source.Next(buffer[:0])
		if buffer = lines; err != nil || lines == nil {
			return err
		}
		err = s.deliver(ctx, payload{int64(len(lines)), func(connection io.Writer) error {
			_, err := connection.Write(lines)
			return err
		}})
		if err != nil {
			return err
		}
		acknowledge()
	}
}
