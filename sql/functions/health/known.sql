-- Known, or refused. This is the list of what graphprune knows how to read and watch, and why nothing is deleted beside
-- anything else.
--
--   tables       permanent heap tables, and partitioned tables whose partitions are all such. They may have no
--                rewrite rule for writes if we write them, and no subscription may write them
--   columns      ordinary, identity and stored generated columns, of any type but a large object's
--   keys         foreign keys of any action, deferral and enforcement, but not with PERIOD
--   extensions   those that leave a table's rows in that table, and whose triggers keep nothing outside the row. In a
--                swept graph, also the tables that Citus distributes together (see catalog/citus.sql)
--
-- _unknown_faults has a row for each thing about a graph that is not on the list. `attach` refuses while there is one.
-- A batch deletes only once it has locked the graph's tables and found none, or has found the catalog as it was when
-- there was none (see verify.sql).

-- What the graph's tables have that is not on the list, and rows that we could not see or could not save.
CREATE OR REPLACE FUNCTION graphprune._unknown_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT format('%s %s', member::regclass, u.fault), u.hint
    FROM unnest(graphprune._tables_of(g)) t,
        graphprune._family(t) member,
        graphprune._unknown_table(
            member, graphprune._writes(g, t), CASE WHEN g.sweep IS NOT NULL THEN g.table_oid END) u
    UNION ALL
    -- With no trigger, nothing takes a file off the list while a writer is storing it again.
    SELECT
        format('%s is swept, and so cannot have an outbox', g.table_oid::regclass),
        'do without the outbox, which --outbox '''' clears; or attach the table without --sweep'
    WHERE g.outbox IS NOT NULL AND g.sweep IS NOT NULL
    UNION ALL
    SELECT
        format('%s.%I is a virtual generated column, which triggers read as NULL', a.attrelid::regclass, a.attname),
        'make it a stored one'
    FROM (
        SELECT r.host_table, unnest(graphprune._columns_read(r, p_of_entities => false))
        FROM unnest(g.refs) r
        WHERE r.role <> 'ignored'
        UNION
        SELECT g.table_oid, unnest(graphprune._columns_read(r, p_of_entities => true) || g.outbox)
        FROM unnest(g.refs) r
        WHERE r.role <> 'ignored'
    ) joined (host_table, name), graphprune._column(joined.host_table, joined.name) a
    WHERE a.attgenerated NOT IN ('', 's')
    UNION ALL
    -- Any oid may be a large object's, and vacuumlo removes those that no live row names.
    SELECT
        format('%s.%I may name a large object, whose bytes cannot be saved with the row', t::regclass, a.attname),
        'keep the bytes in a bytea column'
    FROM (SELECT g.table_oid UNION SELECT host_table FROM graphprune._owned(g)) saved (t),
        graphprune._columns_of(t) a, graphprune._base_type(a.atttypid) base
    WHERE 'oid'::regtype IN (base, (SELECT graphprune._base_type(typelem) FROM pg_type WHERE oid = base))
    UNION ALL
    SELECT
        format('foreign key %I of %s has a PERIOD, so one of its rows may need several entities',
            k.conname, k.conrelid::regclass),
        'point a plain foreign key at the table'
    FROM graphprune._keys_into(g.table_oid) k
    -- Only PostgreSQL 18 has this column, so the row is read as JSON.
    WHERE to_jsonb(k) @> '{"conperiod": true}'
    UNION ALL
    -- Neither a trigger nor a foreign key reaches the rows of an inheriting table, although queries show them.
    SELECT
        format('%s has the child table %s, which its triggers cannot reach',
            r.host_table::regclass, i.inhrelid::regclass),
        format('give the child''s column %I a role or a foreign key too', graphprune._main_column(r))
    FROM unnest(g.refs) r, LATERAL (SELECT * FROM pg_inherits WHERE inhparent = r.host_table OFFSET 0) i
    WHERE r.role <> 'ignored' AND graphprune._is_readable(r)
      AND (SELECT relkind FROM pg_class WHERE oid = r.host_table) = 'r'
      AND NOT EXISTS (
        SELECT FROM unnest(g.refs) heir
        WHERE heir.host_table = i.inhrelid
          AND (heir.columns = r.columns OR heir.role = 'ignored' AND heir.columns = ARRAY[graphprune._main_column(r)]))
    UNION ALL
    -- Queries of the parent no longer show such a partition's rows, and it has no foreign key of its own yet.
    SELECT
        format('%s is being detached from %s', i.inhrelid::regclass, i.inhparent::regclass),
        format('let that finish; if it was interrupted, ALTER TABLE %s DETACH PARTITION %s FINALIZE;',
            i.inhparent::regclass, i.inhrelid::regclass)
    FROM unnest(g.refs) r, graphprune._family(r.host_table) t,
        LATERAL (SELECT * FROM pg_inherits WHERE inhrelid = t OFFSET 0) i
    WHERE r.role <> 'ignored' AND i.inhdetachpending
    UNION ALL
    -- Deleting the owned row would fail on such rows, or delete them unsaved.
    SELECT
        format('foreign key %I of %s points at %s, whose rows are owned',
            k.conname, k.conrelid::regclass, r.host_table::regclass),
        format('make %s a use, with --uses; or, if those rows should die with the entity too, give --owns %s',
            graphprune._shell_word(graphprune._spell(r)),
            graphprune._shell_word(
                format('%s.%I', k.conrelid::regclass, (graphprune._column_names(k.conrelid, k.conkey))[1])))
    FROM unnest(g.refs) r, graphprune._family(r.host_table) t, graphprune._keys_into(t) k
    WHERE r.role IN ('owned', 'nested') AND r.state <> 'gone'
      AND NOT EXISTS (
        SELECT FROM graphprune._owned(g) child
        WHERE (child.role, child.host_table, child.key_name) = ('nested', k.conrelid, k.conname)
          AND child.depth > r.depth)
    UNION ALL
    -- With no trigger, only a foreign key's own lock keeps a writer from naming an entity that is being deleted.
    SELECT
        format(CASE r.role WHEN 'source' THEN '%s is a source, which a swept graph cannot have'
            ELSE '%s has no enforced foreign key, which a swept graph needs' END, graphprune._spell(r)),
        'give it a foreign key, or attach the table without --sweep'
    FROM unnest(g.refs) r
    WHERE g.sweep IS NOT NULL AND r.role <> 'ignored' AND r.state = 'present' AND NOT r.enforced
    UNION ALL
    SELECT * FROM graphprune._clashes(g)
$$;

-- Where this graph and another, or this graph alone, give one table two roles that do not go together.
CREATE OR REPLACE FUNCTION graphprune._clashes(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    WITH graphs (graph) AS MATERIALIZED (
        SELECT g
        UNION ALL
        SELECT graphprune._follow_graph(other)
        FROM (
            SELECT graphprune._as_uuid(t.graph_id)
            FROM graphprune._our_triggers() t
            WHERE t.host_table = ANY (graphprune._tables_of(g))
            UNION
            SELECT id FROM graphprune._attached WHERE sweep IS NOT NULL
        ) sharing (id), graphprune._stored_graph(sharing.id) other
        WHERE other.id <> g.id
    ), roles (graph_id, name, host_table, role) AS MATERIALIZED (
        SELECT (graph).id, (graph).name, (graph).table_oid,
            CASE WHEN EXISTS (SELECT FROM graphprune._uses(graph)) THEN 'attached with a use' ELSE 'attached' END
        FROM graphs
        UNION
        SELECT (graph).id, (graph).name, r.host_table, CASE r.role WHEN 'source' THEN 'source' ELSE 'owned' END
        FROM graphs, unnest((graph).refs) r
        WHERE r.role IN ('source', 'owned', 'nested') AND r.state <> 'gone'
    )
    SELECT
        format(clash.problem, one.host_table::regclass, one.name, other.name), clash.hint
    FROM roles one
    JOIN roles other ON other.host_table = one.host_table
    JOIN (VALUES
        -- The owner would delete rows that their own graph keeps.
        ('owned', ARRAY['attached', 'attached with a use'],
            '%s is owned by the graph %s, and is attached as the graph %s',
            'an attached table cannot be owned; make it a use, or give it a source'),
        -- A rescue would bring the source's row back without the rows that went because of it.
        ('source', ARRAY['owned', 'attached with a use'],
            '%s is a source of the graph %s, but the graph %s can rescue its rows',
            'a table that is owned, or is attached and has a use, cannot be a source; '
            'own the rows that name it instead')
    ) clash (role, other_roles, problem, hint) ON one.role = clash.role AND other.role = ANY (clash.other_roles)
    WHERE g.id IN (one.graph_id, other.graph_id)
$$;

-- Why a table is not on the list, as the end of a sentence that starts with its name. For one that is, there is no row.
-- p_is_written says that we delete and insert the table's rows, and do not only read them. p_swept_table is the
-- graph's attached table if the graph is swept, and otherwise NULL.
CREATE OR REPLACE FUNCTION graphprune._unknown_table(p_table oid, p_is_written boolean, p_swept_table oid)
RETURNS TABLE (fault text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- The triggers of these only fill in the row or tell others about it.
    c_known_extensions CONSTANT name[] := ARRAY[
        'autoinc', 'insert_username', 'moddatetime', 'pg_repack', 'supa_audit', 'tcn', 'temporal_tables'];
    c pg_class := (SELECT rel FROM pg_class rel WHERE oid = p_table);
    -- TimescaleDB may have taken the table over, as a hypertable or one of its chunks.
    v_extension name := graphprune._ask_extension('timescaledb', $sql$
        SELECT 'timescaledb'
        FROM graphprune._names_of($1[1])
        WHERE (schema_name, table_name) IN (
            SELECT hypertable_schema, hypertable_name FROM timescaledb_information.hypertables
            UNION ALL
            SELECT chunk_schema, chunk_name FROM timescaledb_information.chunks)
    $sql$, ARRAY[p_table]);
    v_trigger name;
BEGIN
    RETURN QUERY SELECT * FROM graphprune._unknown_to_citus(p_table, p_is_written, p_swept_table);
    IF FOUND THEN
        RETURN;
    ELSIF v_extension IS NULL AND p_is_written THEN
        SELECT x.extname, t.tgname INTO v_extension, v_trigger
        FROM pg_trigger t, pg_depend d, pg_extension x
        WHERE t.tgrelid = p_table AND NOT t.tgisinternal AND x.extname <> ALL (c_known_extensions)
          AND (d.classid, d.objid, d.deptype, d.refobjid) = ('pg_proc'::regclass, t.tgfoid, 'e', x.oid);
    END IF;

    IF v_trigger IS NOT NULL THEN
        fault := format('has the trigger %I of the extension %I, whose effects no undo could reverse',
            v_trigger, v_extension);
        hint := 'drop that trigger, or leave the table to the application';
    ELSIF v_extension IS NOT NULL THEN
        fault := format('is managed by the extension %I, which keeps its rows where triggers and locks miss them',
            v_extension);
        hint := 'keep the keys in a plain table';
    ELSIF c.relkind NOT IN ('r', 'p') THEN
        fault := CASE WHEN c.relkind IN ('v', 'm') THEN 'is a view, not a table'
            WHEN c.relkind = 'f' THEN 'is a foreign table, whose rows can change unseen' ELSE 'is not a table' END;
        hint := 'name the tables of this database that hold the rows';
    ELSIF c.relpersistence <> 'p' THEN
        fault := format('is %s, so it can be emptied with no trigger firing',
            CASE c.relpersistence WHEN 'u' THEN 'unlogged' ELSE 'temporary' END);
        hint := format('ALTER TABLE %s SET LOGGED; and if the server has crashed meanwhile, rescan this graph',
            p_table::regclass);
    ELSIF c.relkind = 'r' AND c.relam <> (SELECT oid FROM pg_am WHERE amname = 'heap') THEN
        fault := format('has the access method %I', (SELECT amname FROM pg_am WHERE oid = c.relam));
        hint := format('ALTER TABLE %s SET ACCESS METHOD heap;', p_table::regclass);
    ELSIF p_is_written AND EXISTS (SELECT FROM pg_rewrite WHERE ev_class = p_table AND ev_type IN ('3', '4')) THEN
        fault := 'has a rule that rewrites its inserts or deletes';
        hint := 'use a trigger in place of the rule';
    ELSIF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = p_table) THEN
        fault := 'is written by a logical replication subscription, which bypasses triggers and foreign keys';
        hint := 'collect on the publisher';
    ELSIF graphprune._subscribes_by_pglogical() THEN
        fault := 'may be written by a subscription of pglogical, which bypasses triggers and foreign keys';
        hint := 'collect on the publisher; if the subscription has been dropped, let this role read '
            'pglogical.subscription to see that';
    ELSE
        RETURN;
    END IF;
    RETURN NEXT;
END
$$;

-- Only its publisher knows which tables such a subscription writes, so it counts for all of this database's. A role
-- that may not read pglogical's list can still see whether that ever had a row.
CREATE OR REPLACE FUNCTION graphprune._subscribes_by_pglogical()
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_list oid := graphprune._table('pglogical', 'subscription');
BEGIN
    IF v_list IS NULL THEN
        RETURN false;
    ELSIF has_schema_privilege('pglogical', 'USAGE') AND has_table_privilege(v_list, 'SELECT') THEN
        RETURN graphprune._ask_extension('pglogical', 'SELECT true FROM pglogical.subscription', NULL) IS NOT NULL;
    END IF;
    RETURN pg_relation_size(v_list) > 0;
END
$$;
