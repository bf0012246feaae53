-- A sweep's look at one page of entities. It takes the place of all that triggers would have said of them.

-- An unused entity begins its grace, unless that is running. The batch that claims it after the grace is the second
-- look. A used entity leaves the queue, and so begins its grace anew when it is next found unused.
-- Returns how many entities were in use.
CREATE OR REPLACE FUNCTION graphprune._sweep_page(g graphprune._attached, p_keys text[])
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_unused text[] := ARRAY(SELECT key FROM graphprune._unused(g, p_keys));
    v_now timestamptz := clock_timestamp();
BEGIN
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
