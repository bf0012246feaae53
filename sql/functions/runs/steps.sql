-- The steps of a run. Python's `run` and `worker` and the procedure `drain` all call these, so that the database alone
-- decides what a run does next and when it is over.

-- Begins the record of a run, or reports its stage if it has one. The caller chooses the id, so it can call again
-- after a lost connection without knowing whether the first call was committed.
CREATE OR REPLACE FUNCTION graphprune._announce(
    p_kind text, p_graph text, p_bank text, p_run uuid, p_stage text,
    p_stage_seconds double precision DEFAULT 0, p_counters jsonb DEFAULT '{}'
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    v_graph_id uuid;
    v_number bigint;
BEGIN
    IF EXISTS (SELECT FROM graphprune._run WHERE id = p_run) THEN
        PERFORM graphprune._record(p_run, p_stage, p_stage_seconds, p_counters);
        RETURN;
    END IF;

    v_graph_id := (graphprune._graph_named(p_graph)).id;
    -- ON CONFLICT names the key, so this fails while a restore has yet to bring that key back. Otherwise a new row
    -- could collide with a restored one.
    INSERT INTO graphprune._run (id, graph_id, bank, kind, state, stage, stage_since, counters)
    VALUES (p_run, v_graph_id, p_bank, p_kind, 'running', p_stage, clock_timestamp(), p_counters)
    ON CONFLICT (id) DO NOTHING
    RETURNING number INTO v_number;

    IF v_number % 20 = 0 THEN
        -- This keeps the history to about a thousand runs. A run that is still alive stays, however old.
        DELETE FROM graphprune._run
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._run
            WHERE started_at <= (SELECT started_at FROM graphprune._run ORDER BY started_at DESC OFFSET 980 LIMIT 1)
              AND (state <> 'running' OR heard_at < graphprune._lost_before())
            FOR UPDATE SKIP LOCKED
        ));
    END IF;
END
$$;
CALL graphprune._give_settings('_announce', 'cached');

-- Updates a run's record, and ends it unless p_state is 'running'. A record that has ended is left alone.
CREATE OR REPLACE FUNCTION graphprune._record(
    p_run uuid, p_stage text, p_stage_seconds double precision, p_counters jsonb,
    p_state text DEFAULT 'running', p_error text DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE graphprune._run
    SET state = CASE WHEN p_state = 'done' AND p_error IS NOT NULL THEN 'failed' ELSE p_state END,
        stage = p_stage,
        stage_since = clock_timestamp() - make_interval(secs => p_stage_seconds),
        heard_at = clock_timestamp(),
        finished_at = CASE WHEN p_state <> 'running' THEN clock_timestamp() END,
        counters = p_counters,
        error = p_error
    WHERE id = p_run AND finished_at IS NULL;
END
$$;

-- Runs one batch of a run, and records it. The caller passes back the object that it was last given, for as long as
-- `more` is true in it:
--
--   graph_id   the run's graph
--   counters   the totals so far
--   error      the error of a candidate that failed, if any did
--   claimed    whether any step has taken work
--   pass       the pass that the next step will run
--   due        the passes that still have due work
--   idle       how many steps in a row have taken nothing
--
-- The caller may add skip_slow, to leave the rows whose last batch timed out. It must commit after each step.
CREATE OR REPLACE FUNCTION graphprune._step(
    p_run uuid, p_size integer, p_no_grace_since timestamptz, p_seconds_left double precision, p_so_far jsonb
)
RETURNS jsonb
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
-- A plan that was made while there were no records must not read all of them later.
SET enable_seqscan = off
AS $$
DECLARE
    v_deadline timestamptz := clock_timestamp() + make_interval(secs => p_seconds_left);
    v_pass text := coalesce(p_so_far ->> 'pass', 'prune');
    v_idle integer := coalesce((p_so_far ->> 'idle')::integer, 0);
    r graphprune._run := (SELECT run FROM graphprune._run run WHERE run.id = p_run);
    o graphprune._outcome;
    v_next text;
    v_more boolean;
    v_result jsonb;
    -- _try_deferred_checks reads this setting. An assignment is cheaper than a PERFORM.
    v_ignored text := set_config('graphprune.own_transaction', 'on', true);
BEGIN
    IF r.state IS DISTINCT FROM 'running' THEN
        -- Another worker took the run for lost, or its graph was detached.
        RETURN p_so_far || '{"more": false}';
    END IF;

    o := graphprune._run_batch_for_caller(
        r.graph_id, CASE WHEN p_seconds_left > 0 THEN v_pass END, r.bank, p_size, p_no_grace_since, r.kind = 'worker',
        p_skip_slow => (p_so_far -> 'skip_slow' = 'true') IS TRUE);
    v_idle := CASE WHEN o.claimed THEN 0 ELSE v_idle + 1 END;
    -- Passes take turns, so that neither starves.
    v_next := coalesce((array_remove(o.due_passes, v_pass))[1], v_pass);

    -- If three steps in a row took nothing, the graph is paused, or other collectors hold all that is due.
    v_more := o.due_passes <> '{}' AND v_idle < 3 AND clock_timestamp() < v_deadline;
    v_result := jsonb_build_object(
        'counters', graphprune._add_counters(
            p_so_far -> 'counters', to_jsonb(o) - '{claimed, error, due_passes}'::text[]),
        'error', coalesce('a candidate failed and will be tried again: ' || o.error, p_so_far ->> 'error'),
        'claimed', o.claimed OR (p_so_far -> 'claimed' = 'true') IS TRUE,
        'pass', v_next, 'due', o.due_passes, 'idle', v_idle, 'more', v_more, 'graph_id', r.graph_id);

    -- Every write brings a worker a short turn of screening, and pg_cron drains idle graphs all day. The records of
    -- those runs are dropped, or they would push all others out of the history. But a success after a failure is news,
    -- since it ends the problem of runs that fail.
    IF NOT v_more AND r.kind <> 'run' AND v_result ->> 'error' IS NULL AND (
        v_result -> 'claimed' = 'false'
        OR r.kind = 'worker' AND r.bank IS NULL AND v_result #> '{counters, orphan_entities_pruned}' = '0'
            AND clock_timestamp() < r.started_at + interval '0.5 seconds')
    THEN
        DELETE FROM graphprune._run
        WHERE id = p_run AND 'failed' IS DISTINCT FROM (
            SELECT state FROM graphprune._run
            WHERE graph_id = r.graph_id AND kind <> 'retain' AND state IN ('done', 'failed')
            ORDER BY started_at DESC
            LIMIT 1);
    END IF;
    v_ignored := graphprune._record(
        p_run,
        CASE WHEN v_more THEN v_next ELSE v_pass END || '.attempt=1/' || CASE r.kind WHEN 'drain' THEN 1 ELSE 3 END,
        0, v_result -> 'counters', CASE WHEN v_more THEN 'running' ELSE 'done' END, v_result ->> 'error');
    RETURN v_result;
END
$$;
CALL graphprune._give_settings('_step', 'cached');

-- Call this after a step timed out, with the same arguments and its error. It backs off what that step took, so that
-- the rest can go on.
CREATE OR REPLACE FUNCTION graphprune._set_aside(
    p_run uuid, p_pass text, p_size integer, p_no_grace_since timestamptz, p_error text, p_skip_slow boolean
)
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._run_batch_for_caller(
        graph_id, p_pass, bank, p_size, p_no_grace_since, kind = 'worker', p_error, p_skip_slow)
    FROM graphprune._run
    WHERE id = p_run
$$;
