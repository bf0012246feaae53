-- Which triggers a described graph should have, and making it so.
--
--   job       a trigger that                                              without it
--   capture   queues what a write may have left unused                    losses go unseen
--   hold      holds and rescues what a write names                        a used entity could be deleted
--   exact     undoes the host's BEFORE triggers when a row is put back    such a row stays saved
--   meet      holds what an insert meets on a unique index                a find-or-create can miss its entity
--
-- PostgreSQL fires a table's triggers in the order of their names. So a name starts with "! " to come first, with a
-- capital G to come just before a foreign key's own check (RI_...), and with "~ " to come last. No trigger names a
-- column in its definition and none is deferred, because either would make some ALTER TABLE fail.
--
-- In the functions below, `clauses` follow the table's name in CREATE TRIGGER. A trigger that has a `body` calls a
-- function generated from it, whose name begins with `routine`. Any other calls the shared function of that name.

CREATE OR REPLACE FUNCTION graphprune._exact_trigger(p_name text)
RETURNS TABLE (job text, name text, event text, clauses text, routine text, body text)
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'exact', p_name, 'BEFORE INSERT',
        'FOR EACH ROW WHEN (current_setting(''graphprune.inserting_at_depth'', true) = pg_trigger_depth()::text)',
        'exact', graphprune._exact_body()
$$;

CREATE OR REPLACE FUNCTION graphprune._triggers_of_entities(g graphprune._attached)
RETURNS TABLE (job text, name text, event text, clauses text, routine text, body text)
LANGUAGE sql STABLE
AS $$
    VALUES
        ('capture', 'graphprune_insert', 'AFTER INSERT', 'REFERENCING NEW TABLE new_rows',
            'insert', graphprune._insert_body(g)),
        ('capture', 'graphprune_update', 'AFTER UPDATE', 'FOR EACH ROW', 'update', graphprune._update_body(g)),
        -- No other table has a trigger of this name, so it marks the attached one.
        ('capture', 'graphprune_entities', 'AFTER TRUNCATE', '', '_on_attached_table_truncated', NULL)
    UNION ALL
    SELECT * FROM graphprune._exact_trigger('~ graphprune_exact')
    UNION ALL
    SELECT 'meet', '~ graphprune_meet', 'BEFORE INSERT', 'FOR EACH ROW', 'meet', body
    FROM graphprune._meet_body(g) body
    WHERE body IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION graphprune._triggers_of_reference(g graphprune._attached, r graphprune._ref)
RETURNS TABLE (job text, name text, event text, clauses text, routine text, body text)
LANGUAGE plpgsql STABLE
ROWS 5
AS $$
DECLARE
    v_body text;
BEGIN
    IF r.role IN ('use', graphprune._use_role(g), 'owned') THEN
        RETURN QUERY VALUES
            ('hold', format('! graphprune_%s_hold', r.mark), 'BEFORE INSERT OR UPDATE', 'FOR EACH ROW',
                'hold', graphprune._hold_body(g, r, p_is_written => false)),
            ('hold', format('Graphprune_%s_hold', r.mark), 'AFTER INSERT OR UPDATE', 'FOR EACH ROW',
                'hold', graphprune._hold_body(g, r, p_is_written => true));
    END IF;

    IF r.role IN ('owned', 'nested') THEN
        RETURN QUERY SELECT * FROM graphprune._exact_trigger(format('~ graphprune_%s_exact', r.mark));
    ELSIF r.role IN ('use', 'source') THEN
        v_body := graphprune._lose_body(g, r);
        RETURN QUERY VALUES
            -- The server would keep an entry in memory for each row that awaits an AFTER trigger.
            ('capture', format('graphprune_%s_delete', r.mark),
                CASE WHEN r.in_family THEN 'BEFORE DELETE' ELSE 'AFTER DELETE' END,
                CASE WHEN r.in_family THEN 'FOR EACH ROW' ELSE 'REFERENCING OLD TABLE old_rows' END, 'lose', v_body),
            ('capture', format('graphprune_%s_update', r.mark), 'AFTER UPDATE', 'FOR EACH ROW', 'lose', v_body),
            ('capture', format('graphprune_%s_truncate', r.mark), 'AFTER TRUNCATE', '', '_on_uses_truncated', NULL);
    END IF;
END
$$;

-- Every trigger that the graph should have, with the statement that makes it and its state: sound, outdated, or
-- missing, which includes disabled. A swept graph has none.
CREATE OR REPLACE FUNCTION graphprune._wanted_triggers(g graphprune._attached)
RETURNS TABLE (host_table oid, job text, name name, routine text, body text, settings text, ddl text, state text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
BEGIN
    IF g.sweep IS NOT NULL THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH wanted (host_table, job, name, event, clauses, routine, body, settings, arguments) AS (
        SELECT g.table_oid, t.*, graphprune._function_settings(g, NULL, t.routine), '{}'::text[]
        FROM graphprune._triggers_of_entities(g) t
        UNION ALL
        SELECT t.*, NULL, NULL, '{}' FROM graphprune._hook_triggers(g) t
        UNION ALL
        SELECT r.host_table, t.*, graphprune._function_settings(g, r, t.routine), ARRAY[r.mark]
        FROM unnest(g.refs) r, graphprune._triggers_of_reference(g, r) t
        WHERE r.watched AND graphprune._is_readable(r)
    )
    SELECT
        w.host_table, w.job, w.name::name, called.routine, w.body, w.settings,
        format('CREATE OR REPLACE TRIGGER %I %s ON %s %s EXECUTE FUNCTION %s(%s)',
            w.name, w.event, w.host_table::regclass, w.clauses, called.routine,
            (SELECT string_agg(quote_literal(a), ', ') FROM unnest(called.arguments) a)),
        (
            SELECT CASE
                WHEN (bool_and(tgenabled IN ('O', 'A')) AND bool_or(tgrelid = w.host_table)) IS NOT TRUE THEN 'missing'
                WHEN bool_and(tgfoid::regproc::text = called.routine AND tgargs = (
                    SELECT string_agg(convert_to(a, getdatabaseencoding()) || decode('00', 'hex'), '')
                    FROM unnest(called.arguments) a
                )) THEN 'sound'
                ELSE 'outdated'
            END
            FROM graphprune._family(w.host_table) member,
                LATERAL (SELECT * FROM pg_trigger WHERE tgrelid = member AND tgname = w.name::name OFFSET 0) found
        )
    FROM wanted w,
        LATERAL (
            SELECT
                -- A generated function is named by a digest of itself, so a trigger is sound if it calls that name.
                coalesce(
                    'graphprune_private._' || w.routine || '_' || left(md5(w.settings || w.body), 16),
                    'graphprune.' || w.routine),
                g.id::text || w.arguments
        ) called (routine, arguments);
END
$$;

-- The clauses of a generated function, for the reference r or with NULL for the entities. Each one costs every write
-- some time, so a function has only those that it needs.
CREATE OR REPLACE FUNCTION graphprune._function_settings(g graphprune._attached, r graphprune._ref, p_routine text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT concat_ws(' ',
        -- The exact trigger acts for whoever puts the row back. The others must work for a writer with no grants.
        CASE WHEN p_routine <> 'exact' THEN 'SECURITY DEFINER' END,
        'SET search_path = pg_catalog, pg_temp',
        -- A host's policy could raise any error. With this it raises one that the body catches.
        CASE WHEN p_routine = 'meet' THEN 'SET row_security = off' END,
        -- _hold_named asks for these.
        CASE WHEN p_routine = 'hold' THEN 'SET enable_sort = off SET plan_cache_mode = force_generic_plan' END,
        -- The planner expects a thousand items from each path, and would compile the query at every write.
        CASE WHEN r.form IN ('json', 'expression') THEN 'SET jit = off' END,
        -- Values are queued as text, which another connection must read alike.
        CASE WHEN p_routine IN ('lose', 'hold') AND (graphprune._handle_of(g, r.targets)).compared_by = 'type'
            THEN 'SET datestyle = ISO SET intervalstyle = postgres SET extra_float_digits = 3' END)
$$;

-- Makes the graph's triggers what they should be, and returns whether any had to be made. p_tables are the tables
-- that may have some that are no longer wanted.
CREATE OR REPLACE FUNCTION graphprune._write_triggers(g graphprune._attached, p_tables oid[], p_patience interval)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_making regclass[];
    v_creates text;
    v_dropping regclass[];
    v_drops text;
BEGIN
    SELECT array_agg(DISTINCT t.host_table), string_agg(t.ddl, ';') INTO v_making, v_creates
    FROM graphprune._wanted_triggers(g) t
    WHERE t.state <> 'sound';

    -- Dropping a trigger blocks readers too, so one is replaced in place where it can be.
    WITH wanted AS MATERIALIZED (SELECT * FROM graphprune._wanted_triggers(g))
    SELECT
        array_agg(DISTINCT t.host_table),
        string_agg(format('DROP TRIGGER %I ON %s', t.name, t.host_table::regclass), ';')
    INTO v_dropping, v_drops
    FROM graphprune._our_triggers() t
    LEFT JOIN wanted w ON (w.host_table, w.name) = (t.host_table, t.name)
    WHERE t.host_table = ANY (p_tables)
      AND CASE
        -- A constraint trigger, which only an older version made, cannot be replaced.
        WHEN w.name IS NOT NULL THEN (SELECT tgconstraint <> 0 FROM pg_trigger WHERE oid = t.id)
        WHEN t.graph_id = g.id::text THEN true
        -- Another graph's trigger goes only if it came with a copy of the table.
        ELSE graphprune._is_graphs_table(graphprune._as_uuid(t.graph_id), t.host_table) IS NOT TRUE
      END;

    PERFORM graphprune._make_trigger_function(routine, settings, body, bool_or(graphprune._is_in_a_family(host_table)))
    FROM graphprune._wanted_triggers(g)
    WHERE body IS NOT NULL
    GROUP BY routine, settings, body;

    IF v_making IS NOT NULL OR v_dropping IS NOT NULL THEN
        PERFORM graphprune._lock_tables(
            ARRAY(SELECT DISTINCT unnest(v_making || v_dropping) ORDER BY 1), coalesce(v_dropping, '{}'), p_patience);
        EXECUTE concat_ws(';', v_drops, v_creates);
    END IF;
    RETURN v_making IS NOT NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._make_trigger_function(
    p_routine text, p_settings text, p_body text, p_for_partitions boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF to_regproc(p_routine) IS NULL THEN
        PERFORM graphprune._execute_here(format(
            'CREATE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql %2$s AS %3$L; ALTER FUNCTION %1$s OWNER TO %4$s',
            p_routine, p_settings, p_body, graphprune._owner()));
        -- PUBLIC has a right on a new function, and so have the roles that default privileges name.
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', p_routine, concat_ws(', ', 'PUBLIC', (
            SELECT string_agg(grantee::regrole::text, ', ')
            FROM pg_proc, aclexplode(proacl)
            WHERE oid = p_routine::regproc AND grantee NOT IN (0, proowner))));
    END IF;
    -- Whoever adds a partition copies its parent's row triggers, which takes this right.
    IF p_for_partitions THEN
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', p_routine);
    END IF;
END
$$;
