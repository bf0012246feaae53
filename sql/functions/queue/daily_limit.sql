-- The daily limit: the most entities that a graph deletes in any 24 hours. A graph that has reached it is treated
-- like a paused one, so its queue stays as it is. Deletes are counted only while the graph has a limit.

-- How many more entities the graph may delete now, or NULL if it has no limit. A batch may change its search path
-- between two calls, and with a path of its own this is not planned anew each time.
CREATE OR REPLACE FUNCTION graphprune._deletes_left(g graphprune._attached)
RETURNS bigint
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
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
