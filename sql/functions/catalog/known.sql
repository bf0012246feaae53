-- The list of what graphprune knows how to read and watch. Nothing is deleted beside anything else.
--
--   tables       permanent heap tables, and partitioned tables whose partitions are all such. They may have no
--                rewrite rule for writes if we write them, and no subscription may write them
--   columns      ordinary, identity and stored generated columns, of any type but a large object's
--   keys         foreign keys of any action, deferral and enforcement, but not with PERIOD
--   extensions   those that leave a table's rows in that table, and whose triggers keep nothing outside the row. In a
--                swept graph, also the tables that Citus distributes together (see citus.sql)
--
-- Each function says why something is not on the list, as the end of a sentence that starts with its name. For what
-- is on it, there is no row. `attach` refuses by these answers, and so does every batch once the catalog has changed.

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
    v_extension name := CASE WHEN graphprune._is_hypertable(p_table) THEN 'timescaledb' END;
    v_trigger name;
BEGIN
    RETURN QUERY SELECT * FROM graphprune._unknown_to_citus(p_table, p_is_written, p_swept_table);
    IF FOUND THEN
        RETURN;
    ELSIF v_extension IS NULL AND p_is_written THEN
        SELECT x.extname, t.tgname INTO v_extension, v_trigger
        FROM pg_trigger t,
            LATERAL (
                SELECT refobjid FROM pg_depend
                WHERE classid = 'pg_proc'::regclass AND objid = t.tgfoid AND deptype = 'e'
                OFFSET 0
            ) member,
            LATERAL (SELECT extname FROM pg_extension WHERE oid = member.refobjid OFFSET 0) x
        WHERE t.tgrelid = p_table AND NOT t.tgisinternal AND x.extname <> ALL (c_known_extensions);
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

-- Whether TimescaleDB has taken a table over, as a hypertable or one of its chunks.
CREATE OR REPLACE FUNCTION graphprune._is_hypertable(p_table oid)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._ask_extension('timescaledb', $sql$
        SELECT true
        FROM graphprune._names_of($1[1]) n, (
            SELECT hypertable_schema, hypertable_name FROM timescaledb_information.hypertables
            UNION ALL
            SELECT chunk_schema, chunk_name FROM timescaledb_information.chunks
        ) t (schema_name, table_name)
        WHERE (t.schema_name, t.table_name) = (n.schema_name, n.table_name)
        $sql$, ARRAY[p_table]) IS NOT NULL
$$;

-- The first value of a query on an extension's own catalog, in which $1 is p_tables. NULL if it gives no row, or if
-- this database does not have the extension.
CREATE OR REPLACE FUNCTION graphprune._ask_extension(p_extension name, p_question text, p_tables oid[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_answer text;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = p_extension) THEN
        EXECUTE p_question INTO v_answer USING p_tables;
    END IF;
    RETURN v_answer;
END
$$;

-- p_is_joined says that the column names or identifies entities. p_is_saved says that its values are saved.
CREATE OR REPLACE FUNCTION graphprune._unknown_column(
    a pg_catalog.pg_attribute, p_is_joined boolean, p_is_saved boolean
)
RETURNS TABLE (fault text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT 'is a virtual generated column, which triggers read as NULL', 'make it a stored one'
    WHERE p_is_joined AND a.attgenerated NOT IN ('', 's')
    UNION ALL
    -- Any oid may be a large object's, and vacuumlo removes those that no live row names.
    SELECT 'may name a large object, whose bytes cannot be saved with the row', 'keep the bytes in a bytea column'
    WHERE p_is_saved AND 'oid'::regtype IN (
        graphprune._base_type(a.atttypid),
        (SELECT graphprune._base_type(typelem) FROM pg_type WHERE oid = graphprune._base_type(a.atttypid)))
$$;

CREATE OR REPLACE FUNCTION graphprune._unknown_key(k pg_catalog.pg_constraint)
RETURNS TABLE (fault text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT 'has a PERIOD, so one of its rows may need several entities', 'point a plain foreign key at the table'
    WHERE graphprune._has_period(k)
$$;
