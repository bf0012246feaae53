-- Reading the host's rows. The planner inlines these.
--
-- Statistics may be stale or missing, so no plan here rests on them. `x BETWEEN v AND v ORDER BY x`
-- means `x = v`, but with sorting disabled only an index that starts with x can serve it.

CREATE OR REPLACE FUNCTION graphprune._postings_of(p_entity uuid)
RETURNS TABLE (unit_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT unit_id
    FROM unit_entities
    WHERE entity_id BETWEEN p_entity AND p_entity
    ORDER BY entity_id, unit_id
$$;

CREATE OR REPLACE FUNCTION graphprune._entities_of(p_unit uuid)
RETURNS TABLE (entity_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT entity_id
    FROM unit_entities
    WHERE unit_id BETWEEN p_unit AND p_unit
    ORDER BY unit_id
$$;

CREATE OR REPLACE FUNCTION graphprune._posting(p_entity uuid, p_unit uuid)
RETURNS TABLE (unit_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT unit_id
    FROM unit_entities
    WHERE entity_id = p_entity AND unit_id BETWEEN p_unit AND p_unit
    ORDER BY unit_id
$$;

-- A union and not an OR, so that each arm is an index scan.
CREATE OR REPLACE FUNCTION graphprune._pairs_of(p_entity uuid)
RETURNS SETOF graphprune._pair
LANGUAGE sql STABLE
AS $$
    (SELECT entity_id_1, entity_id_2
     FROM entity_cooccurrences
     WHERE entity_id_1 BETWEEN p_entity AND p_entity
     ORDER BY entity_id_1)
    UNION ALL
    (SELECT entity_id_1, entity_id_2
     FROM entity_cooccurrences
     WHERE entity_id_2 BETWEEN p_entity AND p_entity
     ORDER BY entity_id_2)
$$;

-- Only the primary key gives this order. An index on one end would cost that end's degree.
CREATE OR REPLACE FUNCTION graphprune._stored_pair(p_a uuid, p_b uuid)
RETURNS SETOF graphprune._pair
LANGUAGE sql STABLE
AS $$
    SELECT entity_id_1, entity_id_2
    FROM entity_cooccurrences
    WHERE entity_id_1 = ANY (ARRAY[p_a]) AND entity_id_2 BETWEEN p_b AND p_b
    ORDER BY entity_id_1, entity_id_2
$$;

-- No row for an entity that is gone.
CREATE OR REPLACE FUNCTION graphprune._bank_of(p_entity uuid)
RETURNS TABLE (bank text)
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(bank_id, '')
    FROM entities
    WHERE id = p_entity
    LIMIT 1
$$;

CREATE OR REPLACE FUNCTION graphprune._unposted(p_entities uuid[])
RETURNS SETOF uuid
LANGUAGE sql STABLE
AS $$
    SELECT e
    FROM unnest(p_entities) e
    WHERE NOT EXISTS (SELECT FROM graphprune._postings_of(e) OFFSET 0)
$$;
