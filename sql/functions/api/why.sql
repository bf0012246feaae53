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
    kept_by := '{}'::text[];
    IF v_key IS NULL THEN
        SELECT * INTO state, detail FROM graphprune._why_missing(g, key);
        RETURN;
    END IF;

    g := graphprune._within_tenant(g, ARRAY[v_key]);
    SELECT * INTO state, kept_by, detail FROM graphprune._why_kept(g, v_key);
    IF state IS NULL THEN
        SELECT * INTO state, due_at, detail FROM graphprune._why_not_deleted_yet(g, v_key);
    END IF;
END
$$;
CALL graphprune._give_settings('why', 'by index');

COMMENT ON FUNCTION graphprune.why IS 'Says why one entity is still there, or what became of it. It changes nothing.';
