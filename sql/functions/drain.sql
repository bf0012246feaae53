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
    v_since timestamptz := CASE WHEN no_grace THEN pg_catalog.clock_timestamp() END;
    v_line graphprune._drain_turn[];
    v_turn graphprune._drain_turn;
    v_total graphprune.counters := ROW(0, 0, 0, 0, 0, true);
    v_errors text[] := '{}'::text[];
BEGIN
    IF (budget >= interval '0') IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'budget must be zero or more';
    END IF;

    v_line := ARRAY(
        SELECT ROW(name, NULL, NULL, 0, NULL, NULL)::graphprune._drain_turn
        FROM graphprune._select_graphs(CASE WHEN graph IS NOT NULL THEN ARRAY[graph] END) name
    );
    WHILE v_line <> '{}' LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        v_turn := graphprune._drain_step(v_line[1], bank, batch_size, v_since, v_deadline);
        v_line := v_line[2:];

        IF v_turn.next_pass IS NOT NULL THEN
            v_line := v_line || v_turn;
        ELSE
            v_total := graphprune._add_up(
                v_total, v_turn.counters, v_total.queues_drained AND (v_turn.counters).queues_drained);
            v_errors := pg_catalog.array_remove(v_errors || (v_turn.graph || ': ' || v_turn.error), NULL);
        END IF;
    END LOOP;
    COMMIT;

    IF v_errors <> '{}' THEN
        RAISE EXCEPTION 'drain failed in %', pg_catalog.array_to_string(v_errors, '; ')
            USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'All other work was committed.';
    END IF;
    IF NOT v_total.queues_drained AND pg_catalog.clock_timestamp() >= v_deadline THEN
        RAISE NOTICE 'the budget of % is spent; the rest stays queued', budget;
    END IF;
    SELECT (v_total).*
    INTO entities_examined, orphan_entities_pruned, stale_cooccurrences_pruned,
        relink_units_processed, relink_links_added, queues_drained;
END
$$;

COMMENT ON PROCEDURE graphprune.drain IS
    'Collects what is due in one graph or all, committing each batch, until the budget is spent.';

-- One batch for one graph, and its record. A failure ends that graph's turns, and no other's.
-- The first step only finds out what is due, so an idle graph writes no history.
CREATE OR REPLACE FUNCTION graphprune._drain_step(
    t graphprune._drain_turn, p_bank text, p_size integer, p_no_grace_since timestamptz, p_deadline timestamptz
)
RETURNS graphprune._drain_turn
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_pass text := CASE WHEN clock_timestamp() < p_deadline THEN t.next_pass END;
    v_stage text := coalesce(nullif(t.next_pass, 'triage'), 'prune') || '.attempt=1/1';
    v_batch graphprune._outcome;
    v_drained boolean := false;
    v_hint text;
BEGIN
    t.next_pass := NULL;
    BEGIN
        v_batch := graphprune._batch(t.graph, v_pass, p_bank, p_size, p_no_grace_since);
        v_drained := v_batch.due_passes = '{}';
        t.error := coalesce(t.error, v_batch.error);
        -- After a round that claimed nothing, the graph is paused or others hold all that is due.
        t.idle_batches := CASE WHEN v_batch.claimed OR v_pass IS NULL THEN 0 ELSE t.idle_batches + 1 END;
        t.next_pass := CASE WHEN clock_timestamp() < p_deadline AND t.idle_batches < 3 THEN v_batch.next_pass END;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
        v_batch := graphprune._no_outcome();
        t.error := concat_ws('; ', graphprune._error_text(SQLSTATE, SQLERRM), nullif(v_hint, ''));
    END;
    t.counters := graphprune._add_up(t.counters, v_batch, v_drained);

    IF t.run IS NULL AND (t.next_pass IS NOT NULL OR t.error IS NOT NULL) THEN
        t.run := graphprune._start_run(t.graph, p_bank, 'drain', v_stage);
    END IF;
    PERFORM graphprune._report(
        t.run, coalesce(replace(t.next_pass, 'triage', 'prune') || '.attempt=1/1', v_stage), 0,
        to_jsonb(t.counters), CASE WHEN t.next_pass IS NULL THEN 'done' ELSE 'running' END, t.error);
    RETURN t;
END
$$;
