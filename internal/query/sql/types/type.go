// Package types is SQL's types: their names, and their values as text, as PostgreSQL's binary
// forms, as JSON and as Go values.
//
// Invariants:
//   - A value is a column.Value, which does not know its type. Null is null in every type.
//   - Integers and oids are Ints, and floats are Floats; a real holds a float32's value.
//   - A date is an Int of days since 1970, a time of microseconds since midnight, and a timestamp
//     of microseconds since 1970. The least and greatest Ints are the infinities.
//   - Text, bytea and uuid are Strings of their bytes. A numeric or interval is a String that sorts
//     in its order, and an array is a String of its elements' column.AppendKey.
//   - A jsonb is JSON, spelled as PostgreSQL prints it.
package types

import (
	"fmt"
	"slices"
	"strings"
)

// Type is a type and its modifier, which is PostgreSQL's typmod, or -1 for none.
type Type struct {
	OID uint32
	Mod int32
}

// Column is a named place for values of one type.
type Column struct {
	Name string
	Type Type
}

// The types that are not arrays.
var (
	Unknown     = define(705, 0, "unknown", "unknown", -2, 'X')
	Bool        = define(16, 1000, "bool", "boolean", 1, 'B')
	Int2        = define(21, 1005, "int2", "smallint", 2, 'N')
	Int4        = define(23, 1007, "int4", "integer", 4, 'N', "int")
	Int8        = define(20, 1016, "int8", "bigint", 8, 'N')
	Float4      = define(700, 1021, "float4", "real", 4, 'N')
	Float8      = define(701, 1022, "float8", "double precision", 8, 'N', "float", "double")
	Numeric     = define(1700, 1231, "numeric", "numeric", -1, 'N', "decimal", "dec")
	Text        = define(25, 1009, "text", "text", -1, 'S', "string")
	Varchar     = define(1043, 1015, "varchar", "character varying", -1, 'S')
	Bpchar      = define(1042, 1014, "bpchar", "character", -1, 'S')
	Char        = define(18, 1002, "char", `"char"`, 1, 'Z')
	Name        = define(19, 1003, "name", "name", 64, 'S')
	Bytea       = define(17, 1001, "bytea", "bytea", -1, 'U')
	UUID        = define(2950, 2951, "uuid", "uuid", 16, 'U')
	Date        = define(1082, 1182, "date", "date", 4, 'D')
	Time        = define(1083, 1183, "time", "time without time zone", 8, 'D')
	Timestamp   = define(1114, 1115, "timestamp", "timestamp without time zone", 8, 'D', "datetime")
	TimestampTZ = define(1184, 1185, "timestamptz", "timestamp with time zone", 8, 'D')
	Interval    = define(1186, 1187, "interval", "interval", 16, 'T')
	JSONB       = define(3802, 3807, "jsonb", "jsonb", -1, 'U', "json")
	OID         = define(26, 1028, "oid", "oid", 4, 'N')
	RegClass    = define(2205, 2210, "regclass", "regclass", 4, 'N')
	RegType     = define(2206, 2211, "regtype", "regtype", 4, 'N')
	Void        = define(2278, 0, "void", "void", 4, 'P')

	RegProc      = define(24, 1008, "regproc", "regproc", 4, 'N')
	RegNamespace = define(4089, 4090, "regnamespace", "regnamespace", 4, 'N')
)

// The oids of json and its array, which are read as jsonb.
const jsonOID, jsonArrayOID = 114, 199

// modOffset is what PostgreSQL adds to the modifiers of text and numeric types.
const modOffset = 4

type definition struct {
	name, sqlName  string
	array, element uint32
	size           int16
	category       byte
}

var (
	definitions [4096]*definition // by oid
	byName      = map[string]Type{}
	all         []Type
)

func define(oid, array uint32, name, sqlName string, size int16, category byte, aliases ...string) Type {
	t := Type{oid, -1}
	definitions[oid] = &definition{name: name, sqlName: sqlName, array: array, size: size, category: category}
	all = append(all, t)
	if array != 0 {
		definitions[array] = &definition{name: "_" + name, sqlName: sqlName + "[]", element: oid, size: -1, category: 'A'}
		all, byName["_"+name] = append(all, Type{array, -1}), Type{array, -1}
	}
	for _, alias := range append(aliases, name, sqlName) {
		byName[alias] = t
	}
	return t
}

func (t Type) definition() *definition {
	if t.OID < uint32(len(definitions)) && definitions[t.OID] != nil {
		return definitions[t.OID]
	}
	return &definition{name: "???", sqlName: "???", category: 'X'}
}

// Named returns the type with one of pg_type's or SQL's names, and the modifiers written after it.
func Named(name string, mods []int32) (Type, error) {
	if element, ok := strings.CutSuffix(name, "[]"); ok {
		t, err := Named(element, mods)
		if err != nil {
			return Type{}, err
		}
		return ArrayOf(t)
	}
	t, ok := byName[name]
	if !ok {
		return Type{}, Errorf(UndefinedObject, "type %q does not exist", name)
	} else if len(mods) == 0 {
		return t, nil
	}
	base := t
	if element, ok := t.Element(); ok {
		base = element
	}
	var err error
	t.Mod, err = modifier(base, mods)
	return t, err
}

// ByOID returns the type with an oid.
func ByOID(oid uint32) (Type, bool) {
	switch oid {
	case jsonOID:
		return JSONB, true
	case jsonArrayOID:
		return Type{JSONB.definition().array, -1}, true
	}
	return Type{oid, -1}, oid < uint32(len(definitions)) && definitions[oid] != nil
}

// All returns every type, arrays included.
func All() []Type { return slices.Clone(all) }

// ArrayOf returns the type of arrays of t.
func ArrayOf(t Type) (Type, error) {
	switch d := t.definition(); {
	case d.element != 0:
		return Type{}, Errorf(FeatureNotSupported, "arrays of more than one dimension are not supported")
	case d.array == 0:
		return Type{}, Errorf(UndefinedObject, "could not find array type for data type %s", t)
	default:
		return Type{d.array, t.Mod}, nil
	}
}

// Element returns the type of an array's elements.
func (t Type) Element() (Type, bool) {
	element := t.definition().element
	return Type{element, t.Mod}, element != 0
}

// Base is t without its modifier.
func (t Type) Base() Type { return Type{t.OID, -1} }

// Name is the type's name in pg_type.
func (t Type) Name() string { return t.definition().name }

// Size is the length of the type's binary form, or negative if that varies.
func (t Type) Size() int16 { return t.definition().size }

// Category is the type's category in pg_type.
func (t Type) Category() byte { return t.definition().category }

// IsText reports whether t is text, varchar, char(n) or name.
func (t Type) IsText() bool { return t.Category() == 'S' }

// IsInteger reports whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return t.OID == Int2.OID || t.OID == Int4.OID || t.OID == Int8.OID }

// NeedsCatalog reports whether values of t are oids whose names only the catalog knows.
func (t Type) NeedsCatalog() bool { return t == RegClass || t == RegProc || t == RegNamespace }

// String spells the type as format_type does.
func (t Type) String() string {
	name := t.definition().sqlName
	if element, ok := t.Element(); ok {
		return element.String() + "[]"
	} else if t.Mod < 0 {
		return name
	}
	switch t.Base() {
	case Varchar, Bpchar:
		return fmt.Sprintf("%s(%d)", name, t.Mod-modOffset)
	case Numeric:
		precision, scale := t.digits()
		return fmt.Sprintf("numeric(%d,%d)", precision, scale)
	case Time, Timestamp, TimestampTZ:
		return strings.Replace(name, " ", fmt.Sprintf("(%d) ", t.Mod), 1)
	case Interval:
		if name += intervalRanges[t.Mod>>16]; t.Mod&anyPrecision != anyPrecision {
			name += fmt.Sprintf("(%d)", t.Mod&anyPrecision)
		}
	}
	return name
}
