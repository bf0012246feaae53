-- Which triggers a described graph should have. This is why nothing dead stays, and why a writer cannot tell.
--
-- Every delete or update of a use or a source queues what it leaves behind, in its own transaction. What cannot name
-- its rows queues a gap instead. Every write of a use first holds its entity, and rescues it if a batch came earlier.
-- No trigger locks a row of the host's, and bodies.sql says why none fails after a migration.
--
--   job       a trigger that                                              without it
--   capture   queues what a write may have left unused. On the attached   losses go unseen
--             table it also keeps saved rows and files up to date
--   hold      holds and rescues what a write names                        a used entity could be deleted
--   exact     undoes the host's BEFORE triggers when a row is put back    such a row stays saved
--   meet      holds what an insert meets on a unique index                a find-or-create can miss its entity
--
-- PostgreSQL fires a table's triggers in the order of their names. So a name starts with "! " to come first, with a
-- capital G to come just before a foreign key's own check (RI_...), and with "~ " to come last. No trigger names a
-- column in its definition and none is deferred, because either would make some ALTER TABLE fail.
--
-- Below, `clauses` follow the table's name in CREATE TRIGGER. A trigger that has a `body` calls a
-- function generated from it, whose name begins with `routine`. Any other calls the shared function of that name.

-- The triggers on the table of the reference r or, with NULL, on the attached table.
CREATE OR REPLACE FUNCTION graphprune._triggers_for(g graphprune._attached, r graphprune._ref)
RETURNS TABLE (job text, name text, event text, clauses text, routine text, body text, settings text)
LANGUAGE plpgsql STABLE
ROWS 5
AS $$
DECLARE
    c_holders CONSTANT text[] := ARRAY['use', graphprune._use_role(g), 'owned'];
BEGIN
    FOR job, name, event, clauses, routine IN
        SELECT t.job, format(t.name, r.mark || '_'), t.event, t.clauses, t.routine
        FROM (VALUES
            ('{entities}', 'capture', 'graphprune_insert', 'AFTER INSERT', 'REFERENCING NEW TABLE new_rows', 'insert'),
            ('{entities}', 'capture', 'graphprune_update', 'AFTER UPDATE', 'FOR EACH ROW', 'update'),
            -- No other table has a trigger of this name, so it is the attached one's marker.
            ('{entities}', 'capture', 'graphprune_entities', 'AFTER TRUNCATE', '', '_on_attached_table_truncated'),
            ('{entities}', 'meet', '~ graphprune_meet', 'BEFORE INSERT', 'FOR EACH ROW', 'meet'),
            ('{entities, owned, nested}', 'exact', '~ graphprune_%sexact', 'BEFORE INSERT',
                'FOR EACH ROW '
                'WHEN (current_setting(''graphprune.inserting_at_depth'', true) = pg_trigger_depth()::text)', 'exact'),
            (c_holders, 'hold', '! graphprune_%shold', 'BEFORE INSERT OR UPDATE', 'FOR EACH ROW', 'hold'),
            (c_holders, 'hold', 'Graphprune_%shold', 'AFTER INSERT OR UPDATE', 'FOR EACH ROW', 'hold'),
            -- The server would keep an entry in memory for each row that awaits an AFTER trigger.
            ('{use, source}', 'capture', 'graphprune_%sdelete',
                CASE WHEN r.in_family THEN 'BEFORE DELETE' ELSE 'AFTER DELETE' END,
                CASE WHEN r.in_family THEN 'FOR EACH ROW' ELSE 'REFERENCING OLD TABLE old_rows' END, 'lose'),
            ('{use, source}', 'capture', 'graphprune_%supdate', 'AFTER UPDATE', 'FOR EACH ROW', 'lose'),
            ('{use, source}', 'capture', 'graphprune_%struncate', 'AFTER TRUNCATE', '', '_on_uses_truncated')
        ) t (roles, job, name, event, clauses, routine)
        WHERE coalesce(r.role, 'entities') = ANY (t.roles)
    LOOP
        body := CASE routine
            WHEN 'insert' THEN graphprune._insert_body(g)
            WHEN 'update' THEN graphprune._update_body(g)
            WHEN 'meet' THEN graphprune._meet_body(g)
            WHEN 'hold' THEN graphprune._hold_body(g, r, p_is_written => starts_with(event, 'AFTER'))
            WHEN 'lose' THEN graphprune._lose_body(g, r)
            WHEN 'exact' THEN E'\nBEGIN\n    RETURN graphprune._with_saved_values(TG_RELID, NEW);\nEND\n'
        END;
        CONTINUE WHEN routine = 'meet' AND body IS NULL;

        -- Each clause costs every write some time, so a function has only those that it needs.
        settings := concat_ws(' ',
            -- The exact trigger acts for whoever puts the row back. The others must work for a writer with no grants.
            CASE WHEN routine <> 'exact' THEN 'SECURITY DEFINER' END,
            'SET search_path = pg_catalog, pg_temp',
            -- A host's policy could raise any error. With this it raises one that the body catches.
            CASE routine WHEN 'meet' THEN 'SET row_security = off'
                -- _hold_named asks for these.
                WHEN 'hold' THEN 'SET enable_sort = off SET plan_cache_mode = force_generic_plan' END,
            -- The planner expects a thousand items from each path, and would compile the query at every write.
            CASE WHEN r.form IN ('json', 'expression') THEN 'SET jit = off' END,
            -- Values are queued as text, which another connection must read alike.
            CASE WHEN routine IN ('lose', 'hold') AND (graphprune._handle_of(g, r.targets)).compared_by = 'type'
                THEN 'SET datestyle = ISO SET intervalstyle = postgres SET extra_float_digits = 3' END);
        RETURN NEXT;
    END LOOP;
END
$$;

-- Every trigger that the graph should have, with the statement that makes it and its state: sound, outdated, or
-- missing, which includes disabled. A swept graph has none.
CREATE OR REPLACE FUNCTION graphprune._expected_triggers(g graphprune._attached)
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
    WITH expected (host_table, job, name, event, clauses, routine, body, settings, arguments) AS (
        SELECT g.table_oid, t.*, '{}'::text[] FROM graphprune._triggers_for(g, NULL) t
        UNION ALL
        SELECT t.*, NULL, NULL, '{}' FROM graphprune._hook_triggers(g) t
        UNION ALL
        SELECT r.host_table, t.*, ARRAY[r.mark]
        FROM unnest(g.refs) r, graphprune._triggers_for(g, r) t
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
    FROM expected w,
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
