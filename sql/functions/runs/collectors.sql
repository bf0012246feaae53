-- A collector is a role that runs batches, and has no right on the host's tables. It keeps the records of its runs
-- itself, and borrows the rights of graphprune's owner only for the two functions here that are SECURITY DEFINER.
--
-- Such a role may call them with any arguments and under any settings. It must still get nothing but what an honest
-- worker does: no waiving of the grace, no delete that is not saved, and no value of a row.

-- Runs a batch with the caller's own rights if it has them, since a superuser's reach further than the owner's.
CREATE OR REPLACE FUNCTION graphprune._run_batch_for_caller(
    p_graph_id uuid, p_pass text, p_bank text, p_size integer,
    p_no_grace_since timestamptz DEFAULT NULL, p_turn boolean DEFAULT false, p_too_slow text DEFAULT NULL,
    p_skip_slow boolean DEFAULT false
)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._has_owners_rights() THEN
        RETURN graphprune._run_batch(
            p_graph_id, p_pass, p_bank, p_size, p_no_grace_since, p_turn, p_too_slow, p_skip_slow);
    END IF;
    PERFORM graphprune._waive_grace_from() WHERE p_no_grace_since IS NOT NULL;
    RETURN graphprune._run_batch_as_owner(p_graph_id, p_pass, p_bank, p_size, p_turn, p_too_slow, p_skip_slow);
END
$$;

-- The time from which a run waives the grace, if this role may. A client asks this before its first run, so that wrong
-- usage is not recorded as a failure of the graph.
CREATE OR REPLACE FUNCTION graphprune._waive_grace_from()
RETURNS timestamptz
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF NOT graphprune._has_owners_rights() THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('role %I cannot waive the grace', current_user),
            HINT = format('connect as role %s', graphprune._owner());
    END IF;
    RETURN clock_timestamp();
END
$$;

CREATE OR REPLACE FUNCTION graphprune._run_batch_as_owner(
    p_graph_id uuid, p_pass text, p_bank text, p_size integer, p_turn boolean, p_too_slow text, p_skip_slow boolean
)
RETURNS graphprune._outcome
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
-- A host's notice or a printed plan may quote a row, and so may an error that ends the session before it is caught.
SET client_min_messages = error
SET exit_on_error = off
-- With a limit, a GIN index would leave out some of an entity's uses.
SET gin_fuzzy_search_limit = 0
-- These decide what a keep rule or a host's trigger means. So does the time zone, which the body sets.
SET standard_conforming_strings = on
SET transform_null_equals = off
SET array_nulls = on
SET datestyle = 'ISO, MDY'
SET intervalstyle = postgres
SET timezone = 'UTC'
AS $$
DECLARE
    -- Errors of these classes are ours or the server's. Any other may be a host's, and quote a row.
    c_harmless CONSTANT text := '^(08|22023|25|40|42|5[3-8])';
    v_outcome graphprune._outcome;
    v_hint text;
BEGIN
    -- A batch fires every deferred trigger that is pending. One that the caller had left on a table of its own would
    -- run as the owner. A transaction that has written nothing has none, which spares the usual batch reading pg_locks.
    IF p_pass IS NOT NULL AND pg_current_xact_id_if_assigned() IS NOT NULL AND EXISTS (
        SELECT FROM pg_locks l
        WHERE l.pid = pg_backend_pid() AND l.mode = 'RowExclusiveLock'
          AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = l.relation AND tgdeferrable OFFSET 0)
    ) THEN
        RAISE active_sql_transaction USING
            MESSAGE = 'a collector''s batch cannot follow a write to a table that has deferrable triggers',
            HINT = 'commit first';
    END IF;

    -- It takes the time zone that was set for this database, or else the server's. A session cannot change
    -- log_timezone.
    PERFORM graphprune._clear_our_settings(), set_config('timezone', coalesce(
        (SELECT split_part(setting, '=', 2)
         FROM pg_db_role_setting, unnest(setconfig) setting
         WHERE setrole IN (0, graphprune._owner()) AND setting ILIKE 'timezone=%'
           AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
         ORDER BY setrole DESC, setdatabase DESC
         LIMIT 1),
        current_setting('log_timezone')), true);
    PERFORM set_config('graphprune.own_transaction', 'on', true), set_config('graphprune.for_collector', 'on', true);
    BEGIN
        v_outcome := graphprune._run_batch(
            p_graph_id, p_pass, p_bank, p_size, NULL, p_turn IS TRUE, p_too_slow, p_skip_slow IS TRUE);
        -- At commit, a host's deferred trigger would run as the collector.
        PERFORM graphprune._check_deletes(graphprune._stored_graph(p_graph_id)) WHERE v_outcome.claimed;
    EXCEPTION WHEN OTHERS OR query_canceled OR assert_failure THEN
        -- Raising the error anew drops its detail and context.
        GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
        IF SQLSTATE !~ c_harmless THEN
            RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = graphprune._withheld_message();
        ELSIF v_hint = '' THEN
            RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM;
        END IF;
        RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM, HINT = v_hint;
    END;
    PERFORM graphprune._clear_our_settings();
    RETURN v_outcome;
END
$$;

-- Our routines leave these for each other. A caller must not forge one, nor read one that names an entity.
CREATE OR REPLACE FUNCTION graphprune._clear_our_settings()
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM set_config('graphprune.' || name, '', true)
    FROM unnest(ARRAY[
        'for_collector', 'forget', 'horizons', 'inserting', 'inserting_at_depth', 'on_trial', 'own_transaction',
        'pins', 'saving'
    ]) name;
END
$$;

-- The graphs whose saved rows need a turn: this one, or with NULL any. It says no more than a monitor may know.
CREATE OR REPLACE FUNCTION graphprune._graphs_awaiting_last_look(p_graph_id uuid)
RETURNS SETOF uuid
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY
    -- The graphs that have saved rows are found at one index probe each.
    WITH RECURSIVE saving (graph_id) AS (
        SELECT coalesce(p_graph_id, '00000000-0000-0000-0000-000000000000')
        UNION ALL
        SELECT next.*
        FROM saving, LATERAL (
            SELECT graph_id FROM graphprune_private._saved_rows
            WHERE graph_id > saving.graph_id AND part = 'entity' AND p_graph_id IS NULL
            ORDER BY 1
            LIMIT 1
        ) next
    )
    SELECT g.id
    FROM (
        TABLE saving UNION SELECT graph_id FROM graphprune_private._outbox WHERE NOT is_listed AND p_graph_id IS NULL
    ) found, graphprune._stored_graph(found.graph_id) g
    WHERE NOT g.paused AND (
        SELECT graphprune._needs_last_look(g, r, NULL, p_heeds_rest => true)
        FROM graphprune._rounds r
        WHERE r.graph_id = g.id);
END
$$;
