-- Pieces of SQL that turn an entity's columns into a text, and find the entity again by that text.
--
-- A handle is a list of columns by which an entity can be named: its key, or other unique columns that a reference
-- points at. In all generated SQL, e is an entity and u is a row of the other table. Names and constants enter only
-- through %I and %L, and operators and types are qualified, so no name or search path can change what it means.

CREATE OR REPLACE FUNCTION graphprune._handle_on(p_table oid, p_columns name[])
RETURNS graphprune._handle
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    h graphprune._handle;
    a pg_attribute;
    v_column name;
    v_class text;
BEGIN
    h.columns := p_columns;
    h.compared_by := 'text';
    FOREACH v_column IN ARRAY p_columns LOOP
        SELECT * INTO a FROM graphprune._column(p_table, v_column);
        v_class := graphprune._type_class(a.atttypid);
        v_class := CASE WHEN v_class IN ('integer', 'uuid', 'text', 'bytea') THEN v_class END;
        h.classes := array_append(h.classes, v_class);

        IF v_class IS NULL OR v_class = 'text'
            AND NOT (SELECT collisdeterministic FROM pg_collation WHERE oid = a.attcollation)
        THEN
            h.compared_by := 'type';
        ELSIF v_class = 'text' AND graphprune._base_type(a.atttypid) <> 'text'::regtype AND h.compared_by = 'text' THEN
            h.compared_by := 'digest';
        END IF;
    END LOOP;

    h.parts_sql := graphprune._parts_sql(p_table, 'e', p_columns);
    h.text_sql := graphprune._text_sql(p_table, 'e', p_columns);
    h.named_sql := graphprune._same_value_sql(p_table, p_columns, 'e.%1$I', 'v.value');
    RETURN h;
END
$$;

-- The graph's handle on these columns, or with NULL its key.
CREATE OR REPLACE FUNCTION graphprune._handle_of(g graphprune._attached, p_columns name[])
RETURNS graphprune._handle
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF p_columns IS NULL OR p_columns = (g.key).columns THEN
        RETURN g.key;
    END IF;
    RETURN graphprune._handle_on(g.table_oid, p_columns);
END
$$;

-- A value of this class as text. A plain cast of bytea would follow the connection's bytea_output.
CREATE OR REPLACE FUNCTION graphprune._as_text_sql(p_class text, p_sql text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE p_class
        WHEN 'bytea' THEN $sql$(E'\\x' || encode($sql$ || p_sql || ', ''hex''))'
        ELSE p_sql || '::text'
    END
$$;

-- These columns of the row p_alias, each as text, separated by commas.
CREATE OR REPLACE FUNCTION graphprune._parts_sql(p_table oid, p_alias text, p_columns name[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT string_agg(graphprune._as_text_sql(graphprune._class_of(p_table, c), format('%s.%I', p_alias, c)), ', ')
        FROM unnest(p_columns) c
    );
END
$$;

-- So many texts, separated by commas, as one. It is NULL if any of them is, since a foreign key then names nothing.
CREATE OR REPLACE FUNCTION graphprune._one_text_sql(p_count integer, p_parts_sql text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(
        CASE p_count WHEN 1 THEN '%s' ELSE 'CASE WHEN num_nulls(%1$s) = 0 THEN ROW(%1$s)::text END' END, p_parts_sql)
$$;

-- These columns of the row p_alias as one text.
CREATE OR REPLACE FUNCTION graphprune._text_sql(p_table oid, p_alias text, p_columns name[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._one_text_sql(cardinality(p_columns), graphprune._parts_sql(p_table, p_alias, p_columns))
$$;

-- The text p_sql, read as a value of a base type. For the classes that keys have, a bad text gives NULL.
CREATE OR REPLACE FUNCTION graphprune._read_sql(p_type oid, p_sql text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE graphprune._type_class(p_type)
        WHEN 'integer' THEN format('graphprune._as_integer(%s)', p_sql)
        WHEN 'uuid' THEN format('graphprune._as_uuid(%s)', p_sql)
        WHEN 'bytea' THEN format('graphprune._as_bytea(%s)', p_sql)
        ELSE format('(%s)::%s', p_sql, graphprune._type_name(p_type))
    END
$$;

-- The condition that some columns have the value in the text p_value_sql, as those columns' own types compare.
-- p_side is a format for each column's side of that, in which %1$I is the column's name.
CREATE OR REPLACE FUNCTION graphprune._same_value_sql(p_table oid, p_columns name[], p_side text, p_value_sql text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT string_agg(
            format('(%s)::%s %s %s%s',
                format(p_side, c.name),
                graphprune._type_name(base),
                graphprune._operator_name(graphprune._equality(base, base)),
                graphprune._read_sql(base, CASE cardinality(p_columns) WHEN 1 THEN p_value_sql
                    ELSE format('(graphprune._split_value(%s, %s))[%s]',
                        p_value_sql, cardinality(p_columns), c.place) END),
                graphprune._collate(a.attcollation)),
            ' AND ')
        FROM unnest(p_columns) WITH ORDINALITY c (name, place)
        LEFT JOIN LATERAL graphprune._column(p_table, c.name) a ON true,
            graphprune._base_type(coalesce(a.atttypid, 'text'::regtype)) base
    );
END
$$;

-- The attached table, as the FROM item e.
CREATE OR REPLACE FUNCTION graphprune._entities_sql(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'ONLY ' || quote_ident(g.schema_name) || '.' || quote_ident(g.table_name) || ' e'
$$;

-- The condition that e has one of the keys in the text array $1, written so that it costs one probe for each.
CREATE OR REPLACE FUNCTION graphprune._keys_among_sql(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_type oid := (SELECT graphprune._base_type(atttypid) FROM graphprune._column(g.table_oid, (g.key).columns[1]));
BEGIN
    IF cardinality((g.key).columns) > 1 THEN
        RETURN format('e.ctid = ANY (ARRAY(SELECT (SELECT e.ctid FROM %s WHERE %s LIMIT 1) FROM unnest($1) v (value)))',
            graphprune._entities_sql(g), (g.key).named_sql);
    END IF;
    RETURN format('e.%I %s ANY ($1::%s[])',
        (g.key).columns[1], graphprune._operator_name(graphprune._equality(v_type, v_type)),
        graphprune._key_type(g.table_oid, (g.key).columns[1]));
END
$$;

-- The type that a text is read as, to be compared with a column of a key. Integers of any width can be compared as
-- they are, and a cast to a narrower one could fail.
CREATE OR REPLACE FUNCTION graphprune._key_type(p_table oid, p_column name)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE graphprune._type_class(base) WHEN 'integer' THEN 'bigint' ELSE graphprune._type_name(base) END
    FROM graphprune._column(p_table, p_column) a, graphprune._base_type(a.atttypid) base
$$;

-- A value that a user typed, as the handle's columns would print it. NULL if they could not hold it.
CREATE OR REPLACE FUNCTION graphprune._normal_value(h graphprune._handle, p_value text)
RETURNS text
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_parts text[] := graphprune._split_value(p_value, cardinality(h.columns));
BEGIN
    FOR i IN 1 .. coalesce(cardinality(v_parts), 0) LOOP
        v_parts[i] := CASE h.classes[i]
            WHEN 'integer' THEN graphprune._as_integer(v_parts[i])::text
            WHEN 'uuid' THEN graphprune._as_uuid(v_parts[i])::text
            WHEN 'bytea' THEN E'\\x' || encode(graphprune._as_bytea(v_parts[i]), 'hex')
            ELSE v_parts[i]
        END;
    END LOOP;
    RETURN graphprune._join_value(v_parts);
END
$$;
