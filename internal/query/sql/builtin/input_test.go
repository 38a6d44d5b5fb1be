package builtin

import (
	"math/rand/v2"
	"testing"

	"github.com/weirdb/weir/internal/query/sql/types"
)

const (
	numberInputs = "0| 12 |+5|-0|007|1.5|.5|5.|1e3|1E-2|-1.50e+1|32768|2147483648|9223372036854775808|1e39|1e-46|1e400|1e-400|1e200000|nan|-inf|+Infinity||-|.|e5|1e|1 2|1,5|12a|--1"
	momentInputs = "2024-01-31|2024-1-2|2024/01/31|2024.01.31|20240131|240131|1/8/1999|01-02-03|1/8/69|1/8/70|January 8, 1999|Jan 8 1999|8 Jan 1999|08-Jan-1999|1999-Jan-08|Jan-08-1999|" +
		"Sept 1 2020|1999.008|0099-01-08|January 8, 99 BC|2024-01-31 12:34|2024-01-31T12:34:56|2024-01-31t12:34:56z|2024-01-31T12:34:56.123456789Z|2024-01-31 12:34:56.9999995|" +
		"2024-01-31 12:34:56+02|2024-01-31 12:34:56 -0830|2024-01-31 12:34:56+05:45|2024-01-31 12:34:56+1|2024-01-31 12:00+01:02:03|2024-01-31 12:00 +16|2024-01-31+02|" +
		"2024-07-01 12:00 UTC|2024-07-01 12:00 PST|2024-07-01 12:00 cest|2024-07-01 12:00 Europe/Paris|2024-07-01 12:00 america/los_angeles|2024-07-01 12:00 Etc/GMT+5|" +
		"2024-07-01 12:00 UTC+3|2024-07-01 12:00 Mars/Base|2024-07-01 12:00 XYZ|20240131T123456|20240131T123456Z|20240131 1234|2024-01-31 24:00:00|2024-01-31 23:59:60|" +
		"2024-01-31 1:2:3 pm|2024-01-31 12:30 AM|2024-01-31 13:00 PM|Wed, 31 Jan 2024 12:34:56 GMT|Wed Jan 31 12:34:56 2024 PST|2024-03-10 02:30|2024-11-03 01:30| 2024-01-31 |" +
		"epoch|infinity|-Infinity|2023-02-29|2024-13-01|2024-00-10|0000-01-01|2024-01-31 25:00|2024-01-31 12:60|2024-01|2024||x|2024-01-31 x|2024-01-31 12|4714-11-24 BC|4714-11-22 BC|" +
		"5874897-12-31|5874898-01-01|294246-12-30|12:34|12:34:56.5|1:2|123456|1234|04:05 PM|24:00|24:00:01|12:34:56+02|12:34 PST|allballs|T12:34:56"
	intervalInputs = "0|1|-1|10|1.5|5m|1h|10s|1d|2w|1y|100ms|7us|1h30m|1d2h3m4s|1 hour 30 minutes|1.5 hours|1.5 days|1.5 weeks|1.5 months|1.55 years|-1.5 mon|1 decade|2 centuries|1 millennium|" +
		"@ 1 day ago|1 day 2 hours ago|- 1 day|+1 day -2 hours|1 DAY|3 4:05:06|3 days 04:05|-3 -4:05:06.5|1:30|1:30.5|100:00:00|1-2|-1-2|1-2 3 4:05:06|1-12|1 2|1 day 5|1 day 1 day|1 hour 1:00|" +
		".5 s|0.0000005 s|0.0000015 s|1 quarter|P1Y2M3DT4H5M6S|P1W|PT1.5S|PT-5M|P0.5Y|P1.5D|PT36H|P0001-02-03T04:05:06|P|P1H|1:60|day||1 bogus|2147483648 days|" +
		"178956971 years|9223372036854775807 us|9223372036854775808 us|2562047789 hours|1 year, 2 months"
)

var inputs = map[types.Type]string{
	types.Bool: "t|TRUE| yes |y|on|of|off|o|1|0|no|2|tr|truex|",
	types.Int2: numberInputs, types.Int4: numberInputs, types.Int8: numberInputs, types.Float4: numberInputs, types.Float8: numberInputs, types.Numeric: numberInputs,
	types.OID:  "0|-1|4294967296|x",
	types.Date: momentInputs, types.Time: momentInputs, types.Timestamp: momentInputs, types.TimestampTZ: momentInputs,
	types.Interval: intervalInputs, named("interval", 1<<12): intervalInputs, named("interval", 1<<11): intervalInputs, named("interval", 1<<10): intervalInputs,
	named("interval", 1<<3): intervalInputs, named("interval", 1<<1): intervalInputs, named("interval", 1<<2): intervalInputs,
	named("interval", 1<<11|1<<12): intervalInputs, named("interval", 1<<3|1<<10): intervalInputs, named("interval", 1<<12, 0): intervalInputs,
	types.Bytea: `\x|\xAb cD|\xa|\xzz|abc|a\\b|\001\377|\400|\1|é`,
	types.UUID:  "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11|{a0eebc999c0b4ef8bb6d6bb9bd380a11}|a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11|a0eebc99|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11-|",
	types.JSONB: ` { "b" : 1 , "aa":2,"a":3, "b":[ ] } |{"z":{"b":1,"a":{"d":1,"c":2}},"y":0}|1e2|1.50E-1|-0|-0.0|"\u00e9\ud83d\ude00\/\b\u001f\u007f<"|"\u0000"|"\ud83d"|{"\u0061":1,"a":2}|` +
		`[1,]|{"a"}|01|tru||1 2|[|{"a":1]|'a'|NaN|1e1000000`,
	types.Name:            "abcdefghijabcdefghijabcdefghijabcdefghijabcdefghijabcdefghijabéé",
	types.RegType:         "int4|integer|text[]|character varying(3)|timestamp with time zone|nothing",
	arrayType(types.Text): `{ a , b c ,"d ", NULL, "NULL", n\ull}|{ }|{a\,b,\ }|{""}|{a,}|{,}|{a|a}|{a}b|{"a"b}|{a"b"}|{"a}||[1:2]={a,b}|{a}}`,
	arrayType(types.Int4): `{1, -2,"3"}|{x}|{1.5}|{null}`,
}

func gatherInput(t *testing.T, o *oracle, _ *rand.Rand) {
	for to, list := range inputs {
		for _, text := range splitEdges(list) {
			o.expectCast(t, "input("+to.String()+")"+text, sample{t: types.Unknown, text: text}, to)
		}
	}
}
