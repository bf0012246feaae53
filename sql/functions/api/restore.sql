CREATE OR REPLACE FUNCTION graphprune.restore(
    graph text, keys text[] DEFAULT NULL, since timestamptz DEFAULT NULL, wanted boolean DEFAULT false
)
RETURNS TABLE (key text, error text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._readable_graph(graph);
    v_after timestamptz := CASE WHEN wanted THEN '-infinity' ELSE since - interval '1 microsecond' END;
    v_tids tid[];
    v_stored_key text;
BEGIN
    IF num_nonnulls(keys, since, nullif(wanted, false)) <> 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'give either keys, since or wanted';
    ELSIF graphprune._is_on_shards(g) THEN
        PERFORM graphprune._refuse(g, '{unknown}');
        PERFORM graphprune._guard_shards(g);
    END IF;

    v_tids := ARRAY(SELECT s.tid FROM graphprune._saved_between(g.id, v_after, 'infinity') s);
    IF wanted THEN
        v_tids := ARRAY(SELECT w.tid FROM graphprune._find_wanted(g, v_tids) w);
    END IF;

    -- Newest first, so that of two entities with one unique name, the later comes back.
    FOR key, v_stored_key IN
        SELECT coalesce(graphprune._shown_key(stored), given), stored
        -- Of several entities that were saved under one key, the operator means the newest.
        FROM (SELECT DISTINCT unnest(keys)) k (given)
        LEFT JOIN LATERAL (SELECT s.key FROM graphprune._saved_named(g, g.key, given) s LIMIT 1) newest (stored) ON true
        UNION ALL
        (SELECT graphprune._shown_key(s.key) COLLATE "default", s.key COLLATE "default"
         FROM (SELECT * FROM graphprune_private._saved_rows WHERE ctid = ANY (v_tids) OFFSET 0) s
         ORDER BY s.deleted_at DESC)
    LOOP
        error := graphprune._restore(g, v_stored_key);
        RETURN NEXT;
    END LOOP;
END
$$;
CALL graphprune._give_settings('restore', 'by index');

COMMENT ON FUNCTION graphprune.restore(text, text[], timestamptz, boolean) IS
    'Puts saved entities back, with their parents and owned rows. '
    'One that cannot come back stays saved, and has an error.';
