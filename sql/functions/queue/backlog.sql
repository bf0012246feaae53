-- Measuring the queue, for the views status and problems.

-- The backlog of each bank, at a cost that does not grow with the queue. Each lane (the rows of one graph, kind and
-- state) is counted up to an equal share of 30,000 rows. A longer lane is estimated from 2,000 of the queue's
-- pages. held_up counts the items that others have kept locked for longer than the graph's max_lag, and vetoed
-- those whose delete a host's trigger has skipped for that long.
CREATE OR REPLACE FUNCTION graphprune._measure_backlog()
RETURNS TABLE (
    graph_id uuid, bank text, due bigint, waiting bigint, failing bigint, oldest_due_seconds double precision,
    error text, next_due_at timestamptz, held_up bigint, vetoed bigint, estimated boolean
)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_column
DECLARE
    v_now timestamptz := clock_timestamp();
    v_share double precision := (
        SELECT least(1, 2000.0 * current_setting('block_size')::integer / greatest(1, sum(pg_relation_size(inhrelid))))
        FROM pg_inherits
        WHERE inhparent = 'graphprune._queued'::regclass
    );
BEGIN
    RETURN QUERY
    WITH lanes AS MATERIALIZED (
        SELECT h.graph_id, h.kind, h.state, greatest(20, 30000 / count(*) OVER ()) AS cap
        FROM graphprune._oldest_rows(NULL) h
    ), first_rows AS MATERIALIZED (
        SELECT q.*, l.cap
        FROM lanes l, LATERAL (
            SELECT * FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (l.graph_id, l.kind, l.state)
            ORDER BY q.counted_from
            LIMIT l.cap
        ) q
    ), cut_short AS MATERIALIZED (
        SELECT graph_id, kind, state FROM first_rows GROUP BY graph_id, kind, state HAVING count(*) = min(cap)
    ), counted AS (
        SELECT
            q.graph_id, q.kind, q.state, q.bank, q.sampled,
            sum(size) FILTER (WHERE due_at <= v_now) * weight AS due,
            sum(size) FILTER (WHERE due_at > v_now) * weight AS waiting,
            sum(size) FILTER (WHERE error IS NOT NULL) * weight AS failing,
            sum(size) FILTER (WHERE setback = 'busy' AND first_due_at < v_now - g.max_lag) * weight AS held_up,
            sum(size) FILTER (WHERE setback = 'vetoed' AND first_due_at < v_now - g.max_lag) * weight AS vetoed,
            min(due_at) AS oldest,
            min(due_at) FILTER (WHERE due_at > v_now) AS next,
            min(error) AS error
        FROM (
            SELECT graph_id, kind, state, bank, reason, size, queued_at, counted_from, setback, error, false, 1
            FROM first_rows
            UNION ALL
            SELECT graph_id, kind, state, bank, reason, size, queued_at, counted_from, setback, error, true, 1 / v_share
            FROM graphprune._queued TABLESAMPLE SYSTEM (100 * v_share)
            WHERE EXISTS (TABLE cut_short) AND ((graph_id, kind, state) IN (TABLE cut_short)) IS TRUE
        ) q (graph_id, kind, state, bank, reason, size, queued_at, counted_from, setback, error, sampled, weight)
        JOIN graphprune._attached g ON g.id = q.graph_id,
            LATERAL (
                SELECT
                    graphprune._due_at(q.state, q.counted_from, g.grace, g.reloaded_at),
                    graphprune._due_at(graphprune._first_state(q.reason, ''), q.queued_at, g.grace, NULL)
            ) times (due_at, first_due_at)
        WHERE graphprune._is_collected(g.collect_never_used, q.reason)
        GROUP BY q.graph_id, q.kind, q.state, q.bank, q.sampled, q.weight
    ), larger AS (
        -- A lane that was cut short has both a count and an estimate. The larger of the two is reported.
        SELECT
            graph_id, nullif(bank, '') AS bank, max(due) AS due, max(waiting) AS waiting, max(failing) AS failing,
            max(held_up) AS held_up, max(vetoed) AS vetoed,
            min(oldest) AS oldest, min(next) AS next, min(error) AS error,
            v_share < 1 AND ((graph_id, kind, state) IN (TABLE cut_short)) AS estimated
        FROM counted
        GROUP BY graph_id, kind, state, bank
    )
    SELECT
        graph_id, bank COLLATE "default",
        coalesce(sum(due), 0)::bigint, coalesce(sum(waiting), 0)::bigint, coalesce(sum(failing), 0)::bigint,
        greatest(extract(epoch FROM v_now - min(oldest)), 0)::float8,
        min(error), min(next), coalesce(sum(held_up), 0)::bigint, coalesce(sum(vetoed), 0)::bigint, bool_or(estimated)
    FROM larger
    GROUP BY graph_id, bank;
END
$$;
CALL graphprune._give_settings('_measure_backlog', 'by index');
