-- Reloads. A restore loads one table after another, so for a while entities are there and their uses are not. It need
-- fire no trigger, but each table that it truncates or makes anew gets a new data file. So when a file has been
-- replaced, nothing is deleted for one grace. VACUUM FULL replaces one too, and cannot be told apart.

-- The data files of the entities, and of all that keeps them.
CREATE OR REPLACE FUNCTION graphprune._data_files(g graphprune._attached)
RETURNS text[]
LANGUAGE sql STABLE
AS $$
    SELECT array_remove(ARRAY(
        SELECT graphprune._file(g.table_oid)
        UNION
        SELECT graphprune._file(t) FROM graphprune._keeping(g) r, graphprune._family(r.host_table) t
    ), NULL)
$$;

-- A described graph with today's files, and with reloaded_at moved on if a table was reloaded since it caught up.
CREATE OR REPLACE FUNCTION graphprune._with_reloads(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_files text[] := graphprune._data_files(g);
    v_has_new_entities boolean := g.files <> '{}' AND graphprune._file(g.table_oid) <> ALL (g.files);
    v_is_emptied boolean := (g.was_emptied OR v_has_new_entities) AND pg_relation_size(g.table_oid) = 0;
    v_reloaded_at timestamptz;
BEGIN
    -- A file that only came or only went is a partition that did. A reload takes one file away and adds another.
    IF NOT g.files <@ v_files THEN
        -- Where our trigger saw the TRUNCATE, the wait counts from then. If it counted from now, a graph that is
        -- truncated between every two runs of cron would never be collected.
        SELECT max(coalesce(
            (SELECT max(queued_at) FROM graphprune._gaps
             WHERE graph_id = g.id AND reason <> 'new_partition'
               -- Only the uses' triggers note a TRUNCATE. The entities are emptied along with their uses.
               AND (file = new.file OR file IS NOT NULL AND new.file = graphprune._file(g.table_oid))
               -- If anything else has happened to the tables, it may have been later.
               AND g.safeguards <@ graphprune._safeguards(g)),
            clock_timestamp()))
        INTO v_reloaded_at
        FROM (SELECT unnest(v_files) EXCEPT SELECT unnest(g.files)) new (file);

        -- A restore of a schema drops a use's table before it makes the new one.
        IF EXISTS (SELECT FROM unnest(g.refs) r WHERE r.role = 'use' AND r.state = 'gone') THEN
            v_reloaded_at := clock_timestamp();
        END IF;
    END IF;

    -- A restore may begin long after the TRUNCATE that made room for it.
    IF g.was_emptied AND NOT v_is_emptied THEN
        v_reloaded_at := clock_timestamp();
    END IF;

    g.files := v_files;
    g.was_emptied := v_is_emptied;
    g.reloaded_at := greatest(g.reloaded_at, v_reloaded_at);
    RETURN g;
END
$$;
