-- All that generated trigger functions call, besides the writer's side of rows/holds.sql and the readers in
-- catalog/values.sql. A generated function lives in the database until its graph is repaired, so it must know nothing
-- else of ours. To change what one of these means, give it a new name: an upgrade keeps an old routine until the last
-- trigger that calls it has been replaced.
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
        -- A partition that is made, written and dropped between two batches leaves no trace in the catalog, and
        -- dropping it fires no trigger. So its data file is noted. If that is gone by the next batch, uses have gone
        -- unseen.
        PERFORM graphprune._note_gap(
            p_graph_id, 'a new partition was written, and then dropped or truncated', graphprune._file(p_table),
            'new_partition')
        FROM unnest((graphprune._stored_graph(p_graph_id)).refs) r
        WHERE r.role IN ('use', 'source') AND r.host_table IN (SELECT pg_partition_ancestors(p_table));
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
DECLARE
    v_reason text := graphprune._reason_for_a_loss(false);
BEGIN
    INSERT INTO graphprune._lost_sources (graph_id, state, reason, size, mark, keys)
    SELECT p_graph_id, graphprune._first_state(v_reason, NULL), v_reason, count(*), p_mark, array_agg(key)
    FROM unnest(p_keys) WITH ORDINALITY k (key, place)
    WHERE graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE
    GROUP BY (place - 1) / graphprune._pack_size();
END
$$;

-- A trigger could not read its table, so losses may have gone unseen.
CREATE OR REPLACE FUNCTION graphprune._on_table_unreadable(p_graph_id uuid, p_table oid)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        PERFORM graphprune._note_gap(
            p_graph_id, 'a trigger could not read its table after a migration, or a term raised an error for a row');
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
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END
$$;

-- A row names an entity that may be saved, or a migration has changed what its trigger was written for. This holds what
-- the row names, and puts back what is saved. p_is_written is false while the row may yet be changed or skipped.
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
    v_digests bigint[];
    v_refused text[];
BEGIN
    IF r.mark IS NULL OR NOT graphprune._is_graphs_table(p_graph_id, p_table) THEN
        RETURN;
    END IF;
    BEGIN
        g := graphprune._follow_entities(v_stored);
        r := graphprune._follow_reference(r, v_stored, g);
        IF g.table_oid IS NULL OR (g.key).columns IS NULL OR NOT graphprune._is_readable(r) THEN
            RETURN;
        END IF;
        v_values := graphprune._values_only_in(g, r, p_new, p_old);
        h := graphprune._handle_of(g, r.targets);
        v_digests := graphprune._digests_of_values(g, h, v_values);
    EXCEPTION
        WHEN transaction_rollback OR lock_not_available THEN
            RAISE;
        WHEN OTHERS THEN
            -- The collector cannot read this row either, and deletes nothing. No migration need be the cause if there
            -- is an expression, and then only this tells an operator before a run fails.
            PERFORM graphprune._note_gap(
                p_graph_id, format('a row of %s could not be read by its expressions', p_table::regclass))
            WHERE graphprune._expressions_of(r) IS NOT NULL;
            RETURN;
    END;

    -- The rows that an older version saved may lack today's digests, so the holds' answers are not relied on here.
    PERFORM graphprune._hold_named(
        p_graph_id::text, r.targets::text, value, digest, graphprune._is_text_key(g, h), r.enforced IS TRUE)
    FROM unnest(v_values, v_digests) named (value, digest);
    v_refused := graphprune._rescue_named(g, r.targets, v_values);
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
CALL graphprune._give_settings('_on_row_unheld', 'by index');

-- An insert has met these entities on a unique index. It is probably the first half of a find-or-create, whose
-- second half will look the entity up and use it. So each is held, and a grace that is running starts again.
CREATE OR REPLACE FUNCTION graphprune._on_keys_met(
    p_graph_id uuid, p_table oid, p_columns text, p_keys text[], p_digests bigint[], p_is_text_key boolean
)
RETURNS void
LANGUAGE plpgsql
SET enable_sort = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    v_ignored text;
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        -- If a batch deletes the entity first, the insert makes a new one, so nothing need be rescued.
        FOR i IN 1 .. cardinality(p_keys) LOOP
            v_ignored := graphprune._hold_named(
                p_graph_id::text, p_columns, p_keys[i], p_digests[i], p_is_text_key, true)::text;
        END LOOP;
        v_ignored := graphprune._queue_changes(p_graph_id, 'met', p_keys);
    END IF;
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
    v_digests bigint[];
BEGIN
    BEGIN
        g := graphprune._follow_entities(graphprune._stored_graph(p_graph_id));
        IF g.table_oid = p_table AND (g.key).columns IS NOT NULL THEN
            EXECUTE format('SELECT ARRAY(%s)', graphprune._met_sql(g, p_table::regclass::text, '($1)'))
            INTO v_keys
            USING p_new;
            v_digests := graphprune._digests_of_values(g, g.key, v_keys);
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN
        -- The collector cannot read this table either, and has stopped.
        RETURN;
    END;
    IF v_keys <> '{}' THEN
        PERFORM graphprune._on_keys_met(
            p_graph_id, p_table, (g.key).columns::text, v_keys, v_digests, graphprune._is_text_key(g, g.key));
    END IF;
END
$$;
CALL graphprune._give_settings('_on_row_unmet', 'by index');

-- The host has written entities under these keys, or has given them new names. p_digests are those of the names by
-- which references know them, and p_files are their files.
CREATE OR REPLACE FUNCTION graphprune._on_entities_new(
    p_graph_id uuid, p_table oid, p_keys text[], p_digests bigint[], p_files text[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_taken tid[];
BEGIN
    IF graphprune._is_graphs_table(p_graph_id, p_table) IS FALSE THEN
        RETURN;
    END IF;
    PERFORM graphprune._queue_changes(p_graph_id, 'never_used', p_keys);
    v_taken := graphprune._saved_under_keys(p_graph_id, p_keys);
    IF p_digests IS NOT NULL THEN
        v_taken := v_taken || graphprune._saved_with_digests(array_remove(p_digests, NULL));
    END IF;
    IF v_taken <> '{}' THEN
        PERFORM graphprune._replace_for_writer(p_graph_id, v_taken);
    END IF;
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
SET plan_cache_mode = force_generic_plan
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

-- An update has changed an entity's key or a name, its file or its sources. An entity that has a new key or name counts
-- as new. Otherwise it would be taken for the one that the queue knows by that key or name.
CREATE OR REPLACE FUNCTION graphprune._on_entity_changed(
    p_graph_id uuid, p_table oid, p_deletes_forget boolean,
    p_key text, p_is_renamed boolean, p_digests bigint[], p_new_file text, p_has_other_sources boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_ignored text;
BEGIN
    IF p_is_renamed THEN
        v_ignored := graphprune._on_entities_new(p_graph_id, p_table, ARRAY[p_key], p_digests, NULL);
    END IF;
    IF p_new_file IS NOT NULL AND graphprune._is_graphs_table(p_graph_id, p_table) IS NOT FALSE THEN
        v_ignored := graphprune._unlist_files(p_graph_id, ARRAY[p_new_file]);
    END IF;
    IF p_has_other_sources THEN
        v_ignored := graphprune._on_uses_lost(p_graph_id, p_table, ARRAY[p_key], NULL, p_deletes_forget);
    END IF;
END
$$;

-- A migration has changed what the entities' update trigger was written for, so this finds what has changed.
CREATE OR REPLACE FUNCTION graphprune._on_update_unreadable(
    p_graph_id uuid, p_table oid, p_old anyelement, p_new anyelement
)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_graph(graphprune._stored_graph(p_graph_id));
    v_key text;
    v_is_renamed boolean;
    v_digests bigint[];
    v_new_file text;
    v_has_other_sources boolean;
BEGIN
    IF g.table_oid <> p_table THEN
        RETURN;
    END IF;
    BEGIN
        EXECUTE (
            SELECT format('SELECT %s, %s, %s, %s, %s FROM (SELECT ($1).*) old, (SELECT ($2).*) new',
                c.key, c.is_renamed, c.digests, c.new_file, c.has_other_sources)
            FROM graphprune._entity_change_sql(g, '$3') c
        )
        INTO v_key, v_is_renamed, v_digests, v_new_file, v_has_other_sources
        USING p_old, p_new, p_graph_id;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception THEN
        PERFORM graphprune._on_table_unreadable(p_graph_id, p_table);
        RETURN;
    END;
    PERFORM graphprune._on_entity_changed(
        p_graph_id, p_table, g.deletes_forget, v_key, v_is_renamed, v_digests, v_new_file, v_has_other_sources);
END
$$;
CALL graphprune._give_settings('_on_update_unreadable', 'by index');
