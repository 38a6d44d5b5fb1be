package builtin

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// edges lists, with bars between them, values of each type that are likely to find a mistake.
var edges = map[types.Type]string{
	types.Bool:    "t|f",
	types.Int2:    "0|1|-1|2|7|-13|181|32767|-32768",
	types.Int4:    "0|1|-1|2|3|-2|5|12|31|-7|65|100|2024|46341|2147483647|-2147483648",
	types.Int8:    "0|1|-1|2|10|-25|10239|10240|20971008|3037000500|4294967296|9007199254740993|9223372036854775807|-9223372036854775808",
	types.Float4:  "0|-0|1|-1.5|2.5|0.1|0.0001|1e6|123456.7|33554448|3.4e38|1e-40|NaN|Infinity|-Infinity",
	types.Float8:  "0|-0|1|-1|0.5|2.5|-3.5|0.1|3|1000|59.9999996|1e15|1e23|1e-5|1700000000.123456|1e308|5e-324|NaN|Infinity|-Infinity",
	types.Numeric: "0|0.00|1|1.0|-1|2|0.5|-2.5|10|0.908|1.05|3.14159|9999.9999|10000|0.00001234|123456789012345678|9223372036854775807.5|-1e25|1e-30|1e70|NaN|Infinity|-Infinity",
	types.Text:    `|a|b|abc|ABC def|a,b,,c|,|  x |héllo wörld|日本語|it's|a\b|"q"|%|a%|_b_|%b%c|select|12|x1 y22 z333|a.c|null` + "|two\nlines",
	types.Varchar: "|a|abc |12|é",
	types.Bpchar:  "|a|a  |abc|é ",
	types.Char:    `|a|Z|\351`,
	types.Name:    "|a|abc",
	types.Bytea:   `|\x00|\x61|\x616263|\x00ff5c27|\x6162006162|\x` + strings.Repeat("6a", 57),
	types.UUID:    "00000000-0000-0000-0000-000000000000|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	types.Date:    "1970-01-01|1969-12-31|2000-02-29|2021-01-03|2024-03-10|2024-12-31|0001-01-01|0044-03-15 BC|400000-01-01|infinity|-infinity",
	types.Time:    "00:00|00:00:00.000001|12:00|13:14:15.678|23:59:59.999999|24:00",
	types.Timestamp: "1970-01-01|1969-12-31 23:59:59.5|2000-01-01|2024-01-31 12:34:56.789|2024-03-10 02:30|2024-11-03 01:30|1900-02-28 23:00|" +
		"0001-01-01|0101-06-01 00:00:01 BC|12345-06-07 08:09:10|infinity|-infinity",
	types.TimestampTZ: "1970-01-01 00:00Z|2024-01-31 12:34:56.789+05:30|2024-03-09 07:30Z|2024-03-10 07:00Z|2024-11-03 05:30Z|2024-11-03 06:30Z|" +
		"1850-01-01 00:00Z|0044-03-15 12:00Z BC|infinity|-infinity",
	types.Interval: "0|1 us|1.5 s|15 min|-90 min|1 day|24 hours|7 days|30 days|1 mon|-1 mon|1 year 2 mons 3 days 04:05:06.789|1 mon -1 day|-1 day +2 hours|" +
		"100 hours|1234 years|2147483647 days|2000000000 hours",
	types.JSONB: `null|true|false|0|1|1.0|-2.5|1e30|"a"|""|"q\"\n\u00e9"|[]|{}|[1]|["a", "b", "a"]|[1, [2, 3], {"a": null}, null]|{"a": 1}|{"a": 1.00}|` +
		`{"b": [1, 2], "a": {"b": "x", "c": null}, "abc": 1}|{"a": {"b": "x"}}|[[2]]|{"": [], "a,b": "]"}`,
	types.OID:     "0|23|4294967295",
	types.RegType: "23|1043|1007",
}

var arrayEdges = map[types.Type]string{
	types.Text:    `{}|{a}|{a,b}|{b,0}|{1,-1}|{0}|{a,NULL}|{"a b","","null","q\"\\"}|{7}`,
	types.Int4:    "{}|{1}|{1,2,3}|{3,1,1}|{NULL}|{2,NULL,0}",
	types.Float8:  "{}|{0,0.25,1}|{0.5,NULL}|{-0,NaN}",
	types.Numeric: "{}|{1.0,2}|{1.00,1}|{0.5,NULL}",
	types.JSONB:   `{}|{1,null,"\"a\"","{\"a\": 1}"}`,
}

// hints replaces the values of a text argument, by the function and its place.
var hints = func() map[string]string {
	const (
		units   = "microseconds|ms|second|MINUTE|hour|day|week|month|quarter|year|decade|century|millennium"
		fields  = units + "|epoch|dow|isodow|doy|isoyear|julian|timezone|timezone_hour|timezone_minute|bogus"
		zones   = "UTC|America/New_York|asia/kolkata|Australia/Lord_Howe|PST|cet|+03:00|UTC-2|Nowhere/Land"
		regexps = `|a|b*|^a|c$|(a)(x)?|a|ab|[a-c]+|\d+|(\w)(\d+)|\s*|,|.|l+?|\yx|[[:upper:]]|^l|[^a]+|(^¦ )z(3+)|(^¦,)c|.?rld|(`
		flags   = "|i|g|gi|n|z"
	)
	alternatives := strings.Replace(regexps, "a|ab", "a¦ab", 1)
	m := map[string]string{
		"extract 0": fields, "date_part 0": fields, "date_trunc 0": units + "|bogus", "date_trunc 2": zones, "timezone 0": zones, "make_timestamptz 6": "UTC|Asia/Tokyo|-08|+05:30",
		"encode 1": "hex|base64|ESCAPE|other", "decode 1": "hex|base64|escape", "decode 0": `|61 62|YWJj|YQ==|a\\b\001|6|\9`, "convert_to 1": "UTF8", "convert_from 1": "utf-8",
		"like_escape 1": `|a|\|%|ab`, "similar_to_escape 0": `a%|_b.|(a¦b)*|[%_]x$|a\%|%#"b#"%`, "similar_to_escape 1": `|#|\|ab`,
		"regexp_replace 2": `|X|<\1>|\&\&|\\|\x`, "regexp_replace 3": flags, "regexp_count 3": flags, "regexp_substr 4": flags, "regexp_instr 5": flags,
		"format 0":  `%s|%s, %s|%I %L|%2$s %1$s %s|%5s¦%-5s¦|100%%|%|%d|%0$s`,
		"to_date 0": "2024-02-29|2023-02-29|20240229|5 Dec 2000|2024|x|24-1-2", "to_date 1": "YYYY-MM-DD|YYYYMMDD|DD Mon YYYY|YY-MM-DD|YYYY DDD",
		"to_timestamp 0": "2024-02-29 13:14:15.678|2024/3/1 1:02:03|2024-03-01 01:02:03 -05:30|2024-03-01 11:02 PM|2024-03-01",
		"to_timestamp 1": "YYYY-MM-DD HH24:MI:SS|YYYY-MM-DD HH24:MI:SS.MS|YYYY-MM-DD HH24:MI:SS.US|YYYY-MM-DD HH24:MI:SS TZH:TZM|YYYY-MM-DD HH12:MI AM",
		"substring 1":    alternatives, "substring(text,text,text) 1": `%#"b#"%|#"%#"c|a%|%#"%#"`, "substring 2": "#",
	}
	for _, name := range strings.Fields("~ ~* !~ !~* regexp_like regexp_match regexp_matches regexp_split_to_array regexp_split_to_table regexp_replace regexp_count regexp_substr regexp_instr") {
		if m[name+" 1"] = alternatives; m[name+" 2"] == "" {
			m[name+" 2"] = flags
		}
	}
	for _, t := range []string{"timestamp", "timestamptz"} {
		m["to_char("+t+",text) 1"] = `|YYYY-MM-DD|HH:mm|HH24:MI:SS.MS US FF2|Day, DDth Month YYYY BC|FMDay FMMonth FMDD FMHH12 a.m.|DY dy Mon MON|IYYY-IW-ID IDDD|` +
			`Q W WW D DDD J CC RM|YY Y SSSS pm|TZ tz OF TZH:TZM|YYYY"T"HH24 "a\"b" é`
	}
	m["to_char(interval,text) 1"] = "HH24:MI:SS|YYYY MM DD HH12 MS|Day"
	for _, t := range []string{"int4", "int8", "numeric", "float8"} {
		m["to_char("+t+",text) 1"] = `999|0999|FM999,999.00|9,999.99|990.99|FM9.99|S999|999S|999MI|MI999|999PR|FM999PR|SG99|999th|FM0.000|999G999D9|"$"999|9990%`
	}
	return m
}()

func splitEdges(list string) []string {
	texts := strings.Split(list, "|")
	for i := range texts {
		texts[i] = strings.ReplaceAll(texts[i], "¦", "|")
	}
	return texts
}

// sample is a value as a query would spell it.
type sample struct {
	t      types.Type
	text   string
	isNull bool
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func (s sample) String() string {
	spelled := quote(s.text)
	if s.isNull {
		spelled = "NULL"
	}
	if s.t == types.Unknown {
		return spelled
	}
	return "(" + spelled + "::" + typeName(s.t) + ")"
}

func typeName(t types.Type) string {
	if t.Mod >= 0 {
		return t.String()
	}
	return `"` + t.Name() + `"`
}

func draw(r *rand.Rand, t types.Type) sample {
	if r.IntN(16) == 0 {
		return sample{t: t, isNull: true}
	} else if random := drawRandom(r, t); random != "" && r.IntN(3) == 0 {
		return sample{t: t, text: random}
	}
	list := edges[t]
	if element, ok := t.Element(); ok {
		if list = arrayEdges[element]; list == "" {
			quoted := strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(pick(r, splitEdges(edges[element])))
			list = `{}|{NULL,"` + quoted + `"}`
		}
	}
	return sample{t: t, text: pick(r, splitEdges(list))}
}

func pick[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

func drawRandom(r *rand.Rand, t types.Type) string {
	signed := func(bits int) int64 { return int64(r.Uint64()) >> (64 - 1 - r.IntN(bits)) }
	date := fmt.Sprintf("%d-%d-%d", 1930+r.IntN(120), 1+r.IntN(12), 1+r.IntN(28))
	clock := fmt.Sprintf("%d:%d:%d.%d", r.IntN(24), r.IntN(60), r.IntN(60), r.IntN(1e6))
	switch t {
	case types.Int2, types.Int4, types.Int8:
		return fmt.Sprint(signed(8 * int(t.Size())))
	case types.Float4, types.Float8:
		return fmt.Sprint(r.NormFloat64() * math.Pow(10, float64(r.IntN(14)-5)))
	case types.Numeric:
		return fmt.Sprintf("%de-%d", signed(64), r.IntN(12))
	case types.Date:
		return date
	case types.Time:
		return clock
	case types.Timestamp, types.TimestampTZ:
		return date + " " + clock
	case types.Interval:
		return fmt.Sprintf("%d mons %d days %d us", signed(6), signed(8), signed(40))
	}
	return ""
}
