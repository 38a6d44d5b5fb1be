package pgcatalog

import (
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Unlike PostgreSQL's, these list materialized views, so that table pickers offer them.
func init() {
	const ofTable = "table_catalog name=weir, table_schema name, table_name name, "
	const ofConstraint = "constraint_catalog name=weir, constraint_schema name=public, constraint_name name, "

	declare(information, "schemata", "catalog_name name=weir, schema_name name, schema_owner name=weir", fixed(
		row{"schema_name": system}, row{"schema_name": public}, row{"schema_name": information}))
	declare(information, "tables", ofTable+"table_type varchar, is_insertable_into varchar, is_typed varchar=NO", ofRelations("rvm", func(_ *Catalog, r *relation) row {
		return row{
			"table_schema": r.schema, "table_name": r.name, "table_type": either(r.kind == tableKind, "BASE TABLE", "VIEW"),
			"is_insertable_into": yesOrNo(r.kind == tableKind && !r.isEventTable()),
		}
	}))
	declare(information, "views", ofTable+"view_definition varchar, check_option varchar=NONE, is_updatable varchar=NO, is_insertable_into varchar=NO",
		ofRelations("vm", func(_ *Catalog, r *relation) row {
			return row{"table_schema": r.schema, "table_name": r.name, "view_definition": r.query()}
		}))
	declare(information, "columns", ofTable+`column_name name, ordinal_position int4, column_default varchar, is_nullable varchar, data_type varchar,
		character_maximum_length int4, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, datetime_precision int4,
		collation_name name, domain_name name, udt_catalog name=weir, udt_schema name=pg_catalog, udt_name name, is_identity varchar=NO,
		is_generated varchar=NEVER`, func(c *Catalog, add func(row)) error {
		return c.eachColumn(func(r *relation, number int, column sql.Column) {
			if r.kind != indexKind {
				add(columnRow(r, number, column))
			}
		})
	})
	declare(information, "table_constraints", ofConstraint+ofTable+"constraint_type varchar, is_deferrable varchar=NO, initially_deferred varchar=NO",
		ofConstraints(func(c constraint) row {
			return row{"constraint_name": c.name, "table_schema": public, "table_name": c.table.name, "constraint_type": either(c.primary, "PRIMARY KEY", "CHECK")}
		}))
	declare(information, "key_column_usage", ofConstraint+ofTable+"column_name name, ordinal_position int4, position_in_unique_constraint int4",
		func(c *Catalog, add func(row)) error {
			for _, r := range c.model().relations {
				for place := 0; r.kind == indexKind && place < len(r.columns); place++ {
					add(row{"constraint_name": r.name, "table_schema": public, "table_name": r.object.Name, "column_name": r.columns[place].Name, "ordinal_position": place + 1})
				}
			}
			return nil
		})
}

func yesOrNo(yes bool) string { return either(yes, "YES", "NO") }

var binaryDigits = map[types.Type]int{types.Int2: 16, types.Int4: 32, types.Int8: 64, types.Float4: 24, types.Float8: 53}

func columnRow(r *relation, number int, column sql.Column) row {
	t := column.Type
	_, isArray := t.Element()
	described := row{
		"table_schema": r.schema, "table_name": r.name, "column_name": column.Name, "ordinal_position": number,
		"column_default": when(column.Default != "", column.Default), "is_nullable": yesOrNo(!column.NotNull),
		"data_type": either(isArray, "ARRAY", t.Base().String()), "udt_name": t.Name(),
	}
	// The type's spelling is the one place that decodes its modifier.
	var first, second int
	_, modifiers, _ := strings.Cut(t.String(), "(")
	given, _ := fmt.Sscanf(modifiers, "%d,%d", &first, &second)
	switch base := t.Base(); base {
	case types.Varchar, types.Bpchar:
		described["character_maximum_length"] = when(given > 0, first)
	case types.Numeric:
		described["numeric_precision"], described["numeric_scale"], described["numeric_precision_radix"] = when(given > 0, first), when(given > 0, second), 10
	case types.Int2, types.Int4, types.Int8, types.Float4, types.Float8:
		described["numeric_precision"], described["numeric_scale"], described["numeric_precision_radix"] = binaryDigits[base], when(t.IsInteger(), 0), 2
	case types.Date:
		described["datetime_precision"] = 0
	case types.Time, types.Timestamp, types.TimestampTZ, types.Interval:
		described["datetime_precision"] = either(given > 0, first, 6)
	}
	return described
}
