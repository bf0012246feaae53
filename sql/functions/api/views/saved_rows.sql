-- It reads with its user's rights, so a grant on all tables of the schema graphprune shows nothing.
CREATE OR REPLACE VIEW graphprune.saved_rows WITH (security_invoker) AS
SELECT
    (TABLE graphprune._graph_names) ->> s.graph_id::text AS graph,
    graphprune._shown_key(s.key) COLLATE "default" AS key,
    (
        SELECT jsonb_object_agg(l.id, l.schema_name || '.' || l.table_name) FROM graphprune_private._layouts l
    ) ->> s.layout_id::text AS table_name,
    s.row
FROM graphprune_private._saved_rows s;

COMMENT ON VIEW graphprune.saved_rows IS
    'Every saved row, an entity''s or an owned one. DELETE erases it for good, and with an entity all that it owns.';
