-- Loading this version's routines, and retiring those that it no longer has. An old routine lives until the
-- last step of the install, because a trigger that has not been replaced yet may call it in a writer's transaction.

-- An old routine is known by this comment, which outlasts an interrupted upgrade and a dump.
CREATE OR REPLACE FUNCTION graphprune._old_routine_comment()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'Left from an older version. It goes when graphprune install finishes the upgrade.'
$$;

CREATE OR REPLACE FUNCTION graphprune._old_routines()
RETURNS SETOF regprocedure
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.oid::regprocedure
    FROM pg_proc f
    JOIN pg_description d ON d.objoid = f.oid AND d.classoid = 'pg_proc'::regclass
    WHERE f.pronamespace IN ('graphprune'::regnamespace, 'graphprune_private'::regnamespace)
      AND d.description = (SELECT graphprune._old_routine_comment())
$$;

-- CREATE OR REPLACE clears a routine's settings. So each routine is given one first, and those that still have it
-- afterwards are in none of the sources. That tells overloads apart, whatever event triggers do to the catalog.
CREATE OR REPLACE FUNCTION graphprune._load_routines(p_sources text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_routine regprocedure;
    v_source text;
BEGIN
    FOR v_routine IN SELECT oid FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace LOOP
        EXECUTE format('ALTER ROUTINE %s SET application_name = not_loaded', v_routine);
        -- This version may have a routine again that an unfinished upgrade had retired.
        IF obj_description(v_routine, 'pg_proc') = graphprune._old_routine_comment() THEN
            EXECUTE format('COMMENT ON ROUTINE %s IS NULL', v_routine);
        END IF;
    END LOOP;

    -- This block is a subtransaction, so a routine that it loads is younger than an old one of the same name.
    -- A source that alters its routine by name alone tells them apart by that.
    BEGIN
        FOREACH v_source IN ARRAY p_sources LOOP
            EXECUTE v_source;
        END LOOP;
    EXCEPTION WHEN OTHERS THEN
        RAISE;
    END;

    FOR v_routine IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'graphprune'::regnamespace AND 'application_name=not_loaded' = ANY (proconfig)
    LOOP
        EXECUTE format(
            'ALTER ROUTINE %1$s RESET application_name; COMMENT ON ROUTINE %1$s IS %2$L',
            v_routine, graphprune._old_routine_comment());
    END LOOP;
    PERFORM graphprune._retire_public_overloads();
    PERFORM graphprune._retire_generated_functions();
END
$$;

-- A public routine that has gained an optional argument would make every call without it ambiguous, for as long as
-- the old one has the same name.
CREATE OR REPLACE FUNCTION graphprune._retire_public_overloads()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_old CONSTANT oid[] := ARRAY(SELECT graphprune._old_routines());
    v_routine regprocedure;
BEGIN
    FOR v_routine IN
        SELECT oid FROM pg_proc
        WHERE oid = ANY (c_old)
          AND NOT starts_with(proname, '_')
          AND (pronamespace, proname) IN (SELECT pronamespace, proname FROM pg_proc WHERE oid <> ALL (c_old))
    LOOP
        EXECUTE format('ALTER ROUTINE %s RENAME TO %I', v_routine, '_old_' || v_routine::oid);
    END LOOP;
END
$$;

-- A generated trigger function that calls an old routine is old too. Under another name it goes on working, and
-- a repair cannot take it for the function that this version would generate.
CREATE OR REPLACE FUNCTION graphprune._retire_generated_functions()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_old CONSTANT oid[] := ARRAY(SELECT graphprune._old_routines());
    c_calls CONSTANT text[] := ARRAY(
        SELECT format('graphprune.%s(', proname)
        FROM pg_proc
        WHERE oid = ANY (c_old) AND pronamespace = 'graphprune'::regnamespace
    );
    v_function regprocedure;
BEGIN
    FOR v_function IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'graphprune_private'::regnamespace
          AND oid <> ALL (c_old)
          AND EXISTS (SELECT FROM unnest(c_calls) old_call WHERE strpos(prosrc, old_call) > 0)
    LOOP
        EXECUTE format(
            'COMMENT ON FUNCTION %1$s IS %2$L; ALTER FUNCTION %1$s RENAME TO %3$I',
            v_function, graphprune._old_routine_comment(), '_old_' || v_function::oid);
    END LOOP;
END
$$;

-- Old triggers are left on graphs that were too broken to repair, and on copies of tables. They would fail every
-- write once their routines had gone.
CREATE OR REPLACE FUNCTION graphprune._drop_old_triggers()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_tables regclass[];
    v_drops text;
BEGIN
    SELECT array_agg(DISTINCT tgrelid), string_agg(format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), ';')
    INTO v_tables, v_drops
    FROM pg_trigger
    WHERE tgparentid = 0 AND tgfoid IN (SELECT graphprune._old_routines());

    IF v_tables IS NOT NULL THEN
        PERFORM graphprune._lock_tables(v_tables, v_tables, interval '30 seconds');
        EXECUTE v_drops;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._drop_old_routines()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_routines CONSTANT text := (SELECT string_agg(routine::text, ', ') FROM graphprune._old_routines() routine);
BEGIN
    IF c_routines IS NOT NULL THEN
        EXECUTE 'DROP ROUTINE ' || c_routines;
    END IF;
END
$$;
