-- A full read under one snapshot. It shares no witness logic with the collector, so it can check it.
CREATE OR REPLACE FUNCTION graphprune.audit(graph text)
RETURNS TABLE (bank text, orphan_entities bigint, stale_cooccurrences bigint, kept_entities bigint)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '30 s'
SET enable_nestloop = off
SET jit = off
SET work_mem = '64 MB'
AS $$
DECLARE
    v_fault record;
BEGIN
    PERFORM graphprune._graph(graph);
    SELECT * INTO v_fault FROM graphprune._table_faults(graph, false);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = v_fault.problem, HINT = v_fault.hint;
    END IF;
    PERFORM graphprune._enter(graph);

    RETURN QUERY
    WITH unposted AS MATERIALIZED (
        SELECT e.id FROM entities e WHERE NOT EXISTS (SELECT FROM unit_entities p WHERE p.entity_id = e.id)
    ), kept AS MATERIALIZED (
        SELECT DISTINCT id FROM graphprune._kept(graph, ARRAY(TABLE unposted)) id
    ), paired AS MATERIALIZED (
        SELECT unit_id, entity_id
        FROM unit_entities
        WHERE entity_id IN (SELECT unnest(ARRAY[entity_id_1, entity_id_2]) FROM entity_cooccurrences)
    ), stale AS (
        SELECT first, count(*) AS pairs
        FROM (
            SELECT least(entity_id_1, entity_id_2), greatest(entity_id_1, entity_id_2) FROM entity_cooccurrences
            EXCEPT
            SELECT x.entity_id, y.entity_id FROM paired x JOIN paired y ON x.unit_id = y.unit_id AND x.entity_id <= y.entity_id
        ) unwitnessed (first, second)
        GROUP BY first
    )
    SELECT e.bank_id, count(unposted.id) - count(kept.id), coalesce(sum(stale.pairs), 0)::bigint, count(kept.id)
    FROM entities e
    LEFT JOIN unposted ON unposted.id = e.id
    LEFT JOIN kept ON kept.id = e.id
    LEFT JOIN stale ON stale.first = e.id
    GROUP BY e.bank_id
    ORDER BY e.bank_id;
END
$$;

COMMENT ON FUNCTION graphprune.audit IS 'Counts all garbage in each bank by a full read, and changes nothing.';
