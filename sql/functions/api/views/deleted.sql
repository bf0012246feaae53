-- It reads with its user's rights, so a grant on all tables of the schema graphprune shows nothing.
CREATE OR REPLACE VIEW graphprune.deleted WITH (security_invoker) AS
SELECT
    (TABLE graphprune._graph_names) ->> s.graph_id::text AS graph,
    graphprune._shown_key(s.key) COLLATE "default" AS key,
    s.row,
    s.reason,
    s.deleted_at
FROM graphprune_private._saved_rows s
-- Before there are statistics, the planner takes = to match few rows, and would sort them all to find the newest.
WHERE s.part <> 'owned';

COMMENT ON VIEW graphprune.deleted IS 'The saved entities. DELETE from it to erase them for good.';
