-- One batch of the prune pass: claim, delete the orphans, then the stale pairs, and queue what is left.
CREATE OR REPLACE FUNCTION graphprune._prune(s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_outcome graphprune._outcome := graphprune._no_outcome();
    v_unposted uuid[];
    v_pairs graphprune._pair[];
    v_tries jsonb;
    v_step record;
    v_leftovers graphprune._leftover[];
BEGIN
    IF s.bank <> '' THEN
        PERFORM graphprune._label_banks(s);
    END IF;

    SELECT
        count(*) > 0,
        count(*) FILTER (WHERE b IS NULL),
        array_agg(a) FILTER (WHERE b IS NULL AND (bare OR NOT EXISTS (SELECT FROM graphprune._postings_of(a)))),
        array_agg(ROW(a, b)::graphprune._pair) FILTER (WHERE b IS NOT NULL),
        jsonb_object_agg(concat(a, b), tries) FILTER (WHERE tries > 0)
    INTO v_outcome.claimed, v_outcome.entities_examined, v_unposted, v_pairs, v_tries
    FROM (SELECT a, b, bool_or(bare) AS bare, max(tries) AS tries FROM graphprune._claim(s) GROUP BY a, b) claimed;

    IF v_unposted IS NOT NULL THEN
        SELECT * INTO v_step FROM graphprune._prune_orphans(s, v_unposted);
        v_leftovers := v_step.leftovers;
        v_outcome.orphan_entities_pruned := cardinality(v_step.deleted);
        SELECT
            (SELECT count(*) FROM graphprune._pairs_without(v_step.cut, v_step.deleted)),
            (SELECT array_agg(p) FROM graphprune._pairs_without(v_pairs, v_step.unposted) p)
        INTO v_outcome.stale_cooccurrences_pruned, v_pairs;
    END IF;

    IF v_pairs IS NOT NULL THEN
        SELECT v_outcome.stale_cooccurrences_pruned + deleted, v_leftovers || leftovers
        INTO v_outcome.stale_cooccurrences_pruned, v_leftovers
        FROM graphprune._prune_stale_pairs(v_pairs);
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
