package syslog

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func split(r io.Reader) (messages []string) {
	for text, fault := range frames(bufio.NewReader(r)) {
		messages = append(messages, text+fault)
	}
	return messages
}

func TestFraming(t *testing.T) {
	piece := "<1>" + strings.Repeat("x", maxMessageBytes-3)
	for stream, want := range map[string][]string{
		"<1>a\n\r\n6 <1>b\nc4 <1>d<1>e": {"<1>a\n", "<1>b\nc", "<1>d", "<1>e"},
		"404 not found\n7\n04 <1>a\n":   {"404 not found\n", "7\n", "04 <1>a\n"},
		"<1>a\x00<1>b\n\x005 <1>\x00c":  {"<1>a\x00", "<1>b\n", "<1>\x00c"},
		piece + "\x00<1>b\x00":          {piece + "\x00", "<1>b\x00"},
		"999999999 <1>a":                {"<1>a" + cutOff},
		piece + "\n<1>b\n":              {piece + "\n", "<1>b\n"},
		piece + "y\n<1>b\n":             {piece + tooLong, "y\n" + tooLong, "<1>b\n"},
		"65537 " + piece + "y4 <1>b":    {piece + tooLong, "y" + tooLong, "<1>b"},
	} {
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got := split(r); !slices.Equal(got, want) {
				t.Errorf("%.40q: got %.80q", stream, got)
			}
		}
	}
}

// FuzzFrames checks that either framing gives a message back, and that any bytes only lose their framing.
func FuzzFrames(f *testing.F) {
	f.Add("a\n4 <1>b")
	f.Fuzz(func(t *testing.T, text string) {
		counted, line := "<1>"+text, "<1>"+strings.NewReplacer("\n", "", "\x00", "").Replace(text)+"\n"
		got := split(strings.NewReader(fmt.Sprintf("%d %s%s", len(counted), counted, line)))
		if len(counted) <= maxMessageBytes && !slices.Equal(got, []string{counted, line}) {
			t.Errorf("got %q", got)
		}
		kept := 0
		for message := range frames(bufio.NewReader(strings.NewReader(text))) {
			kept += strings.Count(message, "<")
		}
		if kept != strings.Count(text, "<") {
			t.Errorf("%d priorities were kept", kept)
		}
	})
}

type running struct {
	*testing.T
	db       *db.DB
	objects  *objstore.Memory
	tcp, udp net.Conn
	stop     func()
	warnings chan struct{}

	mu      sync.Mutex
	counted ingest.Report
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Write is the receiver's log.
func (r *running) Write(line []byte) (int, error) {
	select {
	case r.warnings <- struct{}{}:
	default:
	}
	return len(line), nil
}

func start(t *testing.T, memory int64) *running {
	r := &running{T: t, objects: objstore.NewMemory(), warnings: make(chan struct{}, 1)}
	r.db = must(db.Open(t.Context(), r.objects, db.Options{Memory: memory}))
	t.Cleanup(r.db.Abandon)
	loopback := net.IPv4(127, 0, 0, 1)
	o := Options{
		TCP: must(net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})), UDP: must(net.ListenUDP("udp", &net.UDPAddr{IP: loopback})),
		Index: "default", Zone: time.UTC, Extract: true, Logger: slog.New(slog.NewTextHandler(r, nil)),
		Count: func(report ingest.Report) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.counted.Accepted += report.Accepted
			for _, refusal := range report.Refused {
				r.counted.Refuse(refusal)
			}
		},
	}
	r.tcp, r.udp = must(net.Dial("tcp", o.TCP.Addr().String())), must(net.Dial("udp", o.UDP.LocalAddr().String()))
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { Serve(ctx, In(r.db), r.db.Now, o) })
	r.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(func() {
		r.stop()
		r.tcp.Close()
		r.udp.Close()
	})
	return r
}

func (r *running) wantStored(rows int) {
	r.Helper()
	if stats := r.db.Store.Stats(); stats.HeadRows+stats.SegmentRows != int64(rows) || r.counted.Accepted != rows {
		r.Errorf("want %d rows, got %+v and %+v", rows, r.counted, stats)
	}
}

func TestShutdownStoresWhatHasArrived(t *testing.T) {
	r := start(t, 0)
	const lines = 5000
	must(io.WriteString(r.tcp, strings.Repeat("<14>1 - h app - - - n=1\n", lines)+"<14>unfinished"))
	must(io.WriteString(r.udp, "<14>datagram"))
	r.stop()
	r.wantStored(lines + 2)
	if commits := r.db.Store.Stats().Commits; commits > lines/50 {
		t.Errorf("it took %d commits", commits)
	}
}

func TestAFullDiskHoldsTCPBackAndLosesNothing(t *testing.T) {
	r := start(t, 0)
	r.objects.SetCapacity(max(r.objects.Used(), 1))
	const lines = 3 * maxQueuedBytes / 1000
	var sending sync.WaitGroup
	sending.Go(func() { must(io.WriteString(r.tcp, strings.Repeat("<14>"+strings.Repeat("x", 995)+"\n", lines))) })
	<-r.warnings
	r.objects.SetCapacity(0)
	sending.Wait()
	for stored := 0; stored < lines; time.Sleep(10 * time.Millisecond) {
		r.mu.Lock()
		stored = r.counted.Accepted + r.counted.RefusedRows()
		r.mu.Unlock()
	}
	r.stop()
	r.wantStored(lines)
}

func TestDatagramsBeyondTheQueueAreCounted(t *testing.T) {
	r := start(t, 0)
	r.objects.SetCapacity(max(r.objects.Used(), 1))
	for dropped := 0; dropped == 0; {
		must(io.WriteString(r.udp, "<14>"+strings.Repeat("x", 8000)))
		r.mu.Lock()
		dropped = r.counted.RefusedRows()
		r.mu.Unlock()
	}
	r.objects.SetCapacity(0)
	if r.stop(); r.counted.Refused[0].Cause != "queue_full" || r.counted.Accepted < maxQueuedBytes/8200 {
		t.Errorf("got %+v", r.counted)
	}
}

func TestABatchThatIsTooLargeIsSplit(t *testing.T) {
	r := start(t, db.MinMemory)
	// A long key over many members flattens to a hundred times its line.
	const lines = 24
	var stream strings.Builder
	for i := range lines {
		fmt.Fprintf(&stream, `<14>{"%04000d":{%s"a":1}}`+"\n", i, strings.Repeat(`"a":1,`, 200))
	}
	must(io.WriteString(r.tcp, stream.String()))
	r.stop()
	r.wantStored(lines)
}

func TestAWebPageCannotWrite(t *testing.T) {
	r := start(t, 0)
	must(io.WriteString(r.tcp, "POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n<14>forged\n"))
	r.stop()
	if r.wantStored(0); r.counted.RefusedRows() != 1 {
		t.Errorf("the refusal is not counted: %+v", r.counted)
	}
}
