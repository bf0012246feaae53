-- What else may keep an entity that no index probe found a use of.

-- The references that keep p_keys, among those that are not probed: arrays, JSON and text, and foreign keys that have
-- no index or no triggers yet. With p_probed_too, the probed uses are asked as well, except for postings.
CREATE OR REPLACE FUNCTION graphprune._keepers(
    g graphprune._attached, p_keys text[], p_probed_too boolean DEFAULT false
)
RETURNS TABLE (key text, kept_by text, watched boolean)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    r graphprune._ref;
BEGIN
    -- A batch has been stopped before this if a reference is unreadable, unless it is gone for good.
    FOREACH r IN ARRAY g.refs LOOP
        IF r.role IN ('use', 'source') AND graphprune._is_readable(r) AND p_keys <> '{}'
            AND (p_probed_too OR NOT graphprune._is_probed(r))
        THEN
            RETURN QUERY
            SELECT used, graphprune._spell(r) COLLATE "default", r.watched FROM graphprune._used_by(g, r, p_keys) used;
        END IF;
    END LOOP;
END
$$;

-- Takes the entities that those references keep out of `keys`. One that a watched reference keeps leaves the queue,
-- because losing that use will queue it again. No trigger would do so for any other, so it becomes a leftover.
CREATE OR REPLACE FUNCTION graphprune._without_the_kept(
    g graphprune._attached, INOUT keys text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_kept text[];
    v_unwatched text[];
BEGIN
    SELECT array_agg(key), array_agg(key) FILTER (WHERE NOT watched) INTO v_kept, v_unwatched
    FROM (SELECT k.key, bool_or(k.watched) AS watched FROM graphprune._keepers(g, keys) k GROUP BY k.key) kept;
    keys := graphprune._minus(keys, v_kept);
    leftovers := graphprune._left_over(v_unwatched, 'kept');
END
$$;

-- Takes the entities that the keep rule keeps out of `keys`, and those for which it raises an error. All of them
-- become leftovers, because no trigger says when a rule stops being true.
CREATE OR REPLACE FUNCTION graphprune._without_the_ruled(
    g graphprune._attached, INOUT keys text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._halving;
    v_kept text[];
BEGIN
    IF g.keep IS NULL THEN
        RETURN;
    END IF;
    h := graphprune._start_halving(cardinality(keys));
    WHILE NOT h.done LOOP
        BEGIN
            v_kept := v_kept || ARRAY(SELECT * FROM graphprune._ruled(g, keys[h.low:h.high]));
            h := graphprune._next_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._slice_failed(h, SQLSTATE, 'the keep rule failed: ' || SQLERRM);
        END;
    END LOOP;
    leftovers := graphprune._left_over(v_kept, 'ruled') || graphprune._left_by_halving(h, keys);
    keys := graphprune._minus(keys, ARRAY(SELECT key FROM unnest(leftovers)));
END
$$;
