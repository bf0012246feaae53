-- What keeps an entity that has no posting.

-- Foreign keys into entities other than a posting's and a pair's. A link's key keeps nothing.
CREATE OR REPLACE FUNCTION graphprune._other_keys(p_schema text)
RETURNS TABLE (host_table regclass, columns name[], targets name[], on_delete "char", keeps boolean)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    v_entities oid := graphprune._table(p_schema, 'entities');
BEGIN
    RETURN QUERY
    SELECT
        k.conrelid::regclass,
        own.names,
        ARRAY(
            SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = n)
            FROM unnest(k.confkey) n
        ),
        k.confdeltype,
        own.path <> ARRAY[p_schema, 'memory_links', 'entity_id']
    FROM graphprune._keys_into(v_entities) k,
        LATERAL (
            SELECT names, (pg_identify_object_as_address('pg_class'::regclass, k.conrelid, 0)).object_names || names::text[]
            FROM (
                SELECT array_agg((SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = n))
                FROM unnest(k.conkey) n
            ) key_columns (names)
            OFFSET 0
        ) own (names, path)
    WHERE own.path NOT IN (
        ARRAY[p_schema, 'unit_entities', 'entity_id'],
        ARRAY[p_schema, 'entity_cooccurrences', 'entity_id_1'],
        ARRAY[p_schema, 'entity_cooccurrences', 'entity_id_2']
    );
END
$$;

-- Those of p_entities that another key points at or an archived memory names, perhaps more than once.
CREATE OR REPLACE FUNCTION graphprune._kept(p_schema text, p_entities uuid[])
RETURNS SETOF uuid
LANGUAGE plpgsql STABLE
SET row_security = off
AS $$
DECLARE
    v_key record;
BEGIN
    IF p_entities = '{}' THEN
        RETURN;
    END IF;

    FOR v_key IN SELECT * FROM graphprune._other_keys(p_schema) WHERE keeps LOOP
        RETURN QUERY EXECUTE format(
            'SELECT e.id FROM entities e WHERE e.id = ANY ($1) AND EXISTS (SELECT FROM %s k WHERE %s)',
            v_key.host_table,
            (SELECT string_agg(format('k.%I = e.%I', own, target), ' AND ')
             FROM unnest(v_key.columns, v_key.targets) pairs (own, target)))
        USING p_entities;
    END LOOP;

    IF graphprune._has_archive(p_schema) THEN
        RETURN QUERY
        SELECT unnest(entity_ids) FROM invalidated_memory_units
        INTERSECT
        SELECT unnest(p_entities);
    END IF;
END
$$;
