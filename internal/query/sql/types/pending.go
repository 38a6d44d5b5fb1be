package types

import (
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

var errPending = Errorf(FeatureNotSupported, "not implemented yet")

func Parse(t Type, text string, zone *time.Location) (column.Value, error) {
	return column.Value{}, errPending
}
func ParseBinary(t Type, data []byte) (column.Value, error)                     { return column.Value{}, errPending }
func AppendText(dst []byte, t Type, v column.Value, zone *time.Location) []byte { panic(errPending) }
func AppendBinary(dst []byte, t Type, v column.Value) []byte                    { panic(errPending) }
func AppendJSON(dst []byte, t Type, v column.Value, zone *time.Location) []byte { panic(errPending) }
func Array(elements []column.Value) column.Value                                { panic(errPending) }
func Elements(array column.Value) []column.Value                                { panic(errPending) }
func ToGo(t Type, v column.Value) any                                           { panic(errPending) }
func FromGo(t Type, x any) (column.Value, error)                                { return column.Value{}, errPending }

// LoadZone returns the zone that SET TIME ZONE would choose for a name, an abbreviation or an offset.
func LoadZone(name string) (*time.Location, error) { return nil, errPending }
