-- Collecting with no client: for pg_cron, or a psql prompt.

-- A procedure that commits can have no SET clause, so every name here is qualified.
CREATE OR REPLACE PROCEDURE graphprune.drain(
    graph text DEFAULT NULL,
    bank text DEFAULT NULL,
    budget interval DEFAULT '240 seconds',
    batch_size integer DEFAULT 1000,
    no_grace boolean DEFAULT false,
    INOUT entities_examined bigint DEFAULT NULL,
    INOUT orphan_entities_pruned bigint DEFAULT NULL,
    INOUT stale_cooccurrences_pruned bigint DEFAULT NULL,
    INOUT relink_units_processed bigint DEFAULT NULL,
    INOUT relink_links_added bigint DEFAULT NULL,
    INOUT queues_drained boolean DEFAULT NULL
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_deadline timestamptz := pg_catalog.clock_timestamp() + budget;
    v_since timestamptz := CASE WHEN no_grace THEN graphprune._waive_grace_from() END;
    -- Graphs take turns, a batch each. A turn is what _drain_step last returned for the graph, and what it is given
    -- next.
    v_line jsonb[] := ARRAY[pg_catalog.jsonb_build_object('graph', graph)];
    v_slow_line jsonb[] := '{}'::jsonb[];
    v_turn jsonb;
    v_total jsonb;
    v_errors text[] := '{}'::text[];
BEGIN
    IF (budget >= interval '0') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'budget must be zero or more';
    ELSIF graph IS NULL THEN
        v_line := ARRAY(SELECT pg_catalog.jsonb_build_object('graph', name) FROM graphprune._select_graphs(NULL) name);
    END IF;

    queues_drained := true;
    WHILE v_line <> '{}' LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        v_turn := graphprune._drain_step(v_line[1], bank, batch_size, v_since, v_deadline);
        v_line := v_line[2:];

        IF (v_turn -> 'timed_out')::boolean THEN
            -- The timeout fires only once, so nothing would bound any further batch.
            COMMIT;
            RAISE query_canceled USING
                MESSAGE = pg_catalog.format('drain stopped in %s: %s', v_turn ->> 'graph', v_turn ->> 'error'),
                HINT = 'Earlier batches were committed. The next call does all other work before it tries these rows.';
        ELSIF (v_turn -> 'more')::boolean THEN
            v_line := v_line || v_turn;
        ELSE
            v_total := coalesce(graphprune._add_counters(v_total, v_turn -> 'counters'), v_total);
            queues_drained := queues_drained AND (v_turn -> 'due' = '[]') IS TRUE;
            v_errors := pg_catalog.array_remove(
                v_errors || ((v_turn ->> 'graph') || ': ' || (v_turn ->> 'error')), NULL
            );
            IF (v_turn -> 'skipped_slow')::boolean THEN
                v_slow_line := v_slow_line
                    || pg_catalog.jsonb_build_object('graph', v_turn -> 'graph', 'size', 1, 'skip_slow', false);
            END IF;
        END IF;

        -- Rows whose batch once timed out may use up this call too. So they come after all other work of all
        -- graphs, and one at a time, which shows the row that is to blame.
        IF v_line = '{}' THEN
            v_line := v_slow_line;
            v_slow_line := '{}'::jsonb[];
        END IF;
    END LOOP;
    IF v_errors <> '{}' THEN
        COMMIT;
        RAISE EXCEPTION 'drain failed in %', pg_catalog.array_to_string(v_errors, '; ')
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'All other work was committed.';
    END IF;
    IF NOT queues_drained AND pg_catalog.clock_timestamp() >= v_deadline THEN
        RAISE NOTICE 'the budget of % is spent; the rest stays queued', budget;
    END IF;
    SELECT * FROM pg_catalog.jsonb_populate_record(ROW(0, 0, 0, 0, 0, queues_drained)::graphprune.counters, v_total)
    INTO entities_examined, orphan_entities_pruned, stale_cooccurrences_pruned,
        relink_units_processed, relink_links_added, queues_drained;
END
$$;

COMMENT ON PROCEDURE graphprune.drain IS
    'Collects what is due in one graph or all, committing each batch, until the budget is spent.';

-- One step of one graph. An error ends that graph's turns and no other's. To what _step returns, this adds:
--
--   timed_out      the caller's statement_timeout ended the batch, whose rows have been set aside
--   skipped_slow   the graph's turns are over, but for rows that were set aside earlier
CREATE OR REPLACE FUNCTION graphprune._drain_step(
    p_turn jsonb, p_bank text, p_size integer, p_no_grace_since timestamptz, p_deadline timestamptz
)
RETURNS jsonb
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_began timestamptz := clock_timestamp();
    v_timeout interval := nullif(current_setting('statement_timeout'), '0')::interval;
    v_run uuid := coalesce((p_turn ->> 'run')::uuid, gen_random_uuid());
    v_size integer := coalesce((p_turn ->> 'size')::integer, p_size);
    v_skip_slow boolean := coalesce((p_turn ->> 'skip_slow')::boolean, v_timeout IS NOT NULL);
    v_pass text := coalesce(p_turn ->> 'pass', 'prune');
    v_stage text := v_pass || '.attempt=1/1';
    v_timed_out boolean := false;
    v_hint text;
    v_error text;
BEGIN
    IF NOT p_turn ? 'run' THEN
        p_turn := p_turn || jsonb_build_object('run', v_run, 'skip_slow', v_skip_slow);
        PERFORM graphprune._announce('drain', p_turn ->> 'graph', p_bank, v_run, v_stage);
    END IF;

    BEGIN
        p_turn := p_turn || graphprune._step(
            v_run, v_size, p_no_grace_since, extract(epoch FROM p_deadline - clock_timestamp())::float8, p_turn);
        IF v_skip_slow AND NOT (p_turn -> 'more')::boolean THEN
            p_turn := p_turn || jsonb_build_object(
                'skipped_slow', graphprune._has_slow_rows((p_turn ->> 'graph_id')::uuid));
        END IF;
        RETURN p_turn;
    EXCEPTION
        WHEN query_canceled THEN
            -- The timeout covers the whole call, so it may have met a batch that had only just begun. That batch is
            -- not to blame. Nor is one that someone cancelled in a session with no timeout.
            IF v_timeout IS NULL OR clock_timestamp() - v_began < least(v_timeout / 4, interval '1 second') THEN
                RAISE;
            END IF;
            v_timed_out := true;
            v_error := graphprune._error_text(SQLSTATE, SQLERRM);
            PERFORM graphprune._set_aside(v_run, v_pass, v_size, p_no_grace_since, v_error, v_skip_slow);
        WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
            v_error := concat_ws('; ', graphprune._error_text(SQLSTATE, SQLERRM), nullif(v_hint, ''));
    END;
    PERFORM graphprune._record(v_run, v_stage, 0, coalesce(p_turn -> 'counters', '{}'), 'failed', v_error);
    RETURN p_turn || jsonb_build_object('more', false, 'error', v_error, 'timed_out', v_timed_out);
END
$$;
