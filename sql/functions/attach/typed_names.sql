-- Reading the names that an operator typed. A bad one is refused with what may have been meant.

-- The parts of a name that is spelled as in SQL. It must have p_least of them, or one more for the schema.
-- p_form and p_example are for the error.
CREATE OR REPLACE FUNCTION graphprune._parts(p_text text, p_least integer, p_form text, p_example text)
RETURNS name[]
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_parts name[];
BEGIN
    BEGIN
        v_parts := parse_ident(p_text)::name[];
    EXCEPTION WHEN invalid_parameter_value THEN
        v_parts := NULL;
    END;
    IF (cardinality(v_parts) - p_least IN (0, 1)) IS NOT TRUE THEN
        RAISE invalid_name USING
            MESSAGE = format('%s is not written as %s', quote_nullable(p_text), p_form),
            HINT = format('write it as in %s. Names are spelled as in SQL, in double quotes if they have capitals or '
                'odd characters', p_example);
    END IF;
    RETURN v_parts;
END
$$;

-- The table whose name has these parts. One that is given no schema is looked for in those of p_path.
CREATE OR REPLACE FUNCTION graphprune._named_table(p_parts name[], p_path name[])
RETURNS oid
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_name name := p_parts[cardinality(p_parts)];
    v_schemas name[] := CASE cardinality(p_parts) WHEN 2 THEN p_parts[:1] ELSE p_path END;
    v_table oid := (SELECT t FROM unnest(v_schemas) s, graphprune._table(s, v_name) t WHERE t IS NOT NULL LIMIT 1);
BEGIN
    IF v_table IS NULL THEN
        RAISE undefined_table USING
            MESSAGE = format('table %s does not exist',
                (SELECT string_agg(quote_ident(part), '.') FROM unnest(p_parts) part)),
            HINT = coalesce((
                SELECT format('did you mean %s? Names are spelled as in SQL',
                    graphprune._shell_word(oid::regclass::text))
                FROM pg_class
                WHERE lower(relname::text COLLATE "default") = lower(v_name::text COLLATE "default")
                  AND relkind IN ('r', 'p')
                ORDER BY relnamespace::regnamespace::name = ANY (v_schemas) DESC
                LIMIT 1
            ), 'check its name, and give its schema as in SCHEMA.TABLE');
    END IF;
    RETURN v_table;
END
$$;

-- The names of a table's columns, each of which is written as COLUMN. With none, this is NULL.
CREATE OR REPLACE FUNCTION graphprune._columns_typed(p_table oid, p_texts text[])
RETURNS name[]
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    v_text text;
    v_parts name[];
    v_columns name[];
BEGIN
    FOREACH v_text IN ARRAY p_texts LOOP
        v_parts := graphprune._parts(v_text, 1, 'COLUMN', 'md5');
        IF cardinality(v_parts) > 1 THEN
            RAISE invalid_name USING
                MESSAGE = format('%L is not written as COLUMN', v_text),
                HINT = format('give only the name of a column of %s, as in %I', p_table::regclass, v_parts[2]);
        ELSIF NOT EXISTS (SELECT FROM graphprune._column(p_table, v_parts[1])) THEN
            RAISE undefined_column USING
                MESSAGE = format('%s has no column %I', p_table::regclass, v_parts[1]),
                HINT = (
                    SELECT coalesce(
                        'did you mean ' || min(quote_ident(attname)) FILTER (WHERE lower(attname) = lower(v_parts[1]))
                            || '? Names are spelled as in SQL',
                        'its columns are ' || string_agg(quote_ident(attname), ', '),
                        'check its name')
                    FROM graphprune._columns_of(p_table)
                );
        END IF;
        v_columns := v_columns || v_parts;
    END LOOP;
    RETURN v_columns;
END
$$;
