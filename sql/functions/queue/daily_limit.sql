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
