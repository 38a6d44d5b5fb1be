package monitor

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/monitor/notify"
)

func TestAlertmanagerHearsAgainOfWhatFiresAndWhatJustResolved(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, Options{Receivers: []notify.Receiver{{Name: "am", Alertmanager: in.URL}}})
	heard := func() (spans []string) {
		for _, a := range in.take() {
			spans = append(spans, fmt.Sprint(a.StartsAt.Sub(noon).Truncate(time.Minute), "-", a.EndsAt.Sub(noon).Truncate(time.Minute)))
		}
		return spans
	}
	f.answers(hosts("a"), nil)
	f.put(anyQueryText)
	f.after(0)
	f.equal(heard(), "[0s-4m0s]")
	f.after(30 * time.Second)
	f.equal(heard(), "[]")
	f.after(30 * time.Second)
	f.equal(heard(), "[0s-5m0s]")
	f.restart(false, time.Minute)
	f.after(0)
	f.equal(heard()[0], "0s-6m0s")
	f.pass(time.Minute)
	f.must(f.Delete(t.Context(), "m"))
	f.after(0)
	f.after(time.Minute)
	f.equal(heard(), "[0s-3m0s 0s-3m0s]")
	f.after(resolvedFor)
	f.equal(heard(), "[]")
}

func TestRetriesBackOffAndKeepTheOrder(t *testing.T) {
	in, other := newInbox(t), newInbox(t)
	f := newFixture(t, Options{Receivers: []notify.Receiver{{Name: "down", Webhook: in.URL}, {Name: "up", Webhook: other.URL}}})
	in.status.Store(http.StatusBadGateway)
	f.answers(hosts("a"), nil)
	f.put(anyQueryText)
	for range 200 {
		f.after(time.Second)
	}
	f.answers(hosts(), nil)
	f.after(time.Minute)
	const both = "[a:firing a:resolved:no_data]"
	f.equal(other.news(), both)
	down := f.Report(0).Receivers[0]
	f.equal([]any{down.Failures, down.Queued, down.Error}, "[10 2 the receiver answered 502 Bad Gateway]")

	f.after(time.Second)
	in.status.Store(http.StatusOK)
	f.restart(false, 0)
	f.after(0)
	f.equal([]any{in.news(), other.news()}, "["+both+" []]")
}

func TestARefusedFiringIsOfferedAgainWhileItLasts(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	in.status.Store(http.StatusBadRequest)
	f.answers(hosts("a", "b"), nil)
	f.put(anyQueryText)
	f.after(0)
	f.after(saveGap)
	r := f.Report(0).Receivers[0]
	f.equal([]any{r.Dropped, r.Queued}, "[2 0]")
	f.answers(hosts("a"), nil)
	f.after(time.Minute)
	f.after(saveGap)

	in.status.Store(http.StatusOK)
	f.restart(false, 0)
	f.after(0)
	f.equal(in.news(), "[a:firing]")
	f.after(time.Minute)
	f.restart(false, 0)
	f.after(time.Minute)
	f.equal([]any{in.news(), f.journal.Owed["hook"]}, "[[] map[]]")
}

func TestARefusalCostsOnlyTheAlertThatCausedIt(t *testing.T) {
	in := newInbox(t)
	in.judge = func(body string) int {
		if len(body) > 10_000 {
			return http.StatusRequestEntityTooLarge
		} else if strings.Contains(body, `"h77"`) {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	}
	f := newFixture(t, in.webhook())
	f.answers(manyHosts(150), nil)
	f.put(anyQueryText)
	f.after(0)
	news, r := in.news(), f.Report(0).Receivers[0]
	f.equal([]any{len(news), len(slices.Compact(slices.Sorted(slices.Values(news)))), r.Dropped, r.Queued}, "[149 149 1 0]")
}

func TestANewWebhookHearsOfWhatFires(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, Options{})
	f.answers(hosts("a"), nil)
	f.put(anyQueryText)
	f.after(0)
	f.settings = in.webhook()
	f.restart(true, 0)
	f.after(time.Minute)
	f.after(time.Minute)
	f.equal(in.news(), "[a:firing]")
}

func TestABacklogIsSentInFullRequests(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	in.status.Store(http.StatusBadGateway)
	f.put(anyQueryText + "interval: 1s")
	for i := range 150 {
		f.answers(manyHosts(i+1), nil)
		f.after(time.Second)
	}
	in.status.Store(http.StatusOK)
	before := in.requests
	f.after(maxBackoff)
	news := in.news()
	f.equal([]any{in.requests - before, len(news), news[0], news[149]}, "[2 150 h0:firing h149:firing]")
}

func TestRepeatsToAnUnsteadyAlertmanagerHoldNothingBack(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, Options{Receivers: []notify.Receiver{{Name: "am", Alertmanager: in.URL}}})
	f.answers(manyHosts(500), nil)
	f.put(anyQueryText)
	f.after(0)
	in.take()
	in.judge = func(string) int {
		return []int{http.StatusOK, http.StatusOK, http.StatusServiceUnavailable}[in.requests%3]
	}
	f.answers(manyHosts(501), nil)
	f.after(time.Minute)
	for range 10 {
		f.after(time.Second)
	}
	f.equal(len(slices.Compact(slices.Sorted(slices.Values(in.news())))), "501")
}

func TestAFullQueueDropsItsOldest(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	in.status.Store(http.StatusServiceUnavailable)
	f.put("name: steady\nlanguage: sql\nquery: SELECT 'steady' AS host")
	f.after(0)
	f.put(anyQueryText + fmt.Sprintf("annotations: {a: &long %s, b: *long, c: *long, d: *long}", strings.Repeat("x", 4000)))
	const rounds, each = 6, 100
	for round := range rounds {
		names := make([]string, each)
		for i := range names {
			names[i] = fmt.Sprint(round, "-", i)
		}
		f.script = func(_ context.Context, d *Definition) (*answer, error) {
			if d.Name == "steady" {
				return hosts("steady"), nil
			}
			return hosts(names...), nil
		}
		f.after(time.Minute)
	}
	r := f.Report(0).Receivers[0]
	if r.Dropped == 0 || int(r.Dropped)+r.Queued != (2*rounds-1)*each+1 || f.journal.bytes > maxJournalBytes {
		t.Fatalf("%+v, with %d bytes", r, f.journal.bytes)
	}
	in.status.Store(http.StatusOK)
	f.after(maxBackoff)
	f.after(notify.ResendEvery)
	news := in.news()
	at := slices.Index(news, "steady:firing")
	if at < 0 {
		t.Fatal("an alert that was dropped and still fires never came")
	} else if news = slices.Delete(news, at, at+1); len(news) != r.Queued || !strings.HasPrefix(news[len(news)-1], "5-") {
		t.Fatalf("%d of %d came", len(news), r.Queued)
	}
}

func TestAlertsGoOutWhileStorageHangs(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	f.holdLimit = time.Millisecond
	f.script = func(context.Context, *Definition) (*answer, error) {
		return hosts(f.now().Format("15:04")), nil
	}
	f.put(anyQueryText)
	f.objects.stall.Lock()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	end := sync.OnceFunc(func() {
		f.objects.stall.Unlock()
		stop()
		running.Wait()
	})
	defer end()
	f.await("the first alert", func() bool { return f.Report(0).Receivers[0].Sent == 1 })
	f.pass(time.Minute)
	f.quickWake.Signal()
	f.await("the later ones", func() bool { return f.Report(0).Receivers[0].Sent == 3 })
	end()
	f.restart(false, 0)
	f.after(0)
	f.equal([]any{in.news(), f.history("state", "")}, "[[12:00:firing 12:00:resolved:disappeared 12:01:firing] [firing ok firing]]")
}

func TestAlertsGoOutWhileStorageFails(t *testing.T) {
	in := newInbox(t)
	f := newFixture(t, in.webhook())
	f.put(anyQueryText)
	f.answers(hosts("a"), nil)
	f.objects.SetCapacity(1)
	f.after(0)
	f.equal([]any{in.news(), f.Report(0).SaveFailures, f.Report(0).History.Queued}, "[[a:firing] 1 1]")
	f.objects.SetCapacity(0)
	f.after(time.Minute)
	f.restart(false, 0)
	f.after(time.Minute)
	f.equal([]any{in.news(), brief(f.get()), f.history("state", "")}, "[[] firing a:firing [firing]]")
}

func TestSecretsAreSentOnlyToTheReceiver(t *testing.T) {
	elsewhere, got := newInbox(t), make(chan string, 10)
	redirecting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		got <- password + " " + r.Header.Get("X-Key") + " " + r.RequestURI
		http.Redirect(w, r, elsewhere.URL+"/hush5", http.StatusTemporaryRedirect)
	}))
	defer redirecting.Close()
	hangingUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangingUp.Close()
	var log bytes.Buffer
	options := Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	for i, server := range []*httptest.Server{redirecting, hangingUp} {
		url := "http://hush0:hush1@" + server.Listener.Addr().String() + "/hush3?hush4"
		options.Receivers = append(options.Receivers, notify.Receiver{Name: fmt.Sprint("r", i), Webhook: url, Headers: map[string]string{"X-Key": "hush2"}})
	}
	f := newFixture(t, options)
	f.answers(hosts("a"), nil)
	f.put(anyQueryText)
	f.after(0)
	f.equal([]any{<-got, elsewhere.requests}, "[hush1 hush2 /hush3?hush4 0]")
	if shown := string(encode(f.Report(1))) + log.String(); strings.Contains(shown, "hush") || !strings.Contains(shown, "redirects are not followed") || !strings.Contains(shown, "EOF") {
		t.Fatal(shown)
	}
}
