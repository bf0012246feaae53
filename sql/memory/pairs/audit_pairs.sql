-- Counting stale pairs for `audit`. A pair of entities is stale when no unit names both.

-- The stale pairs of each bank, by a full read. It shares no code with the collector, so it can check the
-- collector.
CREATE OR REPLACE FUNCTION graphprune._hook_audit(g graphprune._attached)
RETURNS TABLE (bank text, stale bigint)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT g.has_pairs THEN
        RETURN QUERY SELECT '', 0::bigint;
        RETURN;
    END IF;
    PERFORM graphprune._enter(g.schema_name);
    RETURN QUERY
    WITH paired AS MATERIALIZED (
        SELECT p.unit_id, p.entity_id
        FROM unit_entities p
        WHERE p.entity_id IN (SELECT unnest(ARRAY[c.entity_id_1, c.entity_id_2]) FROM entity_cooccurrences c)
    ), counted AS (
        SELECT unwitnessed.first, count(*) AS n
        FROM (
            SELECT least(c.entity_id_1, c.entity_id_2), greatest(c.entity_id_1, c.entity_id_2)
            FROM entity_cooccurrences c
            EXCEPT
            SELECT x.entity_id, y.entity_id
            FROM paired x
            JOIN paired y ON x.unit_id = y.unit_id AND x.entity_id <= y.entity_id
        ) unwitnessed (first, second)
        GROUP BY 1
    )
    SELECT coalesce(e.bank_id, ''), coalesce(sum(counted.n), 0)::bigint
    FROM entities e
    FULL JOIN counted ON counted.first = e.id
    GROUP BY 1;
END
$$;
CALL graphprune._give_settings('_hook_audit', 'whole tables');
