CREATE OR REPLACE FUNCTION graphprune.why(
    graph text, key text, OUT state text, OUT kept_by text[], OUT due_at timestamptz, OUT detail text
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '30 s'
AS $$
DECLARE
    g graphprune._attached := graphprune._readable_graph(graph);
    -- The caller may spell the key in any way that its type can read.
    v_key text := (SELECT e.key FROM graphprune._existing(g, ARRAY[why.key]) e);
BEGIN
    IF v_key IS NULL THEN
        SELECT *, '{}'::text[] INTO state, detail, kept_by FROM graphprune._why_missing(g, key);
    ELSE
        SELECT * INTO state, kept_by, due_at, detail
        FROM graphprune._why_present(graphprune._within_tenant(g, ARRAY[v_key]), v_key);
    END IF;
END
$$;
CALL graphprune._give_settings('why', 'by index');

COMMENT ON FUNCTION graphprune.why IS 'Says why one entity is still there, or what became of it. It changes nothing.';
