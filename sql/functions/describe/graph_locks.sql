-- A graph's advisory locks, and keeping a change of a graph apart from its batches.

-- The key of one of a graph's locks.
--
--   batch          batches share it. Whatever changes the graph takes it alone, and so waits for those in flight
--   daily limit    see queue/daily_limit.sql
--   the others     see rows/holds.sql
CREATE OR REPLACE FUNCTION graphprune._graph_lock(p_graph_id uuid, p_purpose text)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT uuid_hash_extended(
        p_graph_id, array_position('{batch, announcement, daily limit, bulk writer, notices}', p_purpose) - 1)
$$;

-- Lets only one transaction at a time change triggers, and none beside a batch of this graph.
CREATE OR REPLACE FUNCTION graphprune._lock_for_change(p_graph_id uuid)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = '2 min'
AS $$
BEGIN
    PERFORM graphprune._refuse_old_snapshot();
    PERFORM pg_advisory_xact_lock(hashtextextended('graphprune install', 0));
    PERFORM pg_advisory_xact_lock(graphprune._graph_lock(p_graph_id, 'batch'));
END
$$;

-- Makes a new setting hold from the moment it is committed. No batch of the graph begins until then.
CREATE OR REPLACE FUNCTION graphprune._wait_for_batches(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = '15 s'
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(graphprune._graph_lock(g.id, 'batch'));
EXCEPTION WHEN lock_not_available THEN
    RAISE WARNING 'a batch of % that began earlier has not ended yet, and goes on under the old settings',
        quote_ident(g.name);
END
$$;
