-- One batch of the prune pass: claim, delete the orphans, then the stale pairs, and queue what is left.
CREATE OR REPLACE FUNCTION graphprune._prune(s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_outcome graphprune._outcome := graphprune._no_outcome();
    v_banks text[];
    v_deep boolean;
    v_wide graphprune._scope := s;
    v_unposted uuid[];
    v_pairs graphprune._pair[];
    v_fanned bigint;
    v_tries jsonb;
    v_leftovers graphprune._leftover[];
BEGIN
    IF s.bank <> '' THEN
        PERFORM graphprune._label_banks(s);
    END IF;
    v_banks := graphprune._due_banks(s, 'prune');
    v_deep := graphprune._is_deep(s, v_banks[1]);
    IF v_deep THEN
        -- Regrouping a pair costs a tenth of judging it.
        v_banks := v_banks[:1];
        v_wide.max_entities := 15 * s.max_entities;
        v_wide.max_pairs := 10 * s.max_pairs;
    END IF;

    SELECT
        count(*) > 0,
        count(*) FILTER (WHERE b IS NULL),
        array_agg(a) FILTER (WHERE b IS NULL AND (bare OR NOT EXISTS (SELECT FROM graphprune._postings_of(a)))),
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE b IS NOT NULL),
        count(*) FILTER (WHERE b IS NOT NULL AND fanned),
        jsonb_object_agg(concat(a, b), tries) FILTER (WHERE tries > 0)
    INTO v_outcome.claimed, v_outcome.entities_examined, v_unposted, v_pairs, v_fanned, v_tries
    FROM (
        SELECT a, b, bool_or(bare) AS bare, bool_or(fanned) AS fanned, max(tries) AS tries
        FROM graphprune._claim(v_wide, v_banks, v_deep)
        GROUP BY a, b
    ) claimed;

    IF v_unposted IS NOT NULL THEN
        -- An unposted entity's pairs go with it, or are all checked when it is looked at again.
        v_pairs := (SELECT array_agg(p) FROM graphprune._pairs_without(v_pairs, v_unposted) p);
        IF cardinality(v_unposted) > s.max_entities THEN
            PERFORM graphprune._queue_entities(s.graph_id, v_banks[1], v_unposted[s.max_entities + 1:]);
            v_outcome.entities_examined := v_outcome.entities_examined - cardinality(v_unposted) + s.max_entities;
        END IF;

        SELECT cardinality(o.deleted), (SELECT count(*) FROM graphprune._pairs_without(o.cut, o.deleted)), o.leftovers
        INTO v_outcome.orphan_entities_pruned, v_outcome.stale_cooccurrences_pruned, v_leftovers
        FROM graphprune._prune_orphans(s, v_unposted[:s.max_entities]) o;
    END IF;

    IF v_deep THEN
        PERFORM graphprune._regroup(s.graph_id, v_banks[1], v_pairs);
    ELSIF v_pairs IS NOT NULL THEN
        -- A retry does not walk: the walk may have locked the commoner end, and found it busy.
        SELECT v_outcome.stale_cooccurrences_pruned + deleted, v_leftovers || leftovers
        INTO v_outcome.stale_cooccurrences_pruned, v_leftovers
        FROM graphprune._prune_stale_pairs(v_pairs, p_may_walk => v_tries IS NULL AND 2 * v_fanned > cardinality(v_pairs));
    END IF;

    IF v_leftovers <> '{}' THEN
        PERFORM graphprune._requeue(s.graph_id, v_leftovers, v_tries);
        v_outcome.error := (SELECT min(error) FROM unnest(v_leftovers));
    END IF;
    RETURN v_outcome;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._pairs_without(p_pairs graphprune._pair[], p_ends uuid[])
RETURNS SETOF graphprune._pair
LANGUAGE sql IMMUTABLE
AS $$
    SELECT a, b
    FROM unnest(p_pairs)
    WHERE a NOT IN (SELECT unnest(p_ends)) AND b NOT IN (SELECT unnest(p_ends))
$$;
