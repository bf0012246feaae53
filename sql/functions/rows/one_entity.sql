-- Questions about a single entity, which has the key p_key.

-- Its value in a handle's columns, as the queue would spell it.
CREATE OR REPLACE FUNCTION graphprune._value_of(g graphprune._attached, h graphprune._handle, p_key text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_value text;
BEGIN
    EXECUTE format('SELECT %s FROM %s WHERE %s', h.text_sql, graphprune._entities_sql(g), g.among_sql)
    INTO v_value
    USING ARRAY[p_key];
    RETURN v_value;
END
$$;

-- Whether a walk in the order of the key, from p_first or with NULL from the start, comes to it.
CREATE OR REPLACE FUNCTION graphprune._is_from_key(g graphprune._attached, p_first text, p_key text)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_is_ahead boolean;
BEGIN
    EXECUTE format('SELECT %s FROM (SELECT $2) v (value), %s WHERE %s',
        graphprune._from_key_sql(g), graphprune._entities_sql(g), (g.key).named_sql)
    INTO v_is_ahead
    USING graphprune._parts_of_key(g, p_first), p_key;
    RETURN v_is_ahead;
END
$$;
