-- Attaching a graph and repairing it, which are the same thing: giving it the triggers that its description asks for.

-- Gives a described graph its triggers, and stores it. Returns whether any trigger had to be made.
CREATE OR REPLACE FUNCTION graphprune._attach(g graphprune._attached, p_patience interval)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    v_before graphprune._attached := graphprune._follow_graph(graphprune._stored_graph(g.id));
    -- A table that the graph is about to forget must lose its triggers too.
    v_tables oid[] := graphprune._tables_of(g) || ARRAY(SELECT host_table FROM unnest(g.refs || v_before.refs));
    v_changed boolean;
BEGIN
    IF g.number IS NULL THEN
        PERFORM graphprune._register(g);
    ELSE
        PERFORM graphprune._note_what_is_left(g, v_before);
    END IF;
    PERFORM graphprune._start_rescan(g, 'swept') WHERE g.sweep IS NOT NULL;

    -- Giving saved rows their digests may read many, so it comes before the host's tables are locked.
    g := graphprune._accept(g);
    PERFORM graphprune._digest_saved_entities(g)
    WHERE EXISTS (SELECT FROM graphprune._expected_triggers(g) WHERE state <> 'sound');
    g := graphprune._catch_up(g);
    v_changed := graphprune._write_triggers(g, v_tables, p_patience);
    -- The triggers of 0.2.0 have rescued from a table of their own until now. A migration defines this function.
    IF to_regproc('graphprune_private._follow_old_rescues') IS NOT NULL THEN
        EXECUTE format('SELECT %s($1)', to_regproc('graphprune_private._follow_old_rescues')) USING g.id;
    END IF;
    PERFORM graphprune._store(g);

    -- Until now, rows may have been written with no trigger to rescue what they name.
    INSERT INTO graphprune._rounds (graph_id) VALUES (g.id)
    ON CONFLICT (graph_id) DO UPDATE SET due_at = excluded.due_at WHERE v_changed;
    RETURN v_changed;
END
$$;

-- Gives a draft its row.
CREATE OR REPLACE FUNCTION graphprune._register(g graphprune._attached)
RETURNS void
LANGUAGE sql
AS $$
    -- The triggers of a copy may have queued rows under this id, while it was no graph's.
    DELETE FROM graphprune._queued WHERE graph_id = g.id;
    INSERT INTO graphprune._attached (
        id, kind, has_pairs, deletes_forget, asks_for_roles, collect_never_used, sweep, name, schema_name, table_name)
    VALUES (
        g.id, g.kind, g.has_pairs, g.deletes_forget, g.asks_for_roles, g.collect_never_used, g.sweep,
        g.name, g.schema_name, g.table_name);
    SELECT graphprune._start_rescan(g, 'recheck') WHERE g.collect_never_used;
$$;

-- Notes what nothing would show any longer once a stored graph is repaired. p_before is that graph as it was declared.
CREATE OR REPLACE FUNCTION graphprune._note_what_is_left(g graphprune._attached, p_before graphprune._attached)
RETURNS void
LANGUAGE sql
AS $$
    SELECT graphprune._note_gap(g.id, 'a trigger was missing')
    WHERE g.safeguards <> '{}'
      AND EXISTS (SELECT FROM graphprune._expected_triggers(g) WHERE job = 'capture' AND state = 'missing');

    -- A foreign key that has no triggers yet may have lost uses, if its table has ever held a row. A table that VACUUM
    -- has shrunk to nothing keeps its free space map, and a truncated one is no longer in its first data file. A graph
    -- that collects whatever is unused has kept such a key's entities in its queue, and misses none.
    SELECT graphprune._note_gap(g.id, format('%s was written before it had triggers', r.host_table::regclass))
    FROM graphprune._uses(g) r
    WHERE NOT g.collect_never_used AND r.form = 'foreign key' AND NOT r.watched AND graphprune._may_alter(r.host_table)
      AND EXISTS (
        SELECT FROM graphprune._family(r.host_table) t
        WHERE pg_relation_size(t) > 0 OR pg_relation_size(t, 'fsm') > 0 OR pg_relation_filenode(t) <> t);

    -- Files stay in the outbox when its column changes. So that column is remembered, until no file is left.
    INSERT INTO graphprune_private._former_outboxes
    SELECT g.id, p_before.outbox WHERE nullif(p_before.outbox, g.outbox) IS NOT NULL
    ON CONFLICT DO NOTHING;
    DELETE FROM graphprune_private._former_outboxes
    WHERE graph_id = g.id AND NOT EXISTS (SELECT FROM graphprune_private._outbox WHERE graph_id = g.id);
$$;

-- Forgets the references that are gone for good, and has the others watched.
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
    FROM graphprune._expected_triggers(graphprune._accept(g)) t
    WHERE t.state <> 'sound' AND NOT graphprune._may_alter(t.host_table);
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I does not own %s', current_user, v_table),
            HINT = 'connect as the table''s owner, or as a superuser';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._refuse_taken_name(p_graph_id uuid, p_name text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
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
BEGIN
    PERFORM graphprune._lock_for_change((graphprune._graph_if_any(p_graph)).id);
    RETURN graphprune._attach(graphprune._graph_to_repair(p_graph), p_patience);
END
$$;

-- That graph, described, unless `install` refuses it. One that is attached already gets its triggers even beside
-- something unknown, because its saved rows can then still be rescued.
CREATE OR REPLACE FUNCTION graphprune._graph_to_repair(p_graph text)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_or_draft(p_graph);
BEGIN
    PERFORM graphprune._refuse_to_attach(
        g, CASE WHEN g.number IS NULL THEN ARRAY['unfit', 'unknown'] ELSE '{unfit}' END);
    RETURN g;
END
$$;
