-- Putting a saved entity back: exactly, or not at all.
--
-- An entity comes back with every saved value and every owned row. The one exception is an owned row whose other
-- parent is saved or gone, which put_back_owned.sql explains. Whatever else stands in the way raises an error. Each
-- caller works in a subtransaction, so the error undoes everything and the rows are still saved.
--
-- p_is_rescue says that a use asked for the entity, and not an operator. Only an operator gets one that was replaced.

-- Returns false if the entity is not saved, as when someone else has just put it back.
CREATE OR REPLACE FUNCTION graphprune._put_back(g graphprune._attached, p_key text, p_is_rescue boolean)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_tid tid;
    v_saved record;
    l graphprune_private._layouts;
    v_row jsonb;
    v_parent record;
    v_inserted record;
BEGIN
    -- Whoever else is putting it back holds this row until it commits, and the row is then gone.
    SELECT s.ctid INTO v_tid
    FROM graphprune_private._saved_rows s
    WHERE s.key BETWEEN p_key AND p_key AND s.graph_id = g.id AND s.part <> 'owned'
    ORDER BY s.key
    FOR UPDATE;

    -- This part keeps the triggers that our own insert fires from rescuing the row again, or from replacing it.
    UPDATE graphprune_private._saved_rows s
    SET part = 'returning'
    WHERE s.ctid = v_tid AND s.part = 'entity'
    RETURNING s.ctid, s.xmin, s.layout_id, s.reason, s.row INTO v_saved;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF p_is_rescue AND v_saved.reason = 'replaced' THEN
        RAISE unique_violation USING MESSAGE = 'a new row has replaced it';
    END IF;

    l := graphprune._layout_now(g, v_saved.layout_id);
    v_row := graphprune._row_to_insert(l, v_saved.row);
    PERFORM graphprune._refuse_reused_keys(g, p_key);
    -- The saved entities that it points at, of any graph, come first. If one is gone for good, this row stays saved.
    FOR v_parent IN SELECT * FROM graphprune._parents_of(g, g.table_oid, v_row) LOOP
        IF NOT graphprune._hold_or_put_back(g, v_parent.parent_table, v_parent.targets, v_parent.value, p_is_rescue)
            AND v_parent.on_delete <> 'nothing'
        THEN
            PERFORM graphprune._refuse_missing_parent(v_parent.parent_table, v_parent.targets, v_parent.value);
        END IF;
    END LOOP;
    v_inserted := graphprune._insert_saved_row(g, p_key, g.table_oid, v_row);
    -- Version 0.2.0 saved an entity after deleting its owned rows. If those deletes changed it, their inserts may
    -- change it back.
    IF l.saved_after_owned_rows THEN
        v_row := (SELECT jsonb_object_agg(c, v_row -> c) FROM unnest((g.key).columns) c);
    END IF;
    PERFORM graphprune._put_owned_rows_back(g, p_key, v_inserted.tid, v_row, v_saved.xmin, p_is_rescue);

    DELETE FROM graphprune_private._saved_rows WHERE ctid = v_saved.ctid;
    PERFORM graphprune._drop_from_wanted(g.id, ARRAY[p_key]);
    -- A row that comes back counts as new. A sweep may have seen it just before it went, and no trigger tells the
    -- queue.
    PERFORM graphprune._queue_changes(g.id, 'met', ARRAY[p_key]) WHERE g.sweep IS NOT NULL;
    -- A rescued one may get no use after all, as when the written row is owned or is skipped by ON CONFLICT, and it
    -- must then go again.
    PERFORM graphprune._queue_changes(g.id, 'lost_use', ARRAY[p_key]) WHERE p_is_rescue AND NOT g.collect_never_used;
    INSERT INTO graphprune._returns (graph_id, restored, rescued)
    VALUES (g.id, (NOT p_is_rescue)::integer, p_is_rescue::integer);
    RETURN true;
END
$$;
CALL graphprune._give_settings('_put_back', 'by index');
CALL graphprune._give_settings('_put_back', 'exact text');

-- A saved row under the names that its columns have now. A column that was added since, needs a value and has no
-- default any more, gets the value that the live rows got.
CREATE OR REPLACE FUNCTION graphprune._row_to_insert(l graphprune_private._layouts, p_row jsonb)
RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF l.table_oid IS NULL THEN
        RAISE undefined_table USING MESSAGE = format(
            'it was saved from another table %I.%I, which has been dropped', l.schema_name, l.table_name);
    ELSIF l.untraced THEN
        RAISE undefined_column USING MESSAGE = format(
            '%s was made anew without the saved column %s, which may have been renamed; '
            'give it that name for the restore',
            l.table_oid::regclass,
            (SELECT min(quote_ident(c))
             FROM unnest(l.columns) c
             WHERE NOT EXISTS (SELECT FROM graphprune._column(l.table_oid, c))));
    END IF;
    RETURN (
        SELECT coalesce(jsonb_object_agg(added.key, added.value), '{}')
        FROM jsonb_each(graphprune._added_values(l)) added, graphprune._column(l.table_oid, added.key::name) a
        WHERE a.attnotnull AND NOT a.atthasdef AND a.attidentity = ''
    ) || graphprune._under_new_names(l, p_row);
END
$$;

-- The rows that a saved row points at, by a foreign key or by an owned reference of the graph at hand.
--
-- on_delete is what the delete of that parent does to the row: cascade, set null, set default, refuse or, for a key
-- that is not enforced, nothing. `columns` are those that it sets.
CREATE OR REPLACE FUNCTION graphprune._parents_of(g graphprune._attached, p_table oid, p_row jsonb)
RETURNS TABLE (parent_table oid, targets name[], value text, on_delete text, columns name[], key_name name)
LANGUAGE sql STABLE
AS $$
    SELECT k.parent_table, k.targets, value, k.on_delete, k.columns_to_set, k.key_name
    FROM (
        SELECT
            confrelid, graphprune._column_names(confrelid, confkey), graphprune._column_names(conrelid, conkey),
            CASE WHEN NOT graphprune._is_enforced(oid) THEN 'nothing' WHEN confdeltype = 'c' THEN 'cascade'
                WHEN confdeltype = 'n' THEN 'set null' WHEN confdeltype = 'd' THEN 'set default' ELSE 'refuse' END,
            graphprune._column_names(conrelid, coalesce(confdelsetcols, conkey)), conname
        FROM pg_constraint c
        -- A key with a PERIOD, and one to a table that we may not read, are left to PostgreSQL's own check.
        WHERE conrelid = p_table AND contype = 'f' AND conparentid = 0 AND NOT to_jsonb(c) @> '{"conperiod": true}'
          AND has_table_privilege(confrelid, 'SELECT') AND NOT row_security_active(confrelid)
        UNION ALL
        SELECT g.table_oid, r.targets, r.columns, 'nothing', NULL, NULL
        FROM graphprune._owned(g) r
        WHERE r.host_table = p_table AND r.form <> 'foreign key'
          AND (r.condition_column IS NULL OR p_row ->> r.condition_column = r.condition_value)
    ) k (parent_table, targets, columns, on_delete, columns_to_set, key_name),
        graphprune._join_value(ARRAY(SELECT p_row ->> c FROM unnest(k.columns) c)) value
    WHERE value IS NOT NULL
      -- A row may point at itself.
      AND (k.parent_table = p_table
        AND value = graphprune._join_value(ARRAY(SELECT p_row ->> t FROM unnest(k.targets) t))) IS NOT TRUE
$$;

-- Holds the row of a table that has this value, and says whether there is one. A deferred foreign key would tell
-- only at commit, when the entity could no longer stay saved.
CREATE OR REPLACE FUNCTION graphprune._hold_parent(p_table oid, p_targets name[], p_value text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_exists boolean;
BEGIN
    EXECUTE (
        SELECT format('SELECT true FROM %s e WHERE %s %s', p_table::regclass,
            string_agg(format('e.%I %s $1[%s]::%s', name, equals, place, key_type), ' AND '),
            CASE WHEN has_any_column_privilege(p_table, 'UPDATE') THEN 'FOR KEY SHARE' END)
        FROM graphprune._typed_columns(p_table, p_targets)
    )
    INTO v_exists
    USING graphprune._split_value(p_value, cardinality(p_targets));
    RETURN v_exists IS TRUE;
END
$$;

-- The same, but a row that is a saved entity is put back first.
CREATE OR REPLACE FUNCTION graphprune._hold_or_put_back(
    g graphprune._attached, p_table oid, p_targets name[], p_value text, p_is_rescue boolean
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._handle;
BEGIN
    IF graphprune._hold_parent(p_table, p_targets, p_value) THEN
        RETURN true;
    END IF;
    g := CASE p_table WHEN g.table_oid THEN g ELSE graphprune._describe(graphprune._graph_of_table(p_table)) END;
    IF g.id IS NULL THEN
        RETURN false;
    END IF;

    h := graphprune._handle_of(g, p_targets);
    PERFORM graphprune._put_back(g, graphprune._saved_key(g, h, p_value), p_is_rescue);
    IF graphprune._hold_parent(p_table, p_targets, p_value) THEN
        RETURN true;
    END IF;
    -- A replaced entity is not gone for good, so what points at it must not be dropped or changed as if it were.
    PERFORM graphprune._refuse_missing_parent(p_table, p_targets, p_value)
    FROM graphprune._saved_named(g, h, p_value)
    WHERE part = 'replaced';
    RETURN false;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._refuse_missing_parent(p_table oid, p_targets name[], p_value text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RAISE foreign_key_violation USING MESSAGE = format('it points at (%s) = (%s) of %s, which is gone',
        graphprune._column_list(p_targets), p_value, p_table::regclass);
END
$$;
