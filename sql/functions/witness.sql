-- The pairs that no unit witnesses, each with its rarer end, all under one snapshot.
-- A pair that there was no time for comes back too, with a NULL for that end.
CREATE OR REPLACE FUNCTION graphprune._unwitnessed(p_pairs graphprune._pair[], p_time interval, p_may_walk boolean)
RETURNS TABLE (a uuid, b uuid, rarer uuid)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF p_may_walk AND cardinality(p_pairs) > 200 THEN
        RETURN QUERY
        WITH firsts AS MATERIALIZED (
            SELECT * FROM graphprune._walk(p_pairs)
        ), seconds AS MATERIALIZED (
            SELECT * FROM graphprune._walk(ARRAY(SELECT ROW(f.b, f.a)::graphprune._pair FROM firsts f WHERE f.rarer IS NULL))
        )
        SELECT f.a, f.b, f.rarer FROM firsts f WHERE f.rarer IS NOT NULL
        UNION ALL
        SELECT s.b, s.a, s.rarer FROM seconds s WHERE s.rarer IS NOT NULL
        UNION ALL
        SELECT * FROM graphprune._compare_lists(
            ARRAY(SELECT ROW(s.b, s.a)::graphprune._pair FROM seconds s WHERE s.rarer IS NULL), p_time);
    ELSE
        RETURN QUERY SELECT * FROM graphprune._compare_lists(p_pairs, p_time);
    END IF;
END
$$;

-- Where many pairs share a first end, one walk over that end's units settles them all. It costs 2 us
-- a unit against 40 us a pair, and is cut short at a multiple of the pairs, to keep hubs and wide
-- units cheap. Up to 512 postings, the first end counts as the rarer, to save counting the other.
CREATE OR REPLACE FUNCTION graphprune._walk(p_pairs graphprune._pair[])
RETURNS TABLE (a uuid, b uuid, rarer uuid)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    SELECT first.a, partner.b, CASE
        WHEN NOT whole THEN NULL
        WHEN degree <= 512 OR EXISTS (SELECT FROM graphprune._postings_of(partner.b) OFFSET degree) THEN first.a
        ELSE partner.b
    END
    FROM (SELECT p.a, array_agg(p.b) AS partners, count(*) AS n FROM unnest(p_pairs) p GROUP BY p.a) first,
        LATERAL (
            SELECT ARRAY(SELECT unit_id FROM graphprune._postings_of(first.a) LIMIT 16 * n) AS units
            OFFSET 0
        ) own,
        LATERAL (
            SELECT cardinality(units) AS degree, ARRAY(
                SELECT e.entity_id
                FROM unnest(units) unit, graphprune._entities_of(unit) e
                WHERE cardinality(units) < 16 * n
                LIMIT 128 * n
            ) AS neighbours
            OFFSET 0
        ) walk,
        LATERAL (SELECT degree < 16 * n AND cardinality(neighbours) < 128 * n AS whole OFFSET 0) reach,
        LATERAL (SELECT unnest(partners) EXCEPT SELECT unnest(neighbours)) partner (b);
END
$$;

-- Each end's postings are read once, in order, up to a cap. A pair walks its shorter list and stops
-- at the first witness. It searches the other list as far as that was read, and the index beyond.
CREATE OR REPLACE FUNCTION graphprune._compare_lists(p_pairs graphprune._pair[], p_time interval)
RETURNS TABLE (a uuid, b uuid, rarer uuid)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_started timestamptz := clock_timestamp();
    v_deadline timestamptz;
    v_ends uuid[];
    v_caps bigint[];
    v_lists graphprune._ids[];
BEGIN
    -- 64 postings for each pair that needs the list: reading one costs a twelfth of a probe.
    SELECT array_agg(id ORDER BY id), array_agg(cap ORDER BY id) INTO v_ends, v_caps
    FROM (
        SELECT e.id, greatest(512, 64 * count(*)) AS cap
        FROM unnest(p_pairs) p, LATERAL (VALUES (p.a), (p.b)) e (id)
        GROUP BY e.id
    ) ends;

    v_lists := ARRAY(
        SELECT ARRAY(
            SELECT unit_id FROM graphprune._postings_of(e.id) WHERE unit_id IS NOT NULL LIMIT e.cap
        )::graphprune._ids
        FROM unnest(v_ends, v_caps) e (id, cap)
    );

    -- Slow reading earns as much extra time for judging, or a cold cache would leave every pair undecided.
    v_deadline := clock_timestamp() + p_time + (clock_timestamp() - v_started);

    -- width_bucket is a binary search in a sorted array.
    RETURN QUERY
    SELECT p.a, p.b, verdict.rarer[1]
    FROM unnest(p_pairs) WITH ORDINALITY p (a, b, n),
        LATERAL (SELECT width_bucket(p.a, v_ends) AS i, width_bucket(p.b, v_ends) AS j OFFSET 0) at,
        LATERAL (
            SELECT CASE WHEN cardinality(v_lists[i]) <= cardinality(v_lists[j]) THEN i ELSE j END AS k
            OFFSET 0
        ) shorter,
        LATERAL (
            SELECT v_lists[k]::uuid[] AS few, v_lists[i + j - k]::uuid[] AS many, v_ends[i + j - k] AS commoner,
                cardinality(v_lists[i + j - k]) < v_caps[i + j - k] AS many_is_whole
            OFFSET 0
        ) lists,
        LATERAL (
            SELECT CASE
                WHEN p.n > 1 AND cardinality(few) > 16 AND clock_timestamp() > v_deadline THEN ARRAY[NULL::uuid]
                WHEN EXISTS (
                    SELECT FROM (SELECT unnest(few) AS unit) walk
                    WHERE CASE
                        WHEN many_is_whole OR unit <= many[cardinality(many)] THEN many[width_bucket(unit, many)] = unit
                        ELSE EXISTS (SELECT FROM graphprune._posting(commoner, unit))
                    END
                ) THEN NULL
                WHEN cardinality(few) < v_caps[k] THEN ARRAY[v_ends[k]]
                ELSE graphprune._unwitnessed_hubs(p.a, p.b)
            END AS rarer
            OFFSET 0
        ) verdict
    WHERE verdict.rarer IS NOT NULL;
END
$$;

-- For two ends whose lists were both cut short: {the rarer end}, or NULL if there is a witness.
CREATE OR REPLACE FUNCTION graphprune._unwitnessed_hubs(p_a uuid, p_b uuid)
RETURNS uuid[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_cap bigint := 512;
    v_a bigint;
    v_b bigint;
    v_rarer uuid;
    v_commoner uuid;
BEGIN
    LOOP
        v_cap := 4 * v_cap;
        SELECT count(*) INTO v_a FROM (SELECT FROM graphprune._postings_of(p_a) LIMIT v_cap) counted;
        SELECT count(*) INTO v_b FROM (SELECT FROM graphprune._postings_of(p_b) LIMIT least(v_a + 1, v_cap)) counted;
        EXIT WHEN least(v_a, v_b) < v_cap;
    END LOOP;
    v_rarer := CASE WHEN v_a <= v_b THEN p_a ELSE p_b END;
    v_commoner := CASE WHEN v_a <= v_b THEN p_b ELSE p_a END;

    IF EXISTS (SELECT FROM graphprune._postings_of(v_rarer) r, graphprune._posting(v_commoner, r.unit_id)) THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY[v_rarer];
END
$$;
