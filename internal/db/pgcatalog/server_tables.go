package pgcatalog

import (
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var languageOIDs = map[string]int{"internal": 12, "sql": 14, "starlark": 9001}

// builtinNames are numbered from firstBuiltinOID. Drivers tell array types by array_in.
var builtinNames = sync.OnceValue(func() []string { return slices.Concat([]string{"array_in"}, builtin.Names()) })

// The tables that describe the server, its types and its functions.
func init() {
	declare(system, "pg_namespace", "oid oid, nspname name, nspowner oid=10, nspacl text[]", fixed(
		row{"oid": schemaOIDs[system], "nspname": system}, row{"oid": schemaOIDs[public], "nspname": public},
		row{"oid": schemaOIDs[information], "nspname": information}))
	declare(system, "pg_database", `oid oid, datname name=weir, datdba oid=10, encoding int4=6, datlocprovider char=c, datistemplate bool=f,
		datallowconn bool=t, datconnlimit int4=-1, dattablespace oid, datcollate text=C, datctype text=C, daticulocale text, datacl text[]`,
		fixed(row{"oid": databaseOID, "dattablespace": tablespaceOID}))
	declare(system, "pg_tablespace", "oid oid, spcname name=pg_default, spcowner oid=10, spcacl text[], spcoptions text[]", fixed(row{"oid": tablespaceOID}))
	declare(system, "pg_roles", `rolname name=weir, rolsuper bool=t, rolinherit bool=t, rolcreaterole bool=f, rolcreatedb bool=f, rolcanlogin bool=t,
		rolreplication bool=f, rolconnlimit int4=-1, rolpassword text, rolvaliduntil timestamptz, rolbypassrls bool=f, rolconfig text[], oid oid`,
		fixed(row{"oid": userOID}))
	declare(system, "pg_user", `usename name=weir, usesysid oid, usecreatedb bool=f, usesuper bool=t, userepl bool=f, usebypassrls bool=f,
		passwd text, valuntil timestamptz, useconfig text[]`, fixed(row{"usesysid": userOID}))
	declare(system, "pg_am", "oid oid, amname name, amtype char=t", fixed(
		row{"oid": heapOID, "amname": "heap"}, row{"oid": btreeOID, "amname": "btree", "amtype": "i"}, row{"oid": eventsOID, "amname": "events"}))
	declare(system, "pg_language", "oid oid, lanname name, lanowner oid=10, lanispl bool, lanpltrusted bool=t, lanacl text[]", func(_ *Catalog, add func(row)) error {
		for name, oid := range languageOIDs {
			add(row{"oid": oid, "lanname": name, "lanispl": name == "starlark"})
		}
		return nil
	})
	declare(system, "pg_collation", `oid oid, collname name, collnamespace oid=11, collowner oid=10, collprovider char=c, collisdeterministic bool=t,
		collencoding int4=-1, collcollate text=C, collctype text=C, colliculocale text`, fixed(row{"oid": 100, "collname": "default"}, row{"oid": 950, "collname": "C"}))
	declare(system, "pg_settings", "name text, setting text, unit text, category text, short_desc text", func(c *Catalog, add func(row)) error {
		for _, name := range c.Settings {
			value, err := c.Setting(name)
			if err != nil {
				return err
			}
			add(row{"name": name, "setting": value})
		}
		return nil
	})
	declare(system, "pg_type", `oid oid, typname name, typnamespace oid=11, typowner oid=10, typlen int2, typtype char, typcategory char,
		typisdefined bool=t, typdelim char, typrelid oid=0, typelem oid, typarray oid, typinput regproc, typnotnull bool=f, typbasetype oid=0,
		typtypmod int4=-1, typndims int4=0, typcollation oid=0, typdefault text, typacl text[]`, typeRows)
	declare(system, "pg_proc", `oid oid, proname name, pronamespace oid, proowner oid=10, prolang oid, provariadic oid=0, prokind char,
		prosecdef bool=f, proleakproof bool=f, proisstrict bool, proretset bool, provolatile char=i, proparallel char=s, pronargs int2,
		pronargdefaults int2=0, prorettype oid, proargtypes oid[], proallargtypes oid[], proargmodes char[], proargnames text[], prosrc text,
		probin text, proconfig text[], proacl text[]`, procRows)
	declare(system, "pg_subscription", "oid oid, subdbid oid=5, subname name, subowner oid=10, subenabled bool=t, subpublications text[]", func(c *Catalog, add func(row)) error {
		for _, o := range c.Objects.All() {
			if o.Kind == catalog.Subscription { // Its connection string may hold a password.
				add(row{"oid": oidOf(o), "subname": o.Name})
			}
		}
		return nil
	})

	for _, empty := range [][2]string{
		{"pg_auth_members", "roleid oid, member oid, grantor oid, admin_option bool"},
		{"pg_depend", "classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4, deptype char"},
		{"pg_description", "objoid oid, classoid oid, objsubid int4, description text"},
		{"pg_enum", "oid oid, enumtypid oid, enumsortorder float4, enumlabel name"},
		{"pg_extension", "oid oid, extname name, extowner oid, extnamespace oid, extrelocatable bool, extversion text"},
		{"pg_inherits", "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool"},
		{"pg_opclass", "oid oid, opcmethod oid, opcname name, opcnamespace oid, opcintype oid, opcdefault bool"},
		{"pg_policy", "oid oid, polname name, polrelid oid, polcmd char, polpermissive bool, polroles oid[], polqual text, polwithcheck text"},
		{"pg_publication", "oid oid, pubname name, pubowner oid, puballtables bool, pubinsert bool, pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool"},
		{"pg_publication_namespace", "oid oid, pnpubid oid, pnnspid oid"},
		{"pg_publication_rel", "oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2[]"},
		{"pg_range", "rngtypid oid, rngsubtype oid, rngmultitypid oid"},
		{"pg_rewrite", "oid oid, rulename name, ev_class oid, ev_type char, ev_enabled char, is_instead bool"},
		{"pg_sequence", "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, seqcache int8, seqcycle bool"},
		{"pg_statistic_ext", "oid oid, stxrelid oid, stxname name, stxnamespace oid, stxowner oid, stxstattarget int4, stxkeys int2[], stxkind char[]"},
		{"pg_trigger", "oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid, tgenabled char, tgisinternal bool, tgconstraint oid"},
	} {
		declare(system, empty[0], empty[1], nil)
	}
}

func typeRows(_ *Catalog, add func(row)) error {
	for _, t := range types.All() {
		element, isArray := t.Element()
		array, _ := types.ArrayOf(t) // Zero stands for none.
		add(row{
			"oid": t.OID, "typname": t.Name(), "typlen": t.Size(), "typtype": either(t == types.Void || t == types.Unknown, "p", "b"),
			"typcategory": string(t.Category()), "typdelim": ",", "typelem": element.OID, "typarray": array.OID, "typinput": either(isArray, firstBuiltinOID, 0),
		})
	}
	return nil
}

// recordOID is the type of a function's rows.
const recordOID = 2249

// procRows gives a built-in function one row, with no types, whatever its overloads.
func procRows(c *Catalog, add func(row)) error {
	for i, name := range builtinNames() {
		add(row{
			"oid": firstBuiltinOID + i, "proname": name, "pronamespace": schemaOIDs[system], "prolang": languageOIDs["internal"],
			"prokind": either(builtin.IsAggregate(name), "a", "f"), "proretset": builtin.IsTable(name),
		})
	}
	for _, o := range c.model().routines {
		args, names, result := []uint32{}, []string{}, uint32(recordOID)
		for _, arg := range o.Args {
			args, names = append(args, arg.OID), append(names, arg.Name)
		}
		if o.Result != nil {
			result = o.Result.OID
		} else if len(o.Columns) == 1 {
			result = o.Columns[0].OID
		}
		add(row{
			"oid": oidOf(o), "proname": o.Name, "pronamespace": schemaOIDs[public], "prolang": languageOIDs[o.Language], "prosrc": o.Text,
			"prokind": either(o.Kind == catalog.Aggregate, "a", "f"), "proisstrict": o.Strict, "proretset": o.Result == nil, "prorettype": result,
			"pronargs": len(args), "proargtypes": args, "proargnames": when(slices.ContainsFunc(names, func(name string) bool { return name != "" }), names),
		})
	}
	return nil
}
