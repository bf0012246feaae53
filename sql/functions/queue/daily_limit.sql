-- The daily limit: the most entities that a graph deletes in any 24 hours. A graph that has reached it is treated
-- like a paused one, so its queue stays as it is. Deletes are counted only while the graph has a limit.

-- How many more entities the graph may delete now, or NULL if it has no limit.
CREATE OR REPLACE FUNCTION graphprune._deletes_left(g graphprune._attached)
RETURNS bigint
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF g.daily_limit IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN (
        SELECT greatest(0, g.daily_limit - coalesce(sum(entities), 0))
        FROM graphprune._recent_deletes
        WHERE graph_id = g.id AND last_at > clock_timestamp() - interval '24 hours'
    );
END
$$;

-- Whether a graph is paused, or has reached its limit.
CREATE OR REPLACE FUNCTION graphprune._is_halted(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN g.paused OR graphprune._deletes_left(g) IS NOT DISTINCT FROM 0;
END
$$;

-- Lets only one batch at a time work on a graph that has a limit, since two could each use up all that is left.
-- Returns false if another has the lock.
CREATE OR REPLACE FUNCTION graphprune._lock_daily_limit(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN CASE WHEN g.daily_limit IS NULL THEN true ELSE pg_try_advisory_xact_lock(uuid_hash_extended(g.id, 2)) END;
END
$$;

-- Counts a batch's deletes. All those of one minute count until the last of them is 24 hours old.
CREATE OR REPLACE FUNCTION graphprune._count_deletes(p_graph_id uuid, p_entities bigint)
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM graphprune._recent_deletes
    WHERE graph_id = p_graph_id AND last_at <= clock_timestamp() - interval '24 hours';

    INSERT INTO graphprune._recent_deletes AS counted
    VALUES (p_graph_id, date_trunc('minute', clock_timestamp()), clock_timestamp(), p_entities)
    ON CONFLICT (graph_id, minute)
    DO UPDATE SET last_at = excluded.last_at, entities = counted.entities + excluded.entities;
$$;
