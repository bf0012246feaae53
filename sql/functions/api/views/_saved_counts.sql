-- All that a monitor may know of saved rows and of the outbox. Counting stops at a million.
CREATE OR REPLACE VIEW graphprune._saved_counts AS
SELECT
    g.id AS graph_id,
    (
        SELECT count(*)
        FROM (
            SELECT FROM graphprune_private._saved_rows s
            WHERE s.graph_id = ANY (ARRAY[g.id]) AND s.part = 'entity'
            ORDER BY s.graph_id, s.deleted_at
            LIMIT 1000000
        ) counted
    ) AS saved,
    (
        SELECT count(*)
        FROM (SELECT FROM graphprune_private._outbox o WHERE o.graph_id = g.id AND o.is_listed LIMIT 1000000) counted
    ) AS outbox
FROM graphprune._attached g;

-- Left to itself, the planner reads all saved rows once for each graph, and compiles the query first.
-- The function stands here because it must load after its view.
CREATE OR REPLACE FUNCTION graphprune._count_saved_and_listed()
RETURNS TABLE (graph_id uuid, saved bigint, outbox bigint)
LANGUAGE sql STABLE
AS $$
    SELECT graph_id, saved, outbox FROM graphprune._saved_counts
$$;
CALL graphprune._give_settings('_count_saved_and_listed', 'by index');
