-- All that generated trigger functions call, besides the readers in catalog/values.sql. A generated function lives in
-- the database until its graph is repaired, so it must know nothing else of ours. To change what one of these means,
-- give it a new name: an upgrade keeps an old routine until the last trigger that calls it has been replaced.
--
-- They run in other people's transactions, as graphprune's owner. They are given the graph's id, and do without its
-- row where they can, because a writer's snapshot may be older than that row.

-- Whether a trigger is on one of its graph's tables, and not on a copy that a dump or a template made.
-- NULL if the graph is not known, which may only mean that it is newer than the writer's snapshot.
CREATE OR REPLACE FUNCTION graphprune._is_graphs_table(p_graph_id uuid, p_table oid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_was_seen boolean;
BEGIN
    SELECT p_table = ANY (tables) INTO v_was_seen FROM graphprune._attached WHERE id = p_graph_id;
    IF v_was_seen IS NOT FALSE THEN
        RETURN v_was_seen;
    END IF;
    RETURN graphprune._tables_of(graphprune._follow_graph(graphprune._stored_graph(p_graph_id)))
        && ARRAY(SELECT p_table UNION ALL SELECT pg_partition_ancestors(p_table));
END
$$;

-- The function of a partitioned table's trigger is open to everyone, since adding a partition takes that right. So
-- anyone could put it on a table of their own, and it asks this before it reads a row.
CREATE OR REPLACE FUNCTION graphprune._is_genuine(p_graph_id uuid, p_table oid, p_trigger name)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_is_ours boolean;
BEGIN
    IF EXISTS (SELECT FROM graphprune._attached WHERE id = p_graph_id AND p_table = ANY (tables)) THEN
        RETURN true;
    END IF;
    v_is_ours := graphprune._is_graphs_table(p_graph_id, p_table);
    IF v_is_ours THEN
        PERFORM graphprune._note_new_partition(p_graph_id, p_table);
    ELSIF v_is_ours IS NULL AND NOT EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (p_table, p_trigger)) THEN
        RAISE serialization_failure USING
            MESSAGE = format('could not serialize access: %s was attached after this snapshot', p_table::regclass);
    END IF;
    RETURN v_is_ours IS TRUE;
END
$$;

-- Rows no longer name the entities that have p_values in the columns p_targets, or with NULL as their key.
CREATE OR REPLACE FUNCTION graphprune._on_uses_lost(
    p_graph_id uuid, p_table oid, p_values text[], p_targets name[], p_deletes_forget boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_ignored text;
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        v_ignored := graphprune._queue_changes(
            p_graph_id, graphprune._reason_for_a_loss(p_deletes_forget), p_values, p_targets);
    END IF;
END
$$;

-- The source with this mark no longer has rows with these keys.
CREATE OR REPLACE FUNCTION graphprune._on_sources_lost(p_graph_id uuid, p_table oid, p_keys text[], p_mark text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        PERFORM graphprune._queue_lost_sources(p_graph_id, p_mark, p_keys);
    END IF;
END
$$;

-- A trigger could not read its table, so losses may have gone unseen.
CREATE OR REPLACE FUNCTION graphprune._on_table_unreadable(p_graph_id uuid, p_table oid)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        PERFORM graphprune._report_gap(p_graph_id, 'a trigger could not read its table after a migration');
    END IF;
END
$$;

-- The values that an updated row no longer names, for a trigger whose own SQL has failed. A connection that ran that
-- SQL before a column's type changed cannot run it again. NULL if the row cannot be read this way either.
CREATE OR REPLACE FUNCTION graphprune._values_lost(p_graph_id uuid, p_mark text, p_old anyelement, p_new anyelement)
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_graph(graphprune._stored_graph(p_graph_id));
    r graphprune._ref := (SELECT known FROM unnest(g.refs) known WHERE known.mark = p_mark);
BEGIN
    IF graphprune._is_readable(r) THEN
        RETURN graphprune._values_only_in(g, r, p_old, p_new);
    END IF;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported THEN
    RETURN NULL;
END
$$;

-- Whether this transaction has pinned the entity that has p_value in the columns p_targets, and so has looked for it.
CREATE OR REPLACE FUNCTION graphprune._has_pinned(p_graph_id text, p_targets text, p_value text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT strpos(current_setting('graphprune.pins', true), graphprune._pin_entry(p_graph_id, p_targets, p_value)) > 0
$$;

-- Takes the pin of that entity for the rest of the transaction (see rows/pins.sql). The caller must then look for the
-- entity. If this returns false, the transaction has too many pins, and must lock the row.
CREATE OR REPLACE FUNCTION graphprune._pin(p_graph_id uuid, p_pin bigint, p_targets name[], p_value text)
RETURNS boolean
LANGUAGE plpgsql STRICT
AS $$
DECLARE
    v_entry text := graphprune._pin_entry(p_graph_id::text, p_targets::text, p_value);
    v_entries text := current_setting('graphprune.pins', true);
BEGIN
    IF strpos(v_entries, v_entry) > 0 OR graphprune._has_most_pins(v_entries) THEN
        RETURN strpos(v_entries, v_entry) > 0;
    END IF;
    v_entries := pg_advisory_xact_lock_shared(p_pin)::text
        || set_config('graphprune.pins', concat(v_entries, v_entry), true);
    -- A batch that has announced its deletes may have tested this pin already, so we wait for the entity's row.
    IF graphprune._is_taken(graphprune._announcement_lock(p_graph_id)) THEN
        PERFORM graphprune._wait_for_entity(p_graph_id, p_targets, p_value);
    END IF;
    RETURN true;
END
$$;

-- A row names an entity that its trigger could not hold. Either the entity is missing, or a migration has changed
-- what the trigger was written for. This holds what exists, and puts back what is saved. p_is_written is false while
-- the row may yet be changed or skipped.
CREATE OR REPLACE FUNCTION graphprune._on_row_unheld(
    p_graph_id uuid, p_mark text, p_table oid, p_is_written boolean, p_new anyelement, p_old anyelement
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_stored graphprune._attached := graphprune._stored_graph(p_graph_id);
    g graphprune._attached;
    r graphprune._ref := (SELECT known FROM unnest(v_stored.refs) known WHERE known.mark = p_mark LIMIT 1);
    h graphprune._handle;
    v_values text[];
    v_is_pinned boolean;
    v_exists boolean;
    v_refused text[];
BEGIN
    IF r.mark IS NULL OR NOT graphprune._is_graphs_table(p_graph_id, p_table) THEN
        RETURN;
    END IF;
    -- The names are tried in this block, and the rows are locked outside it, where that takes no transaction id.
    BEGIN
        g := graphprune._follow_entities(v_stored);
        r := graphprune._follow_reference(r, v_stored, g);
        IF g.table_oid IS NULL OR (g.key).columns IS NULL OR NOT graphprune._is_readable(r) THEN
            RETURN;
        END IF;
        v_values := graphprune._values_only_in(g, r, p_new, p_old);
        h := graphprune._handle_of(g, r.targets);
        PERFORM graphprune._hold(g.table_oid, h.named_sql, '{}');
        v_is_pinned := r.enforced AND v_values <> '{}'
            AND graphprune._try_to_pin(p_graph_id, graphprune._pinned_by(h), v_values[1]);
        v_exists := EXISTS (SELECT FROM graphprune._existing(g, v_values, r.targets));
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN
        -- The collector does not understand these tables either, and has stopped.
        RETURN;
    END;

    IF v_is_pinned AND v_exists THEN
        RETURN;
    END IF;
    v_refused := graphprune._hold_or_rescue(g, r.targets, v_values);
    -- An enforced foreign key says this itself. Where the write gives a name, no look-up could give the writer another,
    -- so it would fail at every try. It goes through, and `problems` counts the entity as wanted.
    IF v_refused <> '{}' AND p_is_written AND r.enforced IS NOT TRUE
        AND r.targets = (g.key).columns AND (g.key).classes && '{integer, uuid}'
    THEN
        RAISE foreign_key_violation USING
            MESSAGE = format('%s names %s in %s, which was collected and cannot come back',
                graphprune._spell(r), v_refused[1], g.table_oid::regclass),
            HINT = 'look the row up again';
    END IF;
END
$$;
CALL graphprune._set_planner('_on_row_unheld', 'by index');

-- An insert has met these entities on a unique index. It is probably the first half of a find-or-create, whose
-- second half will look the entity up and use it. So each is held, and a grace that is running starts again.
-- p_pinned_by are the key's columns, or NULL if it cannot be pinned.
CREATE OR REPLACE FUNCTION graphprune._on_entities_met(p_graph_id uuid, p_table oid, p_keys text[], p_pinned_by name[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_key text;
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS FALSE THEN
        RETURN;
    END IF;
    FOREACH v_key IN ARRAY p_keys LOOP
        IF NOT graphprune._try_to_pin(p_graph_id, p_pinned_by, v_key) THEN
            PERFORM graphprune._lock_for_writer(p_graph_id, NULL, v_key);
        END IF;
    END LOOP;
    PERFORM graphprune._queue_changes(p_graph_id, 'met', p_keys);
END
$$;

-- A migration has changed the names that the meet trigger was written for, so this finds what a new row meets.
CREATE OR REPLACE FUNCTION graphprune._on_row_unmet(p_graph_id uuid, p_table oid, p_new anyelement)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached;
    v_keys text[];
BEGIN
    BEGIN
        g := graphprune._follow_entities(graphprune._stored_graph(p_graph_id));
        IF g.table_oid = p_table AND (g.key).columns IS NOT NULL THEN
            EXECUTE format('SELECT ARRAY(%s)', graphprune._met_sql(g, p_table::regclass::text, '($1)'))
            INTO v_keys
            USING p_new;
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN
        -- The collector cannot read this table either, and has stopped.
        RETURN;
    END;
    IF v_keys <> '{}' THEN
        PERFORM graphprune._on_entities_met(p_graph_id, p_table, v_keys, graphprune._pinned_by(g.key));
    END IF;
END
$$;
CALL graphprune._set_planner('_on_row_unmet', 'by index');

-- The host has written entities under these keys. p_names has their values in each column by which references name
-- them, and p_files their files.
CREATE OR REPLACE FUNCTION graphprune._on_entities_born(
    p_graph_id uuid, p_table oid, p_keys text[], p_names jsonb, p_files text[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS FALSE THEN
        RETURN;
    END IF;
    IF p_keys IS NOT NULL THEN
        PERFORM graphprune._queue_changes(p_graph_id, 'never_used', p_keys);
    END IF;
    PERFORM graphprune._replace_for_writer(p_graph_id, p_keys, p_names);
    IF p_files IS NOT NULL THEN
        PERFORM graphprune._unlist_files(p_graph_id, p_files);
    END IF;
END
$$;

-- Does the same for the usual insert, of one row that replaces nothing, and says whether this was such an insert.
-- Having one statement for it takes an eighth off the insert's time.
CREATE OR REPLACE FUNCTION graphprune._on_usual_birth(p_graph_id uuid, p_table oid, p_key text)
RETURNS boolean
LANGUAGE plpgsql
-- A plan that was cached while nothing was saved must not read every saved row later. With no sorting, only the index
-- on the key gives the order that _saved_entity asks for.
SET enable_sort = off
AS $$
BEGIN
    INSERT INTO graphprune._changed_entities (graph_id, state, reason, keys)
    SELECT id, graphprune._first_state('never_used', NULL), 'never_used', ARRAY[p_key]
    FROM graphprune._attached
    WHERE id = p_graph_id AND p_table = ANY (tables)
      AND NOT EXISTS (SELECT FROM graphprune._saved_entity(p_graph_id, p_key) OFFSET 0);
    RETURN FOUND;
END
$$;

-- The entities' trigger could not read the rows that were inserted. Only a graph that collects new rows misses them.
-- The graph is stopped until its triggers are repaired, and the view `outbox` then checks each file against the rows.
CREATE OR REPLACE FUNCTION graphprune._on_births_unreadable(p_graph_id uuid, p_table oid)
RETURNS void
LANGUAGE sql
AS $$
    SELECT graphprune._on_table_unreadable(id, p_table)
    FROM graphprune._attached
    WHERE id = p_graph_id AND collect_never_used
$$;

-- An update may have changed an entity's key, a name by which references know it, its file or its sources.
CREATE OR REPLACE FUNCTION graphprune._on_entity_updated(
    p_graph_id uuid, p_table oid, p_old anyelement, p_new anyelement
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_graph(graphprune._stored_graph(p_graph_id));
BEGIN
    IF g.table_oid <> p_table THEN
        RETURN;
    ELSIF g.table_oid IS NULL OR (g.key).columns IS NULL THEN
        PERFORM graphprune._on_table_unreadable(p_graph_id, p_table);
        RETURN;
    END IF;
    PERFORM graphprune._note_entity_update(g, p_old, p_new);
END
$$;
CALL graphprune._set_planner('_on_entity_updated', 'by index');
