-- Triage looks at newborns and at rescans, and deletes nothing. What is alive leaves the queue: its
-- death will fire a trigger. What looks dead moves to the prune lane, due when its grace ends.
CREATE OR REPLACE FUNCTION graphprune._triage(s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_outcome graphprune._outcome := graphprune._no_outcome();
    v_room integer := s.max_pairs;
    v_row graphprune._queue;
    v_rows graphprune._queue[] := '{}'::graphprune._queue[];
    v_emptied tid[] := '{}'::tid[];
    v_claim record;
BEGIN
    FOR v_claim IN
        SELECT q.ctid, q AS queued
        FROM graphprune._queue q
        WHERE (q.graph_id, q.lane, q.bank) = (s.graph_id, 'triage', '') AND q.due_at <= s.born_by
        ORDER BY q.due_at
        FOR UPDATE SKIP LOCKED
    LOOP
        v_row := v_claim.queued;
        IF v_row.kind = 'suspects' THEN
            v_emptied := v_emptied || v_claim.ctid;
        ELSE
            v_row := graphprune._scan_page(v_row, v_claim.ctid, 5 * s.max_pairs);
        END IF;
        v_rows := v_rows || v_row;
        v_room := v_room - cardinality(v_row.ids);
        EXIT WHEN v_room <= 0;
    END LOOP;
    DELETE FROM graphprune._queue WHERE ctid = ANY (v_emptied);

    v_outcome.claimed := v_rows <> '{}';
    IF v_outcome.claimed THEN
        v_outcome.entities_examined := graphprune._queue_the_dead(s, v_rows);
    END IF;
    RETURN v_outcome;
END
$$;

-- Returns how many entities it found alive. The dead are counted by the batch that prunes them.
CREATE OR REPLACE FUNCTION graphprune._queue_the_dead(s graphprune._scope, p_rows graphprune._queue[])
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    -- A rescan also meets rows born after it began. Their own, later grace must hold, unless it is over too.
    v_young_after timestamptz := greatest(
        (SELECT min(queued_at) FROM unnest(p_rows) WHERE kind <> 'suspects'),
        coalesce(s.due_by, clock_timestamp()) - s.grace);
    v_alive bigint;
BEGIN
    WITH looked AS NOT MATERIALIZED (
        SELECT t.a, t.b, r.queued_at, r.kind <> 'suspects' AS scanned
        FROM unnest(p_rows) r, unnest(r.ids, r.partner_ids) t (a, b)
    ), dead AS MATERIALIZED (
        SELECT a, b, max(queued_at) AS queued_at, bool_and(scanned) AS scanned
        FROM looked l
        WHERE CASE
            WHEN l.b IS NULL THEN NOT EXISTS (SELECT FROM graphprune._postings_of(l.a))
            ELSE (l.a, l.b) IN (
                SELECT u.a, u.b
                FROM graphprune._unwitnessed(
                    ARRAY(SELECT ROW(a, b)::graphprune._pair FROM looked WHERE b IS NOT NULL), '100 ms', true) u
                WHERE EXISTS (SELECT FROM graphprune._stored_pair(u.a, u.b) OFFSET 0)
            )
        END
        GROUP BY a, b
    ), queued AS (
        INSERT INTO graphprune._queue (graph_id, lane, kind, bank, queued_at, due_at, ids, partner_ids)
        SELECT
            s.graph_id, 'prune', 'suspects', bank, queued_at, queued_at + s.grace,
            array_agg(a), array_agg(b) FILTER (WHERE b IS NOT NULL)
        FROM (
            SELECT dead.*, label.bank, row_number() OVER () / 100 AS pack
            FROM dead, graphprune._bank_of(dead.a) label
            WHERE NOT scanned OR (a, coalesce(b, a)) NOT IN (
                SELECT * FROM graphprune._queued_after(s.graph_id, v_young_after, ARRAY(SELECT DISTINCT a FROM dead))
            )
        ) labelled
        GROUP BY bank, queued_at, b IS NULL, pack
    )
    SELECT count(DISTINCT a) - (SELECT count(*) FROM dead WHERE b IS NULL) INTO v_alive
    FROM looked
    WHERE b IS NULL AND EXISTS (SELECT FROM unnest(p_rows) WHERE partner_ids IS NULL);
    RETURN v_alive;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._queued_after(p_graph_id integer, p_time timestamptz, p_firsts uuid[])
RETURNS SETOF graphprune._pair
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    SELECT t.a, coalesce(t.b, t.a)
    FROM (
        SELECT unnest(ids), unnest(partner_ids)
        FROM graphprune._queue
        WHERE graph_id = p_graph_id AND kind = 'suspects' AND queued_at > p_time
    ) t (a, b)
    WHERE (t.a IN (SELECT unnest(p_firsts))) IS TRUE;
END
$$;
