-- Installs or upgrades graphprune {version}, and repairs its graphs. It is one statement, which can run in a
-- transaction or outside one, can be repeated, and leaves the connection's settings as they were.
--
-- A fresh install and an upgrade take the same steps:
--   open      makes the schemas, the record of migrations, and the routines that take the other steps.
--   migrate   applies the migrations that only add.
--   load      loads the routines. Triggers of an older version go on working, and no writer has waited so far.
--   repair    gives each graph the triggers of this version.
--   retire    drops the older triggers that are left.
--   clean     applies the migrations that remove what only the older triggers needed.
--   finish    drops the older routines, and lets collection go on.
--
-- `graphprune install` takes them in several transactions, and has yoyo do the work of migrate and clean.
DO $graphprune$
DECLARE
    c_steps CONSTANT text[] := {steps};
    c_newer_is_an_error CONSTANT boolean := {newer_is_an_error};
    c_unfinished_is_an_error CONSTANT boolean := {unfinished_is_an_error};
    c_allow_publication CONSTANT boolean := {allow_publication};
    -- Whether to install agent memory: always, never, or where needed.
    c_memory CONSTANT text := {memory};
    c_version CONSTANT text := {version_literal};
    c_core_names CONSTANT text[] := {core_names};
    c_memory_names CONSTANT text[] := {memory_names};
    c_core_migrations CONSTANT text[] := {core_migrations};
    c_memory_migrations CONSTANT text[] := {memory_migrations};
    c_installer CONSTANT text[] := {installer};
    c_core_routines CONSTANT text[] := {core_routines};
    c_memory_routines CONSTANT text[] := {memory_routines};

    c_migration_names CONSTANT text[] := c_core_names || c_memory_names;
    c_caller CONSTANT text := pg_catalog.current_setting('role');
    c_callers_path CONSTANT text := pg_catalog.current_setting('search_path');
    v_callers_settings jsonb;
    v_owner name;
    v_is_newer boolean := false;
    v_step text;
    v_schema name;
    v_source text;
BEGIN
    PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
    IF current_setting('server_version_num')::integer < 150000 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('this server is PostgreSQL %s', current_setting('server_version_num')::integer / 10000),
            HINT = 'upgrade to 15 or later';
    ELSIF getdatabaseencoding() = 'SQL_ASCII' THEN
        RAISE feature_not_supported USING
            MESSAGE = 'this database''s encoding is SQL_ASCII, which cannot tell characters from bytes',
            HINT = 'move it to a database created with ENCODING ''UTF8''';
    END IF;

    SELECT jsonb_object_agg(name, current_setting(name)) INTO v_callers_settings
    FROM unnest('{lock_timeout, check_function_bodies, citus.enable_ddl_propagation}'::text[]) name
    WHERE current_setting(name, true) IS NOT NULL;
    SET LOCAL lock_timeout = '30 s';
    -- Routines call each other, and are loaded in no order.
    SET LOCAL check_function_bodies = off;
    -- Citus would send our statements on to its workers, which have no graphprune.
    IF v_callers_settings ? 'citus.enable_ddl_propagation' THEN
        SET LOCAL citus.enable_ddl_propagation = off;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('graphprune install', 0));

    -- Everything belongs to one role, whoever upgrades, or its triggers would lose their rights.
    SELECT pg_get_userbyid(coalesce(c.relowner, n.nspowner)) INTO v_owner
    FROM pg_namespace n
    LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = '_yoyo_migrations'
    WHERE n.nspname = 'graphprune';
    v_owner := coalesce(v_owner, current_user);
    IF NOT pg_has_role(v_owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('the schema graphprune belongs to role %s', v_owner),
            HINT = 'connect as that role';
    END IF;

    IF to_regclass('graphprune._yoyo_migrations') IS NOT NULL THEN
        v_is_newer := EXISTS (SELECT FROM graphprune._yoyo_migrations WHERE migration_id <> ALL (c_migration_names));
    END IF;
    IF to_regclass('graphprune._release') IS NOT NULL THEN
        SELECT
            v_is_newer
            OR NOT migrations <@ c_migration_names
            OR string_to_array(version, '.')::integer[] > string_to_array(c_version, '.')::integer[]
        INTO v_is_newer
        FROM graphprune._release;
    END IF;

    IF v_is_newer AND c_newer_is_an_error THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database has a newer graphprune than this client',
            HINT = 'upgrade the client';
    ELSIF v_is_newer THEN
        RAISE NOTICE 'this database has a newer graphprune than this script, which changes nothing';
    END IF;

    FOREACH v_step IN ARRAY c_steps LOOP
        EXIT WHEN v_is_newer;
        IF v_step = 'open' THEN
            FOREACH v_schema IN ARRAY '{graphprune, graphprune_private}'::name[] LOOP
                IF to_regnamespace(v_schema) IS NULL THEN
                    EXECUTE format('CREATE SCHEMA %I AUTHORIZATION %I', v_schema, v_owner);
                END IF;
            END LOOP;
        END IF;

        -- Triggers are changed with the caller's rights, since the tables may have another owner than we do.
        PERFORM set_config('role', CASE WHEN v_step IN ('repair', 'retire') THEN c_caller ELSE v_owner END, true);
        CASE v_step
        WHEN 'open' THEN
            FOREACH v_source IN ARRAY c_installer LOOP
                EXECUTE v_source;
            END LOOP;
            PERFORM graphprune._open_install();
        WHEN 'migrate', 'clean' THEN
            PERFORM graphprune._apply_migrations(c_core_names, c_core_migrations, p_cleanups => v_step = 'clean');
            PERFORM graphprune._apply_migrations(c_memory_names, c_memory_migrations, p_cleanups => v_step = 'clean')
            WHERE graphprune._installs_memory(c_memory);
        WHEN 'load' THEN
            PERFORM graphprune._load_version(
                c_version, c_core_names,
                c_installer || c_core_routines
                    || CASE WHEN graphprune._installs_memory(c_memory) THEN c_memory_routines END,
                c_allow_publication);
        WHEN 'repair' THEN
            IF NOT graphprune._repair_every_graph() THEN
                IF c_unfinished_is_an_error THEN
                    RAISE object_not_in_prerequisite_state USING
                        MESSAGE = 'a graph could not be repaired for lack of a lock or a right, so nothing was changed',
                        HINT = 'run graphprune install, which says more and waits longer, and then this again';
                END IF;
                EXIT;
            END IF;
        WHEN 'retire' THEN
            -- Old triggers are left on graphs that were too broken to repair, and on copies of tables. They would fail
            -- every write once their routines had gone.
            PERFORM graphprune._drop_triggers(ARRAY(
                SELECT oid FROM pg_trigger WHERE tgparentid = 0 AND tgfoid IN (SELECT graphprune._old_routines())));
            PERFORM set_config('role', v_owner, true);
            -- The cleanups are migrations too, and may come in another transaction than the step `open` did.
            PERFORM graphprune._open_install();
        WHEN 'finish' THEN
            PERFORM graphprune._finish_install(c_version);
        END CASE;
        PERFORM set_config('role', c_caller, true);
    END LOOP;

    PERFORM set_config(key, value, true) FROM jsonb_each_text(v_callers_settings);
    PERFORM set_config('search_path', c_callers_path, true);
END
$graphprune$;
