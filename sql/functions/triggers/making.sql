-- Making and dropping triggers, and the functions that are generated for them. expected.sql says which a graph should
-- have.

-- Makes the graph's triggers what they should be, and returns whether any had to be made. p_tables are the tables
-- that may have some that it should no longer have.
CREATE OR REPLACE FUNCTION graphprune._write_triggers(g graphprune._attached, p_tables oid[], p_patience interval)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    c_ddl_setting CONSTANT text := 'citus.enable_ddl_propagation';
    v_propagates text := current_setting(c_ddl_setting, true);
    v_functions oid[] := ARRAY(SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY (p_tables));
    v_replaceable oid[];
    v_making regclass[];
    v_creates text[];
    v_dropping regclass[];
    v_drops text[];
    w record;
BEGIN
    FOR w IN SELECT * FROM graphprune._expected_triggers(g) LOOP
        IF w.body IS NOT NULL AND to_regproc(w.routine) IS NULL THEN
            -- Citus would send this on to its workers, which have no graphprune.
            PERFORM set_config(c_ddl_setting, 'off', true) WHERE v_propagates IS NOT NULL;
            EXECUTE format(
                'CREATE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql %2$s AS %3$L; '
                'ALTER FUNCTION %1$s OWNER TO %4$s',
                w.routine, w.settings, w.body, graphprune._owner());
            PERFORM set_config(c_ddl_setting, v_propagates, true) WHERE v_propagates IS NOT NULL;
            -- PUBLIC has a right on a new function, and so have the roles that default privileges name.
            EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', w.routine, concat_ws(', ', 'PUBLIC', (
                SELECT string_agg(grantee::regrole::text, ', ')
                FROM pg_proc, aclexplode(proacl)
                WHERE oid = w.routine::regproc AND grantee NOT IN (0, proowner))));
        END IF;
        -- Whoever adds a partition copies its parent's row triggers, which takes this right.
        IF w.body IS NOT NULL AND graphprune._is_in_a_family(w.host_table) THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', w.routine);
        END IF;

        IF w.state <> 'sound' THEN
            v_making := v_making || w.host_table::regclass;
            v_creates := v_creates || w.ddl;
        END IF;
        -- Dropping a trigger blocks readers too, so one is replaced in place. That cannot be done to a constraint
        -- trigger, which only an older version made.
        v_replaceable := v_replaceable
            || (SELECT oid FROM pg_trigger WHERE (tgrelid, tgname, tgconstraint) = (w.host_table, w.name, 0));
    END LOOP;

    SELECT array_agg(DISTINCT host_table), array_agg(format('DROP TRIGGER %I ON %s', name, host_table::regclass))
    INTO v_dropping, v_drops
    FROM graphprune._our_triggers()
    WHERE host_table = ANY (p_tables) AND array_position(v_replaceable, id) IS NULL
      -- Another graph's trigger goes only if it came with a copy of the table.
      AND (graph_id = g.id::text OR graphprune._is_graphs_table(graphprune._as_uuid(graph_id), host_table) IS NOT TRUE);

    IF v_creates || v_drops IS NOT NULL THEN
        PERFORM graphprune._lock_tables(
            ARRAY(SELECT DISTINCT unnest(v_making || v_dropping) ORDER BY 1), v_dropping, p_patience);
        EXECUTE array_to_string(v_drops || v_creates, ';');
    END IF;
    -- A function that was left behind would make the schema depend on how it was reached.
    PERFORM graphprune._drop_if_unused(v_functions) WHERE NOT graphprune._is_half_upgraded();
    RETURN v_creates IS NOT NULL;
END
$$;

-- Drops these triggers of ours, and the functions that only they called. Their tables stay locked until commit.
CREATE OR REPLACE FUNCTION graphprune._drop_triggers(p_triggers oid[], p_patience interval DEFAULT '30 seconds')
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_triggers pg_trigger[] := ARRAY(SELECT t FROM pg_trigger t WHERE oid = ANY (p_triggers) ORDER BY tgname, tgrelid);
    -- Citus refuses a lock on a shard.
    v_tables regclass[] := ARRAY(
        SELECT DISTINCT tgrelid FROM unnest(v_triggers) WHERE NOT graphprune._is_shard(tgrelid));
    t pg_trigger;
BEGIN
    PERFORM graphprune._lock_for_change(NULL);
    PERFORM graphprune._lock_tables(v_tables, v_tables, p_patience);
    -- Citus copies a trigger to each shard under a longer name, and TimescaleDB to each chunk, which is a newer table.
    -- Dropping the original drops its copies, and may fail if one is missing. So in this order the original is first.
    FOREACH t IN ARRAY v_triggers LOOP
        IF EXISTS (SELECT FROM pg_trigger WHERE oid = t.oid) THEN
            EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass);
        END IF;
    END LOOP;
    PERFORM graphprune._drop_if_unused(ARRAY(SELECT tgfoid FROM unnest(v_triggers)));
END
$$;

-- Of these functions, drops the generated ones that no trigger calls.
CREATE OR REPLACE FUNCTION graphprune._drop_if_unused(p_functions oid[])
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_function regprocedure;
BEGIN
    FOR v_function IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'graphprune_private'::regnamespace AND oid = ANY (p_functions)
          AND oid NOT IN (SELECT tgfoid FROM pg_trigger)
    LOOP
        EXECUTE format('DROP FUNCTION %s', v_function);
    END LOOP;
END
$$;
