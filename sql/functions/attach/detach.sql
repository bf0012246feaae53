-- Detaching a graph, and making sure that removing graphprune takes nothing else with it.

-- Drops a graph's triggers or, with NULL, all that are left of ours. Their tables stay locked until commit.
CREATE OR REPLACE FUNCTION graphprune._drop_triggers(p_graph_id uuid, p_patience interval DEFAULT '30 seconds')
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_tables regclass[];
    v_functions oid[];
    v_trigger record;
BEGIN
    PERFORM graphprune._lock_for_change(p_graph_id);
    -- Once its triggers are gone, the graph's tables can be found only by name, so today's names are stored.
    UPDATE graphprune._attached g
    SET (name, schema_name, table_name, refs) = (
        SELECT name, schema_name, table_name, refs FROM graphprune._describe(g)
    )
    WHERE g.id = p_graph_id;

    SELECT array_agg(DISTINCT t.host_table) INTO v_tables
    FROM graphprune._our_triggers() t
    -- Citus refuses a lock on a shard.
    WHERE (t.graph_id = p_graph_id::text OR p_graph_id IS NULL) AND NOT graphprune._is_shard(t.host_table);
    IF v_tables IS NULL THEN
        RETURN;
    END IF;
    PERFORM graphprune._lock_tables(v_tables, v_tables, p_patience);
    v_functions := ARRAY(SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY (v_tables::oid[]));

    -- Citus copies a trigger to each shard under a longer name, and TimescaleDB to each chunk, which is a newer table.
    -- Dropping the original drops its copies, and may fail if one is missing. So in this order the original is first.
    FOR v_trigger IN
        SELECT * FROM graphprune._our_triggers() t
        WHERE t.graph_id = p_graph_id::text OR p_graph_id IS NULL
        ORDER BY t.name, t.host_table
    LOOP
        IF EXISTS (SELECT FROM pg_trigger WHERE oid = v_trigger.id) THEN
            EXECUTE format('DROP TRIGGER %I ON %s', v_trigger.name, v_trigger.host_table::regclass);
        END IF;
    END LOOP;
    PERFORM graphprune._drop_if_unused(v_functions);
END
$$;

-- Erases all that we hold of a graph. Says how many saved entities that was, whether a rescan was unfinished, and how
-- many candidates were still queued.
CREATE OR REPLACE FUNCTION graphprune._forget(p_graph_id uuid, OUT erased bigint, OUT rescan boolean, OUT queued bigint)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- The graph goes first, so that erasing its saved rows lists no file.
    DELETE FROM graphprune._attached WHERE id = p_graph_id;
    DELETE FROM graphprune_private._saved_rows WHERE graph_id = p_graph_id AND part = 'entity';
    GET DIAGNOSTICS erased = ROW_COUNT;

    rescan := EXISTS (
        SELECT FROM graphprune._queued
        WHERE graph_id = p_graph_id AND kind IN ('rescan', 'gap') AND reason NOT IN ('swept', 'new_partition'));
    WITH gone AS (DELETE FROM graphprune._queued WHERE graph_id = p_graph_id RETURNING kind, size)
    SELECT coalesce(sum(size), 0) INTO queued FROM gone WHERE kind NOT IN ('rescan', 'gap');

    -- A row that this graph saved may be waiting for an entity of another, and still needs its layout.
    DELETE FROM graphprune_private._layouts
    WHERE graph_id = p_graph_id
      AND id NOT IN (SELECT layout_id FROM graphprune_private._saved_rows WHERE part = 'owned');
    DELETE FROM graphprune_private._layout_changes WHERE layout_id NOT IN (SELECT id FROM graphprune_private._layouts);
    DELETE FROM graphprune_private._wanted WHERE p_graph_id IN (graph_id, root_graph_id);
    DELETE FROM graphprune_private._reused_keys WHERE graph_id = p_graph_id;
    DELETE FROM graphprune_private._outbox WHERE graph_id = p_graph_id;
    DELETE FROM graphprune_private._former_outboxes WHERE graph_id = p_graph_id;
    DELETE FROM graphprune_private._notices WHERE graph_id = p_graph_id;
    DELETE FROM graphprune._rounds WHERE graph_id = p_graph_id;
    DELETE FROM graphprune._recent_deletes WHERE graph_id = p_graph_id;
    DELETE FROM graphprune._returns WHERE graph_id = p_graph_id;
    DELETE FROM graphprune._run WHERE graph_id = p_graph_id;
END
$$;

-- Uninstalling drops our schemas with CASCADE, so it is refused while anyone else's object would go with them.
CREATE OR REPLACE FUNCTION graphprune._refuse_dependents()
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_ours CONSTANT text[] := ARRAY['graphprune', 'graphprune_private'];
    v_object text;
BEGIN
    SELECT pg_describe_object(d.classid, d.objid, 0) INTO v_object
    FROM pg_depend d
    LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
    WHERE d.deptype = 'n'
      AND (pg_identify_object(d.refclassid, d.refobjid, 0)).schema = ANY (c_ours)
      AND coalesce(
            (pg_identify_object('pg_class'::regclass, r.ev_class, 0)).schema,
            (pg_identify_object(d.classid, d.objid, 0)).schema) <> ALL (c_ours)
    UNION ALL
    SELECT 'table ' || oid::regclass
    FROM pg_class
    WHERE relnamespace::regnamespace::text = ANY (c_ours) AND relkind IN ('r', 'p', 'm') AND left(relname, 1) <> '_';
    IF FOUND THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = format('%s would be dropped with the schema graphprune', v_object),
            HINT = 'move or drop it first';
    END IF;
END
$$;
