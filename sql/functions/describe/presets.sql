-- A graph is one attached table, whose rows are its entities, and the references to that table. Everywhere in the
-- project `g` is a graph: a row of graphprune._attached. That row has two states. As stored, it says what was last
-- seen. As described (see describe.sql), it says what the catalog holds now.
--
-- A graph has two properties that users cannot set, and that only an extra gives other values (see hooks.sql):
--
--   deletes_forget   false: what a delete leaves unused waits for the grace, and is saved
--   asks_for_roles   true: an operator says what each reference means. Otherwise `install` accepts what it finds

-- A new graph that is not stored: all that a dry run has, or an audit before `install`.
CREATE OR REPLACE FUNCTION graphprune._draft(p_schema name, p_table name)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    g.kind := 'table';
    g.has_pairs := false;
    g.deletes_forget := false;
    g.asks_for_roles := true;
    g.collect_never_used := false;
    g.schema_name := p_schema;
    g.table_name := p_table;
    g.pairs_are_ordered := false;
    g.was_emptied := false;
    g.tables := '{}'::oid[];
    g.refs := '{}'::graphprune._ref[];
    g.handles := '{}'::graphprune._handle[];
    g.files := '{}'::text[];
    g.safeguards := '{}'::graphprune._safeguard[];
    g := graphprune._hook_draft(g);
    g.id := graphprune._new_id(g.schema_name, g.table_name);
    RETURN g;
END
$$;

-- A new graph's id. All its triggers carry it, so it is derived from the table's names, and two databases that ran the
-- same migrations have the same schema. A table that was renamed or copied may have taken the first choice along.
CREATE OR REPLACE FUNCTION graphprune._new_id(p_schema name, p_table name)
RETURNS uuid
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_table CONSTANT oid := graphprune._table(p_schema, p_table);
    v_digest text := length(p_schema) || ' ' || p_schema || p_table;
    v_id uuid;
BEGIN
    LOOP
        v_digest := md5(convert_to(v_digest, 'UTF8'));
        v_id := overlay(v_digest PLACING '3' FROM 13)::uuid;
        EXIT WHEN NOT EXISTS (SELECT FROM graphprune._attached WHERE id = v_id) AND NOT EXISTS (
            SELECT FROM pg_trigger
            WHERE tgname = 'graphprune_entities' AND tgrelid IS DISTINCT FROM c_table
              AND substr(tgargs, 1, 36) = convert_to(v_id::text, 'UTF8'));
    END LOOP;
    RETURN v_id;
END
$$;

-- Whether another database may have a graph of this id. Up to 0.3.0, ids were random, and so uuids of version 4.
CREATE OR REPLACE FUNCTION graphprune._is_derived(p_graph_id uuid)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT substr(p_graph_id::text, 15, 1) = '3'
$$;

-- The name of a graph that was given none. It follows a rename of the table or schema.
CREATE OR REPLACE FUNCTION graphprune._default_name(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce((graphprune._hook_preset(g)).name, g.schema_name || '.' || g.table_name)
$$;

-- The search path under which the host's own triggers run when we write its tables.
CREATE OR REPLACE FUNCTION graphprune._host_path(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'pg_catalog, ' || quote_ident(g.schema_name)
        || CASE WHEN (graphprune._hook_preset(g)).leaves_public_out THEN '' ELSE ', public' END || ', pg_temp'
$$;
