-- The records of runs, which the view `runs` shows. A run is a series of batches on one graph. Its process reports
-- at least every 5 s, and after 20 s of silence the run counts as lost.

-- A run that was last heard from before this time is lost.
CREATE OR REPLACE FUNCTION graphprune._lost_before()
RETURNS timestamptz
LANGUAGE sql
AS $$
    SELECT pg_catalog.clock_timestamp() - interval '20 seconds'
$$;

CREATE OR REPLACE FUNCTION graphprune._lost_error()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'its process stopped reporting: it died, froze or lost the database'
$$;

-- Keeps the history to about a thousand runs. A run that is still alive stays, however old.
CREATE OR REPLACE FUNCTION graphprune._trim_runs()
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM graphprune._run
    WHERE ctid = ANY (ARRAY(
        SELECT ctid
        FROM graphprune._run
        WHERE started_at <= (SELECT started_at FROM graphprune._run ORDER BY started_at DESC OFFSET 980 LIMIT 1)
          AND (state <> 'running' OR heard_at < graphprune._lost_before())
        FOR UPDATE SKIP LOCKED
    ));
END
$$;
CALL graphprune._set_planner('_trim_runs', 'by index');

-- Adds two objects of counters, key by key.
CREATE OR REPLACE FUNCTION graphprune._add_counters(p_total jsonb, p_more jsonb)
RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF p_total IS NULL THEN
        RETURN p_more;
    END IF;
    RETURN p_total || (
        SELECT jsonb_object_agg(key, value::bigint + coalesce((p_total -> key)::bigint, 0)) FROM jsonb_each(p_more)
    );
END
$$;

-- Whether a finished run's record should be dropped. Every write brings a worker a short turn of screening, and pg_cron
-- drains idle graphs all day. Those runs would push all others out of the history. But a success after a failure is
-- news, since it ends the problem of runs that fail.
CREATE OR REPLACE FUNCTION graphprune._is_no_news(r graphprune._run, p_result jsonb)
RETURNS boolean
LANGUAGE sql
AS $$
    SELECT r.kind <> 'run' AND p_result ->> 'error' IS NULL AND (
        p_result -> 'claimed' = 'false'
        OR r.kind = 'worker' AND r.bank IS NULL AND p_result #> '{counters, orphan_entities_pruned}' = '0'
            AND clock_timestamp() < r.started_at + interval '0.5 seconds')
        AND (SELECT last.state FROM graphprune._run last
             WHERE last.graph_id = r.graph_id AND last.kind IN ('run', 'worker', 'drain')
               AND last.state IN ('done', 'failed')
             ORDER BY last.started_at DESC
             LIMIT 1) IS DISTINCT FROM 'failed'
$$;
