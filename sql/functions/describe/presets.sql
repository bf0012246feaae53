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
    v_defaults jsonb;
    v_digest text;
BEGIN
    EXECUTE (
        SELECT format('SELECT jsonb_build_object(%s)',
            string_agg(format('%L, %s', attname, pg_get_expr(adbin, adrelid)), ', '))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = 'graphprune._attached'::regclass
    ) INTO v_defaults;
    g := jsonb_populate_record(g, v_defaults);
    g.kind := 'table';
    g.has_pairs := false;
    g.deletes_forget := false;
    g.asks_for_roles := true;
    g.collect_never_used := false;
    g.schema_name := p_schema;
    g.table_name := p_table;
    g := graphprune._hook_draft(g);

    -- All of a graph's triggers carry its id. So that is derived from the table's names, as a uuid of version 3, and
    -- two databases that ran the same migrations have the same schema. A table that was renamed or copied may have
    -- taken the first choice along.
    v_digest := length(p_schema) || ' ' || p_schema || g.table_name;
    LOOP
        v_digest := md5(convert_to(v_digest, 'UTF8'));
        g.id := overlay(v_digest PLACING '3' FROM 13)::uuid;
        EXIT WHEN NOT EXISTS (SELECT FROM graphprune._attached WHERE id = g.id) AND NOT EXISTS (
            SELECT FROM graphprune._our_triggers()
            WHERE name = 'graphprune_entities' AND graph_id = g.id::text
              AND host_table IS DISTINCT FROM graphprune._table(p_schema, g.table_name));
    END LOOP;
    RETURN g;
END
$$;

-- The search path under which the host's own triggers run when we write its tables.
CREATE OR REPLACE FUNCTION graphprune._host_path(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'pg_catalog, ' || quote_ident(g.schema_name)
        || CASE WHEN (graphprune._hook_preset(g)).leaves_public_out THEN '' ELSE ', public' END || ', pg_temp'
$$;
