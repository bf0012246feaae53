-- Whose turn it is. A turn is one worker's run on one bank, or, with a NULL bank, on a graph's triage lane.

-- Starts a run on the bank that has waited longest, in the graph that has. With nothing due it
-- returns no row and writes nothing.
CREATE OR REPLACE FUNCTION graphprune._next_turn(p_graphs text[])
RETURNS TABLE (run bigint, graph text, bank text, size_limit integer)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    v_due record;
BEGIN
    FOR v_due IN
        SELECT due.graph_id, due.bank, g.schema_name
        FROM (
            SELECT DISTINCT graph_id, CASE WHEN lane <> 'triage' THEN bank COLLATE "default" END AS bank
            FROM graphprune._heads(0, 2147483647)
            WHERE due_at <= (SELECT clock_timestamp())
        ) due
        JOIN graphprune.graphs g ON g.id = due.graph_id
        LEFT JOIN graphprune._turns t ON t.graph_id = due.graph_id AND ARRAY[t.bank] = ARRAY[due.bank]
        WHERE NOT g.paused
          AND (p_graphs IS NULL OR g.schema_name = ANY (p_graphs))
          AND (t.not_before > clock_timestamp()) IS NOT TRUE
        ORDER BY max(t.served_at) OVER (PARTITION BY due.graph_id) NULLS FIRST, t.served_at NULLS FIRST
    LOOP
        CONTINUE WHEN NOT graphprune._turn_is_free(v_due.graph_id, v_due.bank);

        INSERT INTO graphprune._turns AS t (graph_id, bank, served_at)
        VALUES (v_due.graph_id, v_due.bank, clock_timestamp())
        ON CONFLICT ON CONSTRAINT one_turn_a_bank DO UPDATE SET served_at = excluded.served_at
        RETURNING t.size_limit INTO size_limit;

        graph := v_due.schema_name;
        bank := v_due.bank;
        run := graphprune._start_run(v_due.schema_name, v_due.bank, 'worker', 'prune.queued');
        RETURN NEXT;
        RETURN;
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._turn_is_free(p_graph_id integer, p_bank text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- Lock, then look: another worker may be starting this very turn.
    IF NOT pg_try_advisory_xact_lock(hashtextextended('graphprune turn ' || quote_nullable(p_bank), p_graph_id)) THEN
        RETURN false;
    END IF;

    UPDATE graphprune._runs
    SET state = 'failed', finished_at = heard_at, error = graphprune._lost_error()
    WHERE id IN (
        SELECT id
        FROM graphprune._runs
        WHERE graph_id = p_graph_id AND state = 'running' AND kind = 'worker' AND heard_at < graphprune._lost_before()
        FOR UPDATE SKIP LOCKED
    );

    RETURN NOT EXISTS (
        SELECT FROM graphprune._runs
        WHERE graph_id = p_graph_id AND state = 'running' AND kind = 'worker' AND bank IS NOT DISTINCT FROM p_bank
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune._lost_error()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'its process stopped reporting: it died, froze or lost the database'
$$;

-- _report, for a worker's last word on a turn.
CREATE OR REPLACE FUNCTION graphprune._end_turn(
    p_run bigint, p_stage text, p_stage_seconds double precision, p_counters jsonb, p_state text, p_error text,
    p_claimed boolean, p_size_limit integer
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT graphprune._report(p_run, p_stage, p_stage_seconds, p_counters, p_state, p_error) THEN
        RETURN;
    END IF;

    -- A turn that could claim nothing must not be taken again at once: someone else holds its rows.
    UPDATE graphprune._turns t
    SET failures = CASE p_state WHEN 'failed' THEN t.failures + 1 ELSE 0 END,
        size_limit = p_size_limit,
        not_before = CASE
            WHEN p_state = 'failed' OR NOT p_claimed
            THEN clock_timestamp() + graphprune._backoff(t.failures, '1 second', '15 seconds')
            ELSE '-infinity'
        END
    FROM graphprune._runs r
    WHERE r.id = p_run AND t.graph_id = r.graph_id AND t.bank IS NOT DISTINCT FROM r.bank;

    -- Every write brings a short triage turn. Those would push all else out of the history.
    DELETE FROM graphprune._runs
    WHERE id = p_run
      AND state = 'done'
      AND (NOT p_claimed OR bank IS NULL AND finished_at - started_at < interval '0.5 seconds');
END
$$;
