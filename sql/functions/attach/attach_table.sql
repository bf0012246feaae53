-- Attaches a table as it was declared, and returns its graph's name. declare.sql explains the arguments.
CREATE OR REPLACE FUNCTION graphprune._attach_table(
    p_given jsonb, p_path name[], p_patience interval DEFAULT '30 seconds'
)
RETURNS text
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    -- The first lock makes it safe to ask whether the table has a graph, and the second waits for that graph's batches.
    PERFORM graphprune._lock_for_change(NULL);
    PERFORM graphprune._lock_for_change((graphprune._graph_to_declare(p_given ->> 'table', p_path)).id);
    g := graphprune._declare(p_given, p_path);
    PERFORM graphprune._attach(g, p_patience);

    -- An operator who attaches again accepts what may have been missed. A declaration that replaces the last one is
    -- repeated by a program, with nobody watching, so it accepts that only if the table is empty.
    UPDATE graphprune._attached
    SET missed = CASE WHEN p_given -> 'replace' = 'true' AND pg_relation_size(g.table_oid) > 0 THEN missed END
    WHERE id = g.id;
    RETURN (graphprune._write_settings(g.id, jsonb_strip_nulls(p_given) - 'outbox')).name;
END
$$;
