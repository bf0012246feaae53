-- Taking entities out of the queue to judge them, and putting back those that a batch could not settle.

-- Claims up to p_room due entities, and the entities p_fresh, which the batch has from elsewhere. All rows about one
-- entity are merged into one candidate. One whose grace is not over after all goes back to wait, in a single row.
-- from_queue says how many due rows were taken.
CREATE OR REPLACE FUNCTION graphprune._claim_entities(
    g graphprune._attached, s graphprune._scope, p_fresh graphprune._candidate[], p_room bigint,
    OUT candidates graphprune._candidate[], OUT from_queue integer
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_due tid[] := graphprune._lock_due(s, 'entity', p_room);
BEGIN
    from_queue := cardinality(v_due);
    IF from_queue = 0 AND p_fresh IS NULL THEN
        RETURN;
    END IF;

    WITH wanted AS (
        SELECT key FROM (SELECT key FROM graphprune._unused_entities WHERE ctid = ANY (v_due) OFFSET 0) due
        UNION
        SELECT key COLLATE "C" FROM unnest(p_fresh)
    ), dequeued AS (
        DELETE FROM graphprune._unused_entities
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._unused_entities
            WHERE ctid = ANY (ARRAY(SELECT q.tid FROM wanted, graphprune._rows_about(g.id, wanted.key) q))
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING key, reason, queued_at, tries, bank
    ), dated AS (
        SELECT *,
            max(tries) OVER same_key AS most_tries,
            max(queued_at) FILTER (WHERE reason IN ('lost_use', 'never_used')) OVER same_key AS began_again_at,
            max(queued_at) FILTER (WHERE reason = 'met') OVER same_key AS met_at
        FROM (
            TABLE dequeued
            UNION ALL
            SELECT key COLLATE "C", reason, queued_at, tries, NULL FROM unnest(p_fresh)
        ) all_rows
        WINDOW same_key AS (PARTITION BY key)
    ), merged AS MATERIALIZED (
        SELECT DISTINCT ON (key)
            key, reason, greatest(queued_at, met_at) AS queued_at, most_tries, bank,
            graphprune._has_grace(reason) AND greatest(queued_at, met_at) > s.graced_by AS waits
        FROM dated
        WHERE (graphprune._is_revocable(g, reason) AND queued_at < began_again_at) IS NOT TRUE
        -- One row speaks for the entity. We prefer, in this order, a row that is not merely met, is forgotten, has no
        -- grace, is not overruled, is wanted, and is the oldest. Each test below is false for the preferred row.
        ORDER BY key,
            -- Being met only moves a grace. It is no reason to delete.
            reason = 'met',
            -- What was forgotten must not be saved, and what has no grace does not wait.
            reason <> 'forgotten',
            graphprune._has_grace(reason),
            -- A later loss or birth overrules whatever was known of the entity before it.
            (queued_at < began_again_at) IS TRUE,
            NOT graphprune._is_wanted(g.collect_never_used, reason),
            dated.queued_at
    ), waiting AS (
        INSERT INTO graphprune._unused_entities (graph_id, state, reason, bank, queued_at, counted_from, key)
        SELECT g.id, 'grace', reason, bank, queued_at, queued_at, key FROM merged WHERE waits
    )
    SELECT array_agg(ROW(key, reason, queued_at, most_tries)::graphprune._candidate) INTO candidates
    FROM merged
    WHERE NOT waits AND graphprune._is_wanted(g.collect_never_used, reason);
END
$$;

-- Queues a batch's leftovers again, each with the reason and the time that it had as a candidate. One that no longer
-- exists is left out.
CREATE OR REPLACE FUNCTION graphprune._requeue_entities(
    g graphprune._attached, p_candidates graphprune._candidate[], p_leftovers graphprune._leftover[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- The three lists are grouped and not joined, since the planner knows nothing of their sizes.
    INSERT INTO graphprune._unused_entities
        (graph_id, key, reason, queued_at, bank, setback, error, state, tries, tried_at, counted_from)
    SELECT g.id, e.key, e.reason, e.queued_at, e.bank, e.setback, e.error, retry.*
    FROM (
        SELECT key, min(reason) AS reason, min(queued_at) AS queued_at, min(tries) AS tries, min(bank) AS bank,
            min(setback) AS setback, min(error) AS error
        FROM (
            SELECT key, reason, queued_at, tries, NULL AS bank, NULL AS setback, NULL AS error FROM unnest(p_candidates)
            UNION ALL
            SELECT key, NULL, NULL, NULL, NULL, setback, error FROM unnest(p_leftovers)
            UNION ALL
            SELECT key, NULL, NULL, NULL, bank, NULL, NULL
            FROM graphprune._existing(g, ARRAY(SELECT key FROM unnest(p_leftovers)))
        ) facts
        GROUP BY key
    ) e, graphprune._retry(e.setback, e.tries) retry
    -- Only an entity that still exists has been given a bank.
    WHERE e.bank IS NOT NULL AND e.reason IS NOT NULL;
END
$$;
