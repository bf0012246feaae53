-- One batch of the prune pass, put together from the steps in orphans/.

-- Screens what the triggers queued, claims the entities that are due, and deletes those that nothing keeps. To claim a
-- row is to delete it from the queue, so whatever is not settled must be queued again before the batch commits.
CREATE OR REPLACE FUNCTION graphprune._prune(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    o graphprune._outcome := graphprune._screen(g, s);
    -- Unless an entity was due already, whatever this batch claims is what it has just screened.
    v_is_screened boolean := NOT graphprune._is_due(s, 'entity');
    v_claim record;
    v_keys text[];
    v_candidates graphprune._candidate[];
    v_deadline timestamptz;
BEGIN
    IF o.claimed THEN
        s.due := graphprune._due(s);
    END IF;
    v_claim := graphprune._claim_entities(g, s, s.max_entities);
    o.claimed := o.claimed OR v_claim.claimed;

    IF v_claim.candidates IS NULL THEN
        RETURN o;
    ELSIF s.too_slow IS NOT NULL THEN
        RETURN graphprune._requeue_entities(g, o, v_claim.candidates, graphprune._left_over(
            ARRAY(SELECT key FROM unnest(v_claim.candidates)), graphprune._slow_setback(s), s.too_slow));
    ELSIF NOT graphprune._is_on_shards(g) THEN
        RETURN graphprune._prune_orphans(g, s, o, v_claim.candidates, v_is_screened);
    END IF;

    -- A table that Citus has distributed is pruned one tenant at a time (see rows/citus.sql). Each costs several round
    -- trips, and the rows of those before it stay locked meanwhile.
    PERFORM graphprune._guard_shards(g);
    FOR v_keys, v_candidates IN
        SELECT array_agg(c.key), array_agg(c)
        FROM graphprune._tenant_column(g.table_oid) tenant_column, unnest(v_claim.candidates) c
        GROUP BY graphprune._tenant_of(g.key, tenant_column, c.key)
        ORDER BY min(c.queued_at)
    LOOP
        IF clock_timestamp() >= v_deadline THEN
            o := graphprune._requeue_entities(g, o, v_candidates, graphprune._left_over(v_keys, 'unfinished'));
        ELSE
            v_deadline := coalesce(v_deadline, clock_timestamp() + '250 ms');
            o := graphprune._prune_orphans(graphprune._within_tenant(g, v_keys), s, o, v_candidates, false);
        END IF;
    END LOOP;
    RETURN o;
END
$$;

-- Deletes those of the candidates that nothing keeps, and adds that to the outcome o.
CREATE OR REPLACE FUNCTION graphprune._prune_orphans(
    g graphprune._attached, s graphprune._scope, o graphprune._outcome, p_candidates graphprune._candidate[],
    p_were_just_screened boolean
)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_began_at timestamptz := clock_timestamp();
    v_found record := graphprune._find_orphans(g, s, p_candidates, p_were_just_screened);
    v_leftovers graphprune._leftover[] := v_found.leftovers;
    v_gone record;
    v_deleted text[] := '{}'::text[];
BEGIN
    IF v_found.orphans <> '{}' THEN
        v_gone := graphprune._delete_orphans(g, graphprune._still_due(g, s, v_found.orphans, p_candidates));
        v_deleted := v_deleted || v_gone.deleted;
        o.orphan_entities_pruned := o.orphan_entities_pruned + cardinality(v_deleted);
        o.entities_saved := o.entities_saved + v_gone.saved;
        v_leftovers := v_leftovers || v_gone.leftovers;
    END IF;
    IF cardinality(v_deleted) < cardinality(p_candidates) THEN
        PERFORM graphprune._lift_tombstones(v_began_at, v_deleted);
    END IF;
    RETURN graphprune._requeue_entities(g, o, p_candidates, v_leftovers);
END
$$;
