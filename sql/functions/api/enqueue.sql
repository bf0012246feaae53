CREATE OR REPLACE FUNCTION graphprune.enqueue(graph text, entity_ids uuid[] DEFAULT NULL, keys text[] DEFAULT NULL)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    g graphprune._attached := graphprune._readable_graph(graph);
    v_bank text;
    v_keys text[];
    v_queued bigint := 0;
BEGIN
    FOR v_bank, v_keys IN
        SELECT e.bank, array_agg(e.key) FROM graphprune._existing(g, entity_ids::text[] || keys) e GROUP BY e.bank
    LOOP
        PERFORM graphprune._hook_enqueue(g, v_bank, v_keys);
        v_queued := v_queued + cardinality(v_keys);
    END LOOP;
    RETURN v_queued;
END
$$;

COMMENT ON FUNCTION graphprune.enqueue(text, uuid[], text[]) IS
    'Makes these entities due at once, with no grace. Returns how many of them exist.';
