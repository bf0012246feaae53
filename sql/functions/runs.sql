-- The record of each run. A run's owner reports every 5 s at most; after 20 s of silence it is lost.

CREATE OR REPLACE FUNCTION graphprune._lost_before()
RETURNS timestamptz
LANGUAGE sql
AS $$
    SELECT pg_catalog.clock_timestamp() - interval '20 seconds'
$$;

CREATE OR REPLACE FUNCTION graphprune._start_run(p_graph text, p_bank text, p_kind text, p_stage text)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_id bigint;
BEGIN
    INSERT INTO graphprune._runs (graph_id, bank, kind, stage)
    VALUES ((graphprune._graph(p_graph)).id, p_bank, p_kind, p_stage)
    RETURNING id INTO v_id;

    IF v_id % 20 = 0 THEN
        PERFORM graphprune._trim_history();
    END IF;
    RETURN v_id;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._trim_history()
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM graphprune._runs
    WHERE id IN (
        SELECT id
        FROM graphprune._runs
        WHERE id <= (SELECT id FROM graphprune._runs ORDER BY id DESC OFFSET 980 LIMIT 1)
          AND (state <> 'running' OR heard_at < graphprune._lost_before())
        FOR UPDATE SKIP LOCKED
    );

    DELETE FROM graphprune._turns
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM graphprune._turns WHERE served_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED
    ));
$$;

-- Returns false to a worker whose turn was taken over meanwhile.
CREATE OR REPLACE FUNCTION graphprune._report(
    p_run bigint, p_stage text, p_stage_seconds double precision, p_counters jsonb,
    p_state text DEFAULT 'running', p_error text DEFAULT NULL
)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE graphprune._runs
    SET state = CASE WHEN p_state = 'done' AND p_error IS NOT NULL THEN 'failed' ELSE p_state END,
        stage = p_stage,
        stage_since = clock_timestamp() - make_interval(secs => p_stage_seconds),
        heard_at = clock_timestamp(),
        finished_at = CASE WHEN p_state <> 'running' THEN clock_timestamp() END,
        counters = p_counters,
        error = p_error
    WHERE id = p_run AND state = 'running';
    RETURN FOUND;
END
$$;
