-- Deleting locked entities, and saving them in the same transaction.

-- Deletes the entities with their owned rows, and returns how many went. A host's trigger may skip some, and the
-- caller must then undo all of this.
CREATE OR REPLACE FUNCTION graphprune._delete_and_save(g graphprune._attached, p_keys text[], p_reason text)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
-- Rows on their way to being saved fill this memory before they spill. At 64 MB, saving 100 rows of 1 MB left the
-- backend with 76 MB of its own.
SET work_mem = '8 MB'
AS $$
DECLARE
    v_owned_rows bigint := graphprune._lock_owned_rows(g, p_keys);
    v_now timestamptz := clock_timestamp();
    v_entities text := format('FROM %s WHERE %s', graphprune._entities_sql(g), g.among_sql);
    v_delete text := 'DELETE ' || v_entities;
    v_key_and_row text;
    v_saves text[] := '{}'::text[];
    v_save text;
    v_gone bigint;
BEGIN
    IF graphprune._is_saved(g, p_reason) THEN
        -- A row that no trigger saw being written has not replaced the one that is saved under its key.
        PERFORM graphprune._replace(g, taken, NULL)
        FROM graphprune._saved_under_keys(g.id, p_keys) taken
        WHERE taken <> '{}';
        v_key_and_row := (g.key).text_sql || ', ' || graphprune._row_sql(g.table_oid, 'e');
        -- Citus cannot turn a row into text in RETURNING.
        IF v_owned_rows = 0 AND NOT graphprune._is_on_shards(g) THEN
            v_delete := graphprune._save_sql(g, NULL, v_delete || ' RETURNING ' || v_key_and_row);
        ELSE
            -- Everything is saved before anything is deleted, because a host's trigger on one of these deletes may
            -- change or delete the other rows.
            v_saves := graphprune._save_sql(g, NULL, format('SELECT %s %s', v_key_and_row, v_entities)) || ARRAY(
                -- A row that several references or several of the entities own is saved once.
                SELECT graphprune._save_sql(g, deepest, format(
                    'SELECT once.key, (SELECT %s FROM %s u '
                    'WHERE %s AND u.ctid = once.place AND u.tableoid = once.member) '
                    'FROM (SELECT min("graphprune key" COLLATE "C"), tableoid, ctid FROM (%s) owned GROUP BY 2, 3) '
                    'once (key, member, place)',
                    graphprune._row_sql(host_table, 'u'), graphprune._table_sql(deepest),
                    graphprune._in_tenant_sql(g, deepest, p_keys), rows_sql))
                FROM (
                    SELECT host_table, (array_agg(r ORDER BY depth DESC))[1],
                        string_agg(format('(%s)', graphprune._owned_rows_sql(g, r)), ' UNION ALL ')
                    FROM graphprune._owned(g) r
                    GROUP BY host_table
                ) tables (host_table, deepest, rows_sql)
            );
        END IF;
    ELSIF g.outbox IS NOT NULL THEN
        -- These rows cannot come back, so their files are noted at once.
        v_saves := ARRAY[format(
            'INSERT INTO graphprune_private._outbox (graph_id, key, file) SELECT $2, %s, %s %s AND e.%I IS NOT NULL',
            (g.key).text_sql, graphprune._text_sql(g.table_oid, 'e', ARRAY[g.outbox]), v_entities, g.outbox)];
    END IF;

    FOREACH v_save IN ARRAY v_saves LOOP
        EXECUTE v_save USING p_keys, g.id, v_now, p_reason;
    END LOOP;
    -- Fewer rows go than were found if some have two owners, or if a trigger deleted them. But a trigger may also
    -- have skipped one, which would then be both live and saved.
    IF v_owned_rows > 0 AND graphprune._delete_owned_rows(g, p_keys) < v_owned_rows THEN
        IF graphprune._lock_owned_rows(g, p_keys) > 0 THEN
            RETURN 0;
        END IF;
    END IF;

    PERFORM set_config('search_path', graphprune._host_path(g), true);
    EXECUTE v_delete USING p_keys, g.id, v_now, p_reason;
    GET DIAGNOSTICS v_gone = ROW_COUNT;
    RETURN v_gone;
END
$$;
CALL graphprune._give_settings('_delete_and_save', 'exact text');

-- A statement that saves what p_rows_sql gives: an entity's key and a row. r is the reference that owns those rows, or
-- NULL for the entities. Its parameters are the keys, the graph's id, the time and the reason. The rows pass through
-- no variable, so memory does not follow a batch's bytes.
CREATE OR REPLACE FUNCTION graphprune._save_sql(g graphprune._attached, r graphprune._ref, p_rows_sql text)
RETURNS text
LANGUAGE plpgsql
AS $$
BEGIN
    -- The join adds nothing. Naming a table of ours keeps Citus from sending our routines' part to a worker.
    RETURN format($sql$
        WITH gone (key, "row") AS MATERIALIZED (%s)
        INSERT INTO graphprune_private._saved_rows (graph_id, layout_id, deleted_at, key, part, reason, digests, "row")
        SELECT $2, %L, $3, gone.key, %L, $4, %s, gone.row FROM gone LEFT JOIN graphprune._origin ON false
        $sql$,
        p_rows_sql, graphprune._layout_to_save_in(g, r), CASE WHEN r.mark IS NULL THEN 'entity' ELSE 'owned' END,
        graphprune._digests_sql(g, coalesce(r.host_table, g.table_oid), 'gone.row'));
END
$$;
