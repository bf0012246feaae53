CREATE OR REPLACE FUNCTION graphprune.attach(graph text, patience interval DEFAULT '30 seconds')
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_changed boolean := graphprune._repair(graph, patience);
BEGIN
    WHILE graphprune._hook_adopt(graph) LOOP
    END LOOP;
    RETURN v_changed;
END
$$;

COMMENT ON FUNCTION graphprune.attach IS
    'Repairs a graph, or attaches one that needs no declaration. Returns whether a trigger had to be made.';
