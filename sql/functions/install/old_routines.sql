-- Loading this version's routines, and retiring those that it no longer has. An old routine lives until the
-- last step of the install, because a trigger that has not been replaced yet may call it in a writer's transaction.

-- An old routine is known by its comment, which outlasts an interrupted upgrade and a dump.
CREATE OR REPLACE FUNCTION graphprune._old_routines()
RETURNS SETOF regprocedure
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT f.oid::regprocedure
    FROM pg_proc f
    JOIN pg_description d ON d.objoid = f.oid AND d.classoid = 'pg_proc'::regclass
    WHERE f.pronamespace IN ('graphprune'::regnamespace, 'graphprune_private'::regnamespace)
      AND starts_with(d.description, 'Left from an older version.')
$$;

-- CREATE OR REPLACE clears a routine's settings. So each routine is given one first, and those that still have it
-- afterwards are in none of the sources. That tells overloads apart, whatever event triggers do to the catalog.
CREATE OR REPLACE FUNCTION graphprune._load_routines(p_sources text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    c_old CONSTANT text := 'Left from an older version. It goes when graphprune install finishes the upgrade.';
    v_routine regprocedure;
    v_source text;
    v_old oid[];
BEGIN
    FOR v_routine IN SELECT oid FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace LOOP
        EXECUTE format('ALTER ROUTINE %s SET application_name = not_loaded', v_routine);
        -- This version may have a routine again that an unfinished upgrade had retired.
        IF obj_description(v_routine, 'pg_proc') = c_old THEN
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
            v_routine, c_old);
    END LOOP;
    v_old := ARRAY(SELECT graphprune._old_routines());
    FOR v_routine IN
        -- A public routine that has gained an optional argument would make every call without it ambiguous, for as long
        -- as the old one has the same name.
        SELECT oid FROM pg_proc
        WHERE oid = ANY (v_old) AND NOT starts_with(proname, '_')
          AND (pronamespace, proname) IN (SELECT pronamespace, proname FROM pg_proc WHERE oid <> ALL (v_old))
        UNION
        -- A generated trigger function that calls an old routine is old too. Under another name it goes on working, and
        -- a repair cannot take it for the function that this version would generate.
        SELECT generated.oid FROM pg_proc generated, pg_proc called
        WHERE generated.pronamespace = 'graphprune_private'::regnamespace AND generated.oid <> ALL (v_old)
          AND called.oid = ANY (v_old) AND strpos(generated.prosrc, format('graphprune.%s(', called.proname)) > 0
    LOOP
        EXECUTE format('COMMENT ON ROUTINE %1$s IS %2$L; ALTER ROUTINE %1$s RENAME TO %3$I',
            v_routine, c_old, '_old_' || v_routine::oid);
    END LOOP;
END
$$;
