-- One batch of any pass. Every way of collecting comes through here, so these checks always run.
--
-- The planner settings pin the plans in host_rows.sql. With row_security off, a policy that would
-- hide a row is an error instead. Nothing here waits for a row, but a host's trigger might.
CREATE OR REPLACE FUNCTION graphprune._batch(
    p_graph text, p_pass text, p_bank text, p_size integer,
    p_no_grace_since timestamptz DEFAULT NULL, p_turn boolean DEFAULT false
)
RETURNS graphprune._outcome
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '100 ms'
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET enable_incremental_sort = off
SET enable_memoize = off
SET max_parallel_workers_per_gather = 0
SET jit = off
SET work_mem = '64 MB'
AS $$
DECLARE
    g graphprune._graphs := graphprune._graph(p_graph);
    s graphprune._scope;
    v_outcome graphprune._outcome := graphprune._no_outcome();
BEGIN
    IF (p_size BETWEEN 1 AND 1000000) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'batch_size must be from 1 to 1000000';
    END IF;
    PERFORM graphprune._refuse_old_snapshot();

    IF graphprune._may_collect(g.id) THEN
        PERFORM graphprune._enter(p_graph);
        PERFORM graphprune._lock_and_check(p_graph);
        s := graphprune._scope_of(g, p_graph, p_bank, p_size, p_no_grace_since, p_turn);
        CASE p_pass
            WHEN 'triage' THEN v_outcome := graphprune._triage(s);
            WHEN 'prune' THEN v_outcome := graphprune._prune(s);
            WHEN 'relink' THEN v_outcome := graphprune._relink(g, s);
            ELSE NULL;  -- only report what is due
        END CASE;
    END IF;

    s := graphprune._scope_of(g, p_graph, p_bank, p_size, p_no_grace_since, p_turn);
    v_outcome.due_passes := ARRAY(SELECT DISTINCT lane FROM graphprune._due_lanes(s));

    -- Passes take turns, so that none starves.
    v_outcome.next_pass := coalesce(
        (SELECT min(pass) FROM unnest(v_outcome.due_passes) pass WHERE pass > p_pass),
        (SELECT min(pass) FROM unnest(v_outcome.due_passes) pass));
    RETURN v_outcome;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._lock_and_check(p_schema text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- Lock first: from then on, no key or index can come or go before the batch ends.
    BEGIN
        LOCK entities, unit_entities, entity_cooccurrences IN ROW EXCLUSIVE MODE NOWAIT;
        IF graphprune._table(p_schema, 'memory_links') IS NOT NULL THEN
            LOCK memory_links IN ROW EXCLUSIVE MODE NOWAIT;
        END IF;
    EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
        PERFORM graphprune._refuse_faults(p_schema);
        RAISE;
    END;
    PERFORM graphprune._refuse_faults(p_schema, p_with_columns => false);

    IF current_setting('session_replication_role') = 'replica' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'foreign keys and triggers are disabled in this session',
            HINT = 'RESET session_replication_role';
    END IF;

    -- A host's deferred check must fail here, where its row can be isolated, and not at commit.
    SET CONSTRAINTS ALL IMMEDIATE;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._no_outcome()
RETURNS graphprune._outcome
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ROW(0, 0, 0, 0, 0, false, NULL, '{}', NULL)::graphprune._outcome
$$;

-- p_more is a graphprune.counters or a graphprune._outcome.
CREATE OR REPLACE FUNCTION graphprune._add_up(p_total graphprune.counters, p_more anyelement, p_drained boolean)
RETURNS graphprune.counters
LANGUAGE sql IMMUTABLE
AS $$
    SELECT
        coalesce(p_total.entities_examined, 0) + p_more.entities_examined,
        coalesce(p_total.orphan_entities_pruned, 0) + p_more.orphan_entities_pruned,
        coalesce(p_total.stale_cooccurrences_pruned, 0) + p_more.stale_cooccurrences_pruned,
        coalesce(p_total.relink_units_processed, 0) + p_more.relink_units_processed,
        coalesce(p_total.relink_links_added, 0) + p_more.relink_links_added,
        p_drained
$$;
