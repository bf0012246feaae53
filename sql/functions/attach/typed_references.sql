-- Reading the references that an operator typed:
--
--   --uses, --owns, --ignore   [SCHEMA.]TABLE.COLUMN[=ENTITY_COLUMN][:PATH][ WHERE COLUMN = CONSTANT]
--   --source                   ENTITY_COLUMN=[SCHEMA.]TABLE.COLUMN[ WHERE ENTITY_COLUMN = CONSTANT]
--
-- Names are spelled as in SQL. The constant is only ever kept as a value, and is never read as SQL.

-- Cuts a typed reference at its =, its colon and its WHERE. The parts are still as they were typed, except for the
-- constant. p_example is a right one, for the error.
CREATE OR REPLACE FUNCTION graphprune._cut_reference(
    p_text text, p_example text,
    OUT left_side text, OUT right_side text, OUT path text, OUT condition_column text, OUT constant text
)
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    c_name CONSTANT text := E'(?:"(?:[^"]|"")*"|[^\\s"''.=:;,()]+)';
    c_names CONSTANT text := format(E'%1$s(?:\\s*\\.\\s*%1$s)*', c_name);
    c_constant CONSTANT text := E'''(?:[^'']|'''')*''|[-+]?[0-9]+|true|false';
    v_condition text[] := regexp_match(
        p_text, format(E'^(.*\\S)\\s+where\\s+(%s)\\s*=\\s*(%s)\\s*$', c_name, c_constant), 'i');
    v_join text := coalesce(v_condition[1], p_text);
    v_parts text[] := regexp_match(v_join, format(E'^\\s*(%1$s)(?:\\s*=\\s*(%1$s))?\\s*(.*)$', c_names));
    v_unread text := coalesce(v_parts[3], v_join, '');
BEGIN
    IF starts_with(v_unread, ':') THEN
        path := substr(v_unread, 2);
        -- Outside its own quotes a path has no WHERE, so one that is left there begins a condition that is wrong.
        v_unread := regexp_replace(path, E'"(?:[^"\\\\]|\\\\.)*"', '""', 'g');
        v_unread := coalesce(substring(v_unread FROM E'(?i)\\s(where\\s.*)'), '');
    END IF;
    IF v_parts IS NULL OR v_unread <> '' THEN
        RAISE invalid_name USING
            MESSAGE = format('%s cannot be read as a reference from here on: %s',
                quote_nullable(p_text), quote_literal(v_unread)),
            HINT = format('write it as in %s; a condition compares one column with a number, true, false or a '
                'text in single quotes', p_example);
    END IF;

    left_side := v_parts[1];
    right_side := v_parts[2];
    path := graphprune._checked_path(path);
    condition_column := v_condition[2];
    constant := CASE WHEN starts_with(v_condition[3], '''')
        THEN replace(substr(v_condition[3], 2, length(v_condition[3]) - 2), '''''', '''')
        ELSE lower(v_condition[3])
    END;
END
$$;

-- The column of a table that is written as COLUMN. With NULL, there is none.
CREATE OR REPLACE FUNCTION graphprune._column_typed(p_table oid, p_text text)
RETURNS pg_catalog.pg_attribute
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    v_parts name[] := graphprune._parts(p_text, 1, 'COLUMN', 'md5');
BEGIN
    IF cardinality(v_parts) > 1 THEN
        RAISE invalid_name USING
            MESSAGE = format('%L is not written as COLUMN', p_text),
            HINT = format('give only the name of a column of %s, as in %I', p_table::regclass, v_parts[2]);
    END IF;
    RETURN graphprune._named_column(p_table, v_parts[1]);
END
$$;

-- The schema, table and column of TABLE.COLUMN or SCHEMA.TABLE.COLUMN. The first is in the graph's own schema.
CREATE OR REPLACE FUNCTION graphprune._qualified_column(g graphprune._attached, p_text text)
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE cardinality(parts) WHEN 2 THEN g.schema_name || parts ELSE parts END
    FROM graphprune._parts(p_text, 2, 'TABLE.COLUMN or SCHEMA.TABLE.COLUMN', 'posts.tag_id') parts
$$;

-- How a column of this type holds keys of that class: several in an array, one spelled as text, or one as it is.
CREATE OR REPLACE FUNCTION graphprune._form_of(p_type oid, p_key_class text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN class LIKE '%[]' THEN 'array'
        WHEN class = 'text' AND p_key_class IN ('integer', 'uuid') THEN 'text'
        ELSE 'key'
    END
    FROM graphprune._type_class(p_type) class
$$;

-- A declared reference with these parts. If the graph has just that one already, it keeps its mark and its triggers.
CREATE OR REPLACE FUNCTION graphprune._declared_reference(
    g graphprune._attached, p_role text, a pg_catalog.pg_attribute, p_form text, p_targets name[], p_path text,
    p_condition_column name, p_constant text
)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    r graphprune._ref := graphprune._new_reference(
        g, a.attrelid, ARRAY[a.attname], p_form, ROW(p_role, p_targets, p_path, p_condition_column, p_constant)::text);
    v_known graphprune._ref;
BEGIN
    r.role := p_role;
    r.targets := p_targets;
    r.path := p_path;
    r.condition_column := p_condition_column;
    r.condition_value := p_constant;

    SELECT * INTO v_known
    FROM unnest(g.refs) known
    WHERE (known.role, known.host_table, known.columns, known.targets) = (r.role, r.host_table, r.columns, r.targets)
      AND (known.path, known.condition_column, known.condition_value)
        IS NOT DISTINCT FROM (r.path, r.condition_column, r.condition_value);
    IF FOUND THEN
        r.mark := v_known.mark;
        r.watched := v_known.watched;
    END IF;
    RETURN r;
END
$$;

-- A reference that was given to --uses, --owns or --ignore, for a described graph.
CREATE OR REPLACE FUNCTION graphprune._read_reference(g graphprune._attached, p_text text, p_role text)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_typed record := graphprune._cut_reference(p_text,
        'TABLE.COLUMN, posts.md5=md5, posts.body:$.tags[*] or "follows.target_id WHERE target_type = ''Tag''"');
    v_names name[] := graphprune._qualified_column(g, v_typed.left_side);
    v_is_plain boolean := num_nonnulls(v_typed.right_side, v_typed.path, v_typed.condition_column) = 0;
    v_targets name[];
    v_form text;
    a pg_attribute;
    r graphprune._ref;
BEGIN
    SELECT * INTO r
    FROM unnest(g.refs) known
    WHERE (known.schema_name, known.table_name) = (v_names[1], v_names[2]) AND v_names[3] = ANY (known.columns)
    ORDER BY known.form = 'foreign key' DESC, cardinality(known.columns);

    IF r.state = 'gone' AND p_role = 'ignored' THEN
        r.role := p_role;
        RETURN r;
    END IF;
    a := graphprune._named_column(graphprune._named_table(v_names[:2], NULL), v_names[3]);

    IF r.form = 'foreign key' AND r.state = 'present' AND r.role <> 'nested' THEN
        IF p_role = 'ignored' OR NOT v_is_plain THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s has a foreign key to %s, so it can be neither ignored nor read in another way',
                    graphprune._spell(r), g.table_oid::regclass),
                HINT = 'leave it a use, or give --owns if its rows should die with the entity';
        END IF;
        -- The triggers that a new role needs were never missing.
        r.watched := r.watched AND r.role = p_role;
        r.role := p_role;
        RETURN r;
    ELSIF p_role = 'ignored' THEN
        r := graphprune._new_reference(
            g, a.attrelid, CASE WHEN r.state = 'keyless' THEN r.columns ELSE ARRAY[a.attname] END, 'key');
        r.role := p_role;
        RETURN r;
    ELSIF p_role = 'owned' AND v_is_plain AND EXISTS (SELECT FROM graphprune._keys_on(a)) THEN
        RETURN graphprune._nested_reference(g, a);
    ELSIF r.state = 'keyless' AND r.role <> 'nested' AND v_is_plain THEN
        -- Its foreign key was dropped, and it is to go on naming the same columns without one.
        r.form := 'key';
        r.watched := r.watched AND r.role = p_role;
        r.role := p_role;
        RETURN r;
    END IF;

    v_targets := CASE WHEN v_typed.right_side IS NULL THEN (g.key).columns
        ELSE ARRAY[(graphprune._column_typed(g.table_oid, v_typed.right_side)).attname] END;
    v_form := CASE WHEN v_typed.path IS NOT NULL THEN 'json'
        ELSE graphprune._form_of(a.atttypid, graphprune._class_of(g.table_oid, v_targets[1])) END;
    r := graphprune._declared_reference(
        g, p_role, a, v_form, v_targets, v_typed.path,
        (graphprune._column_typed(a.attrelid, v_typed.condition_column)).attname, v_typed.constant);
    PERFORM graphprune._refuse_odd_reference(g, r);
    RETURN r;
END
$$;

-- The foreign keys that a column is part of, the narrowest first.
CREATE OR REPLACE FUNCTION graphprune._keys_on(a pg_catalog.pg_attribute)
RETURNS SETOF pg_catalog.pg_constraint
LANGUAGE sql STABLE
AS $$
    SELECT * FROM pg_constraint
    WHERE conrelid = a.attrelid AND contype = 'f' AND a.attnum = ANY (conkey) AND conparentid = 0
    ORDER BY cardinality(conkey)
$$;

-- An owned column whose foreign key points at another table than the attached one. Describing the graph finds out
-- whether that table is owned in turn.
CREATE OR REPLACE FUNCTION graphprune._nested_reference(g graphprune._attached, a pg_catalog.pg_attribute)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_columns name[] := (SELECT graphprune._column_names(conrelid, conkey) FROM graphprune._keys_on(a) LIMIT 1);
    r graphprune._ref;
BEGIN
    SELECT * INTO r
    FROM unnest(g.refs) known
    WHERE (known.role, known.host_table, known.columns) = ('nested', a.attrelid, v_columns);
    IF NOT FOUND THEN
        r := graphprune._new_reference(g, a.attrelid, v_columns, 'foreign key', 'nested');
        r.role := 'nested';
    END IF;
    RETURN r;
END
$$;

-- Refuses a declared use or owned reference that could not mean what was intended.
CREATE OR REPLACE FUNCTION graphprune._refuse_odd_reference(g graphprune._attached, r graphprune._ref)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF cardinality(r.targets) > 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is one column, and the key of %s has several',
                graphprune._spell(r), g.table_oid::regclass),
            HINT = format('name all the columns (%s), which takes a foreign key; or say which unique column it names, '
                'as in TABLE.COLUMN=ENTITY_COLUMN', graphprune._column_list(r.targets));
    ELSIF (r.host_table, r.columns) = (g.table_oid, r.targets) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is the key itself', graphprune._spell(r)),
            HINT = 'name a column that holds keys of other rows';
    ELSIF r.role = 'owned' AND r.form <> 'key' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has neither a foreign key nor one key of the right type, so its rows cannot be owned',
                graphprune._spell(r)),
            HINT = 'give --uses instead';
    ELSIF r.form = 'json' THEN
        PERFORM graphprune._refuse_path_to_objects(r);
    END IF;
END
$$;

-- A reference that was given to --source, for a described graph.
CREATE OR REPLACE FUNCTION graphprune._read_source(g graphprune._attached, p_text text)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_example CONSTANT text := 'chunk_ids=chunks.id or "taggable_id=posts.id WHERE taggable_type = ''Post''"';
    v_typed record := graphprune._cut_reference(p_text, c_example);
    v_names name[];
    v_own pg_attribute;
    v_source pg_attribute;
BEGIN
    IF v_typed.right_side IS NULL OR v_typed.path IS NOT NULL
        OR cardinality(graphprune._parts(v_typed.left_side, 1, 'COLUMN', c_example)) > 1
    THEN
        RAISE invalid_name USING
            MESSAGE = format('%L is not written as COLUMN=TABLE.COLUMN', p_text),
            HINT = format('write a source as in %s', c_example);
    END IF;
    v_own := graphprune._column_typed(g.table_oid, v_typed.left_side);
    v_names := graphprune._qualified_column(g, v_typed.right_side);
    v_source := graphprune._named_column(graphprune._named_table(v_names[:2], NULL), v_names[3]);

    IF EXISTS (
        SELECT FROM graphprune._keys_on(v_own) WHERE confrelid = v_source.attrelid AND cardinality(conkey) = 1
    ) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s.%I has a foreign key to %s, so no row of it can outlive its source',
                g.table_oid::regclass, v_own.attname, v_source.attrelid::regclass),
            HINT = 'give that key ON DELETE CASCADE instead';
    END IF;
    RETURN graphprune._declared_reference(
        g, 'source', v_source, graphprune._form_of(v_own.atttypid, graphprune._type_class(v_source.atttypid)),
        ARRAY[v_own.attname], NULL,
        (graphprune._column_typed(g.table_oid, v_typed.condition_column)).attname, v_typed.constant);
END
$$;
