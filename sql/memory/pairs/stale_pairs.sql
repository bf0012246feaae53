-- Deleting stale pairs. A pair of entities, its ends, is stale when it has no witness: no unit that names both.
--
-- A writer that upserts a pair holds both its ends until it commits. So a pair is safe to delete if no witness was
-- found after either end was locked.

-- Deletes those of p_pairs that are stored and stale. _orient explains p_may_walk.
CREATE OR REPLACE FUNCTION graphprune._prune_stale_pairs(
    g graphprune._attached, p_pairs graphprune._pair[], p_may_walk boolean,
    OUT deleted integer, OUT leftovers graphprune._leftover_pair[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_oriented graphprune._oriented_pair[] := graphprune._orient(p_pairs, p_may_walk);
    v_held uuid[];
    v_stale graphprune._pair[];
    v_unheld graphprune._pair[];
    v_more record;
BEGIN
    -- Few writers want an entity that has few postings. So it is locked before the look, which spares a second
    -- look.
    v_held := graphprune._lock_ends(ARRAY(SELECT DISTINCT a FROM unnest(v_oriented) WHERE rare));
    SELECT
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE judged AND held),
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE judged AND NOT held),
        array_agg(ROW(a, b, 'unfinished', NULL)::graphprune._leftover_pair) FILTER (WHERE NOT judged)
    INTO v_stale, v_unheld, leftovers
    FROM (
        SELECT *, a IN (SELECT unnest(v_held)) AS held
        FROM graphprune._without_witness(v_oriented, interval '100 ms')
        OFFSET 0
    ) looked;

    IF v_unheld IS NOT NULL THEN
        v_more := graphprune._lock_and_look_again(v_unheld);
        v_stale := v_stale || v_more.stale;
        leftovers := leftovers || v_more.busy;
    END IF;

    deleted := 0;
    IF v_stale <> '{}' THEN
        v_more := graphprune._delete_pairs(g, v_stale);
        deleted := v_more.deleted;
        leftovers := leftovers || v_more.leftovers;
    END IF;
END
$$;

-- For pairs that looked stale while neither end was locked: both ends are common, or the rarer one was busy. Locks
-- either end and judges them again, this time with no limit on the time.
CREATE OR REPLACE FUNCTION graphprune._lock_and_look_again(
    p_pairs graphprune._pair[],
    OUT stale graphprune._pair[], OUT busy graphprune._leftover_pair[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_stored graphprune._pair[] := ARRAY(SELECT p FROM unnest(p_pairs) p, graphprune._is_stored(p.a, p.b));
    v_held uuid[] := graphprune._lock_ends(ARRAY(SELECT DISTINCT a FROM unnest(v_stored)));
BEGIN
    v_held := v_held || graphprune._lock_ends(
        ARRAY(SELECT DISTINCT b FROM unnest(v_stored) WHERE a NOT IN (SELECT unnest(v_held))));
    SELECT
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE ours),
        array_agg(ROW(a, b, 'busy', NULL)::graphprune._leftover_pair) FILTER (WHERE NOT ours)
    INTO stale, busy
    FROM (
        -- Under a foreign key that is NOT VALID, both ends of a pair may be missing. Then there is nothing to lock.
        SELECT a, b, a IN (SELECT unnest(v_held)) OR b IN (SELECT unnest(v_held))
            OR NOT EXISTS (SELECT FROM graphprune._bank_of(a) UNION ALL SELECT FROM graphprune._bank_of(b)) AS ours
        FROM unnest(v_stored)
    ) locked;

    stale := ARRAY(SELECT ROW(u.a, u.b)::graphprune._pair FROM graphprune._compare_lists(stale, interval '1 day') u);
END
$$;

-- Locks and deletes pairs that are known to be stale, in both orders if the host may store either. A pair that a
-- writer holds is left over as busy.
CREATE OR REPLACE FUNCTION graphprune._delete_pairs(
    g graphprune._attached, p_pairs graphprune._pair[],
    OUT deleted integer, OUT leftovers graphprune._leftover_pair[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_tids tid[];
    v_locked graphprune._pair[];
    v_stayed graphprune._leftover_pair[];
BEGIN
    SELECT
        array_agg(found.tid) FILTER (WHERE found.tid IS NOT NULL),
        array_agg(ROW(found.a, found.b)::graphprune._pair) FILTER (WHERE found.tid IS NOT NULL),
        array_agg(ROW(found.a, found.b, 'busy', NULL)::graphprune._leftover_pair)
            FILTER (WHERE found.tid IS NULL AND EXISTS (SELECT FROM graphprune._stored_pair(found.a, found.b)))
    INTO v_tids, v_locked, leftovers
    FROM (
        SELECT stored.a, stored.b, (
            SELECT c.ctid
            FROM entity_cooccurrences c
            WHERE c.entity_id_1 = ANY (ARRAY[stored.a]) AND c.entity_id_2 BETWEEN stored.b AND stored.b
            ORDER BY c.entity_id_1, c.entity_id_2
            FOR UPDATE SKIP LOCKED
        ) AS tid
        FROM (
            SELECT least(p.a, p.b), greatest(p.a, p.b) FROM unnest(p_pairs) p
            UNION
            SELECT greatest(p.a, p.b), least(p.a, p.b) FROM unnest(p_pairs) p WHERE NOT g.pairs_are_ordered
        ) stored (a, b)
        OFFSET 0
    ) found;

    v_stayed := graphprune._delete_edges('pairs', v_tids, v_locked);
    deleted := coalesce(cardinality(v_tids), 0) - cardinality(v_stayed);
    leftovers := leftovers || v_stayed;
END
$$;

-- Those of p_pairs that have neither end in p_ends.
CREATE OR REPLACE FUNCTION graphprune._pairs_without(p_pairs graphprune._pair[], p_ends uuid[])
RETURNS SETOF graphprune._pair
LANGUAGE sql IMMUTABLE
AS $$
    SELECT a, b
    FROM unnest(p_pairs)
    WHERE a NOT IN (SELECT unnest(p_ends)) AND b NOT IN (SELECT unnest(p_ends))
$$;
