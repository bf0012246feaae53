-- What every batch does first: it locks the graph's tables, and makes sure that the graph is fit to collect.
--
-- Three questions are asked of a graph, and each has its own signal:
--
--   is the description stale?   the fingerprint, in this file
--   was a loss missed?          gaps that triggers queued, and safeguards that have gone (see gaps.sql)
--   was a table reloaded?       its data file (see reloads.sql)
--
-- The last two can change only with the first or with a queued gap, so the usual batch asks just that.

-- Returns the graph as it is now, or raises the faults that stop it.
CREATE OR REPLACE FUNCTION graphprune._lock_and_verify(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    v_locked boolean;
BEGIN
    IF current_setting('session_replication_role') = 'replica' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'foreign keys and triggers are disabled in this session',
            HINT = 'RESET session_replication_role';
    END IF;

    BEGIN
        v_locked := graphprune._lock_host_tables(g) IS NOT NULL;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR null_value_not_allowed
        OR internal_error
    THEN
        -- A stored OID names no table any more, one that we may not lock, or one that Citus has made a shard.
        v_locked := false;
    END;

    IF NOT v_locked OR NOT graphprune._is_still_verified(g) THEN
        IF graphprune._is_half_upgraded() THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'an upgrade is not finished', HINT = 'run graphprune install';
        END IF;
        -- The graph is described once to know which tables to lock, and again when they can no longer change.
        PERFORM graphprune._refuse(graphprune._describe(g), '{unfit, unknown}');
        PERFORM graphprune._lock_host_tables(graphprune._describe(g));
        g := graphprune._describe(g);
        PERFORM graphprune._refuse(g, '{unfit, unknown, undecided, rights, stale}');
        g := graphprune._catch_up(g);
    END IF;

    -- The rule may rest on any table or function, so no fingerprint covers it.
    IF g.keep IS NOT NULL THEN
        PERFORM graphprune._try_rule(g, 0);
    END IF;
    RETURN g;
END
$$;

-- Whether a stored graph's description still holds and has no fault, so that neither need be worked out again.
--
-- Suspects lie in other tables and a constant's enum is a type, so the fingerprint covers neither. Without
-- p_in_full they are not looked for, and this only says that nothing has happened to the graph's own tables.
CREATE OR REPLACE FUNCTION graphprune._is_still_verified(g graphprune._attached, p_in_full boolean DEFAULT true)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
BEGIN
    IF (g.fingerprint = graphprune._fingerprint(g)) IS NOT TRUE
        OR EXISTS (SELECT FROM graphprune._gaps WHERE graph_id = g.id)
    THEN
        RETURN false;
    ELSIF g.asks_for_roles AND p_in_full THEN
        RETURN NOT EXISTS (
            SELECT FROM graphprune._suspect_faults(g) UNION ALL SELECT FROM graphprune._constant_faults(g));
    END IF;
    RETURN true;
END
$$;
CALL graphprune._give_settings('_is_still_verified', 'by index');

-- A number that changes with every catalog row about the graph's tables. Each change of such a row writes a new
-- version of it, which has its own place (ctid) and transaction id (xmin), so only those are added up.
CREATE OR REPLACE FUNCTION graphprune._fingerprint(g graphprune._attached)
RETURNS bigint
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_tables oid[] := g.table_oid || graphprune._hook_tables(g);
    v_print bigint := 0;
    v_part bigint;
    r graphprune._ref;
BEGIN
    -- Another table may take the name of one that is gone.
    FOREACH r IN ARRAY g.refs LOOP
        v_tables := v_tables || r.host_table;
        IF r.state = 'gone' THEN
            v_tables := v_tables || graphprune._table(r.schema_name, r.table_name);
        END IF;
    END LOOP;
    -- The first row of an emptied table is the start of a reload.
    IF g.was_emptied THEN
        v_print := (pg_relation_size(g.table_oid) > 0)::integer;
    END IF;

    -- Two extensions keep what they do to a table in catalogs of their own.
    IF EXISTS (SELECT FROM pg_extension WHERE extname IN ('citus', 'pglogical')) THEN
        v_print := v_print + graphprune._subscribes_by_pglogical()::integer + coalesce(
            graphprune._ask_extension('citus', $sql$
                SELECT sum(hash_record(ROW(ctid, xmin))) FROM pg_dist_partition WHERE logicalrelid = ANY ($1)
            $sql$, v_tables)::bigint, 0);
    END IF;

    -- Each turn of this loop reads the partitions and heirs that the one before found.
    WHILE v_tables <> '{}' LOOP
        SELECT sum(hash_record(ROW(version.ctid, version.xmin))), array_agg(child) FILTER (WHERE child IS NOT NULL)
        INTO v_part, v_tables
        FROM (
            SELECT ctid, xmin, NULL::oid FROM pg_class WHERE oid = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_attribute WHERE attrelid = ANY (v_tables) AND attnum > 0
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_trigger WHERE tgrelid = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_index WHERE indrelid = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_subscription_rel WHERE srrelid = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_inherits WHERE inhrelid = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, inhrelid FROM pg_inherits WHERE inhparent = ANY (v_tables)
            UNION ALL
            SELECT ctid, xmin, NULL FROM pg_namespace WHERE nspname = g.schema_name
            UNION ALL
            -- A rule shows only here, and so does a foreign key that is NOT ENFORCED, which has no triggers.
            SELECT ctid, xmin, NULL FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (v_tables)
        ) version (ctid, xmin, child);
        v_print := v_print + v_part;
    END LOOP;
    -- graphprune's owner, which owns the table _attached, can lose its rights with a role, which changes no row above.
    RETURN v_print + (
        SELECT hashtext(graphprune._lineage())::bigint + has_table_privilege(relowner, g.table_oid, 'UPDATE')::integer
        FROM pg_class
        WHERE oid = 'graphprune._attached'::regclass
    );
END
$$;

-- The graph of that name, or else a draft for the schema of that name, described.
CREATE OR REPLACE FUNCTION graphprune._graph_or_draft(p_name text)
RETURNS graphprune._attached
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_if_any(p_name);
BEGIN
    IF p_name IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the graph must not be NULL';
    END IF;
    RETURN graphprune._describe(
        CASE WHEN g.id IS NULL THEN graphprune._draft(p_name::name, NULL) ELSE g END);
END
$$;

-- The graph of that name, described, if its tables can be read that way. Faults that only stop collection do not
-- matter to a reader. With p_may_be_draft, it may also be the draft of a schema that is not attached.
CREATE OR REPLACE FUNCTION graphprune._readable_graph(p_name text, p_may_be_draft boolean DEFAULT false)
RETURNS graphprune._attached
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_or_draft(p_name);
    v_fault record;
BEGIN
    IF g.number IS NULL AND (g.table_oid IS NULL OR NOT p_may_be_draft) THEN
        -- This raises the error for an unknown name.
        PERFORM graphprune._graph_named(p_name);
    END IF;

    -- Each of these is asked only if those before it have found nothing.
    SELECT * INTO v_fault FROM graphprune._hook_faults(g, p_to_read => true)
    UNION ALL SELECT * FROM graphprune._entity_faults(g)
    UNION ALL SELECT * FROM graphprune._type_faults(g)
    LIMIT 1;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = v_fault.problem, HINT = v_fault.hint;
    END IF;
    RETURN g;
END
$$;

-- From here to the end of the batch, no table, column, key or trigger can be dropped, and no table rewritten. A use's
-- triggers can still be disabled, or a partition attached, which the last look covers. This fails at once if a
-- migration has one of the tables, because writers would queue up behind a lock request that waited.
CREATE OR REPLACE FUNCTION graphprune._lock_host_tables(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_written text := g.table_oid::regclass;
    v_read text := v_written;
    r graphprune._ref;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.state = 'gone' OR r.role = 'ignored';
        IF r.role IN ('use', graphprune._use_role(g), 'source') THEN
            v_read := v_read || ', ' || r.host_table::regclass;
        ELSE
            v_written := v_written || ', ' || r.host_table::regclass;
        END IF;
    END LOOP;
    EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE NOWAIT; LOCK %s IN ACCESS SHARE MODE NOWAIT', v_written, v_read);
END
$$;
