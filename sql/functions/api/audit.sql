CREATE OR REPLACE FUNCTION graphprune.audit(graph text)
RETURNS TABLE (bank text, orphan_entities bigint, stale_cooccurrences bigint, kept_entities bigint)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '30 s'
SET jit = off
SET work_mem = '64 MB'
AS $$
DECLARE
    g graphprune._attached := graphprune._readable_graph(graph, p_may_be_draft => true);
BEGIN
    -- One statement, for one snapshot.
    RETURN QUERY
    SELECT nullif(counts.bank, ''), sum(counts.orphans)::bigint, sum(counts.stale)::bigint, sum(counts.kept)::bigint
    FROM (
        SELECT u.bank, count(*) - count(u.kept_by), 0, count(u.kept_by) FROM graphprune._all_unused(g) u GROUP BY u.bank
        UNION ALL
        SELECT other.bank, 0, other.stale, 0 FROM graphprune._hook_audit(g) other
    ) counts (bank, orphans, stale, kept)
    GROUP BY 1
    ORDER BY 1;
END
$$;

COMMENT ON FUNCTION graphprune.audit IS 'Counts all garbage in each bank by a full read, and changes nothing.';
