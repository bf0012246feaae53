-- Gaps: times when uses may have gone without any trigger naming them. What they left unused is then found only by a
-- rescan. A trigger that knows of a gap queues one. The others show in the graph's safeguards: the things that
-- capture rests on, each identified as it was last seen.
--
--   safeguard    it is gone if
--   use          the use or source was dropped, with all its rows
--   partition    the partition was dropped, detached or truncated, none of which fires its parent's triggers
--   trigger      the trigger was dropped, or was disabled for a while, which rewrites its row in the catalog
--   parentless   the table was given a parent, through which a DELETE fires none of its statement triggers
--   column       a joined column was dropped, and another has its name
--   definition   a joined column was altered. With a new data file, ALTER TYPE ... USING may have changed its values

CREATE OR REPLACE FUNCTION graphprune._safeguards(g graphprune._attached)
RETURNS graphprune._safeguard[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT ROW(kind, identity)::graphprune._safeguard
        FROM (
            SELECT 'use', r.mark FROM graphprune._keeping(g) r
            UNION
            SELECT 'partition', graphprune._file(t)
            FROM graphprune._keeping(g) r, graphprune._family(r.host_table) t
            WHERE t <> r.host_table
            UNION
            -- A partition has its own copies of its parent's row triggers. They can be disabled by themselves, and
            -- are gone for as long as it is detached.
            SELECT 'trigger', format('%s/%s', oid, xmin)
            FROM pg_trigger
            WHERE tgrelid = ANY (
                graphprune._tables_of(g)
                || ARRAY(SELECT graphprune._family(r.host_table) FROM graphprune._keeping(g) r))
              AND substr(tgargs, 1, 36) = convert_to(g.id::text, 'UTF8')
            UNION
            SELECT 'parentless', r.mark
            FROM graphprune._keeping(g) r
            WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = r.host_table)
            UNION
            SELECT of_column.*
            FROM graphprune._keeping(g) r,
                LATERAL (
                    SELECT r.host_table, unnest(graphprune._columns_read(r, p_of_entities => false))
                    UNION ALL
                    SELECT g.table_oid, unnest(graphprune._columns_read(r, p_of_entities => true))
                ) joined (host_table, name),
                LATERAL (
                    SELECT attrelid, attnum, xmin FROM pg_attribute
                    WHERE attrelid = joined.host_table AND attname = joined.name
                    OFFSET 0
                ) a,
                LATERAL (VALUES
                    ('column', format('%s/%s', a.attrelid, a.attnum)),
                    ('definition', format('%s/%s/%s', a.attrelid, a.attnum, a.xmin))
                ) of_column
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
    v_queued text;
BEGIN
    -- A sweep finds whatever is unused, so it misses no loss.
    IF g.sweep IS NOT NULL THEN
        RETURN NULL;
    END IF;
    v_queued := (SELECT cause FROM graphprune._gaps q WHERE graph_id = g.id AND graphprune._is_a_gap(g, q) LIMIT 1);
    -- In another catalog every safeguard looks gone. But a restore of the whole database, like pg_upgrade, brings
    -- the backlog that fits its tables.
    IF v_queued IS NOT NULL OR g.lineage IS DISTINCT FROM graphprune._lineage() THEN
        RETURN v_queued;
    END IF;
    RETURN (
        SELECT causes.cause
        FROM (SELECT * FROM unnest(g.safeguards) EXCEPT SELECT * FROM unnest(graphprune._safeguards(g))) gone
        JOIN (VALUES
            (1, 'use', 'a use was dropped'),
            (2, 'partition', 'a partition was dropped, truncated or reloaded'),
            (3, 'trigger', 'a trigger was disabled or missing, or its table was dropped or restored'),
            (4, 'parentless', 'a table became a partition or a child, and could be written through its parent'),
            (5, 'column', 'a column that holds keys was replaced'),
            (6, 'definition', 'a column that holds keys was rewritten')
        ) causes (rank, kind, cause) ON causes.kind = gone.kind
        WHERE gone.kind <> 'definition' OR NOT g.files <@ graphprune._data_files(g)
        ORDER BY causes.rank
        LIMIT 1
    );
END
$$;

-- Whether a queued row tells of a gap. The note of a new partition (see _is_genuine) does so only if
-- that partition's rows have gone since.
CREATE OR REPLACE FUNCTION graphprune._is_a_gap(g graphprune._attached, q graphprune._gaps)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN q.reason = 'new_partition'
        THEN g.lineage = graphprune._lineage() AND q.file <> ALL (graphprune._data_files(g)) ELSE true END
$$;
