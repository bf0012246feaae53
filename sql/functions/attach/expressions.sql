-- Reading the SQL that an operator typed as a reference's terms and its condition. describe/terms.sql says how it is
-- stored.
--
-- PostgreSQL does the parsing. Each expression is indexed on an empty copy of its table, which refuses whatever is
-- volatile, gives several rows or reads another table. The index is printed with every name qualified, and is then
-- rolled back. Only that printout is ever run again, and never the typed text.

-- The columns that some terms and a condition read, and the object that describes them.
CREATE OR REPLACE FUNCTION graphprune._read_expressions(
    g graphprune._attached, p_table oid, p_terms text[], p_condition text, p_is_source boolean,
    OUT columns name[], OUT expressions jsonb
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
SET standard_conforming_strings = on
SET constraint_exclusion = on
AS $$
DECLARE
    v_copy text := format('graphprune_private.%I', (SELECT table_name FROM graphprune._names_of(p_table)));
    v_typed text;
    v_is_condition boolean;
    v_read record;
    v_terms text[];
    v_types text[];
    v_condition text;
    v_plan jsonb;
BEGIN
    -- Expressions see what a keep rule on that table would.
    g.table_oid := p_table;
    columns := '{}'::name[];
    BEGIN
        EXECUTE format('CREATE TABLE %s (LIKE %s)', v_copy, p_table::regclass);
        FOR v_typed, v_is_condition IN
            SELECT p_condition, true WHERE p_condition IS NOT NULL UNION ALL SELECT unnest(p_terms), false
        LOOP
            v_read := graphprune._read_expression(v_copy::regclass, v_typed, graphprune._rule_path(g), columns);
            columns := columns || v_read.columns;
            IF v_is_condition THEN
                IF graphprune._base_type(v_read.type) <> 'boolean'::regtype THEN
                    RAISE datatype_mismatch USING
                        MESSAGE = format('it has type %s, and is not true or false', v_read.type::regtype);
                END IF;
                -- Where the planner can tell that a condition is never true, it puts `false` in its place.
                EXECUTE format('EXPLAIN (FORMAT JSON) SELECT FROM %s WHERE %s', v_copy, v_read.printed) INTO v_plan;
                IF v_plan @? '$.**."One-Time Filter" ? (@ == "false")' THEN
                    RAISE invalid_parameter_value USING MESSAGE = 'it can never be true';
                END IF;
                v_condition := v_read.template;
            ELSIF p_is_source AND v_read.may_raise THEN
                RAISE invalid_parameter_value USING MESSAGE =
                    'it may raise an error, and the index that a source needs would then fail a write';
            ELSE
                v_terms := v_terms || v_read.template;
                v_types := v_types || graphprune._type_name(graphprune._base_type(v_read.type));
            END IF;
        END LOOP;
        RAISE SQLSTATE 'GP0EX';
    EXCEPTION
        WHEN SQLSTATE 'GP0EX' THEN NULL;
        WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported OR invalid_schema_name
        THEN
            IF v_typed IS NULL THEN
                RAISE;
            END IF;
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s cannot be a %s on %s: %s', v_typed,
                    CASE WHEN v_is_condition THEN 'condition' ELSE 'term' END, p_table::regclass, SQLERRM),
                HINT = 'write what CREATE INDEX accepts on one row of that table, with only the functions of '
                    'PostgreSQL and its extensions, as in docs.(lower(slug))=slug WHERE deleted_at IS NULL';
    END;
    expressions := jsonb_strip_nulls(jsonb_build_object(
        'terms', v_terms, 'term_types', v_types, 'condition', v_condition,
        'column_types', (SELECT jsonb_agg(type_name) FROM graphprune._typed_columns(p_table, columns)),
        'typed', jsonb_build_object(
            'terms', array_to_string(p_terms, ', '), 'condition', p_condition, 'columns', columns)));
END
$$;
CALL graphprune._give_settings('_read_expressions', 'exact text');

-- One expression on the copy, read under the search path p_path: as PostgreSQL prints it, and as a template in which
-- its columns are numbered after p_earlier_columns. may_raise is false only if it is known to raise an error for no
-- row.
CREATE OR REPLACE FUNCTION graphprune._read_expression(
    p_copy regclass, p_typed text, p_path text, p_earlier_columns name[],
    OUT printed text, OUT type oid, OUT columns name[], OUT template text, OUT may_raise boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    c_operator CONSTANT text := ':opno ([0-9]+)';
    v_index oid := graphprune._index_expression(p_copy, p_typed, p_path);
    v_tree text;
    v_again oid;
    v_object text;
    v_stand_in text := 'c' || replace(gen_random_uuid()::text, '-', '') || '_';
BEGIN
    SELECT indexprs::text, graphprune._indexed_expression(v_index) INTO v_tree, printed
    FROM pg_index
    WHERE indexrelid = v_index;

    -- A trigger would run the host's code as graphprune's owner. An index does not record what is built in.
    SELECT pg_describe_object(d.refclassid, d.refobjid, 0) INTO v_object
    FROM pg_depend d
    WHERE (d.classid, d.objid) = ('pg_class'::regclass, v_index)
      AND (d.refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
        -- A cast to a domain runs its checks, and so may a cast to an array or a row of it.
        OR d.refclassid = 'pg_type'::regclass AND (
            SELECT coalesce(element.typtype, t.typtype) NOT IN ('b', 'e')
            FROM pg_type t LEFT JOIN pg_type element ON element.oid = t.typelem
            WHERE t.oid = d.refobjid))
      AND (d.refclassid, d.refobjid) NOT IN (
        SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
        UNION ALL
        SELECT tableoid, oid FROM pg_proc
        WHERE pronamespace = 'graphprune'::regnamespace AND proname IN ('matches', 'words'));
    IF FOUND THEN
        RAISE invalid_parameter_value USING MESSAGE = format('%s is the application''s own', v_object);
    ELSIF v_tree ~ ':varattno 0 ' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'it reads the whole row, and not its columns by name';
    END IF;

    -- Some forms, such as NULLIF, are printed without their operator, and another may be found in its place.
    v_again := graphprune._index_expression(p_copy, printed, 'pg_catalog, pg_temp');
    IF EXISTS (
        SELECT regexp_matches(v_tree, c_operator, 'g')
        EXCEPT
        SELECT regexp_matches(indexprs::text, c_operator, 'g') FROM pg_index WHERE indexrelid = v_again
    ) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'it compares by an extension''s operator without naming it; write that comparison with =';
    END IF;
    EXECUTE format('SELECT pg_typeof((SELECT %s FROM %s))', printed, p_copy) INTO type;

    may_raise := EXISTS (
            SELECT FROM regexp_matches(v_tree, ':(?:op)?funcid ([0-9]+)', 'g') called
            JOIN pg_proc f ON f.oid = called[1]::oid
            WHERE NOT f.proleakproof AND (f.pronamespace = 'pg_catalog'::regnamespace AND f.proname = ANY ('{
                jsonb_object_field, jsonb_object_field_text, jsonb_array_element, jsonb_array_element_text,
                jsonb_extract_path, jsonb_extract_path_text, jsonb_path_query_array, jsonb_path_query_first,
                jsonb_typeof, string_to_array, split_part, textcat, lower, upper, btrim, ltrim, rtrim, left, right,
                replace, translate, reverse, md5, text}')) IS NOT TRUE)
        -- A cast by way of text can fail, unless it is to text. So can an array that is made of arrays.
        OR v_tree ~ ':resulttype (?!25 )[0-9]+ :resultcollid [0-9]+ :coerceformat|COERCETODOMAIN|:multidims true'
        -- A JSON path can fail if it is strict, or if it does more than go into fields and arrays.
        OR regexp_replace(printed, E'''\\$(\\."[^"'']*"|\\.\\*|\\[[0-9*]+\\])*''::jsonpath', '', 'g') ~ '::jsonpath';

    -- Under names that nothing else has, the columns can be told from the rest of the printout.
    columns := ARRAY(
        SELECT attname FROM graphprune._columns_of(p_copy) WHERE v_tree ~ (':varattno ' || attnum || ' '));
    FOR i IN 1 .. cardinality(columns) LOOP
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I',
            p_copy, columns[i], v_stand_in || cardinality(p_earlier_columns) + i);
    END LOOP;
    template := regexp_replace(
        replace(graphprune._indexed_expression(v_index), '%', '%%'), v_stand_in || '([0-9]+)', E'%\\1$s', 'g');
    FOR i IN 1 .. cardinality(columns) LOOP
        EXECUTE format('ALTER TABLE %s RENAME %I TO %I',
            p_copy, v_stand_in || cardinality(p_earlier_columns) + i, columns[i]);
    END LOOP;
END
$$;

-- Makes an index on an expression of any type, and returns it.
CREATE OR REPLACE FUNCTION graphprune._index_expression(p_copy regclass, p_expression text, p_path text)
RETURNS oid
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The line break ends a comment.
    v_test text := format(E'((%s\n) IS NULL)', p_expression);
    v_index name := gen_random_uuid();
    v_select text := format('SELECT FROM %s WHERE %s LIMIT 0', p_copy, v_test);
    v_create text := format('CREATE INDEX %I ON %s (%s)', v_index, p_copy, v_test);
    v_cursor refcursor;
BEGIN
    PERFORM set_config('search_path', p_path, true);
    -- Unlike a plain EXECUTE, a cursor refuses a text that holds a second statement.
    OPEN v_cursor FOR EXECUTE v_select;
    CLOSE v_cursor;
    EXECUTE v_create;
    RETURN graphprune._table('graphprune_private', v_index);
END
$$;

-- The expression of such an index, without the test that was put around it.
CREATE OR REPLACE FUNCTION graphprune._indexed_expression(p_index oid)
RETURNS text
LANGUAGE sql
AS $$
    SELECT substring(graphprune._portable_sql(pg_get_expr(indexprs, indrelid)) FROM E'^\\((.*) IS NULL\\)$')
    FROM pg_index
    WHERE indexrelid = p_index
$$;

-- Whether a use's last term is JSON, and some of its items are objects and none is anything else. NULL if it has none.
CREATE OR REPLACE FUNCTION graphprune._finds_only_objects(g graphprune._attached, r graphprune._ref)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT only_objects::boolean
    FROM graphprune._terms(g, r, 'u') t, LATERAL (
        SELECT graphprune._scan(r, format(
            'SELECT bool_and(jsonb_typeof(item) = ''object'')::text '
            'FROM (SELECT %s FROM %s u WHERE %s LIMIT 1000) found (item) WHERE item <> ''null''',
            graphprune._item_sql(t.term, t.type, t.path), r.host_table::regclass,
            coalesce(graphprune._condition_sql(g, r, 'u'), 'true')))
        WHERE t.place = cardinality(r.targets) AND t.form = 'json'
    ) scanned (only_objects)
$$;
