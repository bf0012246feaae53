-- Gaps: times when uses may have gone without any trigger naming them. What they left unused is then found only by a
-- rescan. A trigger that knows of a gap queues one. The others show in the graph's safeguards: the things that
-- capture rests on, each identified as it was last seen.
--
--   safeguard   it is gone if
--   use         the use or source was dropped, with all its rows
--   trigger     the trigger was dropped, or was disabled for a while, which rewrites its row in the catalog
--   partition   the partition was dropped, detached or truncated, none of which fires its parent's triggers
--   column      a joined column was altered. With a new data file, ALTER TYPE ... USING may have changed its values

CREATE OR REPLACE FUNCTION graphprune._safeguards(g graphprune._attached)
RETURNS graphprune._safeguard[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT ROW(kind, identity)::graphprune._safeguard
        FROM (
            SELECT 'use', r.mark FROM graphprune._keeping(g) r
            UNION
            SELECT 'trigger', format('%s/%s', t.id, t.xmin)
            FROM graphprune._our_triggers() t
            WHERE t.host_table = ANY (graphprune._tables_of(g)) AND t.graph_id = g.id::text
            UNION
            SELECT 'partition', graphprune._file(t)
            FROM graphprune._keeping(g) r, graphprune._family(r.host_table) t
            WHERE t <> r.host_table
            UNION
            SELECT 'column', format('%s/%s/%s', a.attrelid, a.attnum, a.xmin)
            FROM graphprune._keeping(g) r,
                LATERAL (
                    SELECT r.host_table, unnest(r.columns)
                    UNION ALL
                    SELECT g.table_oid, unnest(r.targets)
                    UNION ALL
                    SELECT graphprune._condition_table(g, r), r.condition_column
                ) joined (host_table, name),
                LATERAL (
                    SELECT attrelid, attnum, xmin FROM pg_attribute
                    WHERE attrelid = joined.host_table AND attname = joined.name
                    OFFSET 0
                ) a
        ) found (kind, identity)
        WHERE identity IS NOT NULL
    )
$$;

-- Why a described graph may have missed a loss since it last caught up, or NULL if it cannot have.
CREATE OR REPLACE FUNCTION graphprune._gap(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_queued text := (SELECT cause FROM graphprune._gaps WHERE graph_id = g.id LIMIT 1);
BEGIN
    -- A sweep finds whatever is unused, so it misses no loss.
    IF g.sweep IS NOT NULL THEN
        RETURN NULL;
    END IF;
    -- In another catalog every safeguard looks gone. But a restore of the whole database, like pg_upgrade, brings
    -- the backlog that fits its tables.
    IF v_queued IS NOT NULL OR g.lineage IS DISTINCT FROM graphprune._lineage() THEN
        RETURN v_queued;
    END IF;
    RETURN (
        SELECT CASE gone.kind
            WHEN 'use' THEN 'a use was dropped'
            WHEN 'trigger' THEN 'a trigger was disabled or missing, or its table was dropped or restored'
            WHEN 'partition' THEN 'a partition was dropped, truncated or reloaded'
            WHEN 'column' THEN 'a column that holds keys was rewritten'
        END
        FROM (SELECT * FROM unnest(g.safeguards) EXCEPT SELECT * FROM unnest(graphprune._safeguards(g))) gone
        WHERE gone.kind <> 'column'
           OR NOT g.files <@ graphprune._files(g)
        ORDER BY array_position('{use, trigger, partition, column}'::text[], gone.kind)
        LIMIT 1
    );
END
$$;

-- Whether a foreign key that has no triggers yet may have lost uses: whether its table has ever held a row.
-- A table that was truncated is empty again, but no longer in its first data file.
CREATE OR REPLACE FUNCTION graphprune._may_have_lost_uses(r graphprune._ref)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (
        SELECT FROM graphprune._family(r.host_table) t WHERE pg_relation_size(t) > 0 OR pg_relation_filenode(t) <> t
    )
$$;
