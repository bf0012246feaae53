-- Finding a graph, and finding its tables again after they were renamed, moved or restored.
--
-- A table is known by one of our triggers on it, its marker, which carries the graph's id and follows the table
-- through renames and dumps. A stored OID or name only says where to look first. A swept graph has no marker, so its
-- table is known by its OID and, after a restore, by its name.

-- The table that has this marker, given the OID and the names that it last had. NULL if there is no telling.
CREATE OR REPLACE FUNCTION graphprune._marked_table(
    p_trigger name, p_graph_id uuid, p_oid oid, p_schema name, p_name name
)
RETURNS oid
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table oid;
BEGIN
    FOREACH v_table IN ARRAY ARRAY[p_oid, graphprune._table(p_schema, p_name)] LOOP
        IF EXISTS (
            SELECT FROM pg_trigger
            WHERE tgrelid = v_table AND tgname = p_trigger
              AND substr(tgargs, 1, 36) = convert_to(p_graph_id::text, 'UTF8')
        ) THEN
            RETURN v_table;
        END IF;
    END LOOP;

    -- It was renamed and then dumped. If two tables have the marker, one is a copy, and either could be.
    -- An id that is derived from names (see _draft) is not followed into another schema. That may be another
    -- database's, restored under a new name after ours was dropped, and nothing in a dump tells the two cases apart.
    -- Up to 0.3.0, ids were random, and so uuids of version 4.
    RETURN (
        SELECT min(t.host_table)
        FROM graphprune._our_triggers() t, graphprune._names_of(t.host_table) n
        WHERE t.name = p_trigger AND t.graph_id = p_graph_id::text
          AND (n.schema_name = p_schema OR substr(t.graph_id, 15, 1) <> '3')
        HAVING count(*) = 1
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune._stored_graph(p_graph_id uuid)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT g FROM graphprune._attached g WHERE id = p_graph_id);
END
$$;

-- The table of a stored swept graph, or NULL.
CREATE OR REPLACE FUNCTION graphprune._swept_table(g graphprune._attached)
RETURNS oid
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(
        (SELECT oid FROM pg_class WHERE oid = g.table_oid AND g.lineage = graphprune._lineage()),
        graphprune._table(g.schema_name, g.table_name))
$$;

-- The stored graph whose entities a table holds, or NULL.
CREATE OR REPLACE FUNCTION graphprune._graph_of_table(p_table oid)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    g graphprune._attached := graphprune._stored_graph(graphprune._as_uuid((
        SELECT t.graph_id FROM graphprune._our_triggers() t
        WHERE t.host_table = p_table AND t.name = 'graphprune_entities'
    )));
BEGIN
    -- A copy of the table has the marker too.
    IF g.id IS NOT NULL
        AND graphprune._marked_table('graphprune_entities', g.id, g.table_oid, g.schema_name, g.table_name) = p_table
    THEN
        RETURN g;
    END IF;
    RETURN (
        SELECT swept FROM graphprune._attached swept
        WHERE CASE WHEN swept.sweep IS NOT NULL THEN graphprune._swept_table(swept) = p_table END
        ORDER BY swept.table_oid = p_table DESC
        LIMIT 1
    );
END
$$;

-- The graph with the OID and names that its table has now. If the table is gone, the OID is NULL and the names stay.
CREATE OR REPLACE FUNCTION graphprune._locate(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_named oid;
BEGIN
    g.table_oid := CASE WHEN g.sweep IS NULL
        THEN graphprune._marked_table('graphprune_entities', g.id, g.table_oid, g.schema_name, g.table_name)
        ELSE graphprune._swept_table(g) END;
    -- A swept graph whose table was dropped must not take that of another graph by its name.
    IF g.sweep IS NOT NULL AND (graphprune._graph_of_table(g.table_oid)).id <> g.id THEN
        g.table_oid := NULL;
    END IF;
    IF g.table_oid IS NULL THEN
        -- A table that has no marker yet, or has lost it, is taken by its name unless it is another graph's.
        v_named := graphprune._table(g.schema_name, g.table_name);
        g.table_oid := CASE WHEN (graphprune._graph_of_table(v_named)).id IS NULL THEN v_named END;
    ELSE
        SELECT * INTO g.schema_name, g.table_name FROM graphprune._names_of(g.table_oid);
    END IF;
    -- The name of a graph that was given none follows a rename of the table or schema.
    g.name := coalesce(g.given_name, (graphprune._hook_preset(g)).name, g.schema_name || '.' || g.table_name);
    RETURN g;
END
$$;

-- The stored graph that has this name now. Its id is NULL if there is none.
CREATE OR REPLACE FUNCTION graphprune._graph_if_any(p_name text)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    SELECT * INTO g
    FROM graphprune._attached known
    WHERE known.name = p_name
      AND (pg_identify_object_as_address('pg_class'::regclass, known.table_oid, 0)).object_names
        = ARRAY[known.schema_name, known.table_name]::text[];
    IF FOUND THEN
        RETURN g;
    END IF;

    -- It was renamed or restored since it was last seen, or its table is gone.
    SELECT known.* INTO g
    FROM graphprune._attached known, graphprune._locate(known) located
    WHERE located.name = p_name
    ORDER BY located.table_oid NULLS LAST;
    RETURN g;
END
$$;

-- The stored graph that has this name now. It is an error if there is none.
CREATE OR REPLACE FUNCTION graphprune._graph_named(p_name text)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_if_any(p_name);
BEGIN
    IF g.id IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = format('no graph is attached in schema %s, or under that name', quote_nullable(p_name)),
            HINT = 'graphprune status lists the names; a table graph''s is schema.table, with no quotes';
    END IF;
    RETURN g;
END
$$;

-- The names of the given graphs, each once, or with NULL those of all graphs. An unknown name is an error.
CREATE OR REPLACE FUNCTION graphprune._select_graphs(p_graphs text[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF p_graphs IS NULL THEN
        RETURN QUERY SELECT (graphprune._locate(g)).name FROM graphprune._attached g ORDER BY 1;
    ELSE
        PERFORM graphprune._graph_named(name) FROM unnest(p_graphs) name;
        RETURN QUERY SELECT DISTINCT unnest(p_graphs) ORDER BY 1;
    END IF;
END
$$;

-- The stored graphs that may have a reference in a table, or may delete its rows. After a restore the stored OIDs are
-- out of date, and only triggers can tell.
CREATE OR REPLACE FUNCTION graphprune._graphs_on(p_table oid)
RETURNS SETOF graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_lineage text := graphprune._lineage();
    v_ids text[] := ARRAY(SELECT t.graph_id FROM graphprune._our_triggers() t WHERE t.host_table = p_table);
BEGIN
    RETURN QUERY
    SELECT * FROM graphprune._attached g
    WHERE CASE WHEN g.lineage = v_lineage THEN p_table = ANY (g.tables) ELSE g.sweep IS NOT NULL END
       OR g.id::text = ANY (v_ids);
END
$$;
