-- Begins a run, or reports its stage. The caller chooses the id, so it need not know whether it was heard before.
CREATE OR REPLACE FUNCTION graphprune._announce(
    p_kind text, p_graph text, p_bank text, p_run uuid, p_stage text,
    p_stage_seconds double precision DEFAULT 0, p_counters jsonb DEFAULT '{}'
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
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
    -- Naming the key also keeps runs out of the table until a restore has brought that key back.
    INSERT INTO graphprune._run (id, graph_id, bank, kind, state, stage, stage_since, counters)
    VALUES (p_run, v_graph_id, p_bank, p_kind, 'running', p_stage, clock_timestamp(), p_counters)
    ON CONFLICT (id) DO NOTHING
    RETURNING number INTO v_number;

    IF v_number % 20 = 0 THEN
        PERFORM graphprune._trim_runs();
    END IF;
END
$$;
CALL graphprune._set_planner('_announce', 'cached');

-- Does nothing once the run has ended, or was taken over.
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

-- One batch of a run, and its record. This alone decides whether a run goes on: a caller passes back
-- what it was last given, for as long as `more` is true.
--
--   counters   the totals so far         pass   what the next step will do
--   error      of a failed candidate     due    the passes that have work left
--   claimed    whether anything was      idle   steps in a row that claimed nothing
CREATE OR REPLACE FUNCTION graphprune._step(
    p_run uuid, p_size integer, p_no_grace_since timestamptz, p_seconds_left double precision, p_so_far jsonb
)
RETURNS jsonb
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_deadline timestamptz := clock_timestamp() + make_interval(secs => p_seconds_left);
    v_pass text := coalesce(p_so_far ->> 'pass', 'prune');
    v_idle integer := coalesce((p_so_far ->> 'idle')::integer, 0);
    r graphprune._run := (SELECT run FROM graphprune._run run WHERE run.id = p_run);
    g graphprune._graph := (SELECT stored FROM graphprune._graph stored WHERE stored.id = r.graph_id);
    o graphprune._outcome;
    v_next text := v_pass;
    v_more boolean;
    v_result jsonb;
BEGIN
    IF r.state IS DISTINCT FROM 'running' THEN
        RETURN p_so_far || '{"more": false}';  -- its turn was taken over, or its graph detached
    END IF;

    -- In a step of its own, or a broken graph would roll it back.
    IF (CASE WHEN p_seconds_left > 0 THEN graphprune._expire(g) END) THEN
        o := graphprune._nothing_done();
        o.claimed := true;
        o.due_passes := ARRAY[v_pass];
    ELSE
        o := graphprune._run_batch(
            g.id, CASE WHEN p_seconds_left > 0 THEN v_pass END, r.bank, p_size, p_no_grace_since, r.kind = 'worker',
            p_skip_slow => (p_so_far -> 'skip_slow' = 'true') IS TRUE);
        v_idle := CASE WHEN o.claimed THEN 0 ELSE v_idle + 1 END;
        -- Passes take turns, so that neither starves.
        v_next := coalesce((array_remove(o.due_passes, v_pass))[1], v_pass);
    END IF;

    -- After a round that claimed nothing, the graph is paused or others hold all that is due.
    v_more := o.due_passes <> '{}' AND v_idle < 3 AND clock_timestamp() < v_deadline;
    v_result := jsonb_build_object(
        'counters', graphprune._add_counters(
            p_so_far -> 'counters', to_jsonb(o) - '{claimed, error, due_passes}'::text[]),
        'error', coalesce('a candidate failed and will be tried again: ' || o.error, p_so_far ->> 'error'),
        'claimed', o.claimed OR (p_so_far -> 'claimed' = 'true') IS TRUE,
        'pass', v_next, 'due', o.due_passes, 'idle', v_idle, 'more', v_more);

    IF NOT v_more AND graphprune._is_no_news(r, v_result) THEN
        DELETE FROM graphprune._run WHERE id = p_run;
    ELSE
        PERFORM graphprune._record(
            p_run,
            CASE WHEN v_more THEN v_next ELSE v_pass END
                || CASE r.kind WHEN 'drain' THEN '.attempt=1/1' ELSE '.attempt=1/3' END,
            0, v_result -> 'counters', CASE WHEN v_more THEN 'running' ELSE 'done' END, v_result ->> 'error');
    END IF;
    RETURN v_result;
END
$$;
CALL graphprune._set_planner('_step', 'cached');

CREATE OR REPLACE FUNCTION graphprune._set_slow_candidate_aside(
    p_run uuid, p_pass text, p_no_grace_since timestamptz, p_error text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._run_batch(graph_id, p_pass, bank, 1, p_no_grace_since, kind = 'worker', p_too_slow => p_error)
    FROM graphprune._run
    WHERE id = p_run;
END
$$;

-- It writes nothing. A paused graph is served only to erase what has expired.
CREATE OR REPLACE FUNCTION graphprune._graphs_with_work(p_names text[])
RETURNS SETOF text
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    WITH RECURSIVE oldest_saved AS (
        (SELECT graph_id, deleted_at FROM graphprune_private._saved ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT next.*
        FROM oldest_saved, LATERAL (
            SELECT graph_id, deleted_at
            FROM graphprune_private._saved
            WHERE graph_id > oldest_saved.graph_id
            ORDER BY 1, 2
            LIMIT 1
        ) next
    ), busy AS (
        SELECT h.graph_id
        FROM graphprune._oldest_rows() h, LATERAL (SELECT * FROM graphprune._graph WHERE id = h.graph_id OFFSET 0) g
        -- A worker looks at young rows at once.
        WHERE NOT g.paused
          AND graphprune._due_at(nullif(h.state, 'young'), h.counted_from, g.grace, g.reloaded_at) <= v_now
        UNION
        SELECT s.graph_id
        FROM oldest_saved s, LATERAL (SELECT * FROM graphprune._graph WHERE id = s.graph_id OFFSET 0) g
        WHERE s.deleted_at <= v_now - g.undo_window
    )
    SELECT located.name
    FROM busy, graphprune._locate((SELECT g FROM graphprune._graph g WHERE g.id = busy.graph_id)) located
    WHERE p_names IS NULL OR located.name = ANY (p_names);
END
$$;
CALL graphprune._set_planner('_graphs_with_work', 'by index');

-- Starts a run on the graph's next bank after p_after or, with no bank, on its unsorted rows. No row if
-- nothing is due that is free and not in p_resting.
CREATE OR REPLACE FUNCTION graphprune._take_turn(
    p_run uuid, p_graph text, p_after text, p_sort_first boolean, p_resting text[]
)
RETURNS TABLE (bank text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._graph := graphprune._graph_if_any(p_graph);
    s graphprune._scope := graphprune._scope_of(g, NULL, 1, NULL, p_turn => true);
    v_until timestamptz := clock_timestamp() - g.undo_window;
    v_banks text[] := '{}'::text[];
BEGIN
    IF g.kind = 'schema' AND NOT g.paused AND NOT s.on_hold THEN
        v_banks := graphprune._next_banks(s, p_after, 16 + cardinality(p_resting));
    END IF;
    IF s.due <> '{}' AND NOT g.paused OR EXISTS (SELECT FROM graphprune._expired(g.id, v_until)) THEN
        v_banks := CASE WHEN p_sort_first THEN NULL::text || v_banks ELSE v_banks || NULL::text END;
    END IF;

    FOREACH bank IN ARRAY v_banks LOOP
        IF array_position(p_resting, bank) IS NULL AND graphprune._turn_is_free(g.id, bank) THEN
            PERFORM graphprune._announce('worker', p_graph, bank, p_run, 'prune.queued');
            RETURN NEXT;
            RETURN;
        END IF;
    END LOOP;
END
$$;
CALL graphprune._set_planner('_take_turn', 'by index');

-- A restore fires no trigger, so nothing would ever be due after one. Each call looks at the next ten
-- graphs, and returns where to go on: NULL after the last.
CREATE OR REPLACE FUNCTION graphprune._patrol(p_names text[], p_after uuid)
RETURNS uuid
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '100 ms'
AS $$
DECLARE
    g graphprune._graph;
    v_seen integer := 0;
BEGIN
    FOR g IN
        SELECT * FROM graphprune._graph
        WHERE id > coalesce(p_after, '00000000-0000-0000-0000-000000000000')
        ORDER BY id
        LIMIT 10
    LOOP
        v_seen := v_seen + 1;
        BEGIN
            IF (p_names IS NULL OR (graphprune._locate(g)).name = ANY (p_names))
                AND NOT graphprune._is_unchanged(g)
            THEN
                PERFORM graphprune._run_batch(g.id, NULL, NULL, 1);
            END IF;
        EXCEPTION WHEN OTHERS THEN
            NULL;  -- `problems` says what is wrong, and so does any run that the graph needs
        END;
    END LOOP;
    RETURN CASE v_seen WHEN 10 THEN g.id END;
END
$$;
