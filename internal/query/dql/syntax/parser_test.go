package syntax

import (
	"slices"
	"strings"
	"testing"
)

func wantError(t *testing.T, text, fragment string) {
	t.Helper()
	_, err := Parse(text)
	if failure := checkError(t, text, err); !strings.Contains(failure.Message, fragment) {
		t.Errorf("%.60q: got %v, want %q", text, err, fragment)
	}
}

func TestSizeLimit(t *testing.T) {
	longest := "M::cpu" + strings.Repeat(" ", MaxTextBytes-len("M::cpu"))
	mustParse(t, longest)
	wantError(t, longest+" ", "size limit of 1 MiB")
}

func TestDepthLimit(t *testing.T) {
	for _, form := range [][2]string{
		{"(", ")"}, {"[", "]"}, {"f(", ")"}, {"NOT ", ""}, {"-", ""}, {"x^", ""},
		{"CASE WHEN a THEN ", " END"}, {"(M::", ")"}, {"(M::a {", "})"},
	} {
		nested := func(levels int) string {
			return "{" + strings.Repeat(form[0], levels) + "x" + strings.Repeat(form[1], levels) + "}"
		}
		checkTree(t, nested(MaxDepth), mustParse(t, nested(MaxDepth)))
		wantError(t, nested(MaxDepth+1), "depth limit of 64")
		wantError(t, nested(20_000), "depth limit of 64")
	}
	mustParse(t, "f()"+strings.Repeat(".f()", MaxDepth-1))
	wantError(t, "f()"+strings.Repeat(".f()", MaxDepth), "depth limit of 64")
}

func TestArithmeticDepthLimit(t *testing.T) {
	longest := "a" + strings.Repeat("+a", MaxArithmeticDepth)
	mustParse(t, "("+longest+", "+longest+")")
	for _, expr := range []string{longest + "+a", "f(" + longest + ", a)*a", "a*(" + longest + ")"} {
		wantError(t, "("+expr+")", "limit of 1000 chained operators")
	}
}

func TestLongChainsStayFlat(t *testing.T) {
	or := mustParseConditions(t, "a=1"+strings.Repeat(" OR a=1+1", 9_999))[0].(*Logical)
	in := mustParseConditions(t, "a IN [0"+strings.Repeat(",-1", 49_999)+"]")[0].(*Binary)
	if operands, items := len(or.Operands), len(in.Right.(*List).Items); operands != 10_000 || items != 50_000 {
		t.Errorf("got %d operands and %d items", operands, items)
	}
}

func TestInvalidUTF8(t *testing.T) { wantError(t, "L::a { b = '\xff' }", "not valid UTF-8") }

func TestBlankConditions(t *testing.T) {
	if conditions := mustParseConditions(t, " # nothing"); conditions != nil {
		t.Errorf("got %s", dump(conditions))
	}
}

func TestInspectGivesSpansInOrder(t *testing.T) {
	const text = "L::日志:((a + 1) * -2 AS b) [1h] LIMIT 5;"
	var got []string
	Inspect(mustParse(t, text), func(node Node) bool {
		got = append(got, text[node.Pos().Start:node.Pos().End])
		_, isTime := node.(*Time)
		return !isTime
	})
	want := []string{text[:len(text)-1], "日志", "(a + 1) * -2 AS b", "(a + 1) * -2", "a + 1", "a", "1", "-2", "[1h]", "5"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkParse(b *testing.B) {
	const text = "L::`access`:(count(*), p99(`bytes`) AS slow) { host = 'a' AND status IN [500, 502] } [1d::1h] BY status"
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(text); err != nil {
			b.Fatal(err)
		}
	}
}
