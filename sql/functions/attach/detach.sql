-- Detaching a graph, and making sure that removing graphprune takes nothing else with it.
--
-- Detaching has three steps: _begin_to_detach, _hook_hand_back and _forget. graphprune.detach takes them in one
-- transaction. The command `uninstall` commits after each, so that the host's tables are locked only for the first.

-- Drops a graph's triggers. Returns its id for the next steps, and whether the host is to get its backlog back.
CREATE OR REPLACE FUNCTION graphprune._begin_to_detach(
    p_graph text, p_patience interval DEFAULT '30 seconds', OUT id uuid, OUT hands_back boolean
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(p_graph);
BEGIN
    PERFORM graphprune._lock_for_change(g.id);
    -- Once its triggers are gone, the graph's tables can be found only by name, so today's names are stored.
    g := graphprune._describe(graphprune._stored_graph(g.id));
    UPDATE graphprune._attached stored
    SET (name, schema_name, table_name, refs) = (g.name, g.schema_name, g.table_name, g.refs)
    WHERE stored.id = g.id;
    PERFORM graphprune._drop_triggers(
        ARRAY(SELECT t.id FROM graphprune._our_triggers() t WHERE t.graph_id = g.id::text), p_patience);
    id := g.id;
    hands_back := graphprune._hook_takes_over(g);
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
