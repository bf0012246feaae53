-- Those of p_entities that no writer holds. A writer that posts to an entity holds it FOR KEY SHARE
-- until it commits, so nothing can post to these until the batch ends.
CREATE OR REPLACE FUNCTION graphprune._lock_entities(p_entities uuid[])
RETURNS uuid[]
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM entities WHERE id = ANY (p_entities) FOR UPDATE SKIP LOCKED);
END
$$;

-- Takes entities that looked unposted. Each one is deleted, or comes back as a leftover.
CREATE OR REPLACE FUNCTION graphprune._prune_orphans(
    s graphprune._scope, p_entities uuid[],
    OUT deleted uuid[], OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_locked uuid[];
    v_unposted uuid[];
    v_kept uuid[];
    v_orphans uuid[];
    v_edges record;
    v_tids tid[];
    v_rows graphprune._pair[];
    v_stayed graphprune._leftover[];
BEGIN
    PERFORM graphprune._dequeue_duplicates(s.graph_id, 'prune', 'entity', p_entities);

    -- Lock, then look again in a new statement: the first look cannot see a writer that committed since.
    v_locked := graphprune._lock_entities(p_entities);
    v_unposted := ARRAY(SELECT * FROM graphprune._unposted(v_locked));
    v_kept := ARRAY(SELECT * FROM graphprune._kept(s.schema_name, v_unposted));
    v_orphans := ARRAY(SELECT unnest(v_unposted) EXCEPT SELECT unnest(v_kept));

    SELECT * INTO v_edges FROM graphprune._cut_edges(s, v_unposted, v_orphans);
    cut := v_edges.cut;

    SELECT array_agg(e.ctid), array_agg(ROW(e.id, NULL)::graphprune._pair) INTO v_tids, v_rows
    FROM entities e
    WHERE e.id = ANY (v_orphans) AND e.id NOT IN (SELECT a FROM unnest(v_edges.leftovers));
    v_stayed := v_edges.leftovers || graphprune._delete('entities', v_tids, v_rows);
    deleted := ARRAY(SELECT unnest(v_orphans) EXCEPT SELECT a FROM unnest(v_stayed));

    IF cardinality(deleted) < cardinality(p_entities) THEN
        leftovers := v_stayed || ARRAY(
            SELECT ROW(e, NULL, CASE
                WHEN e IN (SELECT unnest(v_kept)) THEN 'kept'
                -- It has a posting after all, and its pairs still need their check.
                WHEN e IN (SELECT unnest(v_locked)) THEN 'unfinished'
                ELSE 'busy'
            END, NULL)::graphprune._leftover
            FROM unnest(p_entities) e
            WHERE e NOT IN (SELECT unnest(deleted) UNION ALL SELECT a FROM unnest(v_stayed))
        );
    END IF;
END
$$;

-- Deletes the pairs of locked, unposted entities, and the links that name the orphans among them.
-- The cascade would do that too, but it would wait for a writer's row, and take a dead hub in one go.
-- The leftovers are the entities that still have some.
CREATE OR REPLACE FUNCTION graphprune._cut_edges(
    s graphprune._scope, p_unposted uuid[], p_orphans uuid[],
    OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    -- No witness is looked for, so these pairs cost a quarter of the others.
    v_limit integer := 4 * s.max_pairs;
    v_tids tid[];
    v_rows graphprune._pair[];
    v_found integer;
    v_stayed graphprune._leftover[];
    v_linked uuid[];
BEGIN
    SELECT array_agg(tid), array_agg(ROW(a, b)::graphprune._pair), coalesce(sum(times), 0) INTO v_tids, cut, v_found
    FROM (
        SELECT tid, a, b, count(*) AS times
        FROM (
            SELECT p.*
            FROM unnest(p_unposted) e, LATERAL (
                SELECT * FROM (
                    SELECT ctid, entity_id_1, entity_id_2 FROM entity_cooccurrences
                    WHERE entity_id_1 BETWEEN e AND e ORDER BY entity_id_1 FOR UPDATE SKIP LOCKED
                ) as_first
                UNION ALL
                SELECT * FROM (
                    SELECT ctid, entity_id_1, entity_id_2 FROM entity_cooccurrences
                    WHERE entity_id_2 BETWEEN e AND e ORDER BY entity_id_2 FOR UPDATE SKIP LOCKED
                ) as_second
            ) p (tid, a, b)
            LIMIT v_limit
        ) found_twice
        GROUP BY tid, a, b
    ) locked;
    v_stayed := graphprune._delete('pairs', v_tids, cut);
    IF v_stayed <> '{}' THEN
        cut := ARRAY(SELECT p FROM unnest(cut) p WHERE (p.a, p.b) NOT IN (SELECT a, b FROM unnest(v_stayed)));
    END IF;

    IF graphprune._links_die_with_entities(s.schema_name) THEN
        SELECT array_agg(ctid), array_agg(ROW(entity_id, NULL)::graphprune._pair) INTO v_tids, v_rows
        FROM (
            SELECT ctid, entity_id FROM memory_links WHERE entity_id = ANY (p_orphans) LIMIT v_limit FOR UPDATE SKIP LOCKED
        ) locked;
        IF v_tids IS NOT NULL THEN
            v_stayed := v_stayed || graphprune._delete('links', v_tids, v_rows);
            v_found := v_found + cardinality(v_tids);
        END IF;
        v_linked := ARRAY(SELECT DISTINCT entity_id FROM memory_links WHERE entity_id = ANY (p_orphans));
    END IF;

    leftovers := ARRAY(
        SELECT coalesce(
            (SELECT ROW(e, NULL, reason, error)::graphprune._leftover
             FROM unnest(v_stayed)
             WHERE e IN (a, b) AND reason <> 'unfinished'
             LIMIT 1),
            ROW(e, NULL, CASE WHEN v_found >= v_limit OR v_stayed <> '{}' THEN 'unfinished' ELSE 'busy' END, NULL)
                ::graphprune._leftover)
        FROM unnest(p_unposted) e
        WHERE e = ANY (v_linked) OR EXISTS (SELECT FROM graphprune._pairs_of(e))
    );
END
$$;

-- Under ON DELETE SET NULL or SET DEFAULT, the host wants the link to outlive its entity.
CREATE OR REPLACE FUNCTION graphprune._links_die_with_entities(p_schema text)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_links oid := graphprune._table(p_schema, 'memory_links');
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = v_links
          AND confdeltype IN ('a', 'r', 'c')
          AND conkey = ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = v_links AND attname = 'entity_id')
    );
END
$$;
