-- Reading the references that an operator typed:
--
--   --uses, --owns, --ignore   [SCHEMA.]TABLE.TERMS[=COLUMNS][:PATH][ WHERE CONDITION]
--   --source                   TERMS=[SCHEMA.]TABLE.COLUMNS[ WHERE CONDITION]
--
-- TERMS are a column or (EXPRESSION, ...), and COLUMNS a column or (COLUMN, ...). Names are spelled as in SQL.
-- This file only finds where each part ends. Any SQL beyond a column, or COLUMN = CONSTANT, is for expressions.sql.

-- Takes one side of a reference off the start of a text: dotted names, a list in parentheses, or names, a dot and a
-- list. If there is none, or its list is not closed, all of that is left in `rest`.
CREATE OR REPLACE FUNCTION graphprune._take_side(p_text text, OUT names text, OUT items text[], OUT rest text)
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    c_name CONSTANT text := E'(?:"(?:[^"]|"")*"|[^\\s"''.=:;,()]+)';
    -- A comma or a bracket means nothing inside a string or a name.
    c_token CONSTANT text := E'^(?:[eE]''(?:[^''\\\\]|\\\\.|'''')*''|''[^'']*''|"[^"]*"|\\$\\w*\\$|\\w[\\w$]*|.)';
    v_parts text[] := regexp_match(p_text, format(E'^\\s*(%1$s(?:\\s*\\.\\s*%1$s)*)?\\s*(.*)$', c_name));
    v_left text := substring(v_parts[2] FROM CASE WHEN v_parts[1] IS NULL THEN E'^\\((.*)' ELSE E'^\\.\\s*\\((.*)' END);
    v_items text[];
    v_item text := '';
    v_token text;
    v_depth integer := 1;
BEGIN
    names := v_parts[1];
    rest := v_parts[2];
    WHILE v_left <> '' LOOP
        v_token := substring(v_left FROM c_token);
        IF v_token ~ E'^\\$\\w*[$]$' THEN
            v_token := left(v_left, 2 * length(v_token) - 1 + strpos(substr(v_left, length(v_token) + 1), v_token));
        END IF;
        v_left := substr(v_left, length(v_token) + 1);
        v_depth := v_depth + (v_token IN ('(', '['))::integer - (v_token IN (')', ']'))::integer;
        IF (v_depth, v_token) IN ((0, ')'), (1, ',')) THEN
            EXIT WHEN v_item !~ E'\\S';
            v_items := v_items || btrim(v_item, E' \t\r\n');
            v_item := '';
        ELSE
            v_item := v_item || v_token;
        END IF;
        IF (v_depth, v_token) = (0, ')') THEN
            items := v_items;
            rest := ltrim(v_left, E' \t\r\n');
        END IF;
        EXIT WHEN v_depth = 0;
    END LOOP;
END
$$;

-- Cuts a typed reference at its =, its colon and its WHERE. The parts are still as they were typed.
-- p_example is a right one, for the error.
CREATE OR REPLACE FUNCTION graphprune._cut_into_parts(
    p_text text, p_example text,
    OUT left_names text, OUT left_items text[], OUT right_names text, OUT right_items text[],
    OUT path text, OUT condition text
)
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_rest text;
    v_right record;
    v_path text[];
BEGIN
    SELECT * INTO left_names, left_items, v_rest FROM graphprune._take_side(coalesce(p_text, ''));
    v_right := graphprune._take_side(substring(v_rest FROM '^=(.*)'));
    IF num_nonnulls(v_right.names, v_right.items) > 0 THEN
        right_names := v_right.names;
        right_items := v_right.items;
        v_rest := v_right.rest;
    END IF;
    IF starts_with(v_rest, ':') THEN
        -- Outside its own quotes a path has no WHERE.
        v_path := regexp_match(v_rest, E'^:((?:"(?:[^"\\\\]|\\\\.)*"|(?!\\swhere\\s)[^"])*)\\s(where\\s.*)$', 'i');
        path := coalesce(rtrim(v_path[1], E' \t\r\n'), substr(v_rest, 2));
        v_rest := coalesce(v_path[2], '');
    END IF;
    condition := substring(v_rest FROM E'(?i)^where\\M\\s*(.*\\S)');

    IF num_nonnulls(left_names, left_items) = 0 OR v_rest <> '' AND condition IS NULL THEN
        RAISE invalid_name USING
            MESSAGE = format('%s cannot be read as a reference from here on: %s',
                quote_nullable(p_text), quote_literal(v_rest)),
            HINT = format('write it as in %s', p_example);
    END IF;
    BEGIN
        -- A strict path stops at the first item that does not fit, and would miss the keys after it.
        IF path::jsonpath::text !~ E'^\\$([.[?]|$)' OR path::jsonpath::text ~ E'\\$"' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = 'it must start with $, and be neither strict nor hold a variable';
        END IF;
    EXCEPTION WHEN syntax_error OR data_exception OR feature_not_supported THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L is not a JSON path to keys: %s', path, SQLERRM),
            HINT = 'write it as in TABLE.COLUMN:$.tags[*].id, or for names TABLE.COLUMN=ENTITY_COLUMN:$.tags[*]';
    END;
END
$$;

-- The schema, table and last name of a side that is written as [SCHEMA.]TABLE.COLUMN or, with no last name, as
-- [SCHEMA.]TABLE.(...). The default schema is the graph's own.
CREATE OR REPLACE FUNCTION graphprune._qualified_side(g graphprune._attached, p_names text, p_items text[])
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE cardinality(parts) WHEN fewest THEN g.schema_name || parts ELSE parts END
    FROM (SELECT CASE WHEN p_items IS NULL THEN 2 ELSE 1 END) names (fewest),
        graphprune._parts(coalesce(p_names, ''), fewest, 'TABLE.COLUMN or SCHEMA.TABLE.COLUMN', 'posts.tag_id') parts
$$;

-- Whether a term is only a column's name.
CREATE OR REPLACE FUNCTION graphprune._is_a_name(p_text text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_text ~ E'^(?:(?:"[^"]*")+|(?![0-9$])(?:[\\w$]|[^[:ascii:]])+)$'
$$;

-- A declared reference in p_table, whose terms name the columns p_named: those of the attached table or, for a source,
-- its own. If the graph has just that one already, it keeps its mark and its triggers.
CREATE OR REPLACE FUNCTION graphprune._reference_of_terms(
    g graphprune._attached, p_role text, p_table oid, p_terms text[], p_named name[], p_path text, p_condition text
)
RETURNS graphprune._ref
LANGUAGE plpgsql
AS $$
DECLARE
    v_comparison text[] := regexp_match(
        p_condition, E'^((?:"[^"]*")+|[^\\s="]+)\\s*=\\s*(?:''((?:[^'']|'''')*)''|([-+]?[0-9]+|true|false))$', 'i');
    v_are_names boolean := (SELECT bool_and(graphprune._is_a_name(term)) FROM unnest(p_terms) term);
    v_read name[];
    v_expressions jsonb;
    a pg_attribute;
    r graphprune._ref;
    v_meaning text;
    v_known graphprune._ref;
BEGIN
    r.role := p_role;
    r.host_table := p_table;
    IF cardinality(p_terms) <> cardinality(p_named) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('(%s) cannot name %s.%s, which has %s', array_to_string(p_terms, ', '),
                CASE p_role WHEN 'source' THEN p_table ELSE g.table_oid END::regclass,
                graphprune._columns_as_typed(p_named),
                CASE cardinality(p_named) WHEN 1 THEN 'one column' ELSE 'several columns' END),
            HINT = format('name all the columns (%s), with one term for each, as in shown.(project, media_id); or say '
                'which unique column is named, as in TABLE.COLUMN=ENTITY_COLUMN', graphprune._column_list(p_named));
    END IF;

    IF graphprune._is_a_name(v_comparison[1]) THEN
        SELECT * INTO a
        FROM graphprune._column(graphprune._naming_table(g, r),
            (graphprune._columns_typed(graphprune._naming_table(g, r), v_comparison[:1]))[1]);
    END IF;
    IF graphprune._takes_a_constant(a.atttypid) THEN
        r.condition_column := a.attname;
        r.condition_value := coalesce(replace(v_comparison[2], '''''', ''''), lower(v_comparison[3]));
        p_condition := NULL;
    END IF;

    r.form := 'expression';
    IF v_are_names THEN
        v_read := graphprune._columns_typed(graphprune._naming_table(g, r), p_terms);
        r.columns := CASE p_role WHEN 'source' THEN p_named ELSE v_read END;
        r.targets := CASE p_role WHEN 'source' THEN v_read ELSE p_named END;
        -- A column that fits no form is declared as a key, which _type_faults then refuses.
        SELECT CASE
            WHEN count(*) > 1 AND (p_path IS NOT NULL OR bool_or(t.form <> 'key')) THEN 'expression'
            WHEN p_path IS NOT NULL THEN 'json'
            WHEN min(t.form) = 'json' AND p_role <> 'source' THEN 'key'
            ELSE coalesce(min(t.form), 'key')
        END INTO r.form
        FROM graphprune._terms(g, r, NULL) t;
    END IF;
    r.path := p_path;
    IF r.form = 'expression' OR p_condition IS NOT NULL THEN
        SELECT * INTO v_read, v_expressions
        FROM graphprune._read_expressions(g, graphprune._naming_table(g, r), p_terms, p_condition, p_role = 'source');
        r.path := v_expressions || jsonb_strip_nulls(jsonb_build_object('path', p_path));
        r.columns := CASE p_role WHEN 'source' THEN p_named ELSE v_read END;
        r.targets := CASE p_role WHEN 'source' THEN v_read ELSE p_named END;
        IF graphprune._term_columns(r) IS NULL THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('(%s) reads no column', array_to_string(p_terms, ', ')),
                HINT = 'rows that must stay whatever names them are for a keep rule';
        END IF;
    END IF;

    -- How the expressions were typed makes no difference.
    v_meaning := coalesce((graphprune._expressions_of(r) - 'typed')::text, r.path);
    r := graphprune._make_reference(g, p_table, r.columns, r.form,
        ROW(p_role, r.targets, v_meaning, r.condition_column, r.condition_value)::text, r);
    SELECT * INTO v_known
    FROM unnest(g.refs) known
    WHERE (known.role, known.host_table, known.columns, known.targets) = (p_role, p_table, r.columns, r.targets)
      AND (coalesce((graphprune._expressions_of(known) - 'typed')::text, known.path), known.condition_column,
        known.condition_value) IS NOT DISTINCT FROM (v_meaning, r.condition_column, r.condition_value);
    r.mark := coalesce(v_known.mark, r.mark);
    r.watched := coalesce(v_known.watched, r.watched);
    RETURN r;
END
$$;

-- A reference that was given to --uses, --owns or --ignore, for a described graph.
CREATE OR REPLACE FUNCTION graphprune._read_reference(g graphprune._attached, p_text text, p_role text)
RETURNS graphprune._ref
LANGUAGE plpgsql
AS $$
DECLARE
    v_typed record := graphprune._cut_into_parts(p_text,
        'TABLE.COLUMN, posts.md5=md5, posts.body:$.tags[*], shown.(project, media_id) or '
        '"follows.target_id WHERE target_type = ''Tag''"');
    v_names name[] := graphprune._qualified_side(g, v_typed.left_names, v_typed.left_items);
    v_terms text[] := coalesce(v_typed.left_items, ARRAY[quote_ident(v_names[3]) COLLATE "default"]);
    v_is_plain boolean := num_nonnulls(v_typed.right_names, v_typed.right_items, v_typed.path, v_typed.condition) = 0;
    -- This is NULL if any term is more than a column.
    v_columns name[] := (
        SELECT array_agg(CASE WHEN graphprune._is_a_name(term) THEN (parse_ident(term))[1] END)
        FROM unnest(v_terms) term
        HAVING bool_and(graphprune._is_a_name(term)));
    v_table oid;
    v_targets name[];
    v_key_columns name[];
    r graphprune._ref;
BEGIN
    SELECT * INTO r
    FROM unnest(g.refs) known
    WHERE (known.schema_name, known.table_name) = (v_names[1], v_names[2])
      AND CASE WHEN cardinality(v_columns) > 1 THEN v_columns <@ known.columns AND v_columns @> known.columns
        WHEN known.form = 'foreign key' OR known.role = 'ignored' THEN v_columns <@ known.columns
        ELSE v_columns <@ graphprune._known_by(known) END
    ORDER BY known.form = 'foreign key' DESC, cardinality(known.columns);

    IF r.state = 'gone' AND p_role = 'ignored' THEN
        r.role := p_role;
        r.path := NULL;
        RETURN r;
    END IF;
    v_table := graphprune._named_table(v_names[:2], NULL);
    IF v_columns IS NOT NULL THEN
        v_columns := graphprune._columns_typed(v_table, v_terms);
    ELSIF p_role <> 'use' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L has an expression, and only a use or a source may', p_text),
            HINT = 'give --owns plain columns, and --ignore a column that the last term reads, as TABLE.COLUMN';
    END IF;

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
        r := graphprune._make_reference(
            g, v_table,
            CASE WHEN r.state = 'keyless' THEN r.columns ELSE v_columns[cardinality(v_columns):] END, 'key');
        r.role := p_role;
        RETURN r;
    END IF;

    -- An owned column may have a foreign key to another table than the attached one. Describing the graph finds out
    -- whether that table is owned in turn.
    SELECT graphprune._column_names(conrelid, conkey) INTO v_key_columns
    FROM pg_constraint
    WHERE (conrelid, contype, conparentid) = (v_table, 'f', 0)
      AND graphprune._column_numbers(v_table, v_columns) <@ conkey
    ORDER BY cardinality(conkey);
    IF FOUND AND p_role = 'owned' AND v_is_plain THEN
        IF (r.role, r.columns) IS DISTINCT FROM ('nested', v_key_columns) THEN
            r := graphprune._make_reference(g, v_table, v_key_columns, 'foreign key', 'nested');
            r.role := 'nested';
        END IF;
        RETURN r;
    ELSIF r.state = 'keyless' AND r.role <> 'nested' AND v_is_plain THEN
        -- Its foreign key was dropped, and it is to go on naming the same columns without one.
        r.form := 'key';
        r.watched := r.watched AND r.role = p_role;
        r.role := p_role;
        RETURN r;
    END IF;

    v_targets := coalesce(
        graphprune._columns_typed(g.table_oid, array_remove(v_typed.right_names || v_typed.right_items, NULL)),
        (g.key).columns);
    r := graphprune._reference_of_terms(g, p_role, v_table, v_terms, v_targets, v_typed.path, v_typed.condition);
    -- JSON with no path is taken for a list of keys only where parentheses say so, or where its rows show it.
    IF r.form = 'key' AND graphprune._class_of(v_table, v_columns[cardinality(v_columns)]) = 'json' AND p_role = 'use'
        AND (v_typed.left_items IS NOT NULL OR NOT graphprune._finds_only_objects(g, r) OR EXISTS (
            SELECT FROM unnest(g.refs) known WHERE known.path = '$' AND graphprune._share_a_column(known, r)))
    THEN
        r := graphprune._reference_of_terms(g, p_role, v_table, v_terms, v_targets, '$', v_typed.condition);
    END IF;
    PERFORM graphprune._refuse_odd_reference(g, r, p_text);
    RETURN r;
END
$$;

-- Refuses a declared use or owned reference that could not mean what was intended. p_text is what was typed.
CREATE OR REPLACE FUNCTION graphprune._refuse_odd_reference(g graphprune._attached, r graphprune._ref, p_text text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- Text may spell an integer or uuid key, so a use by name that was written without =COLUMN would be accepted, and
    -- keep nothing. If its column is named like one of the unique text columns, the operator must say which was meant.
    v_name name := (
        SELECT min(u.column_name)
        FROM graphprune._unique_names(g) u
        WHERE strpos(p_text, '=') = 0 AND r.role = 'use' AND u.class = 'text'
          AND (g.key).classes IN ('{integer}', '{uuid}')
          AND graphprune._class_of(r.host_table, graphprune._main_column(r)) IN ('text', 'text[]')
          AND graphprune._is_named_after(g, u.column_name, r.host_table, graphprune._main_column(r))
    );
BEGIN
    IF v_name IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is text, and is named like %s.%I, so it may hold either that or the key',
                graphprune._spell(r), g.table_oid::regclass, v_name),
            HINT = format('say which: --uses %s, or --uses %s',
                graphprune._shell_word(format('%s=%I', graphprune._spell(r), v_name)),
                graphprune._shell_word(format('%s=%I', graphprune._spell(r), (g.key).columns[1])));
    ELSIF r.form = 'key' AND (r.host_table, graphprune._term_columns(r)) = (g.table_oid, r.targets) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is the key itself', graphprune._spell(r)),
            HINT = 'name a column that holds keys of other rows';
    ELSIF r.role = 'owned' AND r.form <> 'key' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has neither a foreign key nor one key of the right type, so its rows cannot be owned',
                graphprune._spell(r)),
            HINT = 'give --uses instead';
    ELSIF r.role = 'owned' AND r.path IS NOT NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the condition of %s is an expression, so its rows cannot be owned', graphprune._spell(r)),
            HINT = 'an owned reference takes only a condition of the form COLUMN = CONSTANT';
    ELSIF r.form IN ('json', 'expression') AND graphprune._finds_only_objects(g, r) THEN
        -- A path that stops one level short of the keys would keep nothing.
        RAISE invalid_parameter_value USING
            MESSAGE = format('%L finds objects in %s, and no keys',
                coalesce(graphprune._json_path_of(r), (graphprune._terms_as_typed(r)).terms), graphprune._spell(r)),
            HINT = format('go on to the field that holds the key, as in %s.id',
                coalesce(graphprune._json_path_of(r), 'TABLE.(TERM):$[*]'));
    END IF;
END
$$;

-- A reference that was given to --source, for a described graph.
CREATE OR REPLACE FUNCTION graphprune._read_source(g graphprune._attached, p_text text)
RETURNS graphprune._ref
LANGUAGE plpgsql
AS $$
DECLARE
    c_example CONSTANT text := 'chunk_ids=chunks.id, (workspace, chunk_ids)=chunks.(workspace, id) or '
        '"taggable_id=posts.id WHERE taggable_type = ''Post''"';
    v_typed record := graphprune._cut_into_parts(p_text, c_example);
    v_own name[] := CASE WHEN v_typed.left_names IS NOT NULL
        THEN graphprune._parts(v_typed.left_names, 1, 'COLUMN', c_example) END;
    v_names name[];
    v_table oid;
    r graphprune._ref;
BEGIN
    IF v_typed.right_names IS NULL OR v_typed.path IS NOT NULL
        OR cardinality(v_own) > 1 OR num_nonnulls(v_own, v_typed.left_items) > 1
    THEN
        RAISE invalid_name USING
            MESSAGE = format('%L is not written as COLUMN=TABLE.COLUMN', p_text),
            HINT = format('write a source as in %s', c_example);
    END IF;
    v_names := graphprune._qualified_side(g, v_typed.right_names, v_typed.right_items);
    v_table := graphprune._named_table(v_names[:2], NULL);
    r := graphprune._reference_of_terms(
        g, 'source', v_table, coalesce(v_typed.left_items, ARRAY[quote_ident(v_own[1]) COLLATE "default"]),
        graphprune._columns_typed(
            v_table, coalesce(v_typed.right_items, ARRAY[quote_ident(v_names[3]) COLLATE "default"])),
        NULL, v_typed.condition);

    IF r.form = 'key' AND EXISTS (
        SELECT FROM pg_constraint, graphprune._column_numbers(g.table_oid, graphprune._term_columns(r)) attnums
        WHERE (conrelid, confrelid) = (g.table_oid, v_table) AND conkey <@ attnums AND conkey @> attnums
    ) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s.%s has a foreign key to %s, so it never names a source that is gone',
                g.table_oid::regclass, (graphprune._terms_as_typed(r)).terms, v_table::regclass),
            HINT = 'give that key ON DELETE CASCADE instead';
    END IF;
    RETURN r;
END
$$;
