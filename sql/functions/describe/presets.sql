-- A graph is one attached table, whose rows are its entities, and the references to that table. Everywhere in the
-- project `g` is a graph: a row of graphprune._attached. That row has two states. As stored, it says what was last
-- seen. As described (see describe.sql), it says what the catalog holds now.
--
-- A graph's kind is only a preset of properties, chosen here. All other code asks about a property.
--
--   property             table graph       schema graph
--   has_pairs            no                yes: it has Hindsight's tables, with banks, pairs and links
--   deletes_forget       no                yes: what a delete leaves unused is due at once, and is not saved
--   asks_for_roles       yes               no: `install` accepts whatever a migration did to its references
--   collect_never_used   no, by default    yes, by default
--   name                 schema.table      its schema's

-- A new graph that is not stored: all that a dry run has, or an audit before `install`.
CREATE OR REPLACE FUNCTION graphprune._draft(p_kind text, p_schema name, p_table name)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    g.id := gen_random_uuid();
    g.kind := p_kind;
    g.has_pairs := p_kind = 'schema';
    g.deletes_forget := p_kind = 'schema';
    g.asks_for_roles := p_kind = 'table';
    g.collect_never_used := p_kind = 'schema';
    g.schema_name := p_schema;
    g.table_name := p_table;
    g.pairs_are_ordered := false;
    g.was_emptied := false;
    g.tables := '{}'::oid[];
    g.refs := '{}'::graphprune._ref[];
    g.handles := '{}'::graphprune._handle[];
    g.files := '{}'::text[];
    g.safeguards := '{}'::graphprune._safeguard[];
    RETURN g;
END
$$;

-- The name of a graph that was given none. It follows a rename of the table or schema.
CREATE OR REPLACE FUNCTION graphprune._default_name(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE g.kind WHEN 'schema' THEN g.schema_name::text ELSE g.schema_name || '.' || g.table_name END
$$;

-- The search path under which the host's own triggers run when we write its tables.
CREATE OR REPLACE FUNCTION graphprune._host_path(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'pg_catalog, ' || quote_ident(g.schema_name)
        || CASE g.kind WHEN 'table' THEN ', public' ELSE '' END || ', pg_temp'
$$;

-- Makes unqualified table names mean those of this schema. The caller needs a SET search_path clause of its own,
-- which undoes this when it returns.
CREATE OR REPLACE FUNCTION graphprune._enter(p_schema text)
RETURNS text
LANGUAGE sql
AS $$
    SELECT set_config('search_path', 'pg_catalog, ' || quote_ident(p_schema) || ', pg_temp', true)
$$;
