-- What a batch could not settle, and when it is tried again. Such an item is a leftover, and the cause is its
-- setback:
--
--   setback      the item                                                is tried again
--   unfinished   did not fit in the batch's room or time                 at once, and this does not count as a try
--   busy         is locked by someone else                               after 1 s, doubling up to 5 minutes
--   failed       made a host's trigger or constraint raise an error      after 1 s, doubling up to 5 minutes
--   kept         is kept by something that fires no trigger of ours      after 1 s, doubling up to 1 hour
--   vetoed       was skipped by a host's trigger when it was deleted     after 1 s, doubling up to 1 hour
--   ruled        is kept by the graph's keep rule                        after 1 day
--   timed out    was one of several in a batch that timed out            at once; drain takes it last, and alone
--   slow         was alone in a batch that timed out                     after 5 s, doubling up to 1 hour

-- The columns with which a leftover goes back into the queue, whatever its kind.
CREATE OR REPLACE FUNCTION graphprune._retry(p_setback text, p_tries integer)
RETURNS TABLE (state text, tries integer, tried_at timestamptz, counted_from timestamptz)
LANGUAGE sql
ROWS 1
AS $$
    SELECT
        CASE p_setback WHEN 'unfinished' THEN 'ready' ELSE 'retry' END,
        p_tries + num_nonnulls(first),
        CASE WHEN p_setback <> 'unfinished' THEN clock_timestamp() END,
        -- Up to a quarter is taken off at random, so that retries spread out.
        clock_timestamp() + coalesce(least(first * 2 ^ least(p_tries, 20), longest) * (1 - random() / 4), '0')
    FROM (SELECT) one
    LEFT JOIN (VALUES
        ('{busy, failed}'::text[], interval '1 second', interval '5 minutes'),
        ('{kept, vetoed}', '1 second', '1 hour'),
        ('{ruled}', '1 day', '1 day'),
        -- Each try of a slow item costs a whole timeout.
        ('{slow}', '5 seconds', '1 hour')
    ) waits (setbacks, first, longest) ON p_setback = ANY (setbacks)
$$;

-- The outcome of a batch that found nothing to do.
CREATE OR REPLACE FUNCTION graphprune._nothing_done()
RETURNS graphprune._outcome
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ROW(0, 0, 0, 0, 0, 0, 0, false, NULL, '{}')::graphprune._outcome
$$;

-- An error as it is stored and shown.
CREATE OR REPLACE FUNCTION graphprune._error_text(p_sqlstate text, p_message text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ltrim(left(p_message, 1000) || ' (SQLSTATE ' || p_sqlstate || ')')
$$;

-- Makes leftovers of p_keys, all with the same setback.
CREATE OR REPLACE FUNCTION graphprune._left_over(p_keys text[], p_setback text, p_error text DEFAULT NULL)
RETURNS graphprune._leftover[]
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF p_keys <> '{}' THEN
        RETURN ARRAY(SELECT ROW(key, p_setback, p_error)::graphprune._leftover FROM unnest(p_keys) key);
    END IF;
    RETURN '{}'::graphprune._leftover[];
END
$$;

-- Those of p_keys that are not in p_others, in no particular order. The usual cases need no query.
CREATE OR REPLACE FUNCTION graphprune._minus(p_keys text[], p_others text[])
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF p_keys = p_others THEN
        RETURN '{}'::text[];
    ELSIF coalesce(p_others, '{}') = '{}' THEN
        RETURN p_keys;
    END IF;
    RETURN ARRAY(SELECT unnest(p_keys) EXCEPT SELECT unnest(p_others));
END
$$;

-- A batch that timed out was rolled back, and would time out again in the same way. So the next one claims the same
-- rows, and only queues them with this setback. Only an item that was alone is known to be the slow one.
CREATE OR REPLACE FUNCTION graphprune._slow_setback(s graphprune._scope)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE s.max_entities WHEN 1 THEN 'slow' ELSE 'timed out' END
$$;

-- Whether any of a graph's rows, due or not, were in a batch that timed out.
CREATE OR REPLACE FUNCTION graphprune._has_slow_rows(p_graph_id uuid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM graphprune._oldest_rows(p_graph_id) lane, LATERAL (
            SELECT FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (p_graph_id, lane.kind, 'retry')
              AND q.setback IN ('slow', 'timed out')
            LIMIT 1
        ) slow
    );
END
$$;
CALL graphprune._give_settings('_has_slow_rows', 'by index');
