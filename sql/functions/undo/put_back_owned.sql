-- Putting back the rows that an entity owned, once the entity is in its table again.
--
-- An owned row may point at other rows too. What becomes of it depends on each of those:
--
--   the other row                                     the owned row
--   exists                                            comes back
--   is a saved entity that the row uses               comes back, after that entity
--   is a saved second owner, or a saved owned row     waits, and comes back with that entity
--   is gone for good                                  follows its foreign key's ON DELETE
--
-- Where that key would refuse the delete, the entity stays saved. But if the other row was a second owner, the owned
-- row is dropped, since it died with that owner.

-- The entity was inserted at p_tid, with the values p_row. p_our_xid is the transaction id that made it 'returning'.
CREATE OR REPLACE FUNCTION graphprune._put_owned_rows_back(
    g graphprune._attached, p_key text, p_tid tid, p_row jsonb, p_our_xid xid, p_is_rescue boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- The rows that are back: the table, the place and the saved values of each.
    v_tables oid[] := ARRAY[g.table_oid];
    v_tids tid[] := ARRAY[p_tid];
    v_rows jsonb[] := ARRAY[p_row];
    l graphprune_private._layouts;
    v_saved_tid tid;
    v_back record;
    v_may_update boolean;
    v_checked_tids tid[];
BEGIN
    IF NOT EXISTS (SELECT FROM graphprune._owned(g))
        AND NOT EXISTS (SELECT FROM graphprune._saved_parts(g.id, p_key) WHERE is_owned)
    THEN
        RETURN;
    END IF;

    -- Tables are taken from the top down, one at a time, since an entity that comes back meanwhile may leave us more.
    LOOP
        -- The host's triggers may have made owned rows meanwhile, such as a default translation for each new tag. The
        -- entity did not have them, and they may stand where its own belong. A distributed table has no triggers.
        --
        -- They are known by the transaction id that wrote them. Putting back runs in a subtransaction, whose id is
        -- later than that of anything written before it. The upper bound leaves out rows so old that ids have wrapped
        -- around. No later transaction can have given the entity a row, because its writer would wait for our lock.
        PERFORM graphprune._delete_owned_rows(g, ARRAY[p_key],
            format('age(%L::xid) - age(u.xmin) BETWEEN 0 AND 1000000', p_our_xid),
            ARRAY(SELECT concat(t, currtid2(t::regclass::text, tid)) FROM unnest(v_tables, v_tids) ours (t, tid)))
        WHERE NOT graphprune._is_on_shards(g);

        SELECT now.* INTO l
        FROM (SELECT DISTINCT layout_id FROM graphprune._saved_parts(g.id, p_key) WHERE is_owned) owned,
            graphprune._layout_now(g, owned.layout_id) now
        -- A row that waited for this entity may have been saved by another graph, in which it had another depth.
        ORDER BY
            coalesce((SELECT max(r.depth) FROM graphprune._owned(g) r WHERE r.host_table = now.table_oid), now.depth);
        EXIT WHEN NOT FOUND;

        FOR v_saved_tid IN SELECT s.tid FROM graphprune._saved_parts(g.id, p_key) s WHERE s.layout_id = l.id LOOP
            v_back := graphprune._put_owned_row_back(g, p_key, l, v_saved_tid, p_is_rescue);
            CONTINUE WHEN v_back.tid IS NULL;
            v_tables := array_append(v_tables, v_back.host_table);
            v_tids := array_append(v_tids, v_back.tid);
            v_rows := array_append(v_rows, v_back.saved_row);
        END LOOP;
    END LOOP;

    -- Each row was exact when it came, but the triggers of a later one may have changed it, as when a label adds to its
    -- tag's counter. Updating it fires triggers in turn, so a second round has to find nothing left to do.
    FOREACH v_may_update IN ARRAY ARRAY[true, false] LOOP
        EXIT WHEN v_tids = v_checked_tids;
        v_checked_tids := v_tids;
        FOR i IN REVERSE cardinality(v_tids) .. 1 LOOP
            v_tids[i] := graphprune._make_exact(g, v_tables[i], v_tids[i], v_rows[i], v_may_update);
        END LOOP;
    END LOOP;
END
$$;

-- Afterwards the saved row at p_tid is no longer this entity's: it is back, it waits for another, or it is dropped.
-- If it is back, this returns where, and with which values.
CREATE OR REPLACE FUNCTION graphprune._put_owned_row_back(
    g graphprune._attached, p_key text, l graphprune_private._layouts, p_tid tid, p_is_rescue boolean,
    OUT host_table oid, OUT tid tid, OUT saved_row jsonb
)
LANGUAGE plpgsql
AS $$
DECLARE
    -- This lock waits for an operator who is erasing the row, which is then not found.
    v_row jsonb := (SELECT s.row FROM graphprune_private._saved_rows s WHERE s.ctid = p_tid FOR UPDATE);
    -- The rows of a table that was dropped went with it.
    v_is_dropped boolean := v_row IS NULL OR l.table_oid IS NULL;
    v_parent record;
    v_owner record;
BEGIN
    IF NOT v_is_dropped THEN
        v_row := graphprune._row_to_insert(l, v_row);
    END IF;

    -- Owners come first, so that nothing is put back for a row that must wait or is dropped. A key that cascades
    -- comes before one that would refuse, since a row that is dropped stands in nobody's way.
    FOR v_parent IN
        -- A parent is an owner if some graph owns the row through that key, as this one does where there is no key.
        SELECT p.*, p.key_name IS NULL OR EXISTS (
            SELECT FROM graphprune._owned(g) r WHERE (r.host_table, r.key_name) = (l.table_oid, p.key_name)
            UNION ALL
            SELECT FROM unnest((graphprune._graph_of_table(p.parent_table)).refs) r
            WHERE r.role = 'owned' AND r.key_name = p.key_name
        ) AS is_owner
        FROM graphprune._parents_of(g, l.table_oid, v_row) p
        WHERE NOT v_is_dropped
        ORDER BY is_owner DESC, p.on_delete = 'cascade' DESC
    LOOP
        IF NOT v_parent.is_owner THEN
            CONTINUE WHEN graphprune._hold_or_put_back(
                g, v_parent.parent_table, v_parent.targets, v_parent.value, p_is_rescue);
        END IF;

        v_owner := graphprune._lock_saved_owner(g, p_key, v_parent.parent_table, v_parent.targets, v_parent.value);
        IF v_owner.key IS NOT NULL THEN
            UPDATE graphprune_private._saved_rows
            SET (graph_id, key, deleted_at) = (v_owner.graph_id, v_owner.key, v_owner.deleted_at)
            WHERE ctid = p_tid;
            RETURN;
        END IF;
        CONTINUE WHEN graphprune._hold_parent(v_parent.parent_table, v_parent.targets, v_parent.value);

        IF v_parent.on_delete = 'cascade' OR v_parent.on_delete = 'refuse' AND v_parent.is_owner THEN
            v_is_dropped := true;
            EXIT;
        ELSIF v_parent.on_delete = 'refuse' THEN
            PERFORM graphprune._refuse_missing_parent(v_parent.parent_table, v_parent.targets, v_parent.value);
        ELSIF v_parent.on_delete = 'set null' THEN
            v_row := v_row || (SELECT jsonb_object_agg(c, NULL::text) FROM unnest(v_parent.columns) c);
        ELSIF v_parent.on_delete = 'set default' THEN
            v_row := v_row - v_parent.columns::text[];
        END IF;
    END LOOP;

    DELETE FROM graphprune_private._saved_rows WHERE ctid = p_tid;
    IF NOT v_is_dropped THEN
        SELECT inserted.host_table, inserted.tid, v_row INTO host_table, tid, saved_row
        FROM graphprune._insert_saved_row(g, p_key, l.table_oid, v_row) inserted;
    END IF;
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
    -- An owner that was put back while we waited for its lock may have been collected again. The limit only prevents an
    -- endless loop.
    c_most_rounds CONSTANT integer := 10;
    v_graph graphprune._attached := CASE p_table WHEN g.table_oid THEN g
        ELSE graphprune._describe(graphprune._graph_of_table(p_table)) END;
    v_is_live boolean;
    v_graph_id uuid := v_graph.id;
    v_key text;
BEGIN
    FOR v_round IN 1 .. c_most_rounds LOOP
        v_is_live := graphprune._hold_parent(p_table, p_targets, p_value);
        v_key := NULL;
        IF v_graph.id IS NOT NULL THEN
            -- An entity that this transaction is still putting back is waited for too, although it is in its table.
            -- Otherwise it could take the row for one that its triggers made.
            SELECT s.key INTO v_key
            FROM graphprune._saved_named(v_graph, graphprune._handle_of(v_graph, p_targets), p_value) s
            WHERE s.part = 'returning' OR NOT v_is_live;
        ELSIF NOT v_is_live THEN
            -- The parent may be saved with an entity of any graph. This entity's own rows are read whether or not they
            -- have a digest of that value.
            SELECT s.graph_id, s.key INTO v_graph_id, v_key
            FROM graphprune._saved_with_value(g, p_table, p_targets, p_value, ARRAY(
                SELECT unnest(
                    graphprune._saved_by_digest(l.graph_id, graphprune._handle_on(p_table, p_targets), p_value))
                FROM graphprune_private._layouts l
                WHERE l.table_oid = p_table
                   OR (l.schema_name, l.table_name) = (SELECT * FROM graphprune._names_of(p_table))
                UNION
                SELECT tid FROM graphprune._saved_parts(g.id, p_key) WHERE is_owned
            )) s;
            -- Only a foreign key that came after the rows were saved can make them come back in the wrong order.
            IF (v_graph_id, v_key) = (g.id, p_key) THEN
                RAISE foreign_key_violation USING MESSAGE = format(
                    'an owned row points at a saved row of %s by a foreign key that is newer than both; '
                    'drop that key for the restore', p_table::regclass);
            END IF;
        END IF;
        EXIT WHEN v_key IS NULL OR (v_graph_id, v_key) = (g.id, p_key);

        SELECT s.graph_id, s.key, s.deleted_at INTO graph_id, key, deleted_at
        FROM graphprune_private._saved_rows s
        WHERE s.key BETWEEN v_key AND v_key AND s.graph_id = v_graph_id AND s.part <> 'owned'
        ORDER BY s.key
        FOR SHARE;
        EXIT WHEN FOUND;
    END LOOP;
END
$$;
