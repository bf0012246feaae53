-- Finding the one item that makes a whole set fail. A host's trigger or constraint may raise for a single row, and
-- that row must not hold the others back. So a slice that fails is split in two, until the item is alone.
--
-- The caller owns the loop, because only it knows the work:
--
--   h := graphprune._start_halving(cardinality(v_keys));
--   WHILE NOT h.done LOOP
--       BEGIN
--           PERFORM the_work(v_keys[h.low:h.high]);
--           h := graphprune._after_slice(h);
--       EXCEPTION WHEN OTHERS THEN
--           h := graphprune._after_slice(h, SQLSTATE, SQLERRM);
--       END;
--   END LOOP;
--   RETURN graphprune._left_by_halving(h, v_keys);

-- The first slice is the whole array. The deadline bounds how long the caller's locks are held when many items fail.
CREATE OR REPLACE FUNCTION graphprune._start_halving(
    p_size integer, p_deadline timestamptz DEFAULT clock_timestamp() + '250 ms'
)
RETURNS graphprune._halving
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    h graphprune._halving;
BEGIN
    h.size := coalesce(p_size, 0);
    h.done := h.size = 0;
    h.low := 1;
    h.high := h.size;
    h.deadline := p_deadline;
    h.leftovers := '{}'::graphprune._leftover_place[];
    RETURN h;
END
$$;

-- Moves on from a slice. One that raised an error is split or, if it is a single item, that item becomes a leftover.
-- The work may raise GP001 to say that a host's trigger skipped a row without raising an error of its own.
--
-- The deadline is tested only after a slice is settled, so every halving settles at least one item.
CREATE OR REPLACE FUNCTION graphprune._after_slice(
    h graphprune._halving, p_sqlstate text DEFAULT NULL, p_message text DEFAULT NULL
)
RETURNS graphprune._halving
LANGUAGE plpgsql
AS $$
DECLARE
    v_setback text;
BEGIN
    IF p_sqlstate IS NOT NULL AND h.low < h.high THEN
        h.later_highs := h.high || h.later_highs;
        h.high := h.low + (h.high - h.low + 1) / 2 - 1;
        RETURN h;
    ELSIF p_sqlstate IS NOT NULL THEN
        -- 55P03 is lock_not_available.
        v_setback := CASE p_sqlstate WHEN 'GP001' THEN 'vetoed' WHEN '55P03' THEN 'busy' ELSE 'failed' END;
        IF current_setting('graphprune.for_collector', true) = 'on' THEN
            p_message := graphprune._withheld_message();
        END IF;
        h.leftovers := h.leftovers || ROW(
            h.low, v_setback, CASE v_setback WHEN 'failed' THEN graphprune._error_text(p_sqlstate, p_message) END
        )::graphprune._leftover_place;
    END IF;

    h.done := h.high = h.size OR clock_timestamp() >= h.deadline;
    IF NOT h.done THEN
        h.low := h.high + 1;
        h.high := h.later_highs[1];
        h.later_highs := h.later_highs[2:];
    ELSIF h.high < h.size THEN
        h.leftovers := h.leftovers || ARRAY(
            SELECT ROW(place, 'unfinished', NULL)::graphprune._leftover_place
            FROM generate_series(h.high + 1, h.size) place);
    END IF;
    RETURN h;
END
$$;

-- What a collector is told in place of an error that may quote a row.
CREATE OR REPLACE FUNCTION graphprune._withheld_message()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'the error may quote a row, so it is shown only to a run by graphprune''s owner'
$$;

-- The leftovers by key, given the array that was worked on.
CREATE OR REPLACE FUNCTION graphprune._left_by_halving(h graphprune._halving, p_keys text[])
RETURNS graphprune._leftover[]
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF cardinality(h.leftovers) = 0 THEN
        RETURN '{}'::graphprune._leftover[];
    END IF;
    RETURN ARRAY(SELECT ROW(p_keys[place], setback, error)::graphprune._leftover FROM unnest(h.leftovers));
END
$$;

-- Runs the deferred checks that are pending, so that one which fails does so here, where its row can be singled
-- out, and not at commit.
--
-- In a host's transaction, the error GP000 then undoes SET CONSTRAINTS. That keeps the host's modes as they were, but
-- the checks run again at commit, which made a bulk delete a fifth slower. A run's step has its transaction to
-- itself, and says so in the setting graphprune.own_transaction.
CREATE OR REPLACE FUNCTION graphprune._try_deferred_checks()
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    SET CONSTRAINTS ALL IMMEDIATE;
    IF current_setting('graphprune.own_transaction', true) IS DISTINCT FROM 'on' THEN
        RAISE SQLSTATE 'GP000';
    END IF;
    SET CONSTRAINTS ALL DEFERRED;
EXCEPTION WHEN SQLSTATE 'GP000' THEN
    RETURN;
END
$$;
