package pgcatalog

import (
	"github.com/weirdb/weir/internal/query/sql"
)

// The tables that describe relations and their parts.
func init() {
	declare(system, "pg_class", `oid oid, relname name, relnamespace oid, reltype oid=0, reloftype oid=0, relowner oid=10, relam oid=0,
		relfilenode oid=0, reltablespace oid=0, relpages int4=0, reltuples float4, relallvisible int4=0, reltoastrelid oid=0, relhasindex bool,
		relisshared bool=f, relpersistence char=p, relkind char, relchecks int2, relhasrules bool=f, relhastriggers bool=f,
		relhassubclass bool=f, relrowsecurity bool=f, relforcerowsecurity bool=f, relispopulated bool=t, relreplident char=d,
		relispartition bool=f, relacl text[], reloptions text[], relpartbound text`, ofRelations("rvmi", classRow))
	declare(system, "pg_attribute", `attrelid oid, attname name, atttypid oid, attstattarget int4=-1, attlen int2, attnum int2, attndims int4,
		atttypmod int4, attstorage char=p, attcompression char=, attnotnull bool, atthasdef bool, atthasmissing bool=f, attidentity char=,
		attgenerated char=, attisdropped bool=f, attislocal bool=t, attinhcount int4=0, attcollation oid=0, attacl text[], attoptions text[],
		attfdwoptions text[]`, attributeRows)
	declare(system, "pg_attrdef", "adrelid oid, adnum int2, adbin text", func(c *Catalog, add func(row)) error {
		for _, r := range c.model().relations {
			for place, column := range r.columns {
				if column.Default != "" {
					add(row{"adrelid": r.oid, "adnum": place + 1, "adbin": column.Default})
				}
			}
		}
		return nil
	})
	declare(system, "pg_index", `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool=t, indnullsnotdistinct bool=f,
		indisprimary bool=t, indisexclusion bool=f, indimmediate bool=t, indisclustered bool=f, indisvalid bool=t, indcheckxmin bool=f,
		indisready bool=t, indislive bool=t, indisreplident bool=f, indkey int2[], indcollation oid[], indclass oid[], indoption int2[],
		indexprs text, indpred text`, ofRelations(indexKind, func(_ *Catalog, r *relation) row {
		zeros := make([]int, len(r.columns))
		return row{
			"indexrelid": r.oid, "indrelid": r.oid - indexOffset, "indnatts": len(zeros), "indnkeyatts": len(zeros),
			"indkey": r.keyNumbers(), "indcollation": zeros, "indclass": zeros, "indoption": zeros,
		}
	}))
	declare(system, "pg_constraint", `oid oid, conname name, connamespace oid=2200, contype char, condeferrable bool=f, condeferred bool=f,
		convalidated bool=t, conrelid oid, contypid oid=0, conindid oid, conparentid oid=0, confrelid oid=0, confupdtype char=, confdeltype char=,
		confmatchtype char=, conislocal bool=t, coninhcount int4=0, connoinherit bool=f, conkey int2[], confkey int2[], conbin text`,
		ofConstraints(func(c constraint) row {
			return row{
				"oid": c.oid, "conname": c.name, "contype": either(c.primary, "p", "c"), "conrelid": c.table.oid,
				"conindid": either(c.primary, c.table.oid+indexOffset, 0), "conkey": when(c.primary, c.table.keyNumbers()),
				"conbin": when(!c.primary, c.definition[len("CHECK "):]),
			}
		}))

	declare(system, "pg_tables", `schemaname name, tablename name, tableowner name=weir, tablespace name, hasindexes bool, hasrules bool=f,
		hastriggers bool=f, rowsecurity bool=f`, ofRelations(tableKind, func(_ *Catalog, r *relation) row {
		return row{"schemaname": r.schema, "tablename": r.name, "hasindexes": r.hasKey()}
	}))
	declare(system, "pg_views", "schemaname name, viewname name, viewowner name=weir, definition text", ofRelations(viewKind, func(_ *Catalog, r *relation) row {
		return row{"schemaname": r.schema, "viewname": r.name, "definition": r.query()}
	}))
	declare(system, "pg_matviews", `schemaname name, matviewname name, matviewowner name=weir, tablespace name, hasindexes bool=f,
		ispopulated bool=t, definition text`, ofRelations(materializedKind, func(_ *Catalog, r *relation) row {
		return row{"schemaname": r.schema, "matviewname": r.name, "definition": r.query()}
	}))
	declare(system, "pg_indexes", "schemaname name, tablename name, indexname name, tablespace name, indexdef text", ofRelations(indexKind, func(_ *Catalog, r *relation) row {
		return row{"schemaname": r.schema, "tablename": r.object.Name, "indexname": r.name, "indexdef": r.indexDefinition()}
	}))
}

func classRow(c *Catalog, r *relation) row {
	rows, _ := c.size(r)
	class := row{
		"oid": r.oid, "relname": r.name, "relnamespace": schemaOIDs[r.schema], "relkind": r.kind, "relhasindex": r.hasKey(),
		"reltuples": either(r.object.ID == 0, -1, rows), "relchecks": len(r.object.Checks), "reloptions": r.options(),
	}
	switch {
	case r.isEventTable():
		class["relam"] = eventsOID
	case r.kind == indexKind:
		class["relam"], class["relchecks"], class["reloptions"] = btreeOID, 0, nil
	case r.kind != viewKind:
		class["relam"] = heapOID
	}
	return class
}

func attributeRows(c *Catalog, add func(row)) error {
	return c.eachColumn(func(r *relation, number int, column sql.Column) {
		_, isArray := column.Type.Element()
		add(row{
			"attrelid": r.oid, "attname": column.Name, "attnum": number, "atttypid": column.Type.OID, "atttypmod": column.Type.Mod,
			"attlen": column.Type.Size(), "attndims": either(isArray, 1, 0), "attnotnull": column.NotNull, "atthasdef": column.Default != "",
		})
	})
}
