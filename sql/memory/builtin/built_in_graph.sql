-- Telling the built-in tables, which create_graph makes, from a host application's, which only that application may
-- write.

-- The graph of this name, or an error if its tables are not the built-in ones.
CREATE OR REPLACE FUNCTION graphprune._built_in_graph(p_graph text)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(p_graph);
BEGIN
    IF NOT graphprune._is_built_in(p_graph) THEN
        RAISE wrong_object_type USING
            MESSAGE = format('the tables of %L belong to a host application, and only it should write them', p_graph),
            HINT = 'make built-in tables in another schema with graphprune install --create --schema';
    END IF;
    RETURN g;
END
$$;

-- The built-in tables are known by the name of one primary key's index, since that outlives an uninstall and a
-- dump.
CREATE OR REPLACE FUNCTION graphprune._is_built_in(p_schema text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._table(p_schema, 'graphprune_documents_pkey') IS NOT NULL
$$;
