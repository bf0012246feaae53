-- Reading the tables of an agent-memory graph, which the caller has put on the search path. A unit is a stored
-- fact. A posting (a row of unit_entities) says that a unit names an entity. A pair (a row of entity_cooccurrences)
-- says that two entities, its ends, were named together.
--
-- The planner inlines these functions. Their arguments go by number, since a host's column of the same name would
-- be taken instead.
--
-- Statistics may be stale or missing, so no plan here rests on them. `x BETWEEN v AND v ORDER BY x` means `x = v`,
-- but with sorting disabled only an index that starts with x can serve it.

CREATE OR REPLACE FUNCTION graphprune._postings_of(p_entity uuid)
RETURNS TABLE (unit_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT p.unit_id FROM unit_entities p WHERE p.entity_id BETWEEN $1 AND $1 ORDER BY p.entity_id, p.unit_id
$$;

-- An entity's first p_count units, as a sorted array.
CREATE OR REPLACE FUNCTION graphprune._first_units(p_entity uuid, p_count bigint)
RETURNS TABLE (units uuid[])
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT p.unit_id
        FROM unit_entities p
        WHERE p.entity_id BETWEEN $1 AND $1 AND p.unit_id IS NOT NULL
        ORDER BY p.entity_id, p.unit_id
        LIMIT $2
    )
$$;

-- Returns a row if the entity has more than p_count postings, and reads no more than that.
CREATE OR REPLACE FUNCTION graphprune._has_over(p_entity uuid, p_count bigint)
RETURNS TABLE (entity_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT p.entity_id FROM unit_entities p WHERE p.entity_id BETWEEN $1 AND $1 ORDER BY p.entity_id OFFSET $2 LIMIT 1
$$;

CREATE OR REPLACE FUNCTION graphprune._entities_of(p_unit uuid)
RETURNS TABLE (entity_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT p.entity_id FROM unit_entities p WHERE p.unit_id BETWEEN $1 AND $1 ORDER BY p.unit_id
$$;

CREATE OR REPLACE FUNCTION graphprune._posting(p_entity uuid, p_unit uuid)
RETURNS TABLE (unit_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT p.unit_id FROM unit_entities p WHERE p.entity_id = $1 AND p.unit_id BETWEEN $2 AND $2 ORDER BY p.unit_id
$$;

-- An entity's pairs. This is a union and not an OR, so that each arm is an index scan.
CREATE OR REPLACE FUNCTION graphprune._pairs_of(p_entity uuid)
RETURNS SETOF graphprune._pair
LANGUAGE sql STABLE
AS $$
    (SELECT c.entity_id_1, c.entity_id_2 FROM entity_cooccurrences c
     WHERE c.entity_id_1 BETWEEN $1 AND $1 ORDER BY c.entity_id_1)
    UNION ALL
    (SELECT c.entity_id_1, c.entity_id_2 FROM entity_cooccurrences c
     WHERE c.entity_id_2 BETWEEN $1 AND $1 ORDER BY c.entity_id_2)
$$;

-- The pair that is stored in exactly this order. Only the primary key can serve this ORDER BY. An index on one end
-- would read all the pairs of that end.
CREATE OR REPLACE FUNCTION graphprune._stored_pair(p_a uuid, p_b uuid)
RETURNS SETOF graphprune._pair
LANGUAGE sql STABLE
AS $$
    SELECT c.entity_id_1, c.entity_id_2
    FROM entity_cooccurrences c
    WHERE c.entity_id_1 = ANY (ARRAY[$1]) AND c.entity_id_2 BETWEEN $2 AND $2
    ORDER BY c.entity_id_1, c.entity_id_2
$$;

-- Returns a row if the pair is stored, in either order.
CREATE OR REPLACE FUNCTION graphprune._is_stored(p_a uuid, p_b uuid)
RETURNS TABLE (stored boolean)
LANGUAGE sql STABLE
AS $$
    SELECT true FROM graphprune._stored_pair(least($1, $2), greatest($1, $2))
    UNION ALL
    SELECT true FROM graphprune._stored_pair(greatest($1, $2), least($1, $2))
    LIMIT 1
$$;

-- An entity's bank, or no row if the entity is gone.
CREATE OR REPLACE FUNCTION graphprune._bank_of(p_entity uuid)
RETURNS TABLE (bank text)
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(e.bank_id, '') FROM entities e WHERE e.id = $1 LIMIT 1
$$;

-- Those of p_entities that no unit names.
CREATE OR REPLACE FUNCTION graphprune._unposted(p_entities uuid[])
RETURNS SETOF uuid
LANGUAGE sql STABLE
AS $$
    SELECT e FROM unnest(p_entities) e WHERE NOT EXISTS (SELECT FROM graphprune._postings_of(e) OFFSET 0)
$$;

-- Locks and returns those of p_entities that no writer holds. A writer that posts to an entity, or upserts one of
-- its pairs, holds it FOR KEY SHARE until it commits.
CREATE OR REPLACE FUNCTION graphprune._lock_ends(p_entities uuid[])
RETURNS uuid[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    RETURN ARRAY(SELECT e.id FROM entities e WHERE e.id = ANY (p_entities) FOR UPDATE SKIP LOCKED);
END
$$;
