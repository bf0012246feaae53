-- What is wrong with a described graph's references. faults.sql explains the severities.

-- Columns whose types do not let them be read as they were declared. Each row is an unfit fault.
CREATE OR REPLACE FUNCTION graphprune._type_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%s.%s has type %s, which cannot hold %s', graphprune._naming_table(g, r)::regclass, t.term,
            format_type(t.type, NULL), CASE
                WHEN r.role = 'source' THEN format('keys of %s.%I', r.host_table::regclass, t.key_column)
                WHEN ARRAY[t.key_column] = (g.key).columns THEN graphprune._type_class(t.key_type) || ' keys'
                ELSE format('values of %s.%I', g.table_oid::regclass, t.key_column)
            END),
        CASE r.role
            WHEN 'source' THEN 'a source is named by a term of its key''s type, by an array of that type, by text or '
                'by jsonb; declare it again once the types fit'
            ELSE 'a use is a key, an array of keys, or JSON with a path, as in TABLE.COLUMN:$.tags[*].id; '
                'declare the column in the form that it has now, and also ignore it if it used to name another column'
        END
    FROM unnest(g.refs) r, graphprune._terms(g, r, NULL) t
    WHERE r.role IN ('use', 'owned', 'source') AND r.form <> 'foreign key' AND graphprune._is_readable(r) AND CASE
        -- No index can serve json.
        WHEN r.role = 'source' AND t.type = 'json'::regtype THEN false
        WHEN r.form = 'expression' THEN t.form = 'json' OR t.form IS NOT NULL AND t.path IS NULL
        WHEN r.form = 'text' THEN t.form IN ('text', 'key') AND graphprune._type_class(t.type) = 'text'
        -- What was a foreign key of several columns may have some of any type.
        ELSE t.form = r.form OR r.form = 'key' AND cardinality(r.targets) > 1 AND t.type = t.key_type
    END IS NOT TRUE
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
            WHEN g.asks_for_roles THEN format('give the column a role, as with %s %s', graphprune._attach_command(g), (
                -- A command that left one of them out would be refused.
                SELECT string_agg('--uses ' || graphprune._shell_word(graphprune._spell(each)), ' ')
                FROM unnest(g.refs) each
                WHERE each.state = 'keyless' AND each.role <> 'nested'))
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
            ELSE 'the %s %s has lost a column that it names or reads, or that has another type now' END,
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
        format('%s names rows of %s by %s, which is not unique by itself',
            graphprune._spell(r), g.table_oid::regclass, graphprune._columns_as_typed(r.targets)),
        'let any restore finish; ' || CASE
            WHEN rest IS NULL THEN 'name the key, or a column that is unique in all rows'
            ELSE format('name all the columns (%s), with a term for each, as in TABLE.(TERM, TERM)=(COLUMN, COLUMN)',
                graphprune._column_list(r.targets || rest))
        END
    FROM graphprune._holders(g) r, graphprune._rest_of_key(g.table_oid, r.targets) rest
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

-- Conditions whose constant their column cannot hold, and expressions that have lost a function or a value of an enum.
-- Such a use would keep nothing without a word, or its triggers could not read a row.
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
        CONTINUE WHEN r.path IS NULL AND r.condition_column IS NULL OR NOT graphprune._is_readable(r);
        BEGIN
            -- The expressions are parsed, on a row of the right types and without reading any table.
            IF graphprune._expressions_of(r) IS NOT NULL THEN
                EXECUTE format('SELECT FROM (%s) v WHERE false', graphprune._items_sql(g, r, 'u', (
                    SELECT format('(SELECT %s OFFSET 0)',
                        string_agg(DISTINCT format('NULL::%s%s AS %I', type_name, collated, name), ', '))
                    FROM graphprune._typed_columns(
                        graphprune._naming_table(g, r),
                        graphprune._columns_read(r, p_of_entities => r.role = 'source')))));
            END IF;
        EXCEPTION
            -- A monitor may have no right to the schema of a type or a function.
            WHEN insufficient_privilege THEN NULL;
            WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name THEN
                problem := format('the expressions of %s can no longer be run: %s', graphprune._spell(r), SQLERRM);
                hint := 'ignore the column and declare all of its references anew in one command';
                RETURN NEXT;
        END;

        CONTINUE WHEN r.condition_column IS NULL;
        SELECT * INTO a FROM graphprune._column(graphprune._naming_table(g, r), r.condition_column);
        v_fits := graphprune._takes_a_constant(a.atttypid);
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
            needed.host_table::regclass, needed.terms, needed.deleted_from::regclass),
        format('CREATE INDEX%s ON %s%s (%s);',
            (SELECT ' CONCURRENTLY' FROM pg_class WHERE oid = needed.host_table AND relkind = 'r'),
            needed.host_table::regclass, CASE WHEN needed.is_list THEN ' USING gin' END, needed.terms)
    FROM (
        -- A declared use of several columns, or with an expression as its condition, is scanned if it has no index.
        SELECT r.host_table, graphprune._column_list(r.columns) COLLATE "default", false, g.table_oid
        FROM unnest(g.refs) r
        WHERE r.state = 'present' AND NOT r.indexed AND NOT graphprune._is_scanned(r)
          AND NOT (r.role = 'use' AND r.form = 'key' AND cardinality(r.columns) > 1)
        UNION ALL
        SELECT g.table_oid,
            CASE WHEN t.term IN (SELECT quote_ident(c) COLLATE "default" FROM unnest(r.targets) c) THEN t.term
                ELSE '(' || t.term || ')' END,
            t.form IN ('array', 'json'), r.host_table
        FROM graphprune._keeping(g) r, graphprune._telling_term(g, r) t
        WHERE r.role = 'source' AND NOT graphprune._is_searchable(
            g.table_oid, t.term, t.type, graphprune._term_columns(r) || r.condition_column,
            graphprune._condition_sql(g, r, NULL))
        UNION ALL
        SELECT g.table_oid, quote_ident(g.outbox) COLLATE "default", false, g.table_oid
        WHERE CASE WHEN g.outbox IS NOT NULL THEN NOT graphprune._is_searchable(g.table_oid, quote_ident(g.outbox)) END
    ) needed (host_table, terms, is_list, deleted_from)
    UNION ALL
    SELECT
        'unwatched',
        format('the new foreign key of %s keeps its entities, but has no triggers yet', graphprune._spell(r)),
        'graphprune install adds them'
    FROM graphprune._uses(g) r
    WHERE g.asks_for_roles AND NOT r.watched AND r.enforced
$$;
