-- Suspects: columns that may hold keys of a graph, and that have neither a foreign key nor a role. PostgreSQL cannot
-- see such a use, so a delete beside it would leave it dangling. Every batch looks for the kinds in this file, and
-- attach/suspects_by_name.sql and attach/suspects_by_sample.sql have those that only `attach` searches for.
--
-- A search gives each suspect as a guess: the reference that the column would be, if it does hold keys.

-- Each suspect as a fault. Its command declares every guess, since a column that has any role is no suspect any more.
CREATE OR REPLACE FUNCTION graphprune._suspect_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    r graphprune._ref;
BEGIN
    IF NOT g.asks_for_roles THEN
        RETURN;
    END IF;

    -- Every batch comes here, so the usual one only learns that there is no suspect.
    IF EXISTS (SELECT FROM graphprune._suspects_in(g, g.schema_name)) THEN
        RETURN QUERY
        SELECT
            format('%s %s', spelled, min(s.evidence)),
            CASE WHEN bool_and((s.guess).form IS NOT NULL)
                THEN format('ignore it if it needs no rows kept, or else run %s %s',
                    graphprune._attach_command(g), string_agg(DISTINCT graphprune._declaration_of(g, s.guess), ' '))
                ELSE graphprune._advice_for_unreadable(spelled)
            END
        FROM graphprune._suspects_in(g, g.schema_name) s, graphprune._spell_in(g, s.guess) spelled
        GROUP BY spelled;
    END IF;

    -- What takes a renamed table's name may have no column that could be given a role: it is a view of another table,
    -- or it calls the column something else. The declared reference is then the suspect, until it is declared again.
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.role = 'ignored' OR r.form = 'foreign key' OR NOT graphprune._is_readable(r)
            OR (coalesce(r.declared_schema, g.schema_name), r.declared_table) = (r.schema_name, r.table_name);
        RETURN QUERY
        SELECT
            format('%s may have been replaced by %s, which took its table''s name',
                graphprune._spell_in(g, r), taker.oid::regclass),
            'declare whatever holds the keys now, and in the same command declare this column again'
        FROM pg_class taker
        WHERE taker.oid = (SELECT graphprune._former_table(g, r)) AND CASE
            -- A view of the renamed table itself is the usual way to keep old code working, and hides nothing.
            WHEN taker.relkind IN ('v', 'm') THEN NOT EXISTS (
                SELECT FROM pg_rewrite w
                JOIN pg_depend d ON (d.classid, d.objid) = ('pg_rewrite'::regclass, w.oid)
                WHERE w.ev_class = taker.oid AND (d.refclassid, d.refobjid) = ('pg_class'::regclass, r.host_table))
            WHEN taker.relkind IN ('r', 'p', 'f')
                THEN NOT EXISTS (SELECT FROM graphprune._column(taker.oid, r.declared_column))
        END;
    END LOOP;
END
$$;

-- What to say of a suspect that no use could read. The only role that it can have would let its rows be deleted.
CREATE OR REPLACE FUNCTION graphprune._advice_for_unreadable(p_column text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT format('no use can read all of %s: keep what it names by a foreign key or a rule, and only then ignore it',
        p_column)
$$;

-- The guess that a column is a use, which names entities by p_targets. If that is one column of several that are unique
-- together, the others are taken to be a tenant's, and to have the same names here. With p_in_words, the keys stand
-- inside the column's text, as they must in a text such as `photo_ids`. The guess's form is NULL if no use could read
-- it.
CREATE OR REPLACE FUNCTION graphprune._guess_use(
    g graphprune._attached, p_table oid, p_column name, p_targets name[], p_in_words boolean DEFAULT false,
    p_path text DEFAULT NULL, p_condition_column name DEFAULT NULL, p_constant text DEFAULT NULL
)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- Where in the JSON the keys are is not known, so this path leads to every value.
    c_anywhere CONSTANT text := '$.** ? (@.type() != "object")';
    v_target name := CASE cardinality(p_targets) WHEN 1 THEN p_targets[1] ELSE graphprune._telling_key_column(g) END;
    v_tenant name[] := coalesce(graphprune._rest_of_key(g.table_oid, ARRAY[v_target]), '{}');
    v_in_words boolean := p_in_words
        OR graphprune._class_of(p_table, p_column) = 'text' AND graphprune._snake_case(p_column) ~ '(^|_)(uu)?ids$';
    v_form text := graphprune._form_of(
        CASE WHEN v_in_words THEN 'text[]' ELSE graphprune._class_of(p_table, p_column) END,
        graphprune._class_of(g.table_oid, v_target));
    v_types jsonb := (SELECT jsonb_agg(type_name) FROM graphprune._typed_columns(p_table, v_tenant || p_column));
    r graphprune._ref;
BEGIN
    IF NOT graphprune._is_unique(g.table_oid, v_tenant || v_target) OR EXISTS (
        SELECT FROM unnest(v_tenant) c
        WHERE c = p_column
           OR graphprune._form_of(graphprune._class_of(p_table, c), graphprune._class_of(g.table_oid, c))
            IS DISTINCT FROM 'key'
    ) THEN
        v_form := NULL;
        v_tenant := '{}';
    END IF;
    r := graphprune._make_reference(g, p_table, v_tenant || p_column, v_form,
        ROW(p_targets, v_in_words, p_path, p_condition_column, p_constant)::text);
    r.targets := v_tenant || v_target;
    r.path := CASE v_form WHEN 'json' THEN coalesce(p_path, c_anywhere) END;
    r.condition_column := p_condition_column;
    r.condition_value := p_constant;

    IF v_form <> 'key' AND (v_in_words OR v_tenant <> '{}') THEN
        r.form := 'expression';
        r.path := jsonb_strip_nulls(jsonb_build_object(
            'terms', ARRAY(
                SELECT CASE WHEN v_in_words AND i = cardinality(r.columns) THEN 'graphprune.words(%' || i || '$s)'
                    ELSE '%' || i || '$s' END
                FROM generate_subscripts(r.columns, 1) i),
            'term_types', CASE WHEN v_in_words THEN jsonb_set(v_types, '{-1}', '"text[]"') ELSE v_types END,
            'column_types', v_types, 'path', r.path));
    END IF;
    RETURN r;
END
$$;

-- Whether a column has neither a foreign key nor a role, and is not one by which entities are named.
CREATE OR REPLACE FUNCTION graphprune._is_unexplained(g graphprune._attached, a pg_catalog.pg_attribute)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN NOT (a.attrelid = g.table_oid AND a.attname = ANY ((g.key).columns))
        AND NOT EXISTS (
            SELECT FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'f' AND a.attnum = ANY (conkey))
        AND NOT EXISTS (
            SELECT FROM unnest(g.refs) r
            WHERE CASE WHEN a.attrelid = r.host_table
                THEN a.attname = ANY (CASE r.role WHEN 'source' THEN r.columns ELSE graphprune._term_columns(r) END) END
               OR a.attrelid = g.table_oid AND a.attname = ANY (r.targets) AND r.role <> 'nested');
END
$$;

-- A reference's table as `attach` takes it, with its schema only if that is not the graph's, and then p_rest. By
-- default that is the column that it is known by.
CREATE OR REPLACE FUNCTION graphprune._spell_in(g graphprune._attached, r graphprune._ref, p_rest text DEFAULT NULL)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('%s%I.%s', quote_ident(nullif(r.schema_name, g.schema_name)) || '.', r.table_name,
        coalesce(p_rest, quote_ident(graphprune._main_column(r)) COLLATE "default")) COLLATE "default"
$$;

-- The reference r, as `attach` takes it.
CREATE OR REPLACE FUNCTION graphprune._as_typed(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT concat(
        CASE WHEN r.role = 'source'
                THEN terms || '=' || graphprune._spell_in(g, r, graphprune._columns_as_typed(r.columns))
            WHEN r.form = 'foreign key' OR r.role = 'ignored' THEN graphprune._spell_in(g, r)
            ELSE graphprune._spell_in(g, r, terms)
        END,
        CASE WHEN r.role IN ('use', 'owned') AND r.targets <> (g.key).columns
            THEN '=' || graphprune._columns_as_typed(r.targets) END,
        ':' || graphprune._json_path_of(r),
        ' WHERE ' || condition)
    FROM graphprune._terms_as_typed(r)
$$;

-- The argument of attach_table that gives a reference this role.
CREATE OR REPLACE FUNCTION graphprune._argument_for(p_role text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE p_role WHEN 'source' THEN 'sources' WHEN 'use' THEN 'uses' WHEN 'ignored' THEN 'ignore' ELSE 'owns' END
$$;

-- The option of `attach` that declares the reference r.
CREATE OR REPLACE FUNCTION graphprune._declaration_of(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('--%s %s', replace(graphprune._argument_for(r.role), 'sources', 'source'),
        graphprune._shell_word(graphprune._as_typed(g, r)))
$$;

-- The suspects that every batch looks for: the columns that have taken a reference's name, and those in one schema that
-- could hold a key and are named like a use's column.
CREATE OR REPLACE FUNCTION graphprune._suspects_in(g graphprune._attached, p_schema name)
RETURNS TABLE (guess graphprune._ref, evidence text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- A stem is the name of a use's column without its final s. Its target is the column that the use names.
    v_stems text[];
    v_targets name[];
    -- These patterns are a cheap first test, which the catalog's index answers alone. They leave out each stem's first
    -- letter, which may change its case.
    v_sieve text[];
    v_explained text[];
    v_known text[] := graphprune._known_json_use(g.table_name);
    v_tables oid[];
    v_columns name[];
    v_place integer;
    r graphprune._ref;
    a pg_attribute;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.role = 'ignored' OR NOT graphprune._is_readable(r);

        v_place := CASE cardinality(r.columns) WHEN 1 THEN 1
            ELSE array_position(r.targets, graphprune._telling_key_column(g)) END;
        IF r.role = 'use' AND r.form IN ('foreign key', 'key', 'array') AND num_nulls(r.path, r.condition_column) = 2
            AND r.columns[v_place] <> 'id'
            -- After --uses stats.name=name, every column that ends in `name` would stop the graph.
            AND (r.form = 'foreign key' OR r.targets = (g.key).columns
                OR NOT graphprune._is_common_name(r.columns[v_place]))
        THEN
            v_stems := v_stems || regexp_replace(r.columns[v_place], '(?<=.)s$', '');
            v_targets := v_targets || r.targets[v_place];
            v_sieve := v_sieve || format('%%%s%%', replace(substr(v_stems[cardinality(v_stems)], 2), E'\\', '_'));
            v_explained := v_explained || concat_ws(' ', r.host_table, r.columns[v_place]);
        END IF;

        -- A reference follows its table and column through renames. If another then takes the name that it was declared
        -- under, as when a migration swaps a filled copy in, the application now writes that one, and we do not watch
        -- it.
        CONTINUE WHEN (coalesce(r.declared_schema, g.schema_name), r.declared_table, r.declared_column)
            = (r.schema_name, r.table_name, graphprune._main_column(r));
        SELECT * INTO a
        FROM graphprune._column(graphprune._former_table(g, r), r.declared_column)
        WHERE (SELECT relkind IN ('r', 'p', 'f') FROM pg_class WHERE oid = attrelid);
        CONTINUE WHEN NOT FOUND OR NOT graphprune._is_unexplained(g, a);

        IF r.form <> 'foreign key' AND (r.role = 'source' OR cardinality(r.columns) > 1 OR r.form = 'expression') THEN
            -- It is read in the same way, if it has the same columns.
            guess := graphprune._make_reference(
                g, a.attrelid, r.columns[:cardinality(r.columns) - 1] || a.attname, r.form, r.mark, r);
        ELSE
            guess := graphprune._guess_use(
                g, a.attrelid, a.attname, r.targets, false, r.path, r.condition_column, r.condition_value);
            guess.role := r.role;
        END IF;
        IF r.role = 'nested' OR array_position(guess.attnums, NULL) > 0 THEN
            guess.form := NULL;
        END IF;
        evidence := format('has the name that %s had before it was renamed', graphprune._spell(r));
        RETURN NEXT;
    END LOOP;

    SELECT array_agg(objid), array_agg(attname) INTO v_tables, v_columns
    FROM pg_depend, LATERAL (
        SELECT attname FROM pg_attribute
        WHERE attrelid = objid AND (attname LIKE ANY (v_sieve) OR attname = v_known[2]::name)
        OFFSET 0
    ) sifted
    WHERE (refclassid, classid) = ('pg_namespace'::regclass, 'pg_class'::regclass)
      AND refobjid = (SELECT oid FROM pg_namespace WHERE nspname = p_schema)
      AND array_position(v_explained, concat_ws(' ', objid, attname)) IS NULL;
    IF v_tables IS NULL THEN
        RETURN;
    END IF;

    RETURN QUERY
    SELECT
        graphprune._guess_use(g, c.oid, col.attname, ARRAY[named.target], p_path => named.path),
        format('looks like a use of %s, and has no foreign key', g.table_oid::regclass)
    FROM unnest(v_tables, v_columns) sifted (t, name),
        LATERAL (SELECT * FROM pg_class WHERE oid = t OFFSET 0) c,
        graphprune._column(t, name) col,
        LATERAL (
            SELECT target, NULL FROM unnest(v_stems, v_targets) s (stem, target)
            WHERE graphprune._is_named_like(name, stem)
            UNION
            SELECT (g.key).columns[1], v_known[3] WHERE ARRAY[c.relname, name]::text[] = v_known[:2] COLLATE "C"
        ) named (target, path)
    WHERE CASE WHEN c.relkind IN ('r', 'p') AND NOT c.relispartition AND graphprune._is_unexplained(g, col) THEN
        graphprune._could_hold(graphprune._type_class(col.atttypid), graphprune._class_of(g.table_oid, target))
        -- A unique column more likely identifies its own row, if it is the attached table's, or is one that every table
        -- may have, such as `gid`. An integer in another table is never taken for such a column, because no sample
        -- could show that it holds keys after all.
        AND NOT (graphprune._is_unique(t, ARRAY[name]) AND (
            t = g.table_oid
            OR name = target AND graphprune._class_of(g.table_oid, target) IN ('text', 'uuid')
                AND NOT graphprune._is_named_for_table(g, name)))
    END;
END
$$;

-- The column of the key that most likely tells entities apart. Any others are often a tenant's, which every table has.
CREATE OR REPLACE FUNCTION graphprune._telling_key_column(g graphprune._attached)
RETURNS name
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN 'id' = ANY ((g.key).columns) THEN 'id' ELSE (g.key).columns[cardinality((g.key).columns)] END
$$;

-- Whether a column is named for the attached table's whole name.
CREATE OR REPLACE FUNCTION graphprune._is_named_for_table(g graphprune._attached, p_column name)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT graphprune._snake_case(p_column) ~ graphprune._names_for(g.table_name, graphprune._telling_key_column(g))
$$;
