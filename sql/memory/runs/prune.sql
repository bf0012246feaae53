-- One batch of a schema graph. It takes the core's steps for entities, and puts the work on pairs between them.

CREATE OR REPLACE FUNCTION graphprune._hook_batch(g graphprune._attached, s graphprune._scope, p_pass text)
RETURNS graphprune._outcome
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT g.has_pairs THEN
        RETURN CASE p_pass WHEN 'prune' THEN graphprune._prune(g, s) ELSE graphprune._nothing_done() END;
    END IF;
    PERFORM graphprune._enter(g.schema_name);
    RETURN CASE p_pass WHEN 'prune' THEN graphprune._prune_memory(g, s) ELSE graphprune._relink(g, s) END;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._hook_rescan(
    g graphprune._attached, s graphprune._scope, p_rescan graphprune._rescans
)
RETURNS text[]
LANGUAGE sql
AS $$
    SELECT CASE p_rescan.rows_of
        WHEN 'pairs' THEN graphprune._rescan_pairs(g, s, p_rescan) ELSE graphprune._rescan_units(g, s, p_rescan) END
$$;

-- Screens, claims, deletes the unused entities with their edges, and then deletes the stale pairs.
CREATE OR REPLACE FUNCTION graphprune._prune_memory(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    o graphprune._outcome := graphprune._screen(g, s);
    v_has_new_pairs boolean := graphprune._is_due(s, 'pairs', '{young}') AND graphprune._screen_new_pairs(g, s);
    -- A batch that collects in all banks takes lost postings as they are, and needs no bank on them.
    v_has_labelled boolean :=
        s.bank IS NOT NULL AND graphprune._is_due(s, 'postings', '{fresh}') AND graphprune._label_postings(s);
    -- Unless an entity was due already, the batch has just looked at those that it claims. But of those that lost
    -- postings it has asked only whether they have any left.
    v_is_screened boolean := NOT graphprune._is_due(s, 'entity');
    v_claim record;
    v_gone record;
    v_stale record;
    v_pairs graphprune._pair[];
BEGIN
    o.claimed := o.claimed OR v_has_new_pairs OR v_has_labelled;
    IF o.claimed THEN
        s.due := graphprune._due(s);
    END IF;
    v_claim := graphprune._claim(g, s);
    o.claimed := o.claimed OR v_claim.claimed;
    o.entities_examined := o.entities_examined + v_claim.still_posted;
    v_pairs := v_claim.pairs;
    IF s.too_slow IS NOT NULL THEN
        PERFORM graphprune._set_claim_aside(g, s, v_claim.entities, v_pairs, v_claim.pair_rows);
        RETURN o;
    END IF;

    IF v_claim.entities IS NOT NULL THEN
        v_gone := graphprune._prune_with_edges(g, s, v_claim.entities, v_is_screened AND NOT EXISTS (
            SELECT FROM unnest(g.refs) r WHERE r.role = 'use' AND graphprune._is_probed(g, r)));
        o := graphprune._requeue_entities(g, o, v_claim.entities, v_gone.leftovers);
        o.orphan_entities_pruned := coalesce(cardinality(v_gone.deleted), 0);
        o.entities_saved := coalesce(v_gone.saved, 0);
        IF v_gone.cut IS NOT NULL THEN
            o.stale_cooccurrences_pruned := (
                SELECT count(*) FROM graphprune._pairs_without(v_gone.cut, v_gone.deleted::uuid[])
            );
            o.orphan_cooccurrences_pruned := cardinality(v_gone.cut) - o.stale_cooccurrences_pruned;
            v_pairs := ARRAY(SELECT p FROM graphprune._pairs_without(v_pairs, v_gone.deleted::uuid[]) p);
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

-- Fills one batch: with lost postings first, and with what room is left, entities and then pairs.
--
--   still_posted   how many of the entities that lost postings have others, and so are settled
--   entities       those that are still to be judged
--   pairs          the pairs to judge
--   pair_rows      the rows of the queue that some of those pairs came from
--   in_lots        the backlog is long, so the pairs are to be queued in lots (see pairs/doubted_pairs.sql)
CREATE OR REPLACE FUNCTION graphprune._claim(
    g graphprune._attached, s graphprune._scope,
    OUT claimed boolean, OUT still_posted integer, OUT entities graphprune._candidate[],
    OUT pairs graphprune._pair[], OUT pair_rows graphprune._doubted_pairs[], OUT in_lots boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_max_pairs integer := graphprune._max_pairs(s);
    v_named integer := 0;
    v_full boolean := false;
    v_claim record;
BEGIN
    pairs := '{}'::graphprune._pair[];
    in_lots := false;
    -- A batch for one bank must leave the rows whose bank is not known yet.
    IF s.bank IS NOT NULL THEN
        s.due := array_remove(s.due, ROW('postings', 'fresh')::graphprune._lane);
    END IF;
    IF graphprune._is_due(s, 'postings') THEN
        SELECT * INTO v_named, entities, pairs, v_full, in_lots FROM graphprune._claim_postings(g, s);
        IF NOT in_lots AND cardinality(pairs) > v_max_pairs THEN
            PERFORM graphprune._queue_pairs(g.id, pairs[v_max_pairs + 1:], p_in_lots => false);
            pairs := pairs[:v_max_pairs];
        END IF;
    END IF;
    still_posted := v_named - coalesce(cardinality(entities), 0);

    v_claim := graphprune._claim_entities(g, s, CASE WHEN v_full THEN 0 ELSE s.max_entities - v_named END, entities);
    entities := v_claim.candidates;

    IF NOT in_lots AND cardinality(pairs) < v_max_pairs AND graphprune._is_due(s, 'pairs', '{ready, grace, retry}') THEN
        pair_rows := graphprune._claim_pairs(g, s, v_max_pairs - cardinality(pairs));
        pairs := pairs || ARRAY(
            SELECT ROW(a, b)::graphprune._pair
            FROM (SELECT DISTINCT a, b FROM graphprune._pairs_in(pair_rows)) each_once
        );
    END IF;
    claimed := v_named > 0 OR v_claim.claimed OR pair_rows IS NOT NULL;
END
$$;

-- Deletes those of the candidates that nothing keeps. `cut` holds the pairs that went with them.
CREATE OR REPLACE FUNCTION graphprune._prune_with_edges(
    g graphprune._attached, s graphprune._scope, p_candidates graphprune._candidate[], p_were_just_screened boolean,
    OUT deleted text[], OUT saved bigint, OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    -- No later event can spare what a delete asked to forget, so only the others need the queue read for them.
    v_unsure text[] := ARRAY(SELECT key FROM unnest(p_candidates) WHERE reason <> 'forgotten');
    v_began_at timestamptz := clock_timestamp();
    v_claimed integer := cardinality(p_candidates);
    v_orphans text[];
    v_stayed graphprune._leftover[];
BEGIN
    -- If that is too long to read while entities are locked, they wait for the batches that shorten it.
    IF v_unsure <> '{}' THEN
        IF graphprune._has_many_packs(g.id)
            OR EXISTS (SELECT FROM graphprune._queued_postings(g.id, s.bank) OFFSET 1999)
        THEN
            leftovers := graphprune._left_over(v_unsure, 'unfinished');
            p_candidates := ARRAY(SELECT c FROM unnest(p_candidates) c WHERE c.reason = 'forgotten');
            v_unsure := '{}'::text[];
        END IF;
    END IF;

    SELECT * INTO v_orphans, v_stayed FROM graphprune._find_orphans(g, s, p_candidates, p_were_just_screened);
    leftovers := leftovers || v_stayed;
    IF v_orphans <> '{}' AND v_unsure <> '{}' THEN
        p_candidates := graphprune._still_due(g, s, v_orphans, p_candidates);
        v_orphans := ARRAY(SELECT key FROM unnest(p_candidates));
    END IF;

    IF v_orphans <> '{}' THEN
        SELECT * INTO v_orphans, cut, v_stayed FROM graphprune._cut_edges(g, s, v_orphans::uuid[]);
        leftovers := leftovers || v_stayed;
        SELECT * INTO deleted, saved, v_stayed
        FROM graphprune._delete_orphans(g, graphprune._candidates_among(p_candidates, v_orphans));
        leftovers := leftovers || v_stayed;
    END IF;
    IF (cardinality(deleted) = v_claimed) IS NOT TRUE THEN
        PERFORM graphprune._lift_tombstones(v_began_at, deleted);
    END IF;
END
$$;

-- Queues all that a batch has claimed again, as too slow (see the core's _slow_setback).
CREATE OR REPLACE FUNCTION graphprune._set_claim_aside(
    g graphprune._attached, s graphprune._scope, p_entities graphprune._candidate[], p_pairs graphprune._pair[],
    p_pair_rows graphprune._doubted_pairs[]
)
RETURNS void
LANGUAGE sql
AS $$
    SELECT graphprune._requeue_entities(g, graphprune._nothing_done(), p_entities, graphprune._left_over(
        ARRAY(SELECT key FROM unnest(p_entities)), graphprune._slow_setback(s), s.too_slow));

    -- A batch of one entity also has room for a few pairs. The entity is then the likelier cause.
    SELECT graphprune._requeue_pairs(g.id, p_pair_rows, ARRAY(
        SELECT CASE WHEN p_entities IS NULL OR s.max_entities > 1
            THEN ROW(a, b, graphprune._slow_setback(s), s.too_slow)::graphprune._leftover_pair
            ELSE ROW(a, b, 'unfinished', NULL)::graphprune._leftover_pair END
        FROM unnest(p_pairs)
    ));
$$;
