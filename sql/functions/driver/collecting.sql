-- What Python's `run` and `worker` call, beside the steps in runs/steps.sql.

-- The graphs, among p_names or among all, that have due rows or work for the last look. This writes nothing, so an
-- idle worker can ask often.
CREATE OR REPLACE FUNCTION graphprune._graphs_with_work(p_names text[])
RETURNS SETOF text
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    WITH busy AS (
        SELECT h.graph_id
        FROM graphprune._oldest_rows(NULL) h, graphprune._stored_graph(h.graph_id) g
        -- A worker screens young rows at once, without waiting for their grace.
        WHERE graphprune._state_if_sound(g) IN ('on', 'held')
          AND graphprune._due_at(nullif(h.state, 'young'), h.counted_from, g.grace, g.reloaded_at) <= v_now
        UNION
        SELECT * FROM graphprune._graphs_awaiting_last_look(NULL)
    )
    SELECT located.name
    FROM busy, graphprune._locate(graphprune._stored_graph(busy.graph_id)) located
    WHERE p_names IS NULL OR located.name = ANY (p_names);
END
$$;
CALL graphprune._give_settings('_graphs_with_work', 'by index');

-- Starts a run on the graph's next bank after p_after, and returns that bank. A NULL bank stands for the turn that
-- screens new rows and takes the last look; p_sort_first puts it before the banks. Returns no row if all that is
-- due is taken by other workers, or is in p_resting.
--
-- A turn's record in _run is its lease. That only spares workers from competing: two batches on one bank are safe.
CREATE OR REPLACE FUNCTION graphprune._take_turn(
    p_run uuid, p_graph text, p_after text, p_sort_first boolean, p_resting text[]
)
RETURNS TABLE (bank text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_if_any(p_graph);
    s graphprune._scope := graphprune._scope_of(g, NULL, 1, NULL, p_turn => true);
    v_is_on boolean := g.id IS NOT NULL AND graphprune._state_if_sound(g) = 'on';
    v_banks text[] := '{}'::text[];
    v_is_free boolean;
BEGIN
    IF v_is_on THEN
        v_banks := graphprune._hook_next_banks(g, p_after, 16 + cardinality(p_resting));
    END IF;
    IF v_is_on AND s.due <> '{}' OR g.id IN (SELECT graphprune._graphs_awaiting_last_look(g.id)) THEN
        v_banks := CASE WHEN p_sort_first THEN NULL::text || v_banks ELSE v_banks || NULL::text END;
    END IF;

    FOREACH bank IN ARRAY v_banks LOOP
        CONTINUE WHEN array_position(p_resting, bank) > 0;
        -- Another worker may be starting this very turn, and its record would not be visible yet.
        v_is_free := pg_try_advisory_xact_lock(
            hashtextextended(quote_nullable(bank), graphprune._graph_lock(g.id, 'batch')));
        -- A lost worker's turn is ended here.
        UPDATE graphprune._run
        SET state = 'failed', finished_at = heard_at, error = graphprune._lost_error()
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._run
            WHERE graph_id = g.id AND state = 'running' AND kind = 'worker' AND heard_at < graphprune._lost_before()
            FOR UPDATE SKIP LOCKED
        ));
        -- A sweep can find more than one worker can delete, so others may join in while entities are due.
        IF g.sweep IS NOT NULL AND graphprune._is_due(s, 'entity') OR v_is_free AND NOT EXISTS (
            SELECT FROM graphprune._run r
            WHERE graph_id = g.id AND state = 'running' AND kind = 'worker'
              AND r.bank IS NOT DISTINCT FROM _take_turn.bank
        ) THEN
            PERFORM graphprune._announce('worker', p_graph, bank, p_run, 'prune.queued');
            RETURN NEXT;
            RETURN;
        END IF;
    END LOOP;
END
$$;
CALL graphprune._give_settings('_take_turn', 'by index');

-- Looks for graphs whose tables changed unseen. A restore fires no trigger, so without this nothing would ever be
-- due after one. Each call looks at a few graphs after p_after, and gives a row for each. `next` says where to go on,
-- and is NULL after the last graph. `state` is NULL if the graph is not among p_names, or if there was no telling.
--
-- A fault need not change a graph's own tables, and finding one is costly. So that is done only for the names in
-- p_doubted.
CREATE OR REPLACE FUNCTION graphprune._patrol_graphs(p_names text[], p_after uuid, p_doubted text[])
RETURNS TABLE (name text, state text, next uuid)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '100 ms'
AS $$
DECLARE
    -- A check takes 0.2 ms, and a worker calls this every second. So the checks cost at most 60 ms a minute.
    c_graphs CONSTANT integer := 5;
    g graphprune._attached;
    v_seen integer := 0;
BEGIN
    FOR g IN
        SELECT * FROM graphprune._attached
        WHERE id > coalesce(p_after, '00000000-0000-0000-0000-000000000000')
        ORDER BY id
        LIMIT c_graphs
    LOOP
        v_seen := v_seen + 1;
        next := CASE v_seen WHEN c_graphs THEN g.id END;
        name := CASE WHEN p_names IS NULL THEN g.name ELSE (graphprune._locate(g)).name END;
        BEGIN
            IF name <> ALL (p_names) THEN
                state := NULL;
            ELSIF name <> ALL (p_doubted) AND graphprune._is_still_verified(g, p_in_full => false) THEN
                state := graphprune._state_if_sound(g);
            ELSE
                PERFORM graphprune._run_batch_for_caller(g.id, NULL, NULL, 1);
                state := graphprune._state_if_sound(graphprune._stored_graph(g.id));
            END IF;
        EXCEPTION
            WHEN lock_not_available THEN
                state := NULL;
            -- The view `problems` says what is wrong, and so does any run that the graph needs.
            WHEN object_not_in_prerequisite_state THEN
                state := 'stopped';
            WHEN OTHERS THEN
                state := NULL;
        END;
        RETURN NEXT;
    END LOOP;
END
$$;
