-- What else may keep an entity that no index probe found a use of.

-- Takes out of `keys` the entities that are kept by a reference that is not probed: an array, JSON or text, or a
-- foreign key that has no index or no triggers yet. One that a watched reference keeps leaves the queue, because losing
-- that use will queue it again. No trigger would do so for any other, so it becomes a leftover.
CREATE OR REPLACE FUNCTION graphprune._without_the_kept(
    g graphprune._attached, INOUT keys text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    r graphprune._ref;
    v_unwatched text[];
BEGIN
    -- A batch has been stopped before this if a reference is unreadable, unless it is gone for good.
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.role NOT IN ('use', 'source') OR NOT graphprune._is_readable(r) OR graphprune._is_probed(g, r)
            OR keys = '{}';
        IF r.watched THEN
            keys := graphprune._minus(keys, ARRAY(SELECT * FROM graphprune._used_by(g, r, keys)));
        ELSE
            v_unwatched := v_unwatched || ARRAY(SELECT * FROM graphprune._used_by(g, r, keys));
        END IF;
    END LOOP;
    IF v_unwatched <> '{}' THEN
        v_unwatched := ARRAY(SELECT unnest(v_unwatched) INTERSECT SELECT unnest(keys));
        keys := graphprune._minus(keys, v_unwatched);
        leftovers := graphprune._left_over(v_unwatched, 'kept');
    END IF;
END
$$;

-- Takes the entities that the keep rule keeps out of `keys`, and those for which it raises an error. All of them
-- become leftovers, because no trigger says when a rule stops being true.
CREATE OR REPLACE FUNCTION graphprune._without_those_the_rule_keeps(
    g graphprune._attached, INOUT keys text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._halving := graphprune._start_halving(cardinality(keys));
    v_kept text[];
BEGIN
    WHILE NOT h.done LOOP
        BEGIN
            v_kept := v_kept || ARRAY(SELECT * FROM graphprune._ruled(g, keys[h.low:h.high]));
            h := graphprune._after_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._after_slice(h, SQLSTATE, 'the keep rule failed: ' || SQLERRM);
        END;
    END LOOP;
    leftovers := graphprune._left_over(v_kept, 'ruled') || graphprune._left_by_halving(h, keys);
    keys := graphprune._minus(keys, ARRAY(SELECT key FROM unnest(leftovers)));
END
$$;
