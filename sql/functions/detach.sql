CREATE OR REPLACE FUNCTION graphprune.detach(graph text, patience interval DEFAULT '30 seconds')
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '30 s'
AS $$
DECLARE
    v_id integer := (graphprune._graph(graph)).id;
    v_tables regclass[];
    v_ddl text[];
    v_backlog record;
    v_rest record;
BEGIN
    PERFORM graphprune._refuse_old_snapshot();
    PERFORM pg_advisory_xact_lock(graphprune._batch_lock(v_id));

    SELECT array_agg(DISTINCT t.tgrelid::regclass), array_agg(format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass))
    INTO v_tables, v_ddl
    FROM pg_trigger t
    JOIN pg_proc f ON f.oid = t.tgfoid
    WHERE f.pronamespace = 'graphprune'::regnamespace AND t.tgargs = graphprune._trigger_arguments(v_id);

    -- Most of the queue is emptied while writers can still go on.
    SELECT * INTO v_backlog FROM graphprune._empty_queue(v_id);
    IF v_tables IS NOT NULL THEN
        PERFORM graphprune._lock_tables(v_tables, 'ACCESS EXCLUSIVE', patience);
        EXECUTE array_to_string(v_ddl, ';');
    END IF;
    SELECT * INTO v_rest FROM graphprune._empty_queue(v_id);

    DELETE FROM graphprune._runs WHERE graph_id = v_id;
    DELETE FROM graphprune._turns WHERE graph_id = v_id;
    DELETE FROM graphprune._graphs WHERE id = v_id;

    PERFORM graphprune._enter(graph);
    PERFORM graphprune._hand_back(graph, v_backlog.entities || v_rest.entities, v_backlog.units || v_rest.units);
END
$$;

COMMENT ON FUNCTION graphprune.detach IS
    'Removes a graph''s triggers, queue, settings and history. Hindsight gets the backlog back. Host data stays.';

CREATE OR REPLACE FUNCTION graphprune._empty_queue(p_graph_id integer)
RETURNS TABLE (entities uuid[], units uuid[])
LANGUAGE sql
AS $$
    WITH gone AS (
        DELETE FROM graphprune._queue WHERE graph_id = p_graph_id RETURNING lane, kind, ids
    )
    SELECT
        ARRAY(SELECT DISTINCT unnest(ids) FROM gone WHERE lane <> 'relink' AND kind NOT LIKE 'scan%'),
        ARRAY(SELECT DISTINCT unnest(ids) FROM gone WHERE lane = 'relink')
$$;

-- Uninstalling drops the schema with CASCADE, which must take nothing of anyone else's.
CREATE OR REPLACE FUNCTION graphprune._refuse_dependents()
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_object text;
BEGIN
    SELECT pg_describe_object(d.classid, d.objid, 0) INTO v_object
    FROM pg_depend d
    LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
    WHERE d.deptype = 'n'
      AND (pg_identify_object(d.refclassid, d.refobjid, 0)).schema = 'graphprune'
      AND coalesce(
            (pg_identify_object('pg_class'::regclass, r.ev_class, 0)).schema,
            (pg_identify_object(d.classid, d.objid, 0)).schema) <> 'graphprune'
    UNION ALL
    SELECT 'table ' || oid::regclass
    FROM pg_class
    WHERE relnamespace = 'graphprune'::regnamespace AND relkind IN ('r', 'p', 'm') AND left(relname, 1) <> '_';
    IF FOUND THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('%s would be dropped with the schema graphprune', v_object),
            HINT = 'move or drop it first';
    END IF;
END
$$;
