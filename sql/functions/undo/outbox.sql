-- The outbox: the files of rows that can no longer come back, which the application is to remove.
--
-- A file is first noted, and then listed once no live or saved row has it. A writer's row is not seen until it
-- commits, so writers and listers also meet at an advisory lock on the file:
--
--   a writer   shares the lock, and then takes the file off the list, waiting for a consumer that has it
--   a lister   takes the lock alone if it is free, and then looks for rows with that file

-- Files share 32 locks for each graph, so that a large write cannot fill the server's lock table.
CREATE OR REPLACE FUNCTION graphprune._file_lock(p_graph_id uuid, p_file text)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT uuid_hash_extended(p_graph_id, 32 + (graphprune._digest(p_file) & 31))
$$;

-- Those of p_files that no live or saved row has, in the outbox's column or in one that it had when files were listed.
-- One snapshot serves all, so no row is missed between two of them.
CREATE OR REPLACE FUNCTION graphprune._files_that_no_row_has(g graphprune._attached, p_files text[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET row_security = off
AS $$
DECLARE
    h graphprune._handle;
BEGIN
    FOR h IN
        SELECT handle.*
        FROM (
            SELECT g.outbox UNION SELECT column_name FROM graphprune_private._former_outboxes WHERE graph_id = g.id
        ) columns (name),
            graphprune._column(g.table_oid, columns.name) a,
            graphprune._handle_of(g, ARRAY[a.attname]) handle
    LOOP
        EXECUTE format(
            'SELECT ARRAY(SELECT v.value FROM unnest($1) v (value) '
            'WHERE (SELECT true FROM %s WHERE %s LIMIT 1) IS NULL '
            'AND NOT EXISTS (SELECT FROM graphprune._saved_named($2, $3, v.value)))',
            graphprune._entities_sql(g), h.named_sql)
        INTO p_files
        USING p_files, g, h;
    END LOOP;
    RETURN QUERY SELECT unnest(p_files);
END
$$;
CALL graphprune._give_settings('_files_that_no_row_has', 'by index');

-- Lists or drops a slice of the noted files, and says whether there were any to settle. A file that another row has
-- is dropped, because it will be noted again when that row goes.
CREATE OR REPLACE FUNCTION graphprune._list_files(p_stored graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql
SET lock_timeout = '100 ms'
AS $$
DECLARE
    g graphprune._attached;
    v_keys text[];
    v_files text[];
BEGIN
    -- Above READ COMMITTED, the look after the lock would miss a writer that has just committed.
    IF graphprune._has_old_snapshot()
        OR NOT EXISTS (SELECT FROM graphprune_private._outbox WHERE graph_id = p_stored.id AND NOT is_listed)
    THEN
        RETURN false;
    END IF;
    g := graphprune._follow_entities(p_stored);

    WITH taken AS (
        DELETE FROM graphprune_private._outbox
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune_private._outbox
            WHERE graph_id = g.id AND NOT is_listed AND pg_try_advisory_xact_lock(graphprune._file_lock(g.id, file))
            LIMIT 10000
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING key, file
    )
    SELECT array_agg(key), array_agg(file) INTO v_keys, v_files FROM taken;

    INSERT INTO graphprune_private._outbox (graph_id, is_listed, key, file)
    SELECT g.id, true, noted.key, noted.file
    FROM unnest(v_keys, v_files) noted (key, file)
    WHERE (noted.file IN (SELECT graphprune._files_that_no_row_has(g, v_files))) IS TRUE
    ON CONFLICT DO NOTHING;
    RETURN v_files IS NOT NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR lock_not_available THEN
    -- The table cannot be read for now, so the files stay noted. If that lasts, `problems` says why.
    RETURN false;
END
$$;

-- Takes the files of rows that a writer has just written off the list.
CREATE OR REPLACE FUNCTION graphprune._unlist_files(p_graph_id uuid, p_files text[])
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    v_file text;
    v_ignored text;
BEGIN
    FOREACH v_file IN ARRAY p_files LOOP
        v_ignored := pg_advisory_xact_lock_shared(graphprune._file_lock(p_graph_id, v_file));
    END LOOP;
    -- An old snapshot does not show a file that was listed since. An insert meets it, and then raises
    -- serialization_failure. It is undone at once, so that no other writer waits for it, and it reads nothing, so that
    -- serializable writers do not conflict.
    IF graphprune._has_old_snapshot() THEN
        BEGIN
            WITH unlisted AS (
                INSERT INTO graphprune_private._outbox (graph_id, is_listed, key, file)
                SELECT p_graph_id, true, '', file FROM unnest(p_files) file
                WHERE file IS NOT NULL
                ORDER BY file COLLATE "C"
                ON CONFLICT DO NOTHING
                RETURNING file
            )
            SELECT ARRAY(SELECT unnest(array_remove(p_files, NULL)) COLLATE "C" EXCEPT TABLE unlisted) INTO p_files;
            RAISE SQLSTATE 'GP000';
        EXCEPTION WHEN SQLSTATE 'GP000' THEN
        END;
    END IF;
    IF p_files <> '{}' THEN
        DELETE FROM graphprune_private._outbox WHERE graph_id = p_graph_id AND is_listed AND file = ANY (p_files);
    END IF;
END
$$;
