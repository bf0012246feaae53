-- What is wrong with a described graph's references. faults.sql explains the severities.

-- Columns whose types do not let them be read as they were declared. Each row is an unfit fault.
CREATE OR REPLACE FUNCTION graphprune._type_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%s has type %s, which cannot hold %s', graphprune._spell(r), format_type(a.atttypid, a.atttypmod),
            CASE WHEN r.targets = (g.key).columns THEN target_class || ' keys'
                ELSE format('values of %s.%I', g.table_oid::regclass, r.targets[1]) END),
        'a use is a key, an array of keys, or JSON with a path, as in TABLE.COLUMN:$.tags[*].id; '
            'declare the column in the form that it has now, and also ignore it if it used to name another column'
    FROM graphprune._holders(g) r,
        graphprune._column(r.host_table, r.columns[1]) a,
        graphprune._class_of(g.table_oid, r.targets[1]) target_class
    WHERE r.form <> 'foreign key'
      AND cardinality(r.columns) = 1
      AND (target_class IN ('integer', 'uuid', 'text', 'bytea') AND graphprune._type_class(a.atttypid) = ANY (
        CASE r.form
            WHEN 'json' THEN ARRAY['json']
            WHEN 'text' THEN ARRAY['text']
            WHEN 'array' THEN ARRAY[target_class || '[]', CASE WHEN target_class <> 'bytea' THEN 'text[]' END]
            ELSE ARRAY[target_class]
        END)) IS NOT TRUE
    UNION ALL
    SELECT
        format('%s.%I has type %s, which cannot hold keys of %s',
            g.table_oid::regclass, a.attname, format_type(a.atttypid, a.atttypmod), graphprune._spell(r)),
        'a source is named by a column of its key''s type, by an array of that type or by text; '
            'declare it again once the types fit'
    FROM graphprune._sources(g) r,
        graphprune._column(g.table_oid, r.targets[1]) a,
        graphprune._class_of(r.host_table, r.columns[1]) source_class
    WHERE (source_class IN ('integer', 'uuid', 'text', 'bytea') AND graphprune._type_class(a.atttypid) = CASE r.form
        WHEN 'array' THEN source_class || '[]' WHEN 'text' THEN 'text' ELSE source_class END) IS NOT TRUE
    UNION ALL
    SELECT
        format('%s is not a table, but a view or the like', r.host_table::regclass),
        'declare each table that holds the rows'
    FROM unnest(g.refs) r
    WHERE r.role <> 'ignored' AND (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = r.host_table)
    UNION ALL
    SELECT
        format('%s has no column %I of an integer, uuid, text or bytea type for the outbox',
            g.table_oid::regclass, g.outbox),
        'name the column that identifies each row''s file'
    WHERE g.outbox IS NOT NULL
      AND (graphprune._class_of(g.table_oid, g.outbox) IN ('integer', 'uuid', 'text', 'bytea')) IS NOT TRUE
$$;

-- What the graph's tables have that catalog/known.sql does not list, and rows that we could not see or could not save.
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
    SELECT format('%s.%I %s', t::regclass, a.attname, u.fault), u.hint
    FROM unnest(graphprune._tables_of(g)) t,
        graphprune._columns_of(t) a,
        graphprune._unknown_column(
            a,
            p_is_joined => EXISTS (
                SELECT FROM unnest(g.refs) r
                WHERE r.role <> 'ignored' AND (
                    t = r.host_table AND a.attname = ANY (r.columns)
                    OR t = g.table_oid AND a.attname = ANY (r.targets || g.outbox)
                    OR t = graphprune._condition_table(g, r) AND a.attname = r.condition_column)),
            p_is_saved => t = g.table_oid OR t IN (SELECT host_table FROM graphprune._owned(g))) u
    WHERE a.attgenerated <> '' OR a.atttypid IN ('oid'::regtype, 'oid[]'::regtype) OR a.atttypid >= 16384
    UNION ALL
    SELECT format('foreign key %I of %s %s', k.conname, k.conrelid::regclass, u.fault), u.hint
    FROM graphprune._keys_into(g.table_oid) k, graphprune._unknown_key(k) u
    UNION ALL
    -- Neither a trigger nor a foreign key reaches the rows of an inheriting table, although queries show them.
    SELECT
        format('%s has the child table %s, which its triggers cannot reach',
            r.host_table::regclass, i.inhrelid::regclass),
        format('give the child''s column %I a role or a foreign key too', r.columns[1])
    FROM unnest(g.refs) r, LATERAL (SELECT * FROM pg_inherits WHERE inhparent = r.host_table OFFSET 0) i
    WHERE r.role <> 'ignored' AND graphprune._is_readable(r)
      AND (SELECT relkind FROM pg_class WHERE oid = r.host_table) = 'r'
      AND NOT EXISTS (SELECT FROM unnest(g.refs) heir WHERE heir.host_table = i.inhrelid AND heir.columns = r.columns)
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

-- References whose meaning is not settled.
CREATE OR REPLACE FUNCTION graphprune._role_faults(g graphprune._attached)
RETURNS TABLE (severity text, problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        CASE WHEN g.asks_for_roles THEN 'undecided' ELSE 'stale' END,
        CASE WHEN r.role = 'nested'
            THEN format('%s has no foreign key to a table whose rows are owned', graphprune._spell(r))
            ELSE format('the foreign key of %s is missing, and its column is not', graphprune._spell(r)) END,
        'let any restore finish; if it is gone for good, ' || CASE
            WHEN r.role = 'nested' THEN 'ignore the column, and its rows will stay when their entity goes'
            WHEN g.asks_for_roles THEN format('give the column a role, as with %s --uses %s',
                graphprune._attach_command(g), graphprune._shell_word(graphprune._spell(r)))
            ELSE graphprune._install_command(g) || ' accepts that, and the column then keeps nothing'
        END
    FROM unnest(g.refs) r
    WHERE r.state = 'keyless'
    UNION ALL
    SELECT
        'stale',
        format('%s and its foreign key are missing from a table that was restored, '
            'and the column may have been renamed',
            graphprune._spell(r)),
        format('if it was, give it its key again; %s accepts the change', graphprune._install_command(g))
    FROM unnest(g.refs) r
    WHERE r.state = 'gone' AND r.untraced AND r.role = 'use' AND r.form = 'foreign key'
    UNION ALL
    SELECT
        CASE WHEN g.asks_for_roles THEN 'undecided' ELSE 'stale' END,
        format(CASE r.state WHEN 'gone' THEN 'the declared %s %s does not exist'
            ELSE 'the %s %s has lost the column that it names, or that of its condition' END,
            r.role, graphprune._spell(r)),
        'let any restore finish; ' || CASE r.state
            WHEN 'gone' THEN format('declare whatever holds its keys now, and forget it: %s --ignore %s',
                graphprune._attach_command(g), graphprune._shell_word(graphprune._spell(r)))
            ELSE 'declare it again as it is now, or ignore the column if it names nothing any longer'
        END
    FROM unnest(g.refs) r
    WHERE r.state = 'broken'
       OR g.asks_for_roles AND r.state = 'gone' AND r.role IN ('use', 'source') AND r.form <> 'foreign key'
    UNION ALL
    SELECT
        'undecided',
        format('%s names rows of %s by %I, which is not unique by itself',
            graphprune._spell(r), g.table_oid::regclass, r.targets[1]),
        'let any restore finish; ' || CASE
            WHEN rest IS NULL THEN 'name the key, or a column that is unique in all rows'
            ELSE format('name all the columns (%s), which takes a foreign key',
                graphprune._column_list(r.targets || rest))
        END
    FROM graphprune._holders(g) r, graphprune._rest_of_key(g.table_oid, r.targets[1]) rest
    WHERE r.form <> 'foreign key' AND NOT graphprune._is_unique(g.table_oid, r.targets)
    UNION ALL
    SELECT
        'stale',
        format('nothing holds the entities that a writer puts into %s', graphprune._spell(r)),
        graphprune._install_command(g) || ' repairs that, as the table''s owner'
    FROM graphprune._uses(g) r
    WHERE r.state = 'present' AND NOT r.watched AND NOT r.enforced
    UNION ALL
    SELECT 'undecided', * FROM graphprune._suspect_faults(g)
    UNION ALL
    SELECT
        'undecided',
        format('nothing uses %s: no foreign key that keeps its rows points at it', g.table_oid::regclass),
        'declare a use with --uses TABLE.COLUMN, or a source'
    WHERE NOT EXISTS (SELECT FROM graphprune._keeping(g))
$$;

-- Conditions whose constant their column cannot hold. Such a use would keep nothing, without a word.
CREATE OR REPLACE FUNCTION graphprune._constant_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    r graphprune._ref;
    a pg_attribute;
    v_fits boolean;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.condition_column IS NULL OR NOT graphprune._is_readable(r);
        SELECT * INTO a FROM graphprune._column(graphprune._condition_table(g, r), r.condition_column);
        -- Other types, such as dates, can be read differently by each connection.
        v_fits := graphprune._type_class(a.atttypid) IN ('integer', 'uuid', 'text')
            OR (SELECT typcategory IN ('B', 'E') FROM pg_type WHERE oid = a.atttypid);
        BEGIN
            -- A cast to a short varchar cuts the constant, and raises no error.
            IF v_fits THEN
                EXECUTE format('SELECT $1::%s::text = $1::%s::text',
                    format_type(a.atttypid, a.atttypmod), graphprune._type_name(graphprune._base_type(a.atttypid)))
                INTO v_fits
                USING r.condition_value;
            END IF;
        EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
            v_fits := false;
        END;
        IF v_fits IS NOT TRUE THEN
            problem := format('the condition of %s compares %I, of type %s, with %L, which it cannot hold',
                graphprune._spell(r), a.attname, format_type(a.atttypid, a.atttypmod), r.condition_value);
            hint := 'a condition takes an integer, uuid, text, boolean or enum column and one of its values; '
                'to replace stored ones, ignore the column and declare all of its conditions anew in one command';
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;

-- What slows collection, or lets garbage stay for longer, without stopping it.
CREATE OR REPLACE FUNCTION graphprune._hindrances(g graphprune._attached)
RETURNS TABLE (severity text, problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT DISTINCT
        'slow',
        format('%s (%s) has no index, so each delete from %s would scan it',
            needed.host_table::regclass, graphprune._column_list(needed.columns), needed.deleted_from::regclass),
        format('CREATE INDEX%s ON %s%s (%s);',
            (SELECT ' CONCURRENTLY' FROM pg_class WHERE oid = needed.host_table AND relkind = 'r'),
            needed.host_table::regclass, CASE WHEN needed.is_array THEN ' USING gin' END,
            graphprune._column_list(needed.columns))
    FROM (
        SELECT r.host_table, r.columns, false, g.table_oid
        FROM unnest(g.refs) r
        WHERE r.state = 'present' AND NOT r.indexed AND NOT graphprune._is_scanned(r)
        UNION ALL
        SELECT g.table_oid, r.targets, r.form = 'array', r.host_table
        FROM graphprune._sources(g) r
        WHERE NOT graphprune._is_indexed(g.table_oid, r.targets[1], r.condition_column)
        UNION ALL
        SELECT g.table_oid, ARRAY[g.outbox], false, g.table_oid
        WHERE CASE WHEN g.outbox IS NOT NULL THEN NOT graphprune._is_indexed(g.table_oid, g.outbox) END
    ) needed (host_table, columns, is_array, deleted_from)
    UNION ALL
    SELECT
        'unwatched',
        format('the new foreign key of %s keeps its entities, but has no triggers yet', graphprune._spell(r)),
        'graphprune install adds them'
    FROM graphprune._uses(g) r
    WHERE g.asks_for_roles AND NOT r.watched AND r.enforced
$$;
