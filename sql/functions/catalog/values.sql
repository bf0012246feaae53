-- Keys travel through the queue as text. These read a text that came from there, from a user or from JSON. What
-- cannot be a key gives NULL and no error, so that it names nothing and fails no write.

CREATE OR REPLACE FUNCTION graphprune._as_integer(p_text text)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN length(p_text) BETWEEN 1 AND 18 AND ltrim(p_text, '0123456789') = '' THEN p_text::bigint
        WHEN p_text COLLATE "C" !~ E'^\\s*[-+]?[0-9]{1,40}(\\.[0-9]{0,40})?([eE][-+]?[0-9]{1,2})?\\s*$' THEN NULL
        WHEN p_text::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 AND p_text::numeric % 1 = 0
            THEN p_text::numeric::bigint
    END
$$;

CREATE OR REPLACE FUNCTION graphprune._as_uuid(p_text text)
RETURNS uuid
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN length(translate(p_text, '{-} ', '')) = 32 AND ltrim(p_text, '0123456789abcdefABCDEF{-} ') = ''
        THEN translate(p_text, '{-} ', '')::uuid END
$$;

CREATE OR REPLACE FUNCTION graphprune._as_bytea(p_text text)
RETURNS bytea
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN p_text COLLATE "C" ~ E'^\\\\x[0-9a-fA-F]*$' AND length(p_text) % 2 = 0 THEN p_text::bytea END
$$;

-- json may hold the escape \u0000, which jsonb refuses, so it becomes a space. Escaped backslashes are spelled
-- another way first, or the text after one of them could be taken for that escape.
CREATE OR REPLACE FUNCTION graphprune._as_jsonb(p_json json)
RETURNS jsonb
LANGUAGE sql IMMUTABLE
AS $$
    SELECT replace(replace(p_json::text, E'\\\\', E'\\u005c'), E'\\u0000', E'\\u0020')::jsonb
$$;

-- The values of several columns travel as PostgreSQL prints a row: (7,"a b"). This gives the p_count values of such
-- a text, or NULL if it is no such row. The value of a single column travels as it is.
CREATE OR REPLACE FUNCTION graphprune._split_value(p_text text, p_count integer)
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT
AS $$
DECLARE
    c_field CONSTANT text := E'("(?:[^"\\\\]|""|\\\\.)*"|[^,"]+)';
    v_text text COLLATE "C" := p_text;
    v_parts text[];
BEGIN
    IF p_count = 1 THEN
        RETURN ARRAY[p_text];
    ELSIF v_text NOT LIKE '(%)' THEN
        RETURN NULL;
    ELSIF strpos(v_text, '"') = 0 THEN
        v_parts := string_to_array(substr(v_text, 2, length(v_text) - 2), ',');
    ELSE
        v_parts := ARRAY(
            SELECT CASE WHEN starts_with(field, '"')
                THEN regexp_replace(substr(field, 2, length(field) - 2), E'["\\\\](.)', E'\\1', 'g') ELSE field END
            FROM unnest(
                regexp_match(v_text, E'^\\(' || repeat(c_field || ',', p_count - 1) || c_field || E'\\)$')) field
        );
    END IF;
    RETURN CASE WHEN cardinality(v_parts) = p_count THEN v_parts END;
END
$$;

-- The reverse of _split_value, for a number of values that is known only at run time. NULL if any of them is.
CREATE OR REPLACE FUNCTION graphprune._join_value(p_parts text[])
RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT
AS $$
BEGIN
    IF array_position(p_parts, NULL) > 0 THEN
        RETURN NULL;
    ELSIF cardinality(p_parts) = 1 THEN
        RETURN p_parts[1];
    END IF;
    -- A row of one field quotes it as any row would.
    RETURN (
        SELECT '(' || string_agg(substr(field, 2, length(field) - 2), ',') || ')'
        FROM unnest(p_parts) part, CAST(ROW(part) AS text) field
    );
END
$$;

-- A number that is the same for texts which differ only in case and spaces, as equal values of citext and char(n)
-- may. Different values can share one, so it may only ever narrow a search or make a collector wait.
CREATE OR REPLACE FUNCTION graphprune._digest(p_text text)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT hashtextextended(lower(replace(p_text COLLATE "default", ' ', '')), 0)
$$;

-- A text as a value of p_value's type, which may be any. It is NULL if that type cannot hold it, as after a migration.
-- PostgreSQL's error would fail a write, or quote a saved value in the record of a run.
CREATE OR REPLACE FUNCTION graphprune._saved_value(p_text text, p_value anyelement)
RETURNS anyelement
LANGUAGE plpgsql STABLE
AS $$
-- The assignment reads the text as any type would. @plpgsql_check_options: anyelementtype = text
BEGIN
    p_value := p_text;
    RETURN p_value;
EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
    RETURN NULL;
END
$$;
