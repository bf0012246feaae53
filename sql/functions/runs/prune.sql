-- One batch of the prune pass, put together from the work on entities (orphans/) and on pairs (pairs/).

-- Screens what the triggers queued, claims due rows, deletes the unused entities, and then the stale pairs. To
-- claim a row is to delete it from the queue, so whatever is not settled must be queued again before the batch
-- commits.
CREATE OR REPLACE FUNCTION graphprune._prune(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    o graphprune._outcome := graphprune._screen(g, s);
    v_claim record;
    v_orphans record;
    v_stale record;
    v_pairs graphprune._pair[];
BEGIN
    IF NOT s.collects THEN
        RETURN o;
    ELSIF o.claimed THEN
        s.due := graphprune._due(s);
    END IF;

    v_claim := graphprune._claim(g, s);
    o.claimed := o.claimed OR v_claim.claimed;
    o.entities_examined := o.entities_examined + v_claim.examined;
    v_pairs := v_claim.pairs;

    IF v_claim.entities IS NOT NULL THEN
        IF graphprune._is_on_shards(g) THEN
            v_orphans := graphprune._prune_tenants(g, s, v_claim.entities);
        ELSE
            v_orphans := graphprune._prune_orphans(g, s, v_claim.entities);
        END IF;
        o.orphan_entities_pruned := coalesce(cardinality(v_orphans.deleted), 0);
        o.entities_saved := coalesce(v_orphans.saved, 0);
        IF v_orphans.cut IS NOT NULL THEN
            o.stale_cooccurrences_pruned := (
                SELECT count(*) FROM graphprune._pairs_without(v_orphans.cut, v_orphans.deleted::uuid[])
            );
            o.orphan_cooccurrences_pruned := cardinality(v_orphans.cut) - o.stale_cooccurrences_pruned;
            v_pairs := ARRAY(SELECT p FROM graphprune._pairs_without(v_pairs, v_orphans.deleted::uuid[]) p);
        END IF;
        IF v_orphans.leftovers <> '{}' THEN
            PERFORM graphprune._requeue_entities(g, v_claim.entities, v_orphans.leftovers);
            SELECT min(error), o.entities_examined - count(*) FILTER (WHERE setback = 'unfinished')
            INTO o.error, o.entities_examined
            FROM unnest(v_orphans.leftovers);
        END IF;
    END IF;

    IF v_claim.in_lots THEN
        PERFORM graphprune._queue_pairs(g.id, v_pairs, p_in_lots => true);
    ELSIF v_pairs <> '{}' THEN
        v_stale := graphprune._prune_stale_pairs(g, v_pairs, p_may_walk => v_claim.pair_rows IS NOT NULL);
        o.stale_cooccurrences_pruned := o.stale_cooccurrences_pruned + v_stale.deleted;
        IF v_stale.leftovers <> '{}' THEN
            PERFORM graphprune._requeue_pairs(g.id, v_claim.pair_rows, v_stale.leftovers);
            o.error := coalesce(o.error, (SELECT min(error) FROM unnest(v_stale.leftovers)));
        END IF;
    END IF;
    RETURN o;
END
$$;

-- Deletes those of the candidates that nothing keeps. `cut` holds the pairs that went with them.
CREATE OR REPLACE FUNCTION graphprune._prune_orphans(
    g graphprune._attached, s graphprune._scope, p_candidates graphprune._candidate[],
    OUT deleted text[], OUT saved bigint, OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_orphans text[];
    v_forgotten text[] := '{}'::text[];
    v_stayed graphprune._leftover[];
BEGIN
    SELECT * INTO v_orphans, leftovers FROM graphprune._find_orphans(g, s, p_candidates);

    IF v_orphans <> '{}' AND graphprune._can_be_superseded(g, p_candidates) THEN
        IF g.has_pairs THEN
            v_forgotten := graphprune._with_lost_postings(s, v_forgotten);
        END IF;
        -- If the lost postings are too many to read, any orphan may be among them.
        SELECT * INTO v_orphans, v_stayed
        FROM graphprune._without_the_superseded(g, s, v_orphans, p_candidates, coalesce(v_forgotten, v_orphans));
        leftovers := leftovers || v_stayed;
    END IF;

    IF v_orphans <> '{}' THEN
        IF g.has_pairs THEN
            SELECT * INTO v_orphans, cut, v_stayed FROM graphprune._cut_edges(g, s, v_orphans::uuid[]);
            leftovers := leftovers || v_stayed;
        END IF;
        SELECT * INTO deleted, saved, v_stayed FROM graphprune._delete_orphans(g, v_orphans, p_candidates);
        leftovers := leftovers || v_stayed;
    END IF;
    PERFORM graphprune._follow_renamed_candidates(g, p_candidates, deleted);
END
$$;

-- The same for a table that Citus has distributed, one tenant at a time (see rows/citus.sql).
CREATE OR REPLACE FUNCTION graphprune._prune_tenants(
    g graphprune._attached, s graphprune._scope, p_candidates graphprune._candidate[],
    OUT deleted text[], OUT saved bigint, OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    -- Each tenant costs several round trips, and the rows of those before it stay locked meanwhile.
    v_deadline timestamptz;
    v_tenant_column name := graphprune._tenant_column(g.table_oid);
    v_keys text[];
    v_candidates graphprune._candidate[];
    v_pruned record;
BEGIN
    PERFORM graphprune._guard_shards(g);
    FOR v_keys, v_candidates IN
        SELECT array_agg(c.key), array_agg(c)
        FROM unnest(p_candidates) c
        GROUP BY graphprune._tenant_of(g.key, v_tenant_column, c.key)
        ORDER BY min(c.queued_at)
    LOOP
        IF clock_timestamp() >= v_deadline THEN
            leftovers := leftovers || graphprune._left_over(v_keys, 'unfinished');
            CONTINUE;
        END IF;
        v_deadline := coalesce(v_deadline, clock_timestamp() + '250 ms');
        v_pruned := graphprune._prune_orphans(graphprune._within_tenant(g, v_keys), s, v_candidates);
        deleted := deleted || v_pruned.deleted;
        saved := coalesce(saved, 0) + coalesce(v_pruned.saved, 0);
        leftovers := leftovers || v_pruned.leftovers;
    END LOOP;
END
$$;

-- Fills one batch: with lost postings first, and with what room is left, entities and then pairs.
--
--   examined    how many entities the claimed rows named
--   entities    those that are still to be judged
--   pairs       the pairs to judge
--   pair_rows   the rows of the queue that some of those pairs came from
--   in_lots     the backlog is long, so the pairs are to be queued in lots and not judged now (see doubted_pairs.sql)
CREATE OR REPLACE FUNCTION graphprune._claim(
    g graphprune._attached, s graphprune._scope,
    OUT claimed boolean, OUT examined integer, OUT entities graphprune._candidate[],
    OUT pairs graphprune._pair[], OUT pair_rows graphprune._doubted_pairs[], OUT in_lots boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_full boolean := false;
    v_from_queue integer;
BEGIN
    examined := 0;
    pairs := '{}'::graphprune._pair[];
    in_lots := false;
    IF graphprune._is_due(s, 'postings') THEN
        -- A batch for one bank must leave the rows whose bank is not known yet.
        IF s.bank IS NOT NULL THEN
            s.due := array_remove(s.due, ROW('postings', 'fresh')::graphprune._queue_part);
        END IF;
        SELECT * INTO examined, entities, pairs, v_full, in_lots FROM graphprune._claim_postings(g, s);
        IF NOT in_lots AND cardinality(pairs) > s.max_pairs THEN
            PERFORM graphprune._queue_pairs(g.id, pairs[s.max_pairs + 1:], p_in_lots => false);
            pairs := pairs[:s.max_pairs];
        END IF;
    END IF;

    IF entities IS NOT NULL OR graphprune._is_due(s, 'entity') THEN
        SELECT * INTO entities, v_from_queue
        FROM graphprune._claim_entities(
            g, s, entities,
            CASE WHEN v_full THEN 0 ELSE least(s.max_entities - examined, graphprune._deletes_per_batch(g)) END);
        examined := examined + v_from_queue;
    END IF;

    IF NOT in_lots AND cardinality(pairs) < s.max_pairs
        AND graphprune._is_due(s, 'pairs', '{ready, grace, retry}')
    THEN
        pair_rows := graphprune._claim_pairs(g, s, s.max_pairs - cardinality(pairs));
        pairs := pairs || ARRAY(
            SELECT ROW(a, b)::graphprune._pair
            FROM (SELECT DISTINCT a, b FROM graphprune._pairs_in(pair_rows)) each_once
        );
    END IF;
    claimed := examined > 0 OR pair_rows IS NOT NULL;
END
$$;
