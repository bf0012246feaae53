-- Deletes those of p_pairs that exist and have no witness.
CREATE OR REPLACE FUNCTION graphprune._prune_stale_pairs(
    p_pairs graphprune._pair[], p_may_walk boolean,
    OUT deleted integer, OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_before text := pg_current_snapshot();
    v_tids tid[];
    v_stale graphprune._pair[];
    v_stayed graphprune._leftover[];
BEGIN
    -- Look, and lock only what looks stale. The pair's lock holds off a writer that uses DO UPDATE.
    -- One that uses DO NOTHING posts both ends, so either end's lock holds it off: take the rarer,
    -- since a hub is hardly ever free.
    WITH looked AS MATERIALIZED (
        SELECT u.a, u.b, u.rarer, (
            SELECT ctid
            FROM entity_cooccurrences
            WHERE entity_id_1 = ANY (ARRAY[u.a]) AND entity_id_2 BETWEEN u.b AND u.b AND u.rarer IS NOT NULL
            ORDER BY entity_id_1, entity_id_2
            FOR UPDATE SKIP LOCKED
        ) AS tid
        FROM graphprune._unwitnessed(p_pairs, '100 ms', p_may_walk) u
    ), locked AS MATERIALIZED (
        SELECT *, tid IS NOT NULL AND rarer IN (
            SELECT unnest(graphprune._lock_entities(ARRAY(SELECT DISTINCT rarer FROM looked WHERE tid IS NOT NULL)))
        ) AS ours
        FROM looked
    )
    SELECT
        array_agg(tid) FILTER (WHERE ours),
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE ours),
        array_agg(ROW(a, b, CASE WHEN rarer IS NULL THEN 'unfinished' ELSE 'busy' END, NULL)::graphprune._leftover)
            FILTER (WHERE NOT ours AND (rarer IS NULL OR EXISTS (SELECT FROM graphprune._stored_pair(a, b))))
    INTO v_tids, v_stale, leftovers
    FROM locked;

    -- Look again in a new statement, to see writers that committed before the locks were taken.
    -- While the server's snapshot is unchanged, nobody has committed, and it would see the same rows.
    IF v_tids IS NOT NULL AND v_before <> pg_current_snapshot()::text THEN
        SELECT array_agg(tid), array_agg(ROW(a, b)::graphprune._pair) INTO v_tids, v_stale
        FROM ROWS FROM (unnest(v_tids), unnest(v_stale)) locked (tid, a, b)
        WHERE ((a, b) IN (
            SELECT u.a, u.b FROM graphprune._unwitnessed(v_stale, '1 day', p_may_walk) u WHERE u.rarer IS NOT NULL
        )) IS TRUE;
    END IF;

    v_stayed := graphprune._delete('pairs', v_tids, v_stale);
    deleted := coalesce(cardinality(v_tids), 0) - cardinality(v_stayed);
    leftovers := leftovers || v_stayed;
END
$$;
