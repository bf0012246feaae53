-- Taking entities out of the queue to judge them, and putting back those that a batch could not settle.

-- Claims up to p_room due entities, and the candidates p_also, which the batch has from elsewhere. All rows about an
-- entity are taken out together, and before it is looked at, so a row that is queued after that look stays.
-- `candidates` are the entities that are due, and `claimed` says whether any row was.
CREATE OR REPLACE FUNCTION graphprune._claim_entities(
    g graphprune._attached, s graphprune._scope, p_room bigint, p_also graphprune._candidate[] DEFAULT NULL,
    OUT candidates graphprune._candidate[], OUT claimed boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_due tid[] := '{}'::tid[];
    v_events graphprune._candidate[];
BEGIN
    IF graphprune._is_due(s, 'entity') AND NOT graphprune._has_many_packs(g.id) THEN
        v_due := graphprune._lock_due(s, 'entity', least(p_room, graphprune._deletes_per_batch(g)));
    END IF;
    claimed := v_due <> '{}';
    IF NOT claimed AND p_also IS NULL THEN
        RETURN;
    END IF;

    WITH named AS (
        SELECT key FROM (SELECT key FROM graphprune._unused_entities WHERE ctid = ANY (v_due) OFFSET 0) due
        UNION
        SELECT key COLLATE "C" FROM unnest(p_also)
    ), dequeued AS (
        DELETE FROM graphprune._unused_entities
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._unused_entities
            WHERE ctid = ANY (ARRAY(SELECT q.tid FROM named, graphprune._rows_about(g.id, named.key) q))
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING ROW(key, reason, queued_at, tries, bank)::graphprune._candidate
    )
    SELECT ARRAY(TABLE dequeued) INTO v_events;
    candidates := CASE WHEN v_events = '{}' THEN p_also ELSE graphprune._due_among(g, s, v_events || p_also) END;
END
$$;

-- Those of p_candidates that have one of these keys.
CREATE OR REPLACE FUNCTION graphprune._candidates_among(p_candidates graphprune._candidate[], p_keys text[])
RETURNS graphprune._candidate[]
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF cardinality(p_keys) = cardinality(p_candidates) THEN
        RETURN p_candidates;
    END IF;
    RETURN ARRAY(SELECT c FROM unnest(p_candidates) c WHERE (c.key IN (SELECT unnest(p_keys))) IS TRUE);
END
$$;

-- Queues a batch's leftovers again, each as the candidate that it was, and counts the candidates in the outcome o.
CREATE OR REPLACE FUNCTION graphprune._requeue_entities(
    g graphprune._attached, o graphprune._outcome, p_candidates graphprune._candidate[],
    p_leftovers graphprune._leftover[]
)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
BEGIN
    o.entities_examined := o.entities_examined + cardinality(p_candidates);
    IF p_leftovers <> '{}' THEN
        -- The two lists are grouped and not joined, since the planner knows nothing of their sizes.
        INSERT INTO graphprune._unused_entities
            (graph_id, key, reason, queued_at, bank, setback, error, state, tries, tried_at, counted_from)
        SELECT g.id, e.key, e.reason, e.queued_at, e.bank, e.setback, e.error, retry.*
        FROM (
            SELECT key, min(reason), min(queued_at), min(tries), min(bank), min(setback), min(error)
            FROM (
                SELECT *, NULL AS setback, NULL AS error FROM unnest(p_candidates)
                UNION ALL
                SELECT key, NULL, NULL, NULL, NULL, setback, error FROM unnest(p_leftovers)
            ) facts
            GROUP BY key
            HAVING count(setback) > 0 AND count(reason) > 0
        ) e (key, reason, queued_at, tries, bank, setback, error), graphprune._retry(e.setback, e.tries) retry;

        SELECT coalesce(o.error, min(error)), o.entities_examined - count(*) FILTER (WHERE setback = 'unfinished')
        INTO o.error, o.entities_examined
        FROM unnest(p_leftovers);
    END IF;
    RETURN o;
END
$$;
