package upload

import "context"

// Round holds the requests of each connection, in the order that it must send them.
type Round [][]Span

// Rounds posts parts of a file, finishing each round before it begins the next.
// Each line of headers ends in CR LF.
func Rounds(ctx context.Context, path, address, target, headers string, rounds []Round) error {
	for _, round := range rounds {
		var queues []<-chan Span
		for _, spans := range round {
			queues = append(queues, queueOf(spans))
		}
		if err := send(ctx, path, sender{address: address, target: target, headers: headers}, queues); err != nil {
			return err
		}
	}
	return nil
}
