-- Putting back the rows that an entity owned, once the entity is in its table again.
--
-- An owned row may point at other rows too. What becomes of it depends on each of those:
--
--   the other row                                     the owned row
--   exists                                            comes back
--   is a saved entity that the row uses               comes back, after that entity
--   is saved, and is a second owner of the row        waits, and comes back with that owner
--   was a second owner, and is gone for good          is dropped, since it died with that owner
--   was deleted by the host                           follows its foreign key's ON DELETE

CREATE OR REPLACE FUNCTION graphprune._put_owned_rows_back(g graphprune._attached, p_key text, p_is_rescue boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_layout_id uuid;
    l graphprune_private._layouts;
    v_tid tid;
BEGIN
    -- Layouts are taken from the top down, one at a time, since an entity that comes back meanwhile may leave us more.
    LOOP
        SELECT owned.layout_id INTO v_layout_id
        FROM (SELECT DISTINCT layout_id FROM graphprune._saved_with(g.id, p_key)) owned
        ORDER BY (SELECT depth FROM graphprune_private._layouts WHERE id = owned.layout_id);
        EXIT WHEN NOT FOUND;

        l := graphprune._layout_now(g, v_layout_id);
        FOR v_tid IN SELECT s.tid FROM graphprune._saved_with(g.id, p_key) s WHERE s.layout_id = v_layout_id LOOP
            PERFORM graphprune._put_owned_row_back(g, p_key, l, v_tid, p_is_rescue);
        END LOOP;
        PERFORM graphprune._discard_rows_of_triggers(g, p_key, p_below_depth => l.depth, p_parent_table => l.table_oid);
    END LOOP;
END
$$;

-- Afterwards the saved row at p_tid is no longer this entity's: it is back, it waits for another, or it is dropped.
CREATE OR REPLACE FUNCTION graphprune._put_owned_row_back(
    g graphprune._attached, p_key text, l graphprune_private._layouts, p_tid tid, p_is_rescue boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- This lock waits for an operator who is erasing the row, which is then not found.
    v_row jsonb := (SELECT s.row FROM graphprune_private._saved_rows s WHERE s.ctid = p_tid FOR UPDATE);
    -- The rows of a table that was dropped went with it.
    v_is_dropped boolean := v_row IS NULL OR l.table_oid IS NULL;
    v_parent record;
    v_owner record;
    v_inserted record;
BEGIN
    IF NOT v_is_dropped THEN
        v_row := graphprune._row_to_insert(l, v_row);
    END IF;

    -- Owners come first, so that nothing is put back for a row that must wait or is dropped.
    FOR v_parent IN
        SELECT p.*, graphprune._is_owner(g, l.table_oid, p.parent_table, p.key_name) AS is_owner
        FROM graphprune._parents_of(g, l.table_oid, v_row) p
        WHERE NOT v_is_dropped
        ORDER BY is_owner DESC
    LOOP
        IF v_parent.is_owner THEN
            v_owner := graphprune._lock_saved_owner(g, p_key, v_parent.parent_table, v_parent.targets, v_parent.value);
            IF v_owner.key IS NOT NULL THEN
                UPDATE graphprune_private._saved_rows
                SET (graph_id, key, deleted_at) = (v_owner.graph_id, v_owner.key, v_owner.deleted_at)
                WHERE ctid = p_tid;
                RETURN;
            END IF;
            v_is_dropped := NOT graphprune._hold_parent(v_parent.parent_table, v_parent.targets, v_parent.value)
                AND v_parent.on_delete <> 'nothing';
        ELSIF NOT graphprune._hold_or_put_back(g, v_parent.parent_table, v_parent.targets, v_parent.value, p_is_rescue) THEN
            CASE v_parent.on_delete
                WHEN 'cascade' THEN
                    v_is_dropped := true;
                WHEN 'set null' THEN
                    v_row := v_row || (SELECT jsonb_object_agg(c, NULL::text) FROM unnest(v_parent.columns) c);
                WHEN 'set default' THEN
                    v_row := v_row - v_parent.columns::text[];
                WHEN 'refuse' THEN
                    PERFORM graphprune._refuse_missing_parent(v_parent.parent_table, v_parent.targets, v_parent.value);
                WHEN 'nothing' THEN
                    NULL;
            END CASE;
        END IF;
        EXIT WHEN v_is_dropped;
    END LOOP;

    DELETE FROM graphprune_private._saved_rows WHERE ctid = p_tid;
    IF NOT v_is_dropped THEN
        v_inserted := graphprune._insert_saved_row(g, l.table_oid, v_row);
        PERFORM graphprune._refuse_changed_row(v_inserted.host_table, v_inserted.tid, v_row);
        PERFORM graphprune._advance_sequences(l.table_oid, v_row);
    END IF;
END
$$;

-- Whether some graph owns a table's rows through this foreign key. With no key, it is a declared reference of g's.
CREATE OR REPLACE FUNCTION graphprune._is_owner(g graphprune._attached, p_table oid, p_parent_table oid, p_key_name name)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF p_key_name IS NULL OR (p_table, p_key_name) IN (SELECT r.host_table, r.key_name FROM graphprune._owned(g) r) THEN
        RETURN true;
    END IF;
    g := graphprune._graph_of_table(p_parent_table);
    RETURN EXISTS (SELECT FROM unnest(g.refs) r WHERE r.role = 'owned' AND r.key_name = p_key_name);
END
$$;

-- The saved entity, other than p_key of g, that an owned row must wait for because of this parent. The parent may be
-- that entity, or a row that it owns. It is locked, so that nobody puts it back without the row that is to wait.
CREATE OR REPLACE FUNCTION graphprune._lock_saved_owner(
    g graphprune._attached, p_key text, p_table oid, p_targets name[], p_value text,
    OUT graph_id uuid, OUT key text, OUT deleted_at timestamptz
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_graph graphprune._attached := graphprune._described_graph_of(p_table, g);
    v_is_live boolean;
    v_graph_id uuid := v_graph.id;
    v_key text;
BEGIN
    -- If it was put back while we waited for its lock, and then collected again, we must wait for the new one.
    LOOP
        v_is_live := graphprune._hold_parent(p_table, p_targets, p_value);
        IF v_graph.id IS NOT NULL THEN
            -- An entity that this transaction is still putting back is waited for too, although it is in its table.
            -- Otherwise it could take the row for one that its triggers made.
            SELECT s.key INTO v_key
            FROM graphprune._saved_named(v_graph, graphprune._handle_of(v_graph, p_targets), p_value) s
            WHERE s.part = 'returning' OR NOT v_is_live;
        ELSIF NOT v_is_live THEN
            SELECT s.graph_id, s.key INTO v_graph_id, v_key
            FROM graphprune._saved_with_value(
                g, p_table, p_targets, p_value,
                graphprune._saved_by_digest(g.id, graphprune._handle_on(p_table, p_targets), p_value)) s;
        END IF;
        EXIT WHEN v_is_live AND v_key IS NULL OR (v_graph_id, v_key) = (g.id, p_key);

        SELECT s.graph_id, s.key, s.deleted_at INTO graph_id, key, deleted_at
        FROM graphprune_private._saved_rows s
        WHERE s.key BETWEEN v_key AND v_key AND s.graph_id = v_graph_id AND s.part <> 'owned'
        ORDER BY s.key
        FOR SHARE;
        EXIT WHEN FOUND OR v_key IS NULL;
        v_key := NULL;
    END LOOP;
END
$$;

-- Deletes the owned rows that the host's triggers made while rows above them were inserted, such as a default
-- translation for each new tag. The entity did not have them, and they may stand where its own belong.
--
-- Those rows are known by the transaction id that wrote them. Putting back runs in a subtransaction, whose id is
-- later than that of anything written before it.
CREATE OR REPLACE FUNCTION graphprune._discard_rows_of_triggers(
    g graphprune._attached, p_key text, p_below_depth integer, p_parent_table oid DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_statements text[] := ARRAY(
        SELECT graphprune._delete_owned_sql(g, r) || ' AND age($2) - age(u.xmin) BETWEEN 0 AND 1000000'
        FROM graphprune._owned(g) r
        WHERE r.depth > p_below_depth AND (p_parent_table IS NULL OR r.parent_table = p_parent_table)
        ORDER BY r.depth DESC
    );
    v_statement text;
    v_our_xid xid;
BEGIN
    IF v_statements <> '{}' THEN
        SELECT s.xmin INTO v_our_xid
        FROM graphprune_private._saved_rows s
        WHERE s.ctid = (SELECT tid FROM graphprune._saved_entity(g.id, p_key));
        PERFORM set_config('search_path', graphprune._host_path(g), true);
        FOREACH v_statement IN ARRAY v_statements LOOP
            EXECUTE v_statement USING ARRAY[p_key], v_our_xid;
        END LOOP;
    END IF;
END
$$;
