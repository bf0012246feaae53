-- What interface.sql does to hold an entity, and about a write of one, where that needs the graph's description.

-- Locks an entity as a foreign key would. It is the one that has p_value in p_targets, or with NULL as its key.
CREATE OR REPLACE FUNCTION graphprune._lock_for_writer(p_graph_id uuid, p_targets name[], p_value text)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._stored_graph(p_graph_id);
BEGIN
    IF g.id IS NOT NULL THEN
        g := graphprune._follow_entities(g);
        PERFORM graphprune._hold(g.table_oid, (graphprune._handle_of(g, p_targets)).named_sql, ARRAY[p_value]);
    END IF;
END
$$;
CALL graphprune._set_planner('_lock_for_writer', 'by index');

-- Waits for a batch that has locked that entity, and keeps no lock.
CREATE OR REPLACE FUNCTION graphprune._wait_for_entity(p_graph_id uuid, p_targets name[], p_value text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM graphprune._lock_for_writer(p_graph_id, p_targets, p_value);
    -- Only an error can give a row lock up again.
    RAISE SQLSTATE 'GP000';
EXCEPTION WHEN SQLSTATE 'GP000' THEN
    RETURN;
END
$$;

-- Pins the entity that has p_value in the columns p_pinned_by. If this returns false, its row must be locked instead.
CREATE OR REPLACE FUNCTION graphprune._try_to_pin(p_graph_id uuid, p_pinned_by name[], p_value text)
RETURNS boolean
LANGUAGE sql
AS $$
    SELECT graphprune._pin(
        p_graph_id, graphprune._pin_of(p_graph_id, p_pinned_by, p_value), p_pinned_by, p_value) IS TRUE
$$;

-- Replaces the saved entities whose keys or names new rows have taken (see undo/replaced.sql). p_names has an array of
-- values for each column that is a name, or is a key whose equal values can be spelled in several ways.
CREATE OR REPLACE FUNCTION graphprune._replace_for_writer(p_graph_id uuid, p_keys text[], p_names jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_by_key tid[] := graphprune._saved_under_keys(p_graph_id, p_keys);
    v_by_name tid[];
    g graphprune._attached;
BEGIN
    IF v_by_key = '{}' AND (p_names IS NULL
        OR NOT EXISTS (SELECT FROM graphprune._saved_between(p_graph_id, '-infinity', 'infinity') OFFSET 0))
    THEN
        RETURN;
    END IF;
    g := graphprune._follow_entities(graphprune._stored_graph(p_graph_id));
    SELECT v_by_key || array_agg(s.tid) FILTER (WHERE (named.h).columns = (g.key).columns), array_agg(s.tid)
    INTO v_by_key, v_by_name
    FROM (SELECT graphprune._handle_of(g, ARRAY[key::name]) AS h, value FROM jsonb_each(p_names) OFFSET 0) named,
        jsonb_array_elements_text(named.value) name,
        graphprune._saved_named(g, named.h, name) s
    WHERE s.key = graphprune._shown_key(s.key);
    PERFORM graphprune._replace(g, v_by_key, v_by_name);
EXCEPTION WHEN serialization_failure THEN
    -- An old snapshot saw a row that has expired since.
    RETURN;
END
$$;
CALL graphprune._set_planner('_replace_for_writer', 'by index');

-- The value of some of an entity's columns before and after an update, as text. has_changed is NULL if a migration
-- has taken one of the columns away.
CREATE OR REPLACE FUNCTION graphprune._before_and_after(
    g graphprune._attached, p_columns name[], p_old anyelement, p_new anyelement,
    OUT old_value text, OUT new_value text, OUT has_changed boolean
)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    EXECUTE format('SELECT %s, %s',
        graphprune._text_sql(g.table_oid, '($1)', p_columns), graphprune._text_sql(g.table_oid, '($2)', p_columns))
    INTO old_value, new_value
    USING p_old, p_new;
    has_changed := old_value IS DISTINCT FROM new_value;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception THEN
    has_changed := NULL;
END
$$;
CALL graphprune._set_exact_text('_before_and_after');

-- Acts on whatever an update has changed of the columns that the graph goes by. An entity that has a new key or name
-- counts as new. Otherwise it would be taken for the one that the queue knows by that key or name.
CREATE OR REPLACE FUNCTION graphprune._note_entity_update(g graphprune._attached, p_old anyelement, p_new anyelement)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_key record := graphprune._before_and_after(g, (g.key).columns, p_old, p_new);
    v_targets name[];
    v_change record;
BEGIN
    IF v_key.has_changed IS NULL THEN
        PERFORM graphprune._on_table_unreadable(g.id, g.table_oid);
        RETURN;
    ELSIF v_key.has_changed THEN
        PERFORM graphprune._on_entities_born(g.id, g.table_oid, ARRAY[v_key.new_value], NULL, NULL);
    END IF;

    FOR v_targets IN SELECT DISTINCT r.targets FROM graphprune._holders(g) r WHERE r.targets <> (g.key).columns LOOP
        v_change := graphprune._before_and_after(g, v_targets, p_old, p_new);
        CONTINUE WHEN v_change.has_changed IS NOT TRUE;
        IF cardinality(v_targets) = 1 THEN
            PERFORM graphprune._on_entities_born(
                g.id, g.table_oid, NULL, jsonb_build_object(v_targets[1], ARRAY[v_change.new_value]), NULL);
        END IF;
        PERFORM graphprune._queue_changes(g.id, 'never_used', ARRAY[v_key.new_value]) WHERE NOT v_key.has_changed;
    END LOOP;

    IF g.outbox IS NOT NULL THEN
        v_change := graphprune._before_and_after(g, ARRAY[g.outbox], p_old, p_new);
        PERFORM graphprune._unlist_files(g.id, ARRAY[v_change.new_value]) WHERE v_change.has_changed;
    END IF;

    IF EXISTS (
        SELECT FROM graphprune._sources(g) r, unnest(r.targets || r.condition_column) c
        WHERE CASE WHEN c IS NOT NULL THEN (graphprune._before_and_after(g, ARRAY[c], p_old, p_new)).has_changed END
    ) THEN
        PERFORM graphprune._queue_changes(
            g.id, graphprune._reason_for_a_loss(g.deletes_forget), ARRAY[v_key.new_value]);
    END IF;
END
$$;
