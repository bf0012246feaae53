-- Keeping a batch that timed out from being tried again in the same way, and timing out for ever.

-- The batch that timed out was rolled back. This claims the same rows again, deletes nothing of the host's, and
-- queues them with a setback, so that other work goes first. Only an item that was alone is known to be the slow
-- one.
CREATE OR REPLACE FUNCTION graphprune._set_aside(g graphprune._attached, s graphprune._scope, p_pass text, p_error text)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_alone boolean := s.max_entities = 1;
    v_setback text := CASE WHEN v_alone THEN 'slow' ELSE 'timed out' END;
    v_claim record;
    v_rows graphprune._thinned_units[];
    v_units text[];
BEGIN
    IF p_pass = 'relink' THEN
        v_rows := graphprune._claim_units(s);
        v_units := graphprune._units_in(v_rows)::text[];
        PERFORM graphprune._requeue_units(
            v_rows,
            graphprune._left_over(v_units[:s.max_entities], v_setback, p_error)
                || graphprune._left_over(v_units[s.max_entities + 1:], 'unfinished'));
        RETURN;
    END IF;

    PERFORM graphprune._screen(g, s);
    s.due := graphprune._due(s);
    v_claim := graphprune._claim(g, s);
    PERFORM graphprune._requeue_entities(
        g, v_claim.entities,
        graphprune._left_over(ARRAY(SELECT key FROM unnest(v_claim.entities)), v_setback, p_error));
    IF v_claim.pairs <> '{}' THEN
        -- A batch of one entity also has room for a few pairs. The entity is then the likelier cause.
        PERFORM graphprune._requeue_pairs(g.id, v_claim.pair_rows, ARRAY(
            SELECT ROW(
                a, b, CASE WHEN blamed THEN v_setback ELSE 'unfinished' END, CASE WHEN blamed THEN p_error END
            )::graphprune._leftover_pair
            FROM unnest(v_claim.pairs), (SELECT v_claim.entities IS NULL OR NOT v_alone) pairs (blamed)
        ));
    END IF;
END
$$;
