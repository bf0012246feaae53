-- A reference's terms: the values by which one row names another. A use's row names an entity, and an entity names its
-- source's row. There is a term for each column of the row that is named, and each gives one value or a list of them.
--
-- Most terms are plain columns, and most conditions are COLUMN = CONSTANT. A reference that has any other keeps this
-- object in its `path`:
--
--   terms, condition   SQL in which %1$s stands for the first column that it reads, %2$s for the second, and so on
--   term_types         the type of each term
--   column_types       the types that those columns had. The SQL may mean something else under any others
--   path               the JSON path into the last term
--   typed              the terms and the condition as they were typed, and the names that the columns had then
--
-- Those columns are the reference's own `columns` or, for a source, its `targets`, so renames are followed as for any
-- reference. The condition's come first, and then those of each term in turn.

-- That object, or NULL.
CREATE OR REPLACE FUNCTION graphprune._expressions_of(r graphprune._ref)
RETURNS jsonb
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN starts_with(r.path, '{') THEN r.path::jsonb END
$$;

CREATE OR REPLACE FUNCTION graphprune._json_path_of(r graphprune._ref)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN starts_with(r.path, '{') THEN r.path::jsonb ->> 'path' ELSE r.path END
$$;

-- The table whose rows the terms and the condition read.
CREATE OR REPLACE FUNCTION graphprune._naming_table(g graphprune._attached, r graphprune._ref)
RETURNS oid
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE r.role WHEN 'source' THEN g.table_oid ELSE r.host_table END
$$;

CREATE OR REPLACE FUNCTION graphprune._naming_columns(r graphprune._ref)
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE r.role WHEN 'source' THEN r.targets ELSE r.columns END
$$;

-- All the columns that a reference reads in the attached table or, without p_of_entities, in its own.
CREATE OR REPLACE FUNCTION graphprune._columns_read(r graphprune._ref, p_of_entities boolean)
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT array_remove(
        CASE WHEN p_of_entities THEN r.targets ELSE r.columns END
            || CASE WHEN p_of_entities = (r.role = 'source') THEN r.condition_column END,
        NULL)
$$;

-- The column of its own table that a reference is known by. In a declared one, any before the last may be a tenant's.
CREATE OR REPLACE FUNCTION graphprune._main_column(r graphprune._ref)
RETURNS name
LANGUAGE sql IMMUTABLE
AS $$
    SELECT r.columns[CASE r.form WHEN 'foreign key' THEN 1 ELSE cardinality(r.columns) END]
$$;

-- The columns that a reference's terms read. With p_only_last, they are those of the last term that reads any.
CREATE OR REPLACE FUNCTION graphprune._term_columns(r graphprune._ref, p_only_last boolean DEFAULT false)
RETURNS name[]
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_columns name[] := graphprune._naming_columns(r);
    v_found name[];
    v_term text;
BEGIN
    IF graphprune._expressions_of(r) IS NULL THEN
        RETURN CASE WHEN p_only_last THEN v_columns[cardinality(v_columns):] ELSE v_columns END;
    END IF;
    FOR v_term IN SELECT * FROM jsonb_array_elements_text(graphprune._expressions_of(r) -> 'terms') LOOP
        SELECT coalesce(CASE WHEN NOT p_only_last THEN v_found END || array_agg(name), v_found) INTO v_found
        FROM unnest(v_columns) WITH ORDINALITY c (name, place)
        WHERE strpos(replace(v_term, '%%', ''), '%' || place || '$s') > 0;
    END LOOP;
    RETURN v_found;
END
$$;

-- One of a reference's stored expressions on the row p_alias or, with NULL, on bare columns as in an index.
CREATE OR REPLACE FUNCTION graphprune._expression_sql(r graphprune._ref, p_expression text, p_alias text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(p_expression, VARIADIC ARRAY(
        SELECT concat(p_alias || '.', quote_ident(c)) COLLATE "default" FROM unnest(graphprune._naming_columns(r)) c))
$$;

-- How a term of one class of types names keys of another: as a key, as text that spells one, in an array or in JSON.
-- It is NULL if it cannot name them.
CREATE OR REPLACE FUNCTION graphprune._form_of(p_class text, p_key_class text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN (p_key_class IN ('integer', 'uuid', 'text', 'bytea')) IS NOT TRUE THEN NULL
        WHEN p_class = p_key_class THEN 'key'
        WHEN p_class = 'json' THEN 'json'
        WHEN p_class = p_key_class || '[]' OR p_class = 'text[]' AND p_key_class <> 'bytea' THEN 'array'
        WHEN p_class = 'text' AND p_key_class <> 'bytea' THEN 'text'
    END
$$;

-- Each term on the row p_alias, with its base type and its form, and with the column that it names.
CREATE OR REPLACE FUNCTION graphprune._terms(g graphprune._attached, r graphprune._ref, p_alias text)
RETURNS TABLE (
    place integer, term text, type oid, form text, path text, key_column name, key_type oid, key_collation oid
)
LANGUAGE plpgsql STABLE
ROWS 1
AS $$
DECLARE
    v_expressions jsonb := graphprune._expressions_of(r);
    v_keys name[] := CASE r.role WHEN 'source' THEN r.columns ELSE r.targets END;
    v_column name;
BEGIN
    FOR i IN 1 .. cardinality(v_keys) LOOP
        IF v_expressions IS NULL THEN
            v_column := (graphprune._naming_columns(r))[i];
            term := concat(p_alias || '.', quote_ident(v_column)) COLLATE "default";
            type := (SELECT c.type FROM graphprune._typed_columns(graphprune._naming_table(g, r), ARRAY[v_column]) c);
        ELSE
            term := graphprune._expression_sql(r, v_expressions -> 'terms' ->> (i - 1), p_alias);
            -- to_regtype would ask for a right on the type's schema, which a monitor may lack.
            SELECT CASE WHEN strpos(named, '.') = 0 THEN to_regtype(named)::oid ELSE (
                SELECT CASE WHEN named LIKE '%[]' THEN t.typarray ELSE t.oid END
                FROM parse_ident(named, false) parts, pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
                WHERE (n.nspname, t.typname) = (parts[1]::name, parts[2]::name)) END
            INTO type
            FROM concat(v_expressions -> 'term_types' ->> (i - 1)) named;
        END IF;
        place := i;
        key_column := v_keys[i];
        SELECT c.type, c.collation_oid INTO key_type, key_collation
        FROM graphprune._typed_columns(
            CASE r.role WHEN 'source' THEN r.host_table ELSE g.table_oid END, ARRAY[key_column]) c;
        form := graphprune._form_of(graphprune._type_class(type), graphprune._type_class(key_type));
        path := CASE i WHEN cardinality(v_keys) THEN graphprune._json_path_of(r) END;
        RETURN NEXT;
    END LOOP;
END
$$;

-- The term that most likely tells rows apart, and so is the one that an index must serve: a list, or the one that
-- names `id`, or else the last. Any others are often a tenant's, which very many rows share.
CREATE OR REPLACE FUNCTION graphprune._telling_term(g graphprune._attached, r graphprune._ref)
RETURNS TABLE (
    place integer, term text, type oid, form text, path text, key_column name, key_type oid, key_collation oid
)
LANGUAGE sql STABLE
AS $$
    SELECT * FROM graphprune._terms(g, r, NULL) t
    ORDER BY t.form IN ('array', 'json') DESC NULLS LAST, t.key_column = 'id' DESC, t.place DESC
    LIMIT 1
$$;

-- A reference's condition on the row p_alias, or NULL if it has none.
CREATE OR REPLACE FUNCTION graphprune._condition_sql(g graphprune._attached, r graphprune._ref, p_alias text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF r.condition_column IS NULL THEN
        RETURN graphprune._expression_sql(r, graphprune._expressions_of(r) ->> 'condition', p_alias);
    END IF;
    RETURN (
        -- The column is cast because an enum's = does not take a domain over it.
        SELECT format('%s%I%s %s %L::%s', p_alias || '.', c.name,
            (SELECT '::' || c.type_name FROM pg_type WHERE oid = a.atttypid AND typtype = 'd'),
            c.equals, r.condition_value, c.type_name)
        FROM graphprune._typed_columns(graphprune._naming_table(g, r), ARRAY[r.condition_column]) c,
            graphprune._column(graphprune._naming_table(g, r), c.name) a
    );
END
$$;

-- A query for what the row p_alias names: `value1`, `value2` and so on, one for each term and of the type that the
-- named column has. Lists are read side by side. The row is of the table p_from or, with NULL, of an outer query or a
-- trigger.
CREATE OR REPLACE FUNCTION graphprune._items_sql(
    g graphprune._attached, r graphprune._ref, p_alias text, p_from text, p_with_ctid boolean DEFAULT false
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_condition text := graphprune._condition_sql(g, r, p_alias);
    v_items text[];
    v_values text[];
    t record;
BEGIN
    FOR t IN SELECT * FROM graphprune._terms(g, r, p_alias) LOOP
        -- A term may raise for the rows that the condition leaves out, and only a CASE is sure to be asked first.
        IF r.form = 'expression' AND v_condition IS NOT NULL THEN
            t.term := format('CASE WHEN %s THEN %s END', v_condition, t.term);
        END IF;
        v_items := v_items || format('%s AS item%s', graphprune._item_sql(t.term, t.type, t.path), t.place);
        v_values := v_values || format('%s AS value%s',
            graphprune._item_as_key_sql('items.item' || t.place, t.type, t.key_type), t.place);
    END LOOP;
    RETURN format('SELECT %s FROM (SELECT %s%s%s) items',
        array_to_string(v_values || CASE WHEN p_with_ctid THEN 'items.ctid' END, ', '),
        array_to_string(v_items || CASE WHEN p_with_ctid THEN p_alias || '.ctid' END, ', '),
        ' FROM ' || p_from || ' ' || p_alias, ' WHERE ' || v_condition);
END
$$;

-- For a SELECT list: each item of a term that is a list, or else the term itself.
CREATE OR REPLACE FUNCTION graphprune._item_sql(p_term text, p_type oid, p_path text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._type_class(p_type) LIKE '%[]' THEN
        RETURN format('unnest(%s)', p_term);
    ELSIF graphprune._type_class(p_type) IS DISTINCT FROM 'json' THEN
        RETURN p_term;
    END IF;
    IF p_type = 'json'::regtype THEN
        p_term := format('graphprune._as_jsonb(%s)', p_term);
    END IF;
    -- [*] opens an array, and leaves anything else as it is. Only one function may return a set: the planner expects a
    -- thousand rows of each, and would spread a hash of a million for each row over thousands of files.
    IF p_path IS NULL THEN
        RETURN format('jsonb_path_query(%s, ''$[*]'')', p_term);
    END IF;
    RETURN format('jsonb_path_query(jsonb_path_query_array(%s, %L, silent => true), ''$[*][*]'')', p_term, p_path);
END
$$;

-- One such item as a value of the key's type, or NULL if it is no key.
CREATE OR REPLACE FUNCTION graphprune._item_as_key_sql(p_item text, p_type oid, p_key_type oid)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN rtrim(graphprune._type_class(p_type), '[]') = graphprune._type_class(p_key_type) THEN p_item
        ELSE graphprune._read_sql(p_key_type, format(
            CASE graphprune._type_class(p_type) WHEN 'json'
                THEN '(CASE WHEN jsonb_typeof(%1$s) NOT IN (''object'', ''array'') THEN %1$s #>> ''{}'' END)'
                ELSE '(%s)::text' END,
            p_item) || ' COLLATE "default"')
    END
$$;

-- Columns as an operator would write them: one bare, and several in parentheses.
CREATE OR REPLACE FUNCTION graphprune._columns_as_typed(p_columns name[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(CASE cardinality(p_columns) WHEN 1 THEN '%s' ELSE '(%s)' END, graphprune._column_list(p_columns))
        COLLATE "default"
$$;

-- A reference's terms and its condition as an operator would write them: as they were typed, unless a column has been
-- renamed since.
CREATE OR REPLACE FUNCTION graphprune._terms_as_typed(r graphprune._ref, OUT terms text, OUT condition text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_expressions jsonb := graphprune._expressions_of(r);
BEGIN
    IF v_expressions IS NULL THEN
        terms := graphprune._column_list(graphprune._naming_columns(r));
    ELSIF v_expressions #> '{typed, columns}' = to_jsonb(graphprune._naming_columns(r)) THEN
        terms := v_expressions #>> '{typed, terms}';
        condition := v_expressions #>> '{typed, condition}';
    ELSE
        SELECT string_agg(graphprune._expression_sql(r, term, NULL), ', ') INTO terms
        FROM jsonb_array_elements_text(v_expressions -> 'terms') term;
        condition := graphprune._expression_sql(r, v_expressions ->> 'condition', NULL);
    END IF;
    IF r.form = 'expression' OR least(cardinality(r.columns), cardinality(r.targets)) > 1 THEN
        terms := '(' || terms || ')';
    END IF;
    condition := coalesce(
        quote_ident(r.condition_column) || ' = ''' || replace(r.condition_value, '''', '''''') || '''', condition);
END
$$;
