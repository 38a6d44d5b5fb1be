package batches

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

func discard(*column.Batch) error { return nil }

func framesOf(t testing.TB, text string) (body []byte, rows int) {
	report, err := ingest.Read(strings.NewReader(text), ingest.Options{Source: "s", Format: "json"}, func(b *column.Batch) error {
		body = Append(body, b)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return body, report.Accepted
}

func TestWhateverParsesIsAccepted(t *testing.T) {
	var wide strings.Builder
	for i := range 2 * column.MaxFields {
		fmt.Fprintf(&wide, `{"k%d": [1, "a b"], "e": {}}`+"\n", i)
	}
	for name, text := range map[string]string{
		"empty":         "",
		"mixed":         `{"a": 1, "b": [ {"c" : "\u00e9\ud800 <"}, 1e400 ], "source": 3, "": 1}` + "\n" + `{"a": "x", "u": 18446744073709551615}` + "\nbroken \xff",
		"overflow":      wide.String(),
		"deepest":       `{"a":` + strings.Repeat("[", ingest.MaxDepth-1) + strings.Repeat("]", ingest.MaxDepth-1) + "}",
		"largest fault": strings.Repeat("x", ingest.MaxRowBytes-1) + "\n",
	} {
		body, rows := framesOf(t, text)
		var again []byte
		report, err := Read(bytes.NewReader(body), "s", func(b *column.Batch) error {
			again = Append(again, b)
			return nil
		})
		if err != nil || report.Accepted != rows || !bytes.Equal(again, body) {
			t.Errorf("%s: %d of %d rows, error %v", name, report.Accepted, rows, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	repeated := func(name string, v column.Value, rows int) *column.Batch {
		return &column.Batch{Source: "s", Times: make([]int64, rows), Fields: []column.Field{{Name: name, Values: column.Constant(v, rows)}}}
	}
	one := func(v column.Value) []byte { return Append(nil, repeated("f", v, 1)) }
	sound := one(column.IntValue(1))
	flipped := bytes.Clone(sound)
	flipped[len(flipped)/2] ^= 1
	rare := column.Of(column.StringValue(string(column.AppendRare(nil, "r", false, column.JSONValue("[")))))
	newer := objstore.Format{Magic: format.Magic, Version: format.Version + 1}.Wrap()

	for _, c := range []struct {
		body []byte
		want string
	}{
		{sound[:2], "unexpected EOF"},
		{sound[:4], "unexpected EOF"},
		{append(bytes.Clone(sound), sound[:9]...), "batch 2 is invalid"},
		{flipped, "checksum"},
		{append(binary.LittleEndian.AppendUint32(nil, uint32(len(newer))), newer...), "newer version"},
		{[]byte("plain text"), "batch size limit"},
		{Append(nil, &column.Batch{Source: "other", Times: []int64{1}}), `its source is "other"`},
		{Append(nil, repeated("time", column.IntValue(1), 1)), "reserved"},
		{Append(nil, repeated("\xff", column.IntValue(1), 1)), "UTF-8"},
		{one(column.StringValue("\xff")), "UTF-8"},
		{one(column.JSONValue(`1],[2`)), "JSON value"},
		{one(column.JSONValue(`[1, 2]`)), "JSON value"},
		{one(column.JSONValue(``)), "JSON value"},
		{Append(nil, &column.Batch{Source: "s", Times: []int64{1}, Rare: rare}), "JSON value"},
		{one(column.JSONValue(strings.Repeat("[", 65) + strings.Repeat("]", 65))), "nesting depth limit"},
		{one(column.StringValue(strings.Repeat("x", 5<<20))), "row size limit"},
		{Append(nil, repeated("f", column.StringValue(strings.Repeat("x", 1<<20)), 300)), "request size limit"},
	} {
		if _, err := Read(bytes.NewReader(c.body), "s", discard); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
