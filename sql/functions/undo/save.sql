-- Deleting locked entities, and saving them in the same statements.

-- Deletes the entities with their owned rows, and returns how many went. A host's trigger may skip some.
-- Each row goes from its DELETE straight into the table of saved rows, so memory does not follow a batch's bytes.
CREATE OR REPLACE FUNCTION graphprune._delete_and_save(g graphprune._attached, p_keys text[], p_reason text)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_save CONSTANT text := $sql$
        WITH gone AS (%s RETURNING %s AS key, %s AS row)
        INSERT INTO graphprune_private._saved_rows (graph_id, layout_id, deleted_at, key, part, reason, digests, "row")
        SELECT $2, %L, $3, gone.key, %L, $4, %s, gone.row FROM gone
        $sql$;
    v_is_saved boolean := graphprune._is_saved(g, p_reason);
    v_now timestamptz := clock_timestamp();
    v_statements text[];
    v_statement text;
    v_gone bigint;
    r graphprune._ref;
BEGIN
    -- The deepest rows go first, while those that lead to them are still there.
    FOR r IN SELECT * FROM graphprune._owned(g) ORDER BY depth DESC LOOP
        v_statements := v_statements || CASE
            WHEN v_is_saved THEN format(c_save,
                graphprune._delete_owned_sql(g, r), 'locked."graphprune key"', graphprune._row_sql(r.host_table, 'u'),
                graphprune._layout_to_save_in(g, r), 'owned', graphprune._digests_sql(g, r.host_table, 'gone.row'))
            ELSE graphprune._delete_owned_sql(g, r)
        END;
    END LOOP;
    IF cardinality(v_statements) > 1 THEN
        PERFORM graphprune._lock_owned_parents(g, p_keys);
    END IF;

    IF v_is_saved THEN
        -- A row that was written while our triggers were off has not erased the one saved under its key.
        PERFORM graphprune._erase(graphprune._saved_under_keys(g.id, p_keys));
        v_statements := v_statements || format(c_save,
            graphprune._delete_entities_sql(g), (g.key).text_sql, graphprune._row_sql(g.table_oid, 'e'),
            graphprune._layout_to_save_in(g, NULL), 'entity', graphprune._digests_sql(g, g.table_oid, 'gone.row'));
    ELSE
        PERFORM graphprune._note_files(g, p_keys) WHERE g.outbox IS NOT NULL;
        v_statements := v_statements || graphprune._delete_entities_sql(g);
    END IF;

    PERFORM set_config('search_path', graphprune._host_path(g), true);
    FOREACH v_statement IN ARRAY v_statements LOOP
        EXECUTE v_statement USING p_keys, g.id, v_now, p_reason;
    END LOOP;
    GET DIAGNOSTICS v_gone = ROW_COUNT;
    RETURN v_gone;
END
$$;
CALL graphprune._set_exact_text('_delete_and_save');
