CREATE OR REPLACE VIEW graphprune.runs AS
SELECT
    r.id,
    g.schema_name AS graph,
    r.bank,
    r.kind,
    CASE WHEN lost THEN 'failed' ELSE r.state END AS state,
    r.stage,
    extract(epoch FROM coalesce(ended, clock_timestamp()) - r.stage_since)::float8 AS stage_seconds,
    r.started_at,
    ended AS finished_at,
    r.counters,
    CASE WHEN lost THEN graphprune._lost_error() ELSE r.error END AS error
FROM graphprune._runs r
JOIN graphprune.graphs g ON g.id = r.graph_id,
    LATERAL (SELECT r.state = 'running' AND r.heard_at < graphprune._lost_before()) silence (lost),
    LATERAL (SELECT CASE WHEN lost THEN r.heard_at ELSE r.finished_at END) ending (ended)
ORDER BY r.id DESC;

COMMENT ON VIEW graphprune.runs IS 'Runs in flight, and the last thousand, newest first.';

CREATE OR REPLACE VIEW graphprune.status AS
SELECT
    g.schema_name AS graph,
    nullif(q.bank, '') COLLATE "default" AS bank,
    g.paused,
    coalesce(sum(q.size) FILTER (WHERE q.late >= interval '0'), 0) AS due,
    coalesce(sum(q.size) FILTER (WHERE q.late < interval '0'), 0) AS waiting,
    coalesce(sum(q.size) FILTER (WHERE q.error IS NOT NULL), 0) AS failing,
    greatest(extract(epoch FROM max(q.late)), 0)::float8 AS oldest_due_seconds,
    min(q.error) AS error
FROM graphprune.graphs g
LEFT JOIN LATERAL (
    SELECT
        bank,
        error,
        greatest(cardinality(ids), 1) AS size,
        statement_timestamp() - greatest(queued_at, due_at) - CASE lane WHEN 'triage' THEN g.grace ELSE '0' END AS late
    FROM graphprune._queue
    WHERE graph_id = g.id
) q ON true
GROUP BY g.schema_name, g.paused, q.bank;

COMMENT ON VIEW graphprune.status IS 'The backlog of each bank. Newborns and rescans, whose bank is not known yet, are under NULL.';

CREATE OR REPLACE VIEW graphprune.problems AS
SELECT g.schema_name AS graph, p.problem, p.hint
FROM graphprune.graphs g, graphprune._schema_problems(g.schema_name, g.id) p
UNION ALL
SELECT
    graph,
    format('%s failing candidates%s: %s', failing, ' in bank ' || quote_literal(bank), error),
    'remove the cause; they are tried again with backoff'
FROM graphprune.status
WHERE failing > 0
UNION ALL
SELECT
    s.graph,
    format('nobody is draining the backlog%s: %s due, the oldest for %s s',
        ' of bank ' || quote_literal(s.bank), s.due, round(s.oldest_due_seconds)),
    CASE WHEN s.paused THEN 'it is paused: graphprune resume' ELSE 'start graphprune worker, or see why its runs fail' END
FROM graphprune.status s
JOIN graphprune.graphs g ON g.schema_name = s.graph
WHERE s.oldest_due_seconds > extract(epoch FROM g.max_lag)
  AND NOT EXISTS (
    SELECT FROM graphprune._runs r
    WHERE r.graph_id = g.id
      AND r.kind <> 'retain'
      AND (r.bank IS NOT DISTINCT FROM s.bank OR r.bank IS NULL AND r.kind <> 'worker')
      AND r.heard_at > statement_timestamp() - g.max_lag
      AND r.counters @? '$.* ? (@ > 0)'
);

COMMENT ON VIEW graphprune.problems IS 'Everything that needs an operator. Empty when all is well.';
