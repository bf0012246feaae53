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
BEGIN
    h.columns := p_columns;
    SELECT array_agg(key_class), CASE
        WHEN bool_or(key_class IS NULL OR key_class = 'text'
            AND NOT (SELECT collisdeterministic FROM pg_collation WHERE oid = collation_oid)) THEN 'type'
        WHEN bool_or(key_class = 'text' AND type <> 'text'::regtype) THEN 'digest'
        ELSE 'text'
    END
    INTO h.classes, h.compared_by
    FROM graphprune._typed_columns(p_table, p_columns), substring(class FROM '^(integer|uuid|text|bytea)$') key_class;
    h.text_sql := graphprune._text_sql(p_table, 'e', p_columns);
    h.named_sql := graphprune._same_value_sql(p_table, p_columns, 'e.%1$I', 'v.value');
    RETURN h;
END
$$;

-- The graph's handle on these columns, or with NULL its key.
CREATE OR REPLACE FUNCTION graphprune._handle_of(g graphprune._attached, p_columns name[])
RETURNS graphprune._handle
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN p_columns <> (g.key).columns THEN graphprune._handle_on(g.table_oid, p_columns) ELSE g.key END
$$;

-- The handles, besides the key, by which references name entities. Triggers go by those of the watched references
-- alone. Otherwise a foreign key that has just been added would make the entities' own triggers out of date.
CREATE OR REPLACE FUNCTION graphprune._handles(g graphprune._attached, p_only_watched boolean)
RETURNS graphprune._handle[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT graphprune._handle_on(g.table_oid, targets)
        FROM graphprune._holders(g)
        WHERE targets <> (g.key).columns AND (watched OR NOT p_only_watched)
        GROUP BY targets
        ORDER BY targets
    )
$$;

-- Some values as one text, given the SQL and the class of each. It is NULL if any of them is, since a foreign key then
-- names nothing. A plain cast of bytea would follow the connection's bytea_output.
CREATE OR REPLACE FUNCTION graphprune._one_text_sql(p_values_sql text[], p_classes text[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(
        CASE count(*) WHEN 1 THEN '%s' ELSE 'CASE WHEN num_nulls(%1$s) = 0 THEN ROW(%1$s)::text END' END,
        string_agg(
            format(CASE class WHEN 'bytea' THEN $sql$(E'\\x' || encode(%s, 'hex'))$sql$ ELSE '%s::text' END, value),
            ', '))
    FROM unnest(p_values_sql, p_classes) parts (value, class)
$$;

-- These columns of the row p_alias as one text.
CREATE OR REPLACE FUNCTION graphprune._text_sql(p_table oid, p_alias text, p_columns name[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT graphprune._one_text_sql(array_agg(format('%s.%I', p_alias, name)), array_agg(class))
        FROM graphprune._typed_columns(p_table, p_columns)
    );
END
$$;

-- The reverse: the part of such a text that stands for the column at p_place.
CREATE OR REPLACE FUNCTION graphprune._part_sql(p_value_sql text, p_columns name[], p_place bigint)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(CASE cardinality(p_columns) WHEN 1 THEN '%s' ELSE '(graphprune._split_value(%s, %s))[%s]' END,
        p_value_sql, cardinality(p_columns), p_place)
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
            format('(%s)::%s %s %s%s', format(p_side, name), type_name, equals,
                graphprune._read_sql(type, graphprune._part_sql(p_value_sql, p_columns, place)), collated),
            ' AND ')
        FROM graphprune._typed_columns(p_table, p_columns)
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
