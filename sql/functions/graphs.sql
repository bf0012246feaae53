-- Finding a graph, and pointing static SQL at it.

CREATE OR REPLACE FUNCTION graphprune._find_graph(p_graph text)
RETURNS graphprune._graphs
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_entities oid := graphprune._table(p_graph, 'entities');
    v_graph graphprune._graphs;
BEGIN
    SELECT * INTO v_graph FROM graphprune._graphs WHERE entities = v_entities;
    IF NOT FOUND THEN
        -- A graph whose table is gone can still be named, to report, repair or detach it.
        SELECT * INTO v_graph
        FROM graphprune._graphs
        WHERE id IN (SELECT id FROM graphprune.graphs WHERE schema_name = p_graph);
    END IF;
    RETURN v_graph;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._graph(p_graph text)
RETURNS graphprune._graphs
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_graph graphprune._graphs := graphprune._find_graph(p_graph);
BEGIN
    IF v_graph.id IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = format('no graph is attached in schema %s', quote_nullable(p_graph)),
            HINT = 'check the name in graphprune status, or attach it with graphprune install --schema';
    END IF;
    RETURN v_graph;
END
$$;

-- Unlike to_regclass, this needs no right on the schema.
CREATE OR REPLACE FUNCTION graphprune._table(p_schema text, p_name name)
RETURNS oid
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT oid
        FROM pg_class
        WHERE relname = p_name
          AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = p_schema COLLATE "C")
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune._has_column(p_schema text, p_table name, p_column name)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_attribute
        WHERE attrelid = (SELECT graphprune._table(p_schema, p_table)) AND attname = p_column
    );
END
$$;

-- From here on, unqualified table names are the graph's. The caller needs a SET search_path clause
-- of its own, which undoes this on return.
CREATE OR REPLACE FUNCTION graphprune._enter(p_schema text)
RETURNS text
LANGUAGE sql
AS $$
    SELECT set_config('search_path', format('pg_catalog, %I, pg_temp', p_schema), true)
$$;

-- The named graphs, or with NULL all of them.
CREATE OR REPLACE FUNCTION graphprune._select_graphs(p_graphs text[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF p_graphs IS NULL THEN
        RETURN QUERY SELECT schema_name FROM graphprune.graphs ORDER BY 1;
    ELSE
        PERFORM graphprune._graph(name) FROM unnest(p_graphs) name;
        RETURN QUERY SELECT DISTINCT unnest(p_graphs) ORDER BY 1;
    END IF;
END
$$;
