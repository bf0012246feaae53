-- A new row may take the key of a saved entity, or a name by which references know it. That erases nothing. The saved
-- entity is replaced: it stays saved, and only an operator can put it back.
--
-- Whatever names a taken key means the new row, which may be saved in its turn. So the old one moves aside, to that key
-- with a suffix. One that has only lost a name keeps its key, and can still be wanted under that.
--
-- A number says nothing of a row. If a row with other values takes an integer key, as after setval, the rows that were
-- saved earlier and point at that key mean the old one. So the key is noted as reused, and none of them comes back.

-- A saved row's key without that suffix.
CREATE OR REPLACE FUNCTION graphprune._shown_key(p_key text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN substr(right(p_key, 37), 1, 1) = chr(1) THEN left(p_key, -37) ELSE p_key END
$$;

-- Moves a saved entity and its owned rows to another key.
CREATE OR REPLACE FUNCTION graphprune._move_saved(p_graph_id uuid, p_key text, p_new_key text)
RETURNS void
LANGUAGE sql
AS $$
    UPDATE graphprune_private._saved_rows
    SET key = p_new_key, reason = 'replaced'
    WHERE ctid = ANY (ARRAY(SELECT tid FROM graphprune._saved_parts(p_graph_id, p_key)))
$$;

-- Replaces the saved entities at these places, whose keys or whose names live rows have. One that is locked is skipped,
-- because its holder may be about to wait for us. If it is still saved afterwards, the last look replaces it.
-- Returns the new places.
CREATE OR REPLACE FUNCTION graphprune._replace(g graphprune._attached, p_by_key tid[], p_by_name tid[])
RETURNS tid[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_saved record;
    v_new_key text;
    v_places tid[];
BEGIN
    -- IS TRUE keeps the planner from reading the index of all saved entities.
    FOR v_saved IN
        SELECT s.key, s.deleted_at, s.layout_id, s.row
        FROM graphprune_private._saved_rows s
        WHERE s.ctid = ANY (p_by_key) AND (s.part = 'entity') IS TRUE
        FOR UPDATE SKIP LOCKED
    LOOP
        INSERT INTO graphprune_private._reused_keys (graph_id, key, deleted_at)
        SELECT g.id, v_saved.key, v_saved.deleted_at
        WHERE graphprune._is_reused(g, v_saved.key, v_saved.layout_id, v_saved.row);
        v_new_key := v_saved.key || chr(1) || gen_random_uuid();
        PERFORM graphprune._move_saved(g.id, v_saved.key, v_new_key);
        v_places := v_places || (SELECT s.tid FROM graphprune._saved_entity(g.id, v_new_key) s);
    END LOOP;

    WITH replaced AS (
        UPDATE graphprune_private._saved_rows
        SET reason = 'replaced'
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM graphprune_private._saved_rows
            WHERE ctid = ANY (p_by_name) AND (part = 'entity') IS TRUE AND reason <> 'replaced'
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING ctid AS tid
    )
    SELECT v_places || array_agg(tid) INTO v_places FROM replaced;
    RETURN v_places;
END
$$;
CALL graphprune._give_settings('_replace', 'by index');

-- Whether a saved entity's key is a number that a live row with other values has. A row that was restored from a backup
-- has the same values. One that cannot be read is taken to differ, since this must fail no write.
CREATE OR REPLACE FUNCTION graphprune._is_reused(g graphprune._attached, p_key text, p_layout_id uuid, p_row jsonb)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET row_security = off
AS $$
BEGIN
    RETURN 'integer' = ANY ((g.key).classes) AND EXISTS (
        SELECT FROM graphprune._rows(g, ARRAY[p_key], 1) live
        WHERE NOT live.row @> graphprune._under_new_names(graphprune._layout_now(g, p_layout_id), p_row)
    );
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name THEN
    RETURN true;
END
$$;

-- Replaces those of the saved entities at p_tids whose key or name was taken while no trigger was looking. p_saved_sql
-- shows them as a table (see as_table.sql). A row that is replaced moves, so this returns p_tids with the new places.
CREATE OR REPLACE FUNCTION graphprune._replace_the_taken(g graphprune._attached, p_tids tid[], p_saved_sql text)
RETURNS tid[]
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._handle;
    r graphprune._ref;
    v_taken tid[];
BEGIN
    FOREACH h IN ARRAY g.key || g.handles LOOP
        r.match := graphprune._names_entity_sql(g, h.columns, 'u.%I');
        r.probe := r.match;
        r.indexed := true;
        v_taken := graphprune._saved_joined_by(g, r, p_tids, p_saved_sql || ' u', graphprune._entities_sql(g));
        IF v_taken <> '{}' THEN
            p_tids := p_tids || graphprune._replace(g, CASE WHEN h = g.key THEN v_taken END, v_taken);
        END IF;
    END LOOP;
    RETURN p_tids;
END
$$;

-- The same for a writer whose new rows may have taken the keys or names of the saved entities at p_tids.
CREATE OR REPLACE FUNCTION graphprune._replace_for_writer(p_graph_id uuid, p_tids tid[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_graph(graphprune._stored_graph(p_graph_id));
BEGIN
    g.handles := graphprune._handles(g, p_only_watched => true);
    PERFORM graphprune._replace_the_taken(g, p_tids, graphprune._saved_table_sql(
        g,
        ARRAY(SELECT l FROM graphprune._layouts_of(g, p_tids) l WHERE l.table_oid = g.table_oid),
        (g.key).columns || ARRAY(SELECT unnest(h.columns) FROM unnest(g.handles) h),
        p_with_moved => false));
EXCEPTION
    -- An old snapshot saw a row that has expired since, or the table cannot be read. The last look will do it.
    WHEN serialization_failure OR syntax_error_or_access_rule_violation OR data_exception THEN
        RETURN;
END
$$;
CALL graphprune._give_settings('_replace_for_writer', 'by index');

-- Raises an error if a saved entity, or a row that it owns, points at a key that has been reused since it was deleted.
CREATE OR REPLACE FUNCTION graphprune._refuse_reused_keys(g graphprune._attached, p_key text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_deleted_at timestamptz := (SELECT s.deleted_at FROM graphprune._saved_entity(g.id, p_key) s);
    v_reused record;
BEGIN
    SELECT (named.graph).table_oid::regclass AS host_table, key INTO v_reused
    FROM graphprune._named_by_saved(g, ARRAY(SELECT tid FROM graphprune._saved_parts(g.id, p_key))) named,
        unnest(named.named_values) value,
        graphprune._normal_value((named.graph).key, value) key
    WHERE (named.ref).targets = ((named.graph).key).columns
      AND ((named.graph).id, key) <> (g.id, p_key)
      AND EXISTS (
        SELECT FROM graphprune_private._reused_keys noted
        WHERE (noted.key, noted.graph_id) = (key.key COLLATE "C", (named.graph).id) AND noted.deleted_at >= v_deleted_at
        UNION ALL
        -- No trigger may have seen the new row, and no look may have come since.
        SELECT FROM graphprune._saved_entity((named.graph).id, key.key) found,
            LATERAL (SELECT * FROM graphprune_private._saved_rows WHERE ctid = found.tid OFFSET 0) s
        WHERE s.part = 'entity' AND graphprune._is_reused(named.graph, s.key, s.layout_id, s.row));
    IF FOUND THEN
        RAISE foreign_key_violation USING MESSAGE = format(
            'it points at %s of %s, and that key has since been given to another row',
            v_reused.key, v_reused.host_table);
    END IF;
END
$$;
