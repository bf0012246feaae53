CREATE OR REPLACE FUNCTION graphprune.unused(graph text, bank text DEFAULT NULL, at_most bigint DEFAULT NULL)
RETURNS TABLE (key text, "row" jsonb, kept_by text)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
AS $$
    WITH found AS MATERIALIZED (
        SELECT * FROM graphprune._all_unused(graphprune._readable_graph(graph, p_may_be_draft => true)) u
        WHERE unused.bank IS NULL OR u.bank = unused.bank
    )
    SELECT r.key, r.row, found.kept_by
    FROM graphprune._rows(
        graphprune._readable_graph(graph, p_may_be_draft => true), ARRAY(SELECT key FROM found), at_most
    ) WITH ORDINALITY r
    JOIN found USING (key)
    ORDER BY r.ordinality
$$;
CALL graphprune._give_settings('unused', 'whole tables');

COMMENT ON FUNCTION graphprune.unused IS
    'Lists the unused entities by a full read, each with what keeps it, if anything does.';
