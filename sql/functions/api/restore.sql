CREATE OR REPLACE FUNCTION graphprune.restore(graph text, keys text[] DEFAULT NULL, since timestamptz DEFAULT NULL)
RETURNS TABLE (key text, error text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    c_not_saved CONSTANT text := 'nothing is saved under this key';
    g graphprune._attached := graphprune._graph_to_read((graphprune._locate(graphprune._graph_named(graph))).name);
    v_deferred boolean := graphprune._has_deferred_triggers(g.table_oid)
        OR EXISTS (SELECT FROM graphprune._owned(g) r WHERE graphprune._has_deferred_triggers(r.host_table));
    v_wanted text[];
    v_saved text[];
    v_is_saved boolean;
BEGIN
    IF num_nonnulls(keys, since) <> 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'give either keys or since';
    END IF;

    -- Newest first, so that of two entities with one unique name, the later comes back.
    SELECT array_agg(coalesce(wanted.saved, wanted.given)), array_agg(wanted.saved) INTO v_wanted, v_saved
    FROM (
        SELECT given, graphprune._saved_key(g, g.key, given) FROM (SELECT DISTINCT unnest(keys)) k (given)
        UNION ALL
        (SELECT s.key, s.key
         FROM graphprune_private._saved_rows s
         WHERE s.graph_id = g.id AND s.part = 'entity' AND s.deleted_at >= since
           AND graphprune._is_in_window(g, s.deleted_at)
         ORDER BY s.deleted_at DESC)
    ) wanted (given, saved);

    IF graphprune._is_on_shards(g) THEN
        PERFORM graphprune._refuse(g, '{unknown}');
        PERFORM graphprune._guard_shards(g);
    END IF;
    FOR key, v_is_saved IN SELECT w.key, w.saved IS NOT NULL FROM unnest(v_wanted, v_saved) w (key, saved) LOOP
        error := CASE WHEN NOT v_is_saved THEN c_not_saved END;
        BEGIN
            IF v_is_saved THEN
                IF graphprune._put_back(g, key, p_is_rescue => false) THEN
                    PERFORM graphprune._try_deferred_checks() WHERE v_deferred;
                -- It may be back already, as the parent of another. Otherwise it was erased meanwhile.
                ELSIF NOT graphprune._hold_parent(g.table_oid, (g.key).columns, key) THEN
                    error := c_not_saved;
                END IF;
            END IF;
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            error := graphprune._error_text(SQLSTATE, SQLERRM);
        END;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION graphprune.restore IS
    'Puts saved entities back, with their parents and owned rows. '
    'One that cannot come back stays saved, and has an error.';
