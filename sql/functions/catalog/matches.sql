CREATE OR REPLACE FUNCTION graphprune.matches(value text, pattern text)
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN ARRAY(SELECT matched[1] FROM regexp_matches(value, pattern, 'g') matched);
END
$$;

COMMENT ON FUNCTION graphprune.matches IS
    'Every match of a regular expression in a text, or its first group if it has one. It is meant for references.';
