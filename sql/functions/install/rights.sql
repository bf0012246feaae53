-- Who may do what with graphprune's own objects. GRANT and REVOKE take no lock that a writer waits for.

-- All that a monitor may read. None of these holds a key or a saved value. Queued work is counted through _queued,
-- which lacks the key columns of the tables that inherit from it.
CREATE OR REPLACE FUNCTION graphprune._relations_for_monitors()
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ARRAY[
        'graphs', 'problems', 'runs', 'status',
        '_attached', '_gaps', '_graph_names', '_origin', '_queued', '_recent_deletes', '_release', '_returns', '_run',
        '_kept_counts', '_rounds', '_saved_counts', '_yoyo_migrations'
    ]::name[]
$$;

-- Gives a role the rights of a monitor, a writer, a collector or a consumer of the outbox.
CREATE OR REPLACE FUNCTION graphprune._grant(p_grantee oid, p_rights text)
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
AS $$
DECLARE
    v_grant text;
BEGIN
    FOR v_grant IN
        SELECT privileges
        FROM (VALUES
            ('{monitor, writer, collector, outbox}'::text[], 'USAGE ON SCHEMA graphprune'),
            ('{monitor, writer, collector}',
                'SELECT ON ' || array_to_string(graphprune._relations_for_monitors(), ', ')),
            -- Routines that run as their owner are left out, but for one that only names graphs. The others can do no
            -- more than their caller could.
            ('{monitor, writer, collector}', (
                SELECT 'EXECUTE ON ROUTINE ' || string_agg(oid::regprocedure::text, ', ')
                FROM pg_proc
                WHERE pronamespace = 'graphprune'::regnamespace
                  AND (NOT prosecdef OR proname = '_graphs_awaiting_last_look'))),
            ('{writer, collector}', 'UPDATE, DELETE ON _run'),
            ('{writer}', 'INSERT ON ' || array_to_string('_run'::name || graphprune._hook_writable(), ', ')),
            -- Neither default privileges nor GRANT ON ALL TABLES give a right on single columns, so that right shows
            -- that a role is a collector. runs/collectors.sql explains the function.
            ('{collector}', 'INSERT (id, graph_id, bank, kind, state, stage, stage_since, counters) ON _run'),
            ('{collector}', 'EXECUTE ON FUNCTION _run_batch_as_owner'),
            -- FOR UPDATE takes the right to update a column, and `graph` cannot be updated.
            ('{outbox}', 'SELECT, DELETE, UPDATE (graph) ON outbox'),
            ('{outbox}', 'EXECUTE ON FUNCTION _open_outboxes, _is_still_unclaimed')
        ) grants (roles, privileges)
        WHERE p_rights = ANY (roles)
    LOOP
        EXECUTE format('GRANT %s TO %s', v_grant, graphprune._quoted_grantee(p_grantee));
    END LOOP;
END
$$;

-- Ends each step of an install. p_earlier_relations are those that the step did not create.
CREATE OR REPLACE FUNCTION graphprune._settle_rights(p_earlier_relations oid[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_revoke text;
BEGIN
    PERFORM graphprune._close_routines();
    PERFORM graphprune._revoke_default_privileges(p_earlier_relations);

    -- Up to 0.2.0 a monitor could read every table of the schema, and so the keys in the queue. A role that may also
    -- delete from a table was given it for another purpose, and keeps it.
    FOR v_revoke IN
        SELECT format('REVOKE SELECT ON %s FROM %s CASCADE', oid::regclass, graphprune._quoted_grantee(grantee))
        FROM pg_class, aclexplode(relacl)
        WHERE relnamespace = 'graphprune'::regnamespace AND relkind <> 'S' AND grantee <> relowner
          AND starts_with(relname, '_') AND relname <> ALL (graphprune._relations_for_monitors())
        GROUP BY oid, grantee
        HAVING bool_or(privilege_type = 'SELECT') AND NOT bool_or(privilege_type = 'DELETE')
    LOOP
        EXECUTE v_revoke;
    END LOOP;

    -- Rights outlast an upgrade because they are read back from the grants: whoever may read one of the
    -- views of status is a monitor, and whoever may insert where a writer does is a writer.
    PERFORM graphprune._grant(grantee, CASE WHEN bool_or(privilege_type = 'INSERT') THEN 'writer' ELSE 'monitor' END)
    FROM pg_class, aclexplode(relacl)
    WHERE relnamespace = 'graphprune'::regnamespace
      AND grantee <> relowner
      AND (privilege_type = 'SELECT' AND relname IN ('graphs', 'status', 'runs', 'problems')
        OR privilege_type = 'INSERT' AND relname = ANY ('_run'::name || graphprune._hook_writable()))
    GROUP BY grantee;
    PERFORM graphprune._grant(grantee, 'collector')
    FROM pg_attribute, aclexplode(attacl)
    WHERE (attrelid, attname, privilege_type) = ('graphprune._run'::regclass, 'kind', 'INSERT');
END
$$;

-- PostgreSQL opens every new routine to PUBLIC. That goes for generated trigger functions too, where they came in a
-- dump without privileges. One on a partitioned table stays open, because adding a partition takes that right.
CREATE OR REPLACE FUNCTION graphprune._close_routines()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_function regprocedure;
BEGIN
    REVOKE ALL ON ALL ROUTINES IN SCHEMA graphprune FROM PUBLIC;
    FOR v_function IN
        SELECT oid FROM pg_proc WHERE pronamespace = 'graphprune_private'::regnamespace AND proacl IS NULL
        EXCEPT
        SELECT t.tgfoid FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid WHERE c.relkind = 'p'
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', v_function);
    END LOOP;
END
$$;

-- ALTER DEFAULT PRIVILEGES is meant for the application's objects. On ours it would let a role set the keep rule,
-- and so run SQL as the collector.
CREATE OR REPLACE FUNCTION graphprune._revoke_default_privileges(p_earlier_relations oid[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_schemas CONSTANT oid[] := ARRAY['graphprune'::regnamespace, 'graphprune_private'::regnamespace];
    v_default record;
    v_objects text;
BEGIN
    FOR v_default IN
        SELECT
            d.defaclobjtype AS kind, a.grantee, graphprune._quoted_grantee(a.grantee) AS role,
            array_agg(DISTINCT a.privilege_type) AS privileges
        FROM pg_default_acl d, aclexplode(d.defaclacl) a
        WHERE d.defaclrole = graphprune._owner()
          AND (d.defaclnamespace = 0 OR d.defaclnamespace = ANY (c_schemas))
          AND a.grantee <> d.defaclrole
          -- PUBLIC has these two by PostgreSQL's own default, which is dealt with elsewhere or harmless.
          AND NOT (a.grantee = 0 AND d.defaclobjtype IN ('f', 'T'))
        GROUP BY d.defaclobjtype, a.grantee
    LOOP
        -- Nobody is given a right on _yoyo_version on purpose. A role that has its defaults there got them on all
        -- our tables, from this install, an older version or a restore, and older versions then took it for a monitor.
        IF v_default.kind = 'r' AND v_default.privileges <@ ARRAY(
            SELECT privilege_type
            FROM pg_class, aclexplode(relacl)
            WHERE oid = 'graphprune._yoyo_version'::regclass AND grantee = v_default.grantee
        ) THEN
            EXECUTE format(
                'REVOKE ALL ON ALL TABLES IN SCHEMA graphprune, graphprune_private FROM %1$s CASCADE; '
                'REVOKE ALL ON ALL ROUTINES IN SCHEMA graphprune FROM %1$s CASCADE; '
                'REVOKE ALL ON SCHEMA graphprune FROM %1$s CASCADE',
                v_default.role);
        END IF;

        v_objects := CASE v_default.kind
            WHEN 'f' THEN 'ALL ROUTINES IN SCHEMA graphprune, graphprune_private'
            WHEN 'S' THEN 'ALL SEQUENCES IN SCHEMA graphprune, graphprune_private'
            WHEN 'n' THEN 'SCHEMA graphprune, graphprune_private'
            WHEN 'T' THEN (
                SELECT 'TYPE ' || string_agg(oid::regtype::text, ', ')
                FROM pg_type
                WHERE typnamespace = ANY (c_schemas) AND typacl IS NOT NULL)
            WHEN 'r' THEN (
                SELECT 'TABLE ' || string_agg(relation::regclass::text, ', ')
                FROM unnest(graphprune._our_relations()) relation
                WHERE relation <> ALL (p_earlier_relations))
        END;
        IF v_objects IS NOT NULL THEN
            EXECUTE format('REVOKE %s ON %s FROM %s CASCADE',
                array_to_string(v_default.privileges, ', '), v_objects, v_default.role);
        END IF;
    END LOOP;
END
$$;

-- Our tables and views.
CREATE OR REPLACE FUNCTION graphprune._our_relations()
RETURNS oid[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT oid FROM pg_class
        WHERE relnamespace IN ('graphprune'::regnamespace, 'graphprune_private'::regnamespace)
          AND relkind IN ('r', 'p', 'v')
    )
$$;

CREATE OR REPLACE FUNCTION graphprune._quoted_grantee(p_grantee oid)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE p_grantee WHEN 0 THEN 'PUBLIC' ELSE p_grantee::regrole::text END
$$;
