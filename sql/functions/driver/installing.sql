-- What `install`, `attach` and sql/install.sql call, once the routines are loaded.

-- Gives one graph the triggers of this version. The outcome is one of:
--   sound      it had them
--   repaired   it has them now
--   broken     its tables do not fit, as `problems` says, and an upgrade goes on without it
--   blocked    a lock or a right was lacking, so its old triggers must go on working
CREATE OR REPLACE FUNCTION graphprune._try_to_repair(
    p_graph text, p_patience interval, OUT outcome text, OUT error text
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_hint text;
BEGIN
    outcome := CASE WHEN graphprune._repair(p_graph, p_patience) THEN 'repaired' ELSE 'sound' END;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
    -- 55000 is object_not_in_prerequisite_state. By name, it would also match lock_not_available.
    outcome := CASE SQLSTATE WHEN '55000' THEN 'broken' ELSE 'blocked' END;
    error := concat_ws('; ', SQLERRM, nullif(v_hint, ''));
END
$$;

-- The repair step in one transaction. Returns whether the install can be finished.
CREATE OR REPLACE FUNCTION graphprune._repair_every_graph()
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Writers of the graphs before this one wait meanwhile, so this is shorter than the command's 30 seconds.
    c_patience CONSTANT interval := interval '5 seconds';
    v_can_finish boolean := true;
    v_graph text;
    v_repair record;
BEGIN
    PERFORM graphprune._refuse_old_snapshot();
    FOR v_graph IN SELECT graphprune._select_graphs(NULL) LOOP
        SELECT * INTO v_repair FROM graphprune._try_to_repair(v_graph, c_patience);
        IF v_repair.error IS NULL THEN
            WHILE graphprune._hook_adopt(v_graph) LOOP
            END LOOP;
        ELSE
            RAISE WARNING 'graph % was not repaired: %', quote_literal(v_graph), v_repair.error
                USING HINT = 'see graphprune.problems; then run this script again, or graphprune install';
        END IF;
        v_can_finish := v_can_finish AND v_repair.outcome <> 'blocked';
    END LOOP;
    RETURN v_can_finish;
END
$$;

-- What `install` and `attach` report of a graph.
CREATE OR REPLACE FUNCTION graphprune._install_report(p_graph text)
RETURNS jsonb
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_build_object(
        'graph', g.name, 'kind', g.kind, 'grace_seconds', extract(epoch FROM g.grace),
        'undo_window_seconds', extract(epoch FROM g.undo_window), 'collect_never_used', g.collect_never_used,
        'rescanning', EXISTS (SELECT FROM graphprune._rescans WHERE graph_id = g.id AND reason <> 'swept'),
        'took_over_hindsight', graphprune._hook_takes_over(g),
        'problems', ARRAY(SELECT to_jsonb(p) FROM graphprune._problems_of(g) p))
    FROM graphprune._graph_named(p_graph) g
$$;
