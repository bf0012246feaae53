-- Attaching a graph and repairing it, which are the same thing: giving it the triggers that its description asks for.

-- Gives a described graph its triggers, and stores it. Returns whether any trigger had to be made.
CREATE OR REPLACE FUNCTION graphprune._attach(g graphprune._attached, p_patience interval)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    -- A table that the graph is about to forget must lose its triggers too.
    v_tables oid[] := graphprune._tables_of(g) || ARRAY(SELECT host_table FROM unnest(g.refs)) || ARRAY(
        SELECT host_table FROM unnest((graphprune._follow_graph(graphprune._stored_graph(g.id))).refs));
    v_functions oid[] := ARRAY(SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY (v_tables));
    v_changed boolean;
BEGIN
    IF g.number IS NULL THEN
        -- The triggers of a copy may have queued rows under this id, while it was no graph's.
        DELETE FROM graphprune._queued WHERE graph_id = g.id;
        INSERT INTO graphprune._attached (
            id, kind, has_pairs, deletes_forget, asks_for_roles, collect_never_used, sweep,
            name, schema_name, table_name)
        VALUES (
            g.id, g.kind, g.has_pairs, g.deletes_forget, g.asks_for_roles, g.collect_never_used, g.sweep,
            g.name, g.schema_name, g.table_name);
        PERFORM graphprune._start_rescan(g, 'recheck') WHERE g.collect_never_used;
    ELSE
        PERFORM graphprune._report_what_was_unwatched(g);
        PERFORM graphprune._leave_outbox(
            g.id, nullif((graphprune._follow_entities(graphprune._stored_graph(g.id))).outbox, g.outbox));
    END IF;
    PERFORM graphprune._start_sweep(g.id, p_anew => false) WHERE g.sweep IS NOT NULL;

    -- This may read many saved rows, so it comes before the host's tables are locked.
    g := graphprune._accept(g);
    IF EXISTS (SELECT FROM graphprune._wanted_triggers(g) WHERE state <> 'sound') THEN
        PERFORM graphprune._digest_saved_entities(g);
    END IF;
    g := graphprune._catch_up(g);

    v_changed := graphprune._write_triggers(g, v_tables, p_patience);
    -- The triggers of 0.2.0 have rescued from a table of their own until now. A migration defines this function.
    IF to_regproc('graphprune_private._follow_old_rescues') IS NOT NULL THEN
        EXECUTE format('SELECT %s($1)', to_regproc('graphprune_private._follow_old_rescues')) USING g.id;
    END IF;
    PERFORM graphprune._store(g);
    -- A function that was left behind would make the schema depend on how it was reached.
    PERFORM graphprune._drop_if_unused(v_functions) WHERE NOT graphprune._is_half_upgraded();

    -- Until now, rows may have been written with no trigger to rescue what they name.
    INSERT INTO graphprune._rounds (graph_id) VALUES (g.id)
    ON CONFLICT (graph_id) DO UPDATE SET due_at = excluded.due_at WHERE v_changed;
    RETURN v_changed;
END
$$;

-- Once the triggers are repaired, nothing would show that losses had gone unseen until then.
CREATE OR REPLACE FUNCTION graphprune._report_what_was_unwatched(g graphprune._attached)
RETURNS void
LANGUAGE sql
AS $$
    SELECT graphprune._report_gap(g.id, 'a trigger was missing')
    WHERE g.safeguards <> '{}'
      AND EXISTS (SELECT FROM graphprune._wanted_triggers(g) WHERE job = 'capture' AND state = 'missing');

    -- A graph that collects whatever is unused has kept such a key's entities in its queue, and misses none.
    SELECT graphprune._report_gap(g.id, format('%s was written before it had triggers', r.host_table::regclass))
    FROM graphprune._uses(g) r
    WHERE NOT g.collect_never_used AND r.form = 'foreign key' AND NOT r.watched
      AND graphprune._may_alter(r.host_table) AND graphprune._may_have_lost_uses(r);
$$;

-- Forgets the references that are gone for good, and marks the others as watched.
CREATE OR REPLACE FUNCTION graphprune._accept(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_refs graphprune._ref[] := '{}'::graphprune._ref[];
    r graphprune._ref;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.state <> 'present' AND NOT g.asks_for_roles;
        -- A declared use or source that is gone stays, and stops the graph, until an operator takes it back.
        CONTINUE WHEN r.state = 'gone' AND (r.form = 'foreign key' OR r.role NOT IN ('use', 'source'));
        IF r.role IN ('use', 'owned', 'nested', 'source') AND graphprune._is_readable(r) THEN
            -- If the graph asks for no roles, another role's table gets no triggers, and the entities that it keeps are
            -- looked at again from time to time. An unknown table gets none either, since they may break its writes.
            r.watched := r.watched OR (g.asks_for_roles OR graphprune._may_alter(r.host_table))
                AND NOT EXISTS (SELECT FROM graphprune._unknown_table(r.host_table, false, NULL));
        END IF;
        -- The new meet trigger is to spell the attached table as it is named now.
        r.entity_name := NULL;
        v_refs := v_refs || graphprune._with_join(g, r);
    END LOOP;
    g.refs := v_refs;
    RETURN g;
END
$$;

-- Refuses faults of these severities, and whatever else _attach could not finish, before anything is locked.
CREATE OR REPLACE FUNCTION graphprune._refuse_to_attach(g graphprune._attached, p_severities text[])
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_table regclass;
BEGIN
    PERFORM graphprune._refuse(g, p_severities);
    PERFORM graphprune._refuse_taken_name(g.id, g.name);

    SELECT t.host_table INTO v_table
    FROM graphprune._wanted_triggers(graphprune._accept(g)) t
    WHERE t.state <> 'sound' AND NOT graphprune._may_alter(t.host_table);
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I does not own %s', current_user, v_table),
            HINT = 'connect as the table''s owner, or as a superuser';
    END IF;
END
$$;

-- What `install` refuses. A graph that is attached already gets its triggers even beside something unknown, because
-- its saved rows can then still be rescued.
CREATE OR REPLACE FUNCTION graphprune._refuse_to_repair(g graphprune._attached)
RETURNS void
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._refuse_to_attach(
        g, CASE WHEN g.number IS NULL THEN ARRAY['unfit', 'unknown'] ELSE ARRAY['unfit'] END)
$$;

CREATE OR REPLACE FUNCTION graphprune._refuse_taken_name(p_graph_id uuid, p_name text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF (octet_length(p_name) BETWEEN 1 AND 200) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a graph''s name must be 1 to 200 bytes long';
    END IF;
    IF (graphprune._graph_if_any(p_name)).id <> p_graph_id THEN
        RAISE duplicate_object USING
            MESSAGE = format('another graph is named %L', p_name),
            HINT = 'give a table graph another name with --name';
    END IF;
END
$$;

-- Repairs the graph of that name, or attaches the schema of that name. It leaves the host's backlog where it is, so
-- that a client can adopt that in short transactions.
CREATE OR REPLACE FUNCTION graphprune._repair(p_graph text, p_patience interval DEFAULT '30 seconds')
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    PERFORM graphprune._lock_for_change((graphprune._graph_if_any(p_graph)).id);
    g := graphprune._graph_or_draft(p_graph);
    PERFORM graphprune._refuse_to_repair(g);
    RETURN graphprune._attach(g, p_patience);
END
$$;
