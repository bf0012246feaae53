-- It reads with its user's rights, so a grant on all tables of the schema graphprune shows nothing.
CREATE OR REPLACE VIEW graphprune.deleted WITH (security_invoker) AS
SELECT
    (TABLE graphprune._graph_names) ->> s.graph_id::text AS graph,
    s.key COLLATE "default" AS key,
    s.row,
    s.reason,
    s.deleted_at
FROM graphprune_private._saved_rows s
WHERE s.part = 'entity' AND s.deleted_at > ((TABLE graphprune._window_starts) ->> s.graph_id::text)::timestamptz;

COMMENT ON VIEW graphprune.deleted IS 'The saved entities. DELETE from it to erase them for good.';
