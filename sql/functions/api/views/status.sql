CREATE OR REPLACE VIEW graphprune.status AS
WITH backlog AS MATERIALIZED (
    SELECT * FROM graphprune._measure_backlog()
), saved AS MATERIALIZED (
    -- Saved rows have no bank. A graph with no backlog still gets its row.
    SELECT * FROM graphprune._count_saved_and_listed()
    WHERE saved + outbox > 0 OR graph_id NOT IN (SELECT graph_id FROM backlog)
)
SELECT
    (TABLE graphprune._graph_names) ->> g.id::text AS graph,
    b.bank,
    g.paused,
    coalesce(b.due, 0) AS due,
    coalesce(b.waiting, 0) AS waiting,
    coalesce(b.failing, 0) AS failing,
    coalesce(b.oldest_due_seconds, 0) AS oldest_due_seconds,
    b.error,
    b.next_due_at,
    coalesce(s.saved, 0) AS saved,
    coalesce(b.estimated, false) OR coalesce(s.saved, 0) = 1000000 AS estimated,
    coalesce(s.outbox, 0) AS outbox,
    (SELECT jsonb_object_agg(a.id, graphprune._state_of(a)) FROM graphprune._attached a) ->> g.id::text AS state
FROM backlog b
FULL JOIN saved s ON s.graph_id = b.graph_id AND b.bank IS NULL
JOIN graphprune._attached g ON g.id = coalesce(b.graph_id, s.graph_id);

COMMENT ON VIEW graphprune.status IS
    'The backlog of each bank. What has no bank, or none that is known yet, is under NULL.';
