-- Choosing and adding a unit's missing links. Temporal links go to the units that are nearest by event_date, and
-- semantic links to those that are nearest by embedding, always within the same bank and fact type.

-- Adds the missing links of p_units. The caller holds those units, so nobody else adds any meanwhile.
--
-- `short` are the units for which a chosen neighbour was being deleted. The caller must queue them again: linking
-- to a farther neighbour instead would be wrong if that delete rolls back.
CREATE OR REPLACE FUNCTION graphprune._add_links(
    g graphprune._attached, p_schema text, p_units uuid[],
    OUT added bigint, OUT short uuid[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    WITH wanted AS MATERIALIZED (
        SELECT 'temporal' AS link_type, * FROM graphprune._temporal_neighbours(g, p_units)
        UNION ALL
        SELECT 'semantic', * FROM graphprune._semantic_neighbours(g, p_schema, p_units)
    ), held AS MATERIALIZED (
        -- Neighbours are locked here, because the links' foreign keys may be deferred, and would then notice a
        -- deleted neighbour only at commit.
        SELECT u.id
        FROM memory_units u
        WHERE u.id = ANY (ARRAY(SELECT wanted.neighbour FROM wanted))
        FOR KEY SHARE SKIP LOCKED
    ), inserted AS (
        INSERT INTO memory_links (from_unit_id, to_unit_id, link_type, weight, bank_id)
        SELECT unit, neighbour, link_type, weight, bank
        FROM wanted
        WHERE (neighbour IN (TABLE held)) IS TRUE
        ON CONFLICT DO NOTHING
        RETURNING 1
    )
    SELECT (SELECT count(*) FROM inserted), ARRAY(SELECT DISTINCT unit FROM wanted WHERE neighbour NOT IN (TABLE held))
    INTO added, short;
END
$$;

-- Those of p_units that have fewer than p_cap links of this type, with the units they link to and the room that is
-- left.
CREATE OR REPLACE FUNCTION graphprune._below_cap(p_units uuid[], p_link_type text, p_cap integer)
RETURNS TABLE (id uuid, bank text, fact_type text, event_date timestamptz, linked uuid[], room integer)
LANGUAGE sql STABLE
AS $$
    SELECT u.id, u.bank_id, u.fact_type, u.event_date, links.targets, $3 - cardinality(links.targets)
    FROM unnest($1) wanted (id),
        LATERAL (
            SELECT m.id, m.bank_id, m.fact_type, m.event_date FROM memory_units m WHERE m.id = wanted.id OFFSET 0
        ) u,
        LATERAL (
            SELECT ARRAY(
                SELECT l.to_unit_id
                FROM memory_links l
                WHERE l.from_unit_id BETWEEN u.id AND u.id AND l.link_type = $2
                ORDER BY l.from_unit_id
            )
            OFFSET 0
        ) links (targets)
    WHERE u.fact_type IN ('world', 'experience') AND cardinality(links.targets) < $3
$$;

-- The nearest units before and after each unit, within the graph's temporal_window, that it has no link to yet.
CREATE OR REPLACE FUNCTION graphprune._temporal_neighbours(g graphprune._attached, p_units uuid[])
RETURNS TABLE (bank text, unit uuid, neighbour uuid, weight double precision)
LANGUAGE plpgsql STABLE
SET timezone = 'UTC'
AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    SELECT u.bank, u.id, nearest.id, greatest(0.3, 1 - nearest.seconds / extract(epoch FROM g.temporal_window))::float8
    FROM graphprune._below_cap(p_units, 'temporal', g.temporal_cap) u, LATERAL (
        SELECT n.id, abs(extract(epoch FROM n.event_date - u.event_date)) AS seconds
        FROM (
            (SELECT m.id, m.event_date
             FROM memory_units m
             WHERE (m.bank_id, m.fact_type) = (u.bank, u.fact_type)
               AND m.event_date BETWEEN u.event_date - g.temporal_window AND u.event_date
               AND m.id <> ALL (u.linked || u.id)
             ORDER BY m.event_date DESC
             LIMIT u.room)
            UNION ALL
            (SELECT m.id, m.event_date
             FROM memory_units m
             WHERE (m.bank_id, m.fact_type) = (u.bank, u.fact_type)
               AND m.event_date > u.event_date AND m.event_date <= u.event_date + g.temporal_window
               AND m.id <> ALL (u.linked)
             ORDER BY m.event_date
             LIMIT u.room)
        ) n
        WHERE isfinite(u.event_date)
        ORDER BY seconds
        LIMIT u.room
    ) nearest;
END
$$;

-- The most similar units, at or above the graph's semantic_threshold, that each unit has no link to yet. There are
-- none unless the embeddings have a type of pgvector's.
CREATE OR REPLACE FUNCTION graphprune._semantic_neighbours(g graphprune._attached, p_schema text, p_units uuid[])
RETURNS TABLE (bank text, unit uuid, neighbour uuid, weight double precision)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_pgvector record;
    v_group record;
    v_old_ef_search text := current_setting('hnsw.ef_search', true);
    v_old_iterative_scan text := current_setting('hnsw.iterative_scan', true);
    v_old_probes text := current_setting('ivfflat.probes', true);
BEGIN
    -- Iterative scans came with pgvector 0.8. Only two numbers are read, since vendors add suffixes to the version.
    SELECT
        x.extnamespace::regnamespace AS schema,
        regexp_match(x.extversion, E'(\\d+)\\.(\\d+)')::integer[] >= '{0, 8}' AS iterates
    INTO v_pgvector
    FROM pg_extension x
    JOIN pg_attribute a ON a.attrelid = (SELECT graphprune._table(p_schema, 'memory_units')) AND a.attname = 'embedding'
    JOIN pg_type t ON t.oid = a.atttypid AND t.typnamespace = x.extnamespace AND t.typname IN ('vector', 'halfvec')
    WHERE x.extname = 'vector';
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- An iterative scan goes on past dead index entries.
    -- An IVFFlat index cannot tell what it missed, so all its lists are read.
    PERFORM graphprune._set_search(
        least(1000, g.semantic_cap + 30)::text, 'relaxed_order', '32768', v_pgvector.iterates);

    FOR v_group IN
        SELECT u.bank, u.fact_type, array_agg(u.id) AS ids
        FROM graphprune._below_cap(p_units, 'semantic', g.semantic_cap) u
        GROUP BY u.bank, u.fact_type
    LOOP
        -- The bank and the type are literals, or the planner could not use a partial index. The index's answer is
        -- trusted (`sound`) if it is full, and either all of it is similar enough or it includes the unit itself.
        -- Otherwise the search is exact, as it is among 1,000 units or fewer, where that is as fast (0.7 us a
        -- unit).
        RETURN QUERY EXECUTE format($sql$
            SELECT u.bank, u.id, nearest.id, least(1, 1 - nearest.distance)
            FROM graphprune._below_cap($1, 'semantic', $2) u,
                LATERAL (SELECT embedding FROM memory_units WHERE id = u.id AND embedding IS NOT NULL OFFSET 0) own,
                LATERAL (
                    WITH indexed AS MATERIALIZED (
                        SELECT id, embedding OPERATOR(%1$s.<=>) own.embedding AS distance
                        FROM memory_units
                        WHERE %2$s AND EXISTS (SELECT FROM (SELECT FROM memory_units WHERE %2$s OFFSET 1000) many)
                        ORDER BY distance
                        LIMIT $2 + 1
                    ), verdict AS MATERIALIZED (
                        SELECT count(distance) > $2 AND (1 - max(distance) >= $3 OR min(distance) < 0.0001) AS sound
                        FROM indexed
                    )
                    SELECT *
                    FROM (
                        SELECT * FROM indexed WHERE (TABLE verdict)
                        UNION ALL
                        (SELECT id, embedding OPERATOR(%1$s.<=>) own.embedding
                         FROM memory_units
                         WHERE %2$s AND NOT (TABLE verdict)
                         OFFSET 0)
                    ) found
                    WHERE 1 - distance >= $3 AND distance <> 'NaN' AND id <> ALL (u.linked || u.id)
                    ORDER BY distance
                    LIMIT u.room
                ) nearest
            $sql$,
            v_pgvector.schema,
            format('bank_id = %L AND fact_type = %L', v_group.bank, v_group.fact_type))
        USING v_group.ids, g.semantic_cap, g.semantic_threshold;
    END LOOP;

    PERFORM graphprune._set_search(v_old_ef_search, v_old_iterative_scan, v_old_probes, v_pgvector.iterates);
END
$$;

-- Sets how hard pgvector's indexes search, until the transaction ends. NULL or '' resets a setting.
-- These cannot be SET clauses: only a superuser may put the setting of an extension that is not loaded in one.
CREATE OR REPLACE FUNCTION graphprune._set_search(
    p_ef_search text, p_iterative_scan text, p_probes text, p_can_iterate boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM set_config('hnsw.ef_search', nullif(p_ef_search, ''), true);
    PERFORM set_config('hnsw.iterative_scan', nullif(p_iterative_scan, ''), true) WHERE p_can_iterate;
    PERFORM set_config('ivfflat.probes', nullif(p_probes, ''), true);
END
$$;
