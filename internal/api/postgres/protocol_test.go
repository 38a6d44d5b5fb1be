package postgres

import (
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestStartup(t *testing.T) {
	f := start(t, Options{MaxConnections: 1})
	for want, parameters := range map[string]map[string]string{
		"FATAL:28000": {"database": "weir"},
		"FATAL:3D000": {"user": "u", "database": "other"},
		"FATAL:42704": {"user": "u", "nonsense": "1"},
		"FATAL:22023": {"user": "u", "options": "-c timezone=Nowhere"},
		"FATAL:42601": {"user": "u", "options": "-x"},
		"FATAL:0A000": {"user": "u", "replication": "database"},
	} {
		f.dial().exchange(want+" closed", &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters})
	}
	web := f.dial()
	_, _ = io.WriteString(web.socket, "GET / HTTP/1.1\r\n\r\n")
	web.exchange("FATAL:08P01 closed")

	r := f.dial()
	for _, request := range []pgproto3.FrontendMessage{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
		r.exchange("", request)
		var answer [1]byte
		if _, err := io.ReadFull(r.socket, answer[:]); err != nil || answer[0] != 'N' {
			t.Fatalf("%T: %q, %v", request, answer, err)
		}
	}
	startup := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{
		"user": "anyone", "database": "postgres", "_pq_.new": "1", "options": `-c application_name=a\ b --statement-timeout=5s -cTimeZone=Asia/Tokyo`,
	}}
	r.exchange("NegotiateProtocolVersion AuthenticationOk ready:I", startup)
	r.exchange("RowDescription [a,b,5s,Asia/Tokyo] SELECT_1 ready:I",
		query("SELECT current_setting('application_name'), current_setting('statement_timeout'), current_setting('timezone')"))
	f.dial().exchange("NegotiateProtocolVersion FATAL:53300 closed", startup)
}

func TestSimpleProtocol(t *testing.T) {
	r := start(t, Options{}).raw()
	r.exchange("EmptyQueryResponse ready:I", query(" ; -- nothing"))
	r.exchange("CREATE_TABLE ready:I", query("CREATE TABLE t (n int PRIMARY KEY)"))
	r.exchange("INSERT_0_1 ERROR:23505 ready:I", query("INSERT INTO t VALUES (1); INSERT INTO t VALUES (1); SELECT 1"))
	r.exchange("RowDescription SELECT_0 ready:I", query("TABLE t"))
	r.exchange("BEGIN SET TimeZone=Asia/Tokyo ready:T", query("BEGIN; SET TIME ZONE 'Asia/Tokyo'"))
	r.exchange("ERROR:42601 ready:E ERROR:25P02 ready:E", query("SELEC"), query("SELECT 1"))
	r.exchange("ROLLBACK TimeZone=UTC ready:I", query("COMMIT"))
	r.exchange("WARNING:25P01 COMMIT ready:I", query("COMMIT"))
	r.exchange("NOTICE:00000 DROP_TABLE SET DROP_TABLE ready:I", query("DROP TABLE IF EXISTS u; SET client_min_messages = warning; DROP TABLE IF EXISTS u"))
	r.exchange("ERROR:0A000 ready:I", &pgproto3.FunctionCall{})
	_, _ = r.socket.Write(append([]byte("Q\x04\x00\x00\x05"), make([]byte, maxMessageBytes+1)...))
	r.exchange("ERROR:54000 ready:I RowDescription SELECT_0 ready:I", query("TABLE t"))
	_, _ = io.WriteString(r.socket, "?\x00\x00\x00\x04")
	r.exchange("FATAL:08P01 closed")
}

func TestExtendedProtocol(t *testing.T) {
	r := start(t, Options{}).raw()
	r.exchange("CREATE_TABLE ready:I", query("CREATE TABLE t (n int PRIMARY KEY)"))
	r.exchange("ParseComplete BindComplete NoData EmptyQueryResponse ready:I", parse(""), bind, &pgproto3.Describe{ObjectType: 'P'}, execute, sendSync)
	r.exchange("ERROR:42601 ready:I", parse("SELECT 1; SELECT 2"), bind, execute, query("SELECT 1"), sendSync)

	insert := &pgproto3.Parse{Name: "insert", Query: "INSERT INTO t VALUES ($1)"}
	with := func(values ...string) *pgproto3.Bind {
		b := &pgproto3.Bind{PreparedStatement: "insert"}
		for _, v := range values {
			b.Parameters = append(b.Parameters, []byte(v))
		}
		return b
	}
	r.exchange("ParseComplete ParameterDescription NoData", insert, &pgproto3.Describe{ObjectType: 'S', Name: "insert"}, flush)
	r.exchange("ERROR:42P05 ready:I ERROR:08P01 ready:I ERROR:22P02 ready:I", insert, sendSync, with(), sendSync, with("x"), sendSync)
	r.exchange("BindComplete INSERT_0_1 BindComplete ERROR:23505 ready:I", with("1"), execute, with("1"), execute, with("2"), execute, sendSync)
	r.exchange("BindComplete INSERT_0_1 ERROR:55000 ready:I", with("1"), execute, execute, sendSync)
	r.exchange("RowDescription SELECT_0 ready:I", query("TABLE t"))
	r.exchange("BindComplete INSERT_0_1", with("1"), execute, flush)
	r.exchange("BindComplete INSERT_0_1 ready:I", with("2"), execute, sendSync)
	r.exchange("ERROR:34000 ready:I", execute, sendSync)
	r.exchange("DEALLOCATE ready:I ERROR:26000 ready:I", query("DEALLOCATE insert"), with("3"), sendSync)
	r.exchange("ParseComplete DISCARD_ALL ready:I ERROR:26000 ready:I", insert, query("DISCARD ALL"), with("3"), sendSync)

	r.exchange("ParseComplete ready:I", &pgproto3.Parse{Name: "insert", Query: "INSERT INTO t VALUES (7) RETURNING *"}, sendSync)
	r.exchange("DROP_TABLE CREATE_TABLE ready:I", query("DROP TABLE t; CREATE TABLE t (n bigint)"))
	r.exchange("ERROR:0A000 ready:I RowDescription SELECT_0 ready:I", with(), execute, sendSync, query("TABLE t"))

	for i := len("insert"); i < maxStatements+len("insert")-1; i++ {
		r.exchange("ParseComplete", &pgproto3.Parse{Name: strconv.Itoa(i)}, flush)
	}
	r.exchange("ERROR:54000 ready:I", &pgproto3.Parse{Name: "more"}, sendSync)
}

func TestSavepoints(t *testing.T) {
	r := start(t, Options{}).raw()
	r.exchange("CREATE_TABLE ERROR:25P01 ready:I", query("CREATE TABLE t (n int); SAVEPOINT a"))
	r.exchange("BEGIN SAVEPOINT INSERT_0_1 SET ERROR:22012 TimeZone=Asia/Tokyo ready:E",
		query("BEGIN; SAVEPOINT a; INSERT INTO t VALUES (1); SET TIME ZONE 'Asia/Tokyo'; INSERT INTO t VALUES (1/0)"))
	r.exchange("ERROR:25P02 ready:E ROLLBACK TimeZone=UTC ready:T", query("RELEASE a"), query("ROLLBACK TO a"))
	r.exchange("INSERT_0_1 SAVEPOINT ROLLBACK RELEASE COMMIT ready:I", query("INSERT INTO t VALUES (2); SAVEPOINT b; ROLLBACK TO b; RELEASE a; COMMIT"))
	r.exchange("BEGIN INSERT_0_1 SAVEPOINT INSERT_0_1 ERROR:0A000 ready:E", query("BEGIN; INSERT INTO t VALUES (3); SAVEPOINT a; INSERT INTO t VALUES (4); ROLLBACK TO a"))
	r.exchange("ERROR:3B001 ready:E ROLLBACK RowDescription [2] SELECT_1 ready:I", query("ROLLBACK TO b"), query("COMMIT; TABLE t"))
}

func TestRowLimits(t *testing.T) {
	r := start(t, Options{}).raw()
	open := func(name string) *pgproto3.Bind {
		return &pgproto3.Bind{DestinationPortal: name, PreparedStatement: "s"}
	}
	fetch := func(name string, rows uint32) *pgproto3.Execute {
		return &pgproto3.Execute{Portal: name, MaxRows: rows}
	}
	r.exchange("BEGIN ready:T ParseComplete", query("BEGIN"), &pgproto3.Parse{Name: "s", Query: "SELECT generate_series(1, 5)"}, flush)
	r.exchange("BindComplete BindComplete [1] [2] PortalSuspended [1] PortalSuspended ready:T", open("a"), open("b"), fetch("a", 2), fetch("b", 1), sendSync)
	r.exchange("[3] [4] PortalSuspended [5] SELECT_1 SELECT_0 ready:T", fetch("a", 2), fetch("a", 2), fetch("a", 0), sendSync)
	r.exchange("ERROR:42P03 ready:E ERROR:25P02 ready:E", open("a"), sendSync, fetch("b", 1), sendSync)
	r.exchange("ROLLBACK ready:I ERROR:34000 ready:I", query("ROLLBACK"), fetch("b", 1), sendSync)

	r.exchange("ParseComplete BindComplete [1] PortalSuspended", parse("SELECT generate_series(1, 20000)"), bind, fetch("", 1), flush)
	r.exchange("", execute, sendSync)
	for i := 2; i <= 20000; i++ {
		if got := r.receive(); got != "["+strconv.Itoa(i)+"]" {
			t.Fatalf("row %d is %s", i, got)
		}
	}
	r.exchange("SELECT_19999 ready:I")
}

func TestCopySequences(t *testing.T) {
	r := start(t, Options{}).raw()
	r.exchange("CREATE_TABLE ready:I", query("CREATE TABLE t (n int)"))
	begin := query("COPY t FROM STDIN")
	r.exchange("CopyInResponse COPY_2 ready:I", begin, data("1"), flush, data(""), sendSync, data("2\n3"), copyDone)
	r.exchange("CopyInResponse ERROR:57014 ready:I", begin, data("4\n"), &pgproto3.CopyFail{Message: "no"})
	r.exchange("CopyInResponse ERROR:22P02 ready:I", begin, data("x\n"+strings.Repeat("5\n", 100_000)), data("6\n"), copyDone)
	r.exchange("ERROR:42601 ready:I", query("COPY t FROM STDIN (colour red)"))
	r.exchange("ParseComplete BindComplete CopyInResponse", parse("COPY t FROM STDIN"), bind, execute, sendSync)
	r.exchange("COPY_1 ready:I", data("7\n"), copyDone, sendSync)
	r.exchange("RowDescription [3] [7] [12] SELECT_3 ready:I", query("TABLE t ORDER BY n"))
	r.exchange("CopyInResponse FATAL:08P01 closed", begin, query("SELECT 1"))
}

const createView = "CREATE TABLE t (n int); CREATE MATERIALIZED VIEW v AS SELECT n FROM t"

func TestStreamsCancelsAndDepartures(t *testing.T) {
	f := start(t, Options{})
	writer, r := f.connect(createView, "INSERT INTO t VALUES (1)"), f.raw()
	cancel := func(secret []byte) {
		f.dial().exchange("closed", &pgproto3.CancelRequest{ProcessID: r.key.ProcessID, SecretKey: secret})
	}
	follow := query("SELECT n, _diff FROM changes('v')")
	r.exchange("RowDescription [1,1]", follow)
	cancel([]byte("wrong"))
	_, err := writer.Exec(t.Context(), "UPDATE t SET n = 2")
	must(t, err)
	r.exchange("[1,-1] [2,1]")
	cancel(r.key.SecretKey)
	r.exchange("ERROR:57014 ready:I")

	r.exchange("CopyInResponse", query("COPY t FROM STDIN"), data("3\n"))
	cancel(r.key.SecretKey)
	r.exchange("ERROR:57014 ready:I")
	cancel(r.key.SecretKey) // It is idle, so nothing is cancelled.
	r.exchange("RowDescription [2] SELECT_1 ready:I", data("4\n"), copyDone, query("TABLE t"))

	r.exchange("RowDescription [2,1]", follow)
	must(t, r.socket.Close())
	f.awaitSessions(1)
}

func TestShutdown(t *testing.T) {
	f := start(t, Options{})
	f.connect(createView)
	idle, following, copying := f.raw(), f.raw(), f.raw()
	idle.exchange("BEGIN INSERT_0_1 ready:T", query("BEGIN; INSERT INTO t VALUES (1)"))
	following.exchange("CopyOutResponse", query("COPY (SELECT * FROM changes('v')) TO STDOUT"))
	copying.exchange("CopyInResponse", query("COPY t FROM STDIN"))
	f.stop()
	for _, r := range []*raw{idle, following, copying} {
		r.exchange("FATAL:57P01 closed")
	}
}

func TestClientsThatStall(t *testing.T) {
	f := start(t, Options{Patience: time.Second, IdleWriter: 100 * time.Millisecond})
	f.connect(createView)
	mute, reading, writing, copying, cut, deaf := f.dial(), f.raw(), f.raw(), f.raw(), f.raw(), f.raw()
	reading.exchange("BEGIN ready:T", query("BEGIN"))
	_, _ = io.WriteString(cut.socket, "Q\x00\x00\x00\x20SELECT")
	deaf.exchange("", query("SELECT repeat('x', 1000) FROM generate_series(1, 100000000)"))
	writing.exchange("BEGIN INSERT_0_1 ready:T FATAL:25P03 closed", query("BEGIN; INSERT INTO t VALUES (1)"))
	copying.exchange("CopyInResponse FATAL:25P03 closed", query("COPY t FROM STDIN"))
	cut.exchange("FATAL:08P01 closed")
	mute.exchange("closed")
	f.awaitSessions(2)
	reading.exchange("RowDescription SELECT_0 ready:T", query("TABLE t"))
}

// FuzzMessages checks that whatever follows a login ends without a bug or a leak.
func FuzzMessages(f *testing.F) {
	for _, messages := range [][]pgproto3.FrontendMessage{
		{query("BEGIN; TABLE t"), parse("SELECT $1::int[]"), &pgproto3.Bind{Parameters: [][]byte{[]byte("{1}")}, ResultFormatCodes: []int16{1}}, execute, sendSync},
		{parse("VALUES (1), (2)"), bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, flush, &pgproto3.Close{ObjectType: 'S'}},
		{query("COPY t FROM STDIN"), data("1\n"), copyDone, &pgproto3.CopyFail{}, &pgproto3.Terminate{}},
	} {
		var seed []byte
		for _, message := range messages {
			seed, _ = message.Encode(seed)
		}
		f.Add(seed)
	}
	server := start(f, Options{})
	server.connect("CREATE TABLE t (n int)")
	login, _ := (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "weir"}}).Encode(nil)
	f.Fuzz(func(t *testing.T, input []byte) {
		socket, err := net.Dial("tcp", server.address)
		must(t, err)
		defer socket.Close()
		go func() {
			_, _ = socket.Write(append(login[:len(login):len(login)], input...))
			_ = socket.(*net.TCPConn).CloseWrite()
		}()
		for replies := pgproto3.NewFrontend(socket, nil); ; {
			message, err := replies.Receive()
			if err != nil {
				return
			} else if e, ok := message.(*pgproto3.ErrorResponse); ok && e.Code == "XX000" {
				t.Fatal(e.Message)
			}
		}
	})
}

func TestWaitingCopiesLeaveQueriesTheirTurns(t *testing.T) {
	f := start(t, Options{})
	conn := f.connect("CREATE TABLE t (n int)")
	for range 100 {
		f.raw().exchange("CopyInResponse", query("COPY t FROM STDIN"))
	}
	wantRows(t, conn, "SELECT count(*) FROM t", "[[0]]")
}
