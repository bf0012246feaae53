CREATE OR REPLACE FUNCTION graphprune.attach(graph text, patience interval DEFAULT '30 seconds')
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_id integer;
    v_tables regclass[];
    v_ddl text;
BEGIN
    PERFORM graphprune._refuse_unattachable(graph);

    v_id := (graphprune._find_graph(graph)).id;
    v_tables := ARRAY(SELECT DISTINCT host_table FROM graphprune._missing_triggers(graph, v_id) ORDER BY 1);
    IF v_tables = '{}' THEN
        RETURN false;
    END IF;
    PERFORM graphprune._lock_tables(v_tables, 'SHARE ROW EXCLUSIVE', patience);

    -- A graph whose tables were made anew keeps its settings.
    UPDATE graphprune._graphs
    SET entities = graphprune._table(graph, 'entities'), attached_as = graph
    WHERE id = (SELECT id FROM graphprune._find_graph(graph))
    RETURNING id INTO v_id;
    IF NOT FOUND THEN
        INSERT INTO graphprune._graphs (entities, attached_as)
        VALUES (graphprune._table(graph, 'entities'), graph)
        RETURNING id INTO v_id;
    END IF;

    FOR v_ddl IN SELECT ddl FROM graphprune._missing_triggers(graph, v_id) LOOP
        EXECUTE v_ddl;
    END LOOP;

    -- Whatever was deleted while a trigger was missing left no trace.
    PERFORM graphprune._queue_rescan(v_id);
    PERFORM graphprune._enter(graph);
    PERFORM graphprune._adopt_backlog(graph, v_id);
    RETURN true;
END
$$;

COMMENT ON FUNCTION graphprune.attach IS
    'Adds or repairs the triggers on a schema''s tables and, if any was missing, starts a rescan and returns true.';

CREATE OR REPLACE FUNCTION graphprune._refuse_unattachable(p_schema text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_table regclass;
BEGIN
    PERFORM graphprune._refuse_old_snapshot();
    PERFORM graphprune._refuse_faults(p_schema);

    SELECT host_table INTO v_table
    FROM graphprune._missing_triggers(p_schema, NULL)
    JOIN pg_class c ON c.oid = host_table
    WHERE NOT pg_has_role(c.relowner, 'USAGE');
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I does not own %s', current_user, v_table),
            HINT = 'connect as the table''s owner';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._schemas_with_tables()
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT n.nspname::text
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname IN ('entities', 'unit_entities', 'entity_cooccurrences')
      AND c.relkind IN ('r', 'p')
      AND c.relpersistence <> 't'
    GROUP BY n.nspname
    HAVING count(*) = 3
    ORDER BY n.nspname
$$;
