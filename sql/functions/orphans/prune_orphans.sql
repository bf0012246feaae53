-- The orphan pass of every graph: look, lock, look again, delete.
-- Each candidate is deleted, turns out to be used or gone, or comes back as a leftover.
CREATE OR REPLACE FUNCTION graphprune._prune_orphans(
    g graphprune._graph, s graphprune._scope, p_candidates graphprune._candidate[],
    OUT deleted text[], OUT saved bigint, OUT cut graphprune._pair[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_room integer := least(s.max_entities, graphprune._deletes_per_batch(g));
    v_unused text[];
    v_locked text[];
    v_orphans text[];
    v_stayed graphprune._leftover[];
BEGIN
    -- Look first, so that no entity in use is ever locked against its writers.
    v_unused := ARRAY(SELECT DISTINCT key FROM graphprune._unused(g, ARRAY(SELECT key FROM unnest(p_candidates))));
    IF v_unused = '{}' THEN
        RETURN;
    END IF;

    -- Lock, then look again: a statement that began before a writer committed would not see its use.
    v_locked := graphprune._lock(g, v_unused[:v_room]);
    v_orphans := ARRAY(SELECT key FROM graphprune._unused(g, v_locked));
    leftovers := graphprune._left_over(v_unused[v_room + 1:], 'unfinished')
        || graphprune._left_over(graphprune._minus(v_unused[:v_room], v_locked), 'busy');

    SELECT * INTO v_orphans, v_stayed FROM graphprune._without_the_kept(g, v_orphans);
    leftovers := leftovers || v_stayed;
    SELECT * INTO v_orphans, v_stayed FROM graphprune._without_the_superseded(g, s, v_orphans, p_candidates);
    leftovers := leftovers || v_stayed;
    IF g.kind = 'schema' THEN
        SELECT * INTO v_orphans, cut, v_stayed FROM graphprune._cut_edges(g, s, v_orphans::uuid[]);
        leftovers := leftovers || v_stayed;
    END IF;

    SELECT * INTO deleted, saved, v_stayed FROM graphprune._delete_orphans(g, v_orphans, p_candidates);
    leftovers := leftovers || v_stayed;
END
$$;
