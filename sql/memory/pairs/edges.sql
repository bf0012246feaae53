-- Deleting edges: the pairs that join two entities, and the links that name an entity.

-- Deletes the pairs and links of unused entities that the caller has locked. The foreign keys' cascade would do
-- that too, but it would wait for rows that a writer holds, and would delete any number in one go.
--
--   bare        the entities that have no edge left, and can now be deleted
--   cut         the pairs that were deleted
--   leftovers   the other entities
CREATE OR REPLACE FUNCTION graphprune._cut_edges(
    g graphprune._attached, s graphprune._scope, p_orphans uuid[],
    OUT bare text[], OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    -- A pair of an unused entity needs no judging, so it costs a quarter of what other pairs do.
    v_limit integer := 4 * graphprune._max_pairs(s);
    v_tids tid[];
    v_links graphprune._pair[];
    v_found integer;
    v_stayed graphprune._leftover_pair[];
    v_linked uuid[];
BEGIN
    -- A pair of two of the orphans is found twice, and both times count towards the limit.
    SELECT array_agg(locked.tid), array_agg(ROW(locked.a, locked.b)::graphprune._pair), coalesce(sum(locked.times), 0)
    INTO v_tids, cut, v_found
    FROM (
        SELECT found_twice.*, count(*) AS times
        FROM (
            SELECT p.*
            FROM unnest(p_orphans) orphan (id), LATERAL (
                SELECT * FROM (
                    SELECT c.ctid, c.entity_id_1, c.entity_id_2 FROM entity_cooccurrences c
                    WHERE c.entity_id_1 BETWEEN orphan.id AND orphan.id ORDER BY c.entity_id_1 FOR UPDATE SKIP LOCKED
                ) as_first
                UNION ALL
                SELECT * FROM (
                    SELECT c.ctid, c.entity_id_1, c.entity_id_2 FROM entity_cooccurrences c
                    WHERE c.entity_id_2 BETWEEN orphan.id AND orphan.id ORDER BY c.entity_id_2 FOR UPDATE SKIP LOCKED
                ) as_second
            ) p (tid, a, b)
            LIMIT v_limit
        ) found_twice
        GROUP BY 1, 2, 3
    ) locked;
    v_stayed := graphprune._delete_edges('pairs', v_tids, cut);
    IF v_stayed <> '{}' THEN
        cut := ARRAY(SELECT p FROM unnest(cut) p WHERE (p.a, p.b) NOT IN (SELECT a, b FROM unnest(v_stayed)));
    END IF;

    IF 'link' IN (SELECT r.role FROM unnest(g.refs) r) THEN
        SELECT array_agg(locked.ctid), array_agg(ROW(locked.entity_id, locked.entity_id)::graphprune._pair)
        INTO v_tids, v_links
        FROM (
            SELECT l.ctid, l.entity_id
            FROM memory_links l
            WHERE l.entity_id = ANY (p_orphans)
            LIMIT v_limit
            FOR UPDATE SKIP LOCKED
        ) locked;
        v_stayed := v_stayed || graphprune._delete_edges('links', v_tids, v_links);
        v_found := v_found + coalesce(cardinality(v_tids), 0);
        v_linked := ARRAY(SELECT DISTINCT l.entity_id FROM memory_links l WHERE l.entity_id = ANY (p_orphans));
    END IF;

    -- An entity takes the setback of an edge that stayed. If none has one, its remaining edges were either beyond
    -- the limit, or skipped because a writer holds them.
    SELECT
        coalesce(array_agg(e::text) FILTER (WHERE NOT has_edges), '{}'),
        array_agg(coalesce(
            (SELECT ROW(e, setback, error)::graphprune._leftover
             FROM unnest(v_stayed)
             WHERE e IN (a, b) AND setback <> 'unfinished'
             LIMIT 1),
            ROW(
                e, CASE WHEN v_found >= v_limit OR v_stayed <> '{}' THEN 'unfinished' ELSE 'busy' END, NULL
            )::graphprune._leftover
        )) FILTER (WHERE has_edges)
    INTO bare, leftovers
    FROM (
        SELECT e, (e = ANY (v_linked)) IS TRUE OR EXISTS (SELECT FROM graphprune._pairs_of(e)) AS has_edges
        FROM unnest(p_orphans) e
        OFFSET 0
    ) checked;
END
$$;

-- Deletes rows that the caller has locked, of the table of 'pairs' or of 'links'. Each row is known by the pair at
-- the same place in p_rows. Returns the rows that did not go.
CREATE OR REPLACE FUNCTION graphprune._delete_edges(p_what text, p_tids tid[], p_rows graphprune._pair[])
RETURNS graphprune._leftover_pair[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    h graphprune._halving := graphprune._start_halving(cardinality(p_tids));
    v_slice tid[];
    v_gone tid[];
    v_stayed graphprune._leftover_pair[] := '{}'::graphprune._leftover_pair[];
BEGIN
    WHILE NOT h.done LOOP
        v_slice := p_tids[h.low:h.high];
        BEGIN
            IF p_what = 'pairs' THEN
                WITH gone AS (DELETE FROM entity_cooccurrences c WHERE c.ctid = ANY (v_slice) RETURNING c.ctid)
                SELECT ARRAY(TABLE gone) INTO v_gone;
            ELSE
                WITH gone AS (DELETE FROM memory_links l WHERE l.ctid = ANY (v_slice) RETURNING l.ctid)
                SELECT ARRAY(TABLE gone) INTO v_gone;
            END IF;
            PERFORM graphprune._try_deferred_checks();

            -- A host's trigger can also skip a row without raising.
            IF cardinality(v_gone) < cardinality(v_slice) THEN
                v_stayed := v_stayed || ARRAY(
                    SELECT ROW(a, b, 'kept', NULL)::graphprune._leftover_pair
                    FROM ROWS FROM (unnest(v_slice), unnest(p_rows[h.low:h.high])) known (tid, a, b)
                    WHERE tid NOT IN (SELECT unnest(v_gone))
                );
            END IF;
            h := graphprune._after_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._after_slice(h, SQLSTATE, SQLERRM);
        END;
    END LOOP;

    IF cardinality(h.leftovers) > 0 THEN
        v_stayed := v_stayed || ARRAY(
            SELECT ROW((p_rows[place]).a, (p_rows[place]).b, setback, error)::graphprune._leftover_pair
            FROM unnest(h.leftovers)
        );
    END IF;
    RETURN v_stayed;
END
$$;
