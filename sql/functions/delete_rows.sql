-- Deletes rows that the caller has locked, and returns those that did not go. A host's trigger may
-- raise for one of them, so a failing set is halved until that row is alone.
CREATE OR REPLACE FUNCTION graphprune._delete_rows(p_what text, p_tids tid[], p_deadline timestamptz DEFAULT NULL)
RETURNS TABLE (tid tid, reason text, error text)
LANGUAGE plpgsql
AS $$
DECLARE
    v_deadline timestamptz := coalesce(p_deadline, clock_timestamp() + '250 ms');
    v_half integer := cardinality(p_tids) / 2;
    v_gone tid[];
BEGIN
    BEGIN
        CASE p_what
        WHEN 'entities' THEN
            WITH gone AS (DELETE FROM entities WHERE ctid = ANY (p_tids) RETURNING ctid)
            SELECT ARRAY(TABLE gone) INTO v_gone;
        WHEN 'pairs' THEN
            WITH gone AS (DELETE FROM entity_cooccurrences WHERE ctid = ANY (p_tids) RETURNING ctid)
            SELECT ARRAY(TABLE gone) INTO v_gone;
        WHEN 'links' THEN
            WITH gone AS (DELETE FROM memory_links WHERE ctid = ANY (p_tids) RETURNING ctid)
            SELECT ARRAY(TABLE gone) INTO v_gone;
        END CASE;
    EXCEPTION WHEN OTHERS THEN
        IF v_half = 0 THEN
            RETURN QUERY VALUES (p_tids[1], 'failed', graphprune._error_text(SQLSTATE, SQLERRM));
        ELSE
            RETURN QUERY SELECT * FROM graphprune._delete_rows(p_what, p_tids[:v_half], v_deadline);
            IF clock_timestamp() < v_deadline THEN
                RETURN QUERY SELECT * FROM graphprune._delete_rows(p_what, p_tids[v_half + 1:], v_deadline);
            ELSE
                RETURN QUERY SELECT unnest(p_tids[v_half + 1:]), 'unfinished', NULL;
            END IF;
        END IF;
        RETURN;
    END;

    -- A trigger can also refuse a row without raising.
    IF cardinality(v_gone) < cardinality(p_tids) THEN
        RETURN QUERY SELECT t, 'kept', NULL FROM unnest(p_tids) t WHERE t NOT IN (SELECT unnest(v_gone));
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._error_text(p_sqlstate text, p_message text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ltrim(left(p_message, 1000) || ' (SQLSTATE ' || p_sqlstate || ')')
$$;

-- The same, for callers that know each row as the entity or pair at the same place in p_rows.
CREATE OR REPLACE FUNCTION graphprune._delete(p_what text, p_tids tid[], p_rows graphprune._pair[])
RETURNS graphprune._leftover[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_stayed jsonb;
BEGIN
    IF p_tids IS NULL THEN
        RETURN '{}'::graphprune._leftover[];
    END IF;

    SELECT jsonb_object_agg(tid, ARRAY[reason, error]) INTO v_stayed FROM graphprune._delete_rows(p_what, p_tids);
    IF v_stayed IS NULL THEN
        RETURN '{}'::graphprune._leftover[];
    END IF;
    RETURN ARRAY(
        SELECT ROW(a, b, v_stayed -> tid::text ->> 0, v_stayed -> tid::text ->> 1)::graphprune._leftover
        FROM ROWS FROM (unnest(p_tids), unnest(p_rows)) known (tid, a, b)
        WHERE v_stayed ? tid::text
    );
END
$$;
