-- The queue of pairs that may be stale: putting them in, claiming them, and putting back what a batch left over.
--
-- Judging a pair means reading the postings of one of its two entities, its ends. After a bulk delete, an entity's
-- pairs are spread over the queued rows of many units, and every batch would read its postings again. So while the
-- backlog is long, batches do not judge the pairs that they find, but queue them in lots. A lot is one of 1,024
-- groups, chosen by a hash of the pair's rarer end. An entity's pairs then meet in one lot, and one batch judges
-- them together.

-- How many pairs a batch judges. With three for each entity, the default batch takes about 100 ms on the densest
-- benchmark graph.
CREATE OR REPLACE FUNCTION graphprune._max_pairs(s graphprune._scope)
RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 3 * s.max_entities
$$;

-- Whether pairs are to be queued in lots. That pays from 5,000 queued units on: 3,000 drained 1.5 times slower in
-- lots. Once lots exist, the last units of the backlog join them.
CREATE OR REPLACE FUNCTION graphprune._backlog_is_long(s graphprune._scope)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN s.max_entities >= 1000 AND (
        EXISTS (SELECT FROM graphprune._queued_postings(s.graph_id, s.bank) OFFSET 4999)
        OR EXISTS (
            SELECT FROM graphprune._doubted_pairs
            WHERE graph_id = s.graph_id AND lot IS NOT NULL
            ORDER BY bank, lot
            OFFSET 0
        )
    );
END
$$;

-- Queues pairs that are due at once, with the rarer end first. The end that p_pairs names less often is taken for
-- the rarer, which costs no read. width_bucket finds an end's place in v_ends by binary search.
CREATE OR REPLACE FUNCTION graphprune._queue_pairs(p_graph_id uuid, p_pairs graphprune._pair[], p_in_lots boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_ends uuid[];
    v_counts bigint[];
BEGIN
    SELECT array_agg(id ORDER BY id), array_agg(n ORDER BY id) INTO v_ends, v_counts
    FROM (SELECT e.id, count(*) AS n FROM unnest(p_pairs) p, LATERAL (VALUES (p.a), (p.b)) e (id) GROUP BY e.id) ends;

    INSERT INTO graphprune._doubted_pairs (graph_id, state, reason, bank, lot, size, firsts, seconds)
    SELECT p_graph_id, 'ready', 'forgotten', bank, lot, count(*), array_agg(rarer), array_agg(other)
    FROM (
        SELECT
            rarer, unnest(others) AS other,
            generate_series(0, cardinality(others) - 1) / graphprune._pack_size() AS pack,
            bank, CASE WHEN p_in_lots THEN uuid_hash(rarer) & 1023 END AS lot
        FROM (
            SELECT CASE WHEN flip THEN b ELSE a END AS rarer, array_agg(CASE WHEN flip THEN a ELSE b END) AS others
            FROM (
                SELECT
                    a, b,
                    v_counts[width_bucket(b, (SELECT v_ends[:]))]
                        < v_counts[width_bucket(a, (SELECT v_ends[:]))] AS flip
                FROM unnest(p_pairs)
                OFFSET 0
            ) p
            GROUP BY 1
        ) by_end, LATERAL (SELECT coalesce((SELECT bank FROM graphprune._bank_of(rarer)), '') OFFSET 0) label (bank)
    ) dealt
    GROUP BY bank, lot, pack;
END
$$;

-- Takes up to p_room due pairs out of the queue, and returns them as rows of the queue. Pairs that do not fit, or
-- whose grace is not over after all, are put back. Returns NULL if there was nothing to take.
CREATE OR REPLACE FUNCTION graphprune._claim_pairs(g graphprune._attached, s graphprune._scope, p_room bigint)
RETURNS graphprune._doubted_pairs[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := graphprune._lock_due(s, 'pairs', 1, '{ready, grace, retry}');
    v_bank text := (SELECT bank FROM graphprune._doubted_pairs WHERE ctid = v_tids[1] AND lot IS NOT NULL);
    v_claimed graphprune._doubted_pairs[];
BEGIN
    -- A pair in a lot costs less than half as much to judge.
    p_room := CASE WHEN v_bank IS NULL THEN p_room ELSE 2 * p_room END;
    v_tids := CASE WHEN v_bank IS NULL THEN graphprune._lock_due(s, 'pairs', p_room, '{ready, grace, retry}')
        ELSE graphprune._lock_lots(s, v_bank, p_room) END;

    WITH dequeued AS (
        DELETE FROM graphprune._doubted_pairs WHERE ctid = ANY (v_tids) RETURNING *
    ), measured AS MATERIALIZED (
        SELECT
            *,
            CASE WHEN waits THEN 0
                ELSE least(size, greatest(0, p_room - sum(size) OVER (ROWS UNBOUNDED PRECEDING) + size))
            END::integer AS taken
        FROM (SELECT *, graphprune._has_grace(reason) AND queued_at > s.graced_by AS waits FROM dequeued) q
        WHERE graphprune._is_collected(g.collect_never_used, reason)
    ), put_back AS (
        INSERT INTO graphprune._doubted_pairs
            (graph_id, state, reason, bank, queued_at, counted_from, tried_at, tries, setback, error,
             lot, size, firsts, seconds)
        SELECT
            graph_id, CASE WHEN waits THEN 'grace' ELSE state END, reason, bank, queued_at,
            CASE WHEN waits THEN queued_at ELSE counted_from END, tried_at, tries, setback, error, lot,
            size - taken, firsts[taken + 1:], seconds[taken + 1:]
        FROM measured
        WHERE taken < size
    )
    SELECT ARRAY(
        SELECT ROW(graph_id, queued_at, counted_from, tried_at, taken, tries, kind, state, reason, bank, setback, error,
            lot, firsts[:taken], seconds[:taken])::graphprune._doubted_pairs
        FROM measured
        WHERE taken > 0
    ) INTO v_claimed;
    RETURN CASE WHEN v_tids <> '{}' THEN v_claimed END;
END
$$;

-- Locks rows to fill p_room. It stops at the end of a lot if it can, since an entity whose pairs are split between
-- two batches has its postings read twice.
CREATE OR REPLACE FUNCTION graphprune._lock_lots(s graphprune._scope, p_bank text, p_room bigint)
RETURNS tid[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := '{}'::tid[];
    v_whole integer := 0;
    v_lot integer;
    v_row record;
BEGIN
    FOR v_row IN
        SELECT q.ctid, q.size, q.lot
        FROM graphprune._doubted_pairs q
        WHERE q.graph_id = s.graph_id AND q.bank = p_bank COLLATE "C" AND q.lot IS NOT NULL
        ORDER BY q.lot
        FOR UPDATE SKIP LOCKED
    LOOP
        IF v_row.lot <> v_lot THEN
            v_whole := cardinality(v_tids);
        END IF;
        v_lot := v_row.lot;
        v_tids := v_tids || v_row.ctid;
        p_room := p_room - v_row.size;
        IF p_room <= 0 THEN
            RETURN CASE v_whole WHEN 0 THEN v_tids ELSE v_tids[:v_whole] END;
        END IF;
    END LOOP;
    RETURN v_tids;
END
$$;

-- The pairs that rows of the queue hold, one a row.
CREATE OR REPLACE FUNCTION graphprune._pairs_in(p_rows graphprune._doubted_pairs[])
RETURNS TABLE (a uuid, b uuid, reason text, queued_at timestamptz, tries integer)
LANGUAGE sql IMMUTABLE
AS $$
    SELECT unnest(q.firsts), unnest(q.seconds), q.reason, q.queued_at, q.tries FROM unnest(p_rows) q
$$;

-- Queues leftovers again, with the reason, age and tries of the claimed rows that they came from. A pair that is in
-- none of p_claimed was found from a lost posting in this batch, so its reason is 'forgotten'.
CREATE OR REPLACE FUNCTION graphprune._requeue_pairs(
    p_graph_id uuid, p_claimed graphprune._doubted_pairs[], p_leftovers graphprune._leftover_pair[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    INSERT INTO graphprune._doubted_pairs
        (graph_id, bank, reason, queued_at, setback, error, size, firsts, seconds, state, tries, tried_at, counted_from)
    SELECT p_graph_id, bank, reason, queued_at, setback, error, size, firsts, seconds, retry.*
    FROM (
        SELECT bank, reason, queued_at, setback, error, tries,
            count(*) AS size, array_agg(a) AS firsts, array_agg(b) AS seconds
        FROM (
            SELECT
                least(a, b) AS a, greatest(a, b) AS b, min(setback) AS setback, min(error) AS error,
                coalesce(min(reason), 'forgotten') AS reason, coalesce(min(queued_at), v_now) AS queued_at,
                coalesce(max(tries), 0) AS tries, row_number() OVER () / graphprune._pack_size() AS pack
            FROM (
                SELECT a, b, reason, queued_at, tries, NULL AS setback, NULL AS error
                FROM graphprune._pairs_in(p_claimed)
                UNION ALL
                SELECT a, b, NULL, NULL, NULL, setback, error FROM unnest(p_leftovers)
            ) facts
            GROUP BY 1, 2
            HAVING min(setback) IS NOT NULL
        ) leftover, LATERAL (SELECT coalesce((SELECT bank FROM graphprune._bank_of(a)), '')) label (bank)
        GROUP BY bank, reason, queued_at, setback, error, tries, pack
    ) packed, graphprune._retry(packed.setback, packed.tries) retry;
END
$$;
