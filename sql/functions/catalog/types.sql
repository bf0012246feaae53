-- Questions to the catalog about types, operators and collations, and how to write each of them in SQL. What is
-- written is qualified, so that it means the same on any search path.

-- The type beneath any domains. A varchar counts as text, since it is compared as text.
CREATE OR REPLACE FUNCTION graphprune._base_type(p_type oid)
RETURNS oid
LANGUAGE plpgsql STABLE STRICT
AS $$
BEGIN
    RETURN coalesce(
        graphprune._base_type((SELECT typbasetype FROM pg_type WHERE oid = p_type AND typtype = 'd')),
        CASE p_type WHEN 'varchar'::regtype::oid THEN 'text'::regtype::oid ELSE p_type END);
END
$$;

-- A type's name for a cast. It says "of any length", because a cast to plain `character` would cut a value to one.
CREATE OR REPLACE FUNCTION graphprune._type_name(p_type oid)
RETURNS text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT format_type(p_type, -1)
$$;

-- A type's class: integer, uuid, text, bytea or json, or one of those followed by [] for an array. It is NULL for a
-- type that cannot hold a key. Types of one class can be compared with each other.
CREATE OR REPLACE FUNCTION graphprune._type_class(p_type oid)
RETURNS text
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    t pg_type := (SELECT base FROM pg_type base WHERE oid = (SELECT graphprune._base_type(p_type)));
BEGIN
    RETURN CASE
        WHEN t.oid::regtype IN ('smallint', 'integer', 'bigint') THEN 'integer'
        WHEN t.oid::regtype IN ('json', 'jsonb') THEN 'json'
        WHEN t.oid::regtype = 'uuid'::regtype THEN 'uuid'
        WHEN t.oid::regtype = 'bytea'::regtype THEN 'bytea'
        WHEN t.typcategory = 'S' THEN 'text'
        WHEN t.typcategory = 'A' THEN graphprune._type_class(t.typelem) || '[]'
    END;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._class_of(p_table oid, p_column name)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT graphprune._type_class(atttypid) FROM graphprune._column(p_table, p_column));
END
$$;

-- Whether every connection reads a constant of this type alike. It does not for a date, for example.
CREATE OR REPLACE FUNCTION graphprune._takes_a_constant(p_type oid)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (graphprune._type_class(oid) IN ('integer', 'uuid', 'text')) IS TRUE OR typcategory IN ('B', 'E')
    FROM pg_type
    WHERE oid = p_type
$$;

-- The operator = between two base types. It is looked for in the first type's schema, since that of an extension
-- such as citext need not be on any search path.
CREATE OR REPLACE FUNCTION graphprune._equality(p_left oid, p_right oid)
RETURNS oid
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT oid
        FROM pg_operator
        WHERE oprname = '=' AND oprleft = p_left AND oprright = p_right
          AND oprnamespace = (SELECT typnamespace FROM pg_type WHERE oid = p_left)
    );
END
$$;

-- An operator as it is written in SQL. With NULL it is the built-in =, which serves enums and arrays of any type.
CREATE OR REPLACE FUNCTION graphprune._operator_name(p_operator oid)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce(
        (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_operator WHERE oid = p_operator),
        'OPERATOR(pg_catalog.=)');
END
$$;

-- The COLLATE clause for a collation, or NULL for a type that has none.
CREATE OR REPLACE FUNCTION graphprune._collate(p_collation oid)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = p_collation
$$;

-- All that generated SQL needs to know of some columns, in their order. One that is missing passes for text, so that
-- the SQL fails for its name.
--
--   type, type_name   its base type
--   key_type          what a text is cast to, to be compared with it. Integers of any width can be compared as they
--                     are, and a cast to a narrower one could fail
--   equals            its operator =, as it is written
--   collated          its COLLATE clause, if it has a collation
CREATE OR REPLACE FUNCTION graphprune._typed_columns(p_table oid, p_columns name[])
RETURNS TABLE (
    place bigint, name name, type oid, class text, type_name text, key_type text, equals text, collation_oid oid,
    collated text
)
LANGUAGE sql STABLE
AS $$
    SELECT
        c.place, c.name, base, graphprune._type_class(a.atttypid), graphprune._type_name(base),
        CASE graphprune._type_class(base) WHEN 'integer' THEN 'bigint' ELSE graphprune._type_name(base) END,
        graphprune._operator_name(graphprune._equality(base, base)), a.attcollation, graphprune._collate(a.attcollation)
    FROM unnest(p_columns) WITH ORDINALITY c (name, place)
    LEFT JOIN graphprune._column(p_table, c.name) a ON true,
        graphprune._base_type(coalesce(a.atttypid, 'text'::regtype)) base
$$;

-- SQL that PostgreSQL has printed under standard_conforming_strings, with its strings spelled so that they mean the
-- same in a session that has turned that off.
CREATE OR REPLACE FUNCTION graphprune._portable_sql(p_sql text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT string_agg(
        CASE WHEN starts_with(piece[1], '''') AND strpos(piece[1], E'\\') > 0
            THEN 'E' || replace(piece[1], E'\\', E'\\\\') ELSE piece[1] END, '')
    FROM regexp_matches(p_sql, $re$(?:'[^']*')+|"[^"]*"|[^'"]+$re$, 'g') piece
$$;
