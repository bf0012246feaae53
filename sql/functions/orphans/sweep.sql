-- Sweeps. A swept graph has no triggers, so its queue is fed by a rescan that never ends. That rescan is one row with
-- the reason 'swept', and is in one of two states:
--
--   resting    next_key is empty. The next sweep begins at counted_from, and the last one began at tried_at
--   sweeping   next_key says where to go on, and the sweep began at queued_at

-- Looks at one page of entities, and moves the sweep at p_tid on to p_next_key or, with NULL, lets it rest.
--
-- An unused entity begins its grace, unless that is running. The batch that claims it after the grace looks again. A
-- used entity leaves the queue, and so begins its grace anew when it is next found unused.
-- Returns how many entities were in use.
CREATE OR REPLACE FUNCTION graphprune._sweep_page(g graphprune._attached, p_keys text[], p_tid tid, p_next_key text[])
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_page_began_at timestamptz := clock_timestamp();
    v_unused text[] := ARRAY(SELECT key FROM graphprune._unused(g, p_keys));
    v_now timestamptz := clock_timestamp();
BEGIN
    -- `run --no-grace` takes rows that are not due, except those that were tried since it began. So tried_at makes it
    -- sweep the whole table exactly once.
    UPDATE graphprune._rescans
    SET (next_key, queued_at, tried_at, counted_from) = (
        SELECT coalesce(p_next_key, '{}'), began_at, CASE WHEN p_next_key IS NULL THEN began_at END,
            -- Without a rest, a run would never end on a table that takes longer to sweep than the setting allows.
            CASE WHEN p_next_key IS NULL
                THEN greatest(began_at + g.sweep, v_now + '0.1 seconds') ELSE v_page_began_at END
        FROM (SELECT CASE next_key WHEN '{}' THEN v_page_began_at ELSE queued_at END) sweep (began_at))
    WHERE ctid = p_tid;
    -- A row that is locked has been claimed by a batch, which takes its own look.
    IF EXISTS (SELECT FROM graphprune._oldest_rows(g.id) WHERE kind = 'entity') THEN
        DELETE FROM graphprune._unused_entities
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._unused_entities
            WHERE ctid = ANY (ARRAY(
                SELECT q.tid FROM unnest(graphprune._minus(p_keys, v_unused)) used, graphprune._rows_about(g.id, used) q
            ))
            FOR UPDATE SKIP LOCKED
        ));
    END IF;

    INSERT INTO graphprune._unused_entities (graph_id, state, reason, bank, queued_at, counted_from, key)
    SELECT g.id, 'grace', 'swept', '', v_now, v_now, unused
    FROM unnest(v_unused) unused
    WHERE NOT EXISTS (SELECT FROM graphprune._rows_about(g.id, unused) q WHERE q.reason = 'swept' OFFSET 0);
    RETURN cardinality(p_keys) - cardinality(v_unused);
END
$$;
