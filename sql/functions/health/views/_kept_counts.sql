-- All that a monitor may know of the saved rows that do not expire: how many are wanted, and whether any other is past
-- its window. An entry may have outlived its row, if that came back while it was being spared.
CREATE OR REPLACE VIEW graphprune._kept_counts AS
SELECT
    g.id AS graph_id,
    wanted.for_uses,
    wanted.for_sources,
    EXISTS (
        SELECT FROM (
            SELECT s.key FROM graphprune_private._saved_rows s
            WHERE s.graph_id = ANY (ARRAY[g.id]) AND s.part = 'entity'
              AND s.deleted_at <= statement_timestamp() - g.undo_window
            ORDER BY s.graph_id, s.deleted_at
        ) s
        WHERE NOT EXISTS (SELECT FROM graphprune_private._wanted w WHERE (w.key, w.graph_id) = (s.key, g.id) OFFSET 0)
    ) AS is_overdue
FROM graphprune._attached g, LATERAL (
    SELECT
        count(DISTINCT w.key) FILTER (WHERE w.wanted_by = 'use'),
        count(DISTINCT w.key) FILTER (WHERE w.wanted_by = 'source')
    FROM graphprune_private._wanted w
    WHERE w.root_graph_id = g.id AND w.root_deleted_at = (
        SELECT s.deleted_at FROM graphprune_private._saved_rows s
        WHERE s.key BETWEEN w.root_key AND w.root_key AND s.graph_id = g.id AND s.part <> 'owned'
        ORDER BY s.key)
) wanted (for_uses, for_sources);
