-- Screening pairs: the first look at new pairs, and at those that a rescan reads. A pair that has a witness, a unit
-- that names both its entities, leaves the queue, since losing that witness will fire a trigger. The others are
-- queued with their bank, and wait for their grace to end.

-- Screens a slice of the pairs that triggers queued, and says whether there were any.
CREATE OR REPLACE FUNCTION graphprune._screen_new_pairs(g graphprune._attached, s graphprune._scope)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := graphprune._lock_due(s, 'pairs', graphprune._max_pairs(s), '{young}');
    v_rows graphprune._doubted_pairs[];
BEGIN
    WITH dequeued AS (DELETE FROM graphprune._doubted_pairs q WHERE ctid = ANY (v_tids) RETURNING q)
    SELECT array_agg(q) INTO v_rows FROM dequeued WHERE graphprune._is_collected(g.collect_never_used, (q).reason);

    IF v_rows IS NOT NULL THEN
        PERFORM graphprune._queue_for_their_grace(
            g.id, v_rows,
            graphprune._seemingly_stale(ARRAY(SELECT ROW(a, b)::graphprune._pair FROM graphprune._pairs_in(v_rows))));
    END IF;
    RETURN v_tids <> '{}';
END
$$;

-- Screens one page of the table of pairs. Returns the key at which the next page begins, or NULL after the last.
CREATE OR REPLACE FUNCTION graphprune._rescan_pairs(
    g graphprune._attached, s graphprune._scope, p_rescan graphprune._rescans
)
RETURNS text[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    c_lowest CONSTANT uuid := uuid '00000000-0000-0000-0000-000000000000';
    v_first uuid := coalesce(p_rescan.next_key[1]::uuid, c_lowest);
    v_second uuid := coalesce(p_rescan.next_key[2]::uuid, c_lowest);
    -- In key order, neighbouring pairs share their first end, which makes them five times cheaper to judge.
    v_size integer := 5 * graphprune._max_pairs(s);
    v_page graphprune._pair[];
    v_stale graphprune._pair[];
    v_row graphprune._doubted_pairs;
BEGIN
    v_page := ARRAY(
        SELECT ROW(c.entity_id_1, c.entity_id_2)::graphprune._pair
        FROM entity_cooccurrences c
        WHERE (c.entity_id_1, c.entity_id_2) >= (v_first, v_second)
        ORDER BY c.entity_id_1, c.entity_id_2
        LIMIT v_size + 1
    );
    v_stale := graphprune._seemingly_stale(v_page[:v_size]);

    IF v_stale <> '{}' THEN
        -- A rescan also meets pairs that were inserted after it began. Those are queued already, and queueing them
        -- with the rescan's earlier time would cut their grace short.
        SELECT p_rescan.reason, p_rescan.queued_at, array_agg(stale.a), array_agg(stale.b)
        INTO v_row.reason, v_row.queued_at, v_row.firsts, v_row.seconds
        FROM (
            SELECT p.a, p.b FROM unnest(v_stale) p
            EXCEPT
            SELECT least(born.a, born.b), greatest(born.a, born.b)
            FROM graphprune._doubted_pairs q, unnest(q.firsts, q.seconds) born (a, b)
            WHERE q.graph_id = g.id AND q.kind = 'pairs' AND q.state IN ('young', 'grace') AND q.reason = 'never_used'
              AND q.counted_from > greatest(p_rescan.queued_at, s.graced_by)
        ) stale;
        PERFORM graphprune._queue_for_their_grace(g.id, ARRAY[v_row], v_stale);
    END IF;
    RETURN CASE WHEN cardinality(v_page) > v_size
        THEN ARRAY[(v_page[v_size + 1]).a, (v_page[v_size + 1]).b]::text[] END;
END
$$;

-- Those of p_pairs that are stored and for which no witness was found in time, with the smaller id first. Nothing
-- is locked, so each must be judged again before it is deleted.
CREATE OR REPLACE FUNCTION graphprune._seemingly_stale(p_pairs graphprune._pair[])
RETURNS graphprune._pair[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(least(u.a, u.b), greatest(u.a, u.b))::graphprune._pair
        FROM graphprune._without_witness(graphprune._choose_walks(p_pairs), interval '100 ms') u,
            graphprune._is_stored(u.a, u.b)
    );
END
$$;

-- Queues those pairs of p_rows that are in p_stale. Their grace counts from when they were first queued.
CREATE OR REPLACE FUNCTION graphprune._queue_for_their_grace(
    p_graph_id uuid, p_rows graphprune._doubted_pairs[], p_stale graphprune._pair[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._doubted_pairs
        (graph_id, state, reason, bank, queued_at, counted_from, size, firsts, seconds)
    SELECT p_graph_id, 'grace', reason, bank, queued_at, queued_at, count(*), array_agg(a), array_agg(b)
    FROM (
        SELECT p.*, coalesce((SELECT bank FROM graphprune._bank_of(p.a)), '') AS bank,
            row_number() OVER () / graphprune._pack_size() AS pack
        FROM graphprune._pairs_in(p_rows) p
        WHERE p_stale <> '{}' AND ((least(p.a, p.b), greatest(p.a, p.b)) IN (SELECT a, b FROM unnest(p_stale))) IS TRUE
    ) stale
    GROUP BY reason, bank, queued_at, pack;
END
$$;
