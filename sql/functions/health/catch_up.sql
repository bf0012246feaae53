-- Catching up: acting on what happened to a graph's tables behind its triggers' back, and storing what is seen now.

-- Returns the graph as stored or, if it could not be stored, with no fingerprint. A gap starts a rescan if the graph
-- may collect whatever is unused. Otherwise a rescan would also delete rows that never had a use, so the gap is left to
-- an operator, in `missed`.
CREATE OR REPLACE FUNCTION graphprune._catch_up(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_gap text := graphprune._gap(g);
    v_reloaded_before timestamptz := g.reloaded_at;
    v_since timestamptz;
BEGIN
    g := graphprune._with_reloads(g);

    -- Whoever holds the graph's row is doing the same, or else the next batch will.
    SELECT missed INTO g.missed FROM graphprune._attached WHERE id = g.id FOR NO KEY UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        g.fingerprint := NULL;
        RETURN g;
    END IF;
    PERFORM graphprune._store_layouts(g);

    -- The rescan's grace counts from the latest loss. Only a TRUNCATE that a trigger saw says when that was.
    WITH seen AS (
        DELETE FROM graphprune._gaps q WHERE graph_id = g.id
        RETURNING cause, graphprune._is_a_gap(g, q) AS is_a_gap,
            CASE WHEN reason = 'recheck' AND file IS NOT NULL AND g.safeguards <@ graphprune._safeguards(g)
                THEN queued_at ELSE clock_timestamp() END AS lost_by
    )
    SELECT coalesce(v_gap, min(cause)), coalesce(max(lost_by), clock_timestamp()) INTO v_gap, v_since
    FROM seen
    WHERE is_a_gap;
    IF v_gap IS NOT NULL AND g.collect_never_used THEN
        PERFORM graphprune._start_rescan(g, 'recheck', v_since);
    ELSE
        g.missed := coalesce(g.missed, v_gap);
    END IF;

    -- Rows may have arrived unseen as well, and may name saved entities. A new use or partition can bring such rows
    -- too.
    IF v_gap IS NOT NULL OR g.reloaded_at IS DISTINCT FROM v_reloaded_before THEN
        UPDATE graphprune._rounds SET gap_at = clock_timestamp() WHERE graph_id = g.id;
    ELSIF NOT graphprune._safeguards(g) <@ g.safeguards THEN
        UPDATE graphprune._rounds SET due_at = clock_timestamp() WHERE graph_id = g.id;
    END IF;
    RETURN graphprune._store(g);
END
$$;

-- An operator who rescans or resumes says that whatever was being loaded is there now. So the graph catches up, and the
-- next batch looks at its saved rows without waiting for a grace.
CREATE OR REPLACE FUNCTION graphprune._end_load(p_stored graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    PERFORM graphprune._wait_for_batches(p_stored);
    g := graphprune._describe(graphprune._stored_graph(p_stored.id));
    -- In the middle of a restore, the graph is not whole enough for its gaps to be judged.
    IF NOT graphprune._has_fault(g, false, '{unfit, unknown, stale}') THEN
        PERFORM graphprune._catch_up(g);
    END IF;
    UPDATE graphprune._rounds SET due_at = clock_timestamp(), gap_at = NULL WHERE graph_id = g.id;
END
$$;

-- Stores a described graph and what is seen of its tables, and returns it as stored. Its settings are left alone.
CREATE OR REPLACE FUNCTION graphprune._store(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE graphprune._attached stored
    SET (name, schema_name, table_name, table_oid) = (g.name, g.schema_name, g.table_name, g.table_oid),
        (key, key_attnums, among_sql, handles, refs) = (g.key, g.key_attnums, g.among_sql, g.handles, g.refs),
        (outbox, outbox_attnum, pairs_are_ordered) = (g.outbox, g.outbox_attnum, g.pairs_are_ordered),
        (missed, files, was_emptied) = (g.missed, g.files, g.was_emptied),
        tables = ARRAY(SELECT graphprune._family(t) FROM unnest(graphprune._tables_of(g)) t),
        reloaded_at = greatest(stored.reloaded_at, g.reloaded_at),
        held_for = CASE WHEN g.reloaded_at < stored.reloaded_at + stored.grace
            THEN stored.held_for + greatest(g.reloaded_at - stored.reloaded_at, '0') ELSE '0' END,
        lineage = graphprune._lineage(),
        safeguards = graphprune._safeguards(g),
        -- A stored fingerprint vouches for all that a batch would otherwise check.
        fingerprint = CASE
            WHEN NOT graphprune._is_half_upgraded() AND NOT graphprune._has_fault(g, false)
                THEN graphprune._fingerprint(g)
        END
    WHERE stored.id = g.id
    RETURNING * INTO g;
    RETURN g;
END
$$;
CALL graphprune._give_settings('_store', 'by index');
