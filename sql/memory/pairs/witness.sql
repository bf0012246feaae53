-- Finding witnesses. A witness of a pair is a unit that names both its entities, which are called its ends. There
-- are two ways to look, and both start from the end that has fewer postings:
--
--   a walk            reads every entity of every unit of one end, which settles all the pairs of that end at once
--   comparing lists   reads the units of both ends, and looks for one that is in both lists
--
-- An end is rare if it has so few postings that locking it is unlikely to hold up a writer. Any other is a hub.

-- Decides for each first end whether to walk. A walk costs 5 us a unit, and comparing lists 40 to 80 us a pair, so
-- it pays up to 16 units for each pair. An end that is walked counts as rare up to 4,096 postings.
CREATE OR REPLACE FUNCTION graphprune._choose_walks(p_pairs graphprune._pair[])
RETURNS graphprune._oriented_pair[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT ROW(a, unnest(partners), rare, walk)::graphprune._oriented_pair
        FROM (
            SELECT a, array_agg(b) AS partners, least(16 * count(*), 30000) AS reach FROM unnest(p_pairs) GROUP BY a
        ) by_first_end,
            LATERAL (SELECT NOT EXISTS (SELECT FROM graphprune._has_over(a, reach)) OFFSET 0) w (walk),
            LATERAL (
                SELECT walk AND (reach <= 4096 OR NOT EXISTS (SELECT FROM graphprune._has_over(a, 4096))) OFFSET 0
            ) r (rare)
    );
END
$$;

-- Turns each pair so that the end to lock comes first: one with at most 512 postings, if it has one.
--
-- p_may_walk says that the pairs come from the queue of pairs, where many share a first end. Pairs that come
-- straight from one unit seldom repay a walk, and share their ends' lists instead.
CREATE OR REPLACE FUNCTION graphprune._orient(p_pairs graphprune._pair[], p_may_walk boolean)
RETURNS graphprune._oriented_pair[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_walked graphprune._oriented_pair[];
BEGIN
    IF p_may_walk THEN
        SELECT array_agg(p) FILTER (WHERE p.walk), array_agg(ROW(p.a, p.b)::graphprune._pair) FILTER (WHERE NOT p.walk)
        INTO v_walked, p_pairs
        FROM unnest(graphprune._choose_walks(p_pairs)) p;
    END IF;

    RETURN v_walked || ARRAY(
        WITH hubs AS MATERIALIZED (
            SELECT id
            FROM (SELECT a FROM unnest(p_pairs) UNION SELECT b FROM unnest(p_pairs) OFFSET 0) ends (id),
                graphprune._has_over(id, 512)
        )
        SELECT CASE WHEN a IN (TABLE hubs)
            THEN ROW(b, a, b NOT IN (TABLE hubs), false)::graphprune._oriented_pair
            ELSE ROW(a, b, true, false)::graphprune._oriented_pair
        END
        FROM unnest(p_pairs)
    );
END
$$;

-- The pairs that have no witness, all under one snapshot. Pairs for which p_time did not suffice are returned too,
-- with `judged` false.
CREATE OR REPLACE FUNCTION graphprune._without_witness(p_pairs graphprune._oriented_pair[], p_time interval)
RETURNS TABLE (a uuid, b uuid, judged boolean)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_rest graphprune._pair[];
    v_any_walk boolean;
    v_stale graphprune._pair[];
BEGIN
    SELECT array_agg(ROW(p.a, p.b)::graphprune._pair) FILTER (WHERE NOT p.walk), bool_or(p.walk)
    INTO v_rest, v_any_walk
    FROM unnest(p_pairs) p;

    IF v_any_walk THEN
        SELECT
            array_agg(ROW(w.a, w.b)::graphprune._pair) FILTER (WHERE w.whole),
            v_rest || array_agg(ROW(w.a, w.b)::graphprune._pair) FILTER (WHERE NOT w.whole)
        INTO v_stale, v_rest
        FROM graphprune._walk_units(p_pairs) w;
        RETURN QUERY SELECT p.a, p.b, true FROM unnest(v_stale) p;
    END IF;
    IF v_rest IS NOT NULL THEN
        RETURN QUERY SELECT l.a, l.b, l.rarer IS NOT NULL FROM graphprune._compare_lists(v_rest, p_time) l;
    END IF;
END
$$;

-- The pairs whose second end is not met on a walk over the first end's units. A walk reads at most 96 postings for
-- each pair. If it was cut short, `whole` is false, and the pair may yet have a witness.
CREATE OR REPLACE FUNCTION graphprune._walk_units(p_pairs graphprune._oriented_pair[])
RETURNS TABLE (a uuid, b uuid, whole boolean)
LANGUAGE sql STABLE
AS $$
    SELECT first_end.a, missing.b, cardinality(near.ids) < first_end.reach
    FROM (
        SELECT p.a, array_agg(p.b) AS partners, 96 * count(*) AS reach FROM unnest(p_pairs) p WHERE p.walk GROUP BY p.a
    ) first_end,
        LATERAL (
            SELECT ARRAY(
                SELECT e.entity_id
                FROM graphprune._postings_of(first_end.a) own, graphprune._entities_of(own.unit_id) e
                LIMIT first_end.reach
            )
            OFFSET 0
        ) near (ids),
        LATERAL (SELECT unnest(first_end.partners) EXCEPT SELECT unnest(near.ids)) missing (b)
$$;

-- The pairs that have no witness. `rarer` is the end with the shorter list, or NULL if time ran out before the pair
-- was judged. The first pair and pairs with a very short list are always judged, so every batch makes progress.
--
-- Each end's units are read once, in order, up to a cap. A pair goes through its shorter list and stops at the
-- first witness. It searches the other end's list as far as that was read, and the index beyond that.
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
    -- An end's cap is 64 postings for each pair that needs its list, since reading one costs a twelfth of a probe.
    SELECT array_agg(id ORDER BY id), array_agg(cap ORDER BY id) INTO v_ends, v_caps
    FROM (
        SELECT e.id, greatest(512, 64 * count(*)) AS cap
        FROM unnest(p_pairs) p, LATERAL (VALUES (p.a), (p.b)) e (id)
        GROUP BY e.id
    ) ends;

    v_lists := ARRAY(
        SELECT list.units::graphprune._ids
        FROM unnest(v_ends, v_caps) e (id, cap), graphprune._first_units(e.id, e.cap) list
    );

    -- Slow reading earns as much extra time for judging, or a cold cache would leave every pair undecided.
    v_deadline := clock_timestamp() + p_time + (clock_timestamp() - v_started);

    -- width_bucket is a binary search in a sorted array. Given a variable, not a slice, it would copy it each time.
    RETURN QUERY
    SELECT p.a, p.b, CASE verdict.outcome WHEN 'no witness' THEN v_ends[k] END
    FROM unnest(p_pairs) WITH ORDINALITY p (a, b, n),
        LATERAL (
            SELECT width_bucket(p.a, (SELECT v_ends[:])) AS i, width_bucket(p.b, (SELECT v_ends[:])) AS j OFFSET 0
        ) at,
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
                WHEN p.n > 1 AND cardinality(few) > 16 AND clock_timestamp() > v_deadline THEN 'out of time'
                WHEN EXISTS (
                    SELECT FROM (SELECT unnest(few) AS unit) walk
                    WHERE CASE
                        WHEN many_is_whole OR unit <= many[cardinality(many)] THEN many[width_bucket(unit, many)] = unit
                        ELSE EXISTS (SELECT FROM graphprune._posting(commoner, unit))
                    END
                ) THEN 'witnessed'
                WHEN cardinality(few) < v_caps[k] THEN 'no witness'
                WHEN graphprune._hubs_have_witness(p.a, p.b) THEN 'witnessed'
                ELSE 'no witness'
            END AS outcome
            OFFSET 0
        ) verdict
    WHERE verdict.outcome <> 'witnessed';
END
$$;

-- Judges a pair whose lists were both cut short. It counts both ends' postings up to a growing cap, so that the
-- cost follows the rarer end.
CREATE OR REPLACE FUNCTION graphprune._hubs_have_witness(p_a uuid, p_b uuid)
RETURNS boolean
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

    RETURN EXISTS (SELECT FROM graphprune._postings_of(v_rarer) r, graphprune._posting(v_commoner, r.unit_id));
END
$$;
