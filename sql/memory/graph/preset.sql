-- A schema graph: an agent's memory in one schema, whose tables layout.sql describes. This is how it differs from a
-- table graph. The core's hooks.sql says what each hook is asked, and the others are in the files that do their work.
--
--   has_pairs            it is a schema graph. Every hook asks this, and leaves any other graph to the core
--   deletes_forget       what a delete leaves unused is due at once, and is not saved
--   asks_for_roles       no: `install` accepts whatever a migration did to its references
--   collect_never_used   yes, by default

-- A schema's name stands for its schema graph, and so does a table `entities` that has the layout around it.
CREATE OR REPLACE FUNCTION graphprune._hook_draft(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF g.table_name IS NULL OR g.table_name = 'entities' AND g.schema_name IN (SELECT graphprune._schemas_with_tables())
    THEN
        g.kind := 'schema';
        g.table_name := 'entities';
        g.has_pairs := true;
        g.deletes_forget := true;
        g.asks_for_roles := false;
        g.collect_never_used := true;
    END IF;
    RETURN g;
END
$$;

-- The usual schema is public. At a first install it may have just some of the tables, so that it is told what it lacks.
CREATE OR REPLACE FUNCTION graphprune._hook_discover(p_every boolean)
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT name::text FROM graphprune._schemas_with_tables() name WHERE p_every OR name = 'public'
    UNION
    SELECT 'public'
    WHERE NOT p_every
      AND NOT EXISTS (SELECT FROM graphprune._attached)
      AND graphprune._table('public', 'entity_cooccurrences') IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION graphprune._hook_preset(g graphprune._attached)
RETURNS graphprune._preset
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN g.has_pairs THEN ROW(
        g.schema_name,                                  -- name
        '{id}',                                         -- key
        'posting',                                      -- use_role
        $sql$coalesce(e.bank_id::text, '')$sql$,        -- bank_sql
        true,                                           -- leaves_public_out
        nullif(g.schema_name, 'public'),                -- schema_to_install
        true,                                           -- collect_never_used
        '{pairs}',                                      -- also_rescans
        '{"units": "relink"}'                           -- passes
    )::graphprune._preset END
$$;

-- An operator's entities have all their pairs judged too.
CREATE OR REPLACE FUNCTION graphprune._hook_enqueue(g graphprune._attached, p_bank text, p_keys text[])
RETURNS void
LANGUAGE sql
AS $$
    SELECT CASE WHEN g.has_pairs THEN graphprune._queue_with_pairs(g.id, p_bank, 'enqueue', p_keys::uuid[])
        ELSE graphprune._queue_changes(g.id, 'enqueue', p_keys) END
$$;

-- The write path queues the units for which it could not add every link.
CREATE OR REPLACE FUNCTION graphprune._hook_writable()
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT '{_thinned_units}'::name[]
$$;
