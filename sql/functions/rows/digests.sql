-- Digests. A digest stands for a graph and a value by which one of its entities is named. Holds go by it, and so does
-- the index of saved rows. Equal values have equal digests. Different ones may share one, so a digest may only ever
-- narrow a search or make a batch wait.

-- The SQL for the digest of a value of a handle, given the SQL for its text. It gives NULL where that does.
CREATE OR REPLACE FUNCTION graphprune._digest_of_value_sql(
    g graphprune._attached, p_graph_sql text, h graphprune._handle, p_value_sql text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_hash CONSTANT text := 'hash_array_extended(ARRAY[graphprune._saved_value(%s, NULL::%s)%s], 0)';
    v_text text := p_value_sql;
    c record;
BEGIN
    IF h.compared_by = 'type' THEN
        -- Two texts of a date or a number may be equal, so each part is hashed as its own type and collation do it.
        v_text := format('left(%s, 0)', p_value_sql);
        FOR c IN SELECT * FROM graphprune._typed_columns(g.table_oid, h.columns) LOOP
            BEGIN
                EXECUTE 'SELECT ' || format(c_hash, 'NULL', c.type_name, c.collated);
                v_text := v_text || ' || '
                    || format(c_hash, graphprune._part_sql(p_value_sql, h.columns, c.place), c.type_name, c.collated);
            EXCEPTION WHEN undefined_function THEN
                -- All values of a type that has no such hash share one.
                v_text := v_text || ' || 0';
            END;
        END LOOP;
    ELSIF cardinality(h.columns) > 1 THEN
        v_text := format('array_to_string(graphprune._split_value(%s, %s), '''')', p_value_sql, cardinality(h.columns));
    END IF;
    RETURN format('graphprune._digest(%s::text || (%s))', p_graph_sql, v_text);
END
$$;

-- An array of the digests of the entity p_alias in these handles. It has NULL where the entity has no such name.
CREATE OR REPLACE FUNCTION graphprune._digests_of_row_sql(
    g graphprune._attached, p_graph_sql text, p_handles graphprune._handle[], p_alias text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    h graphprune._handle;
    v_digests text[];
BEGIN
    FOREACH h IN ARRAY p_handles LOOP
        v_digests := v_digests || graphprune._digest_of_value_sql(g, p_graph_sql, h,
            CASE p_alias WHEN 'e' THEN h.text_sql ELSE graphprune._text_sql(g.table_oid, p_alias, h.columns) END);
    END LOOP;
    RETURN 'ARRAY[' || array_to_string(v_digests, ', ') || ']';
END
$$;

-- The places of the saved entities that have one of these digests, and that no new row has replaced.
CREATE OR REPLACE FUNCTION graphprune._saved_with_digests(p_digests bigint[])
RETURNS tid[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = on
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
    -- IS TRUE keeps the planner from reading the index of all saved entities.
    RETURN ARRAY(
        SELECT s.ctid FROM graphprune_private._saved_rows s
        WHERE s.digests && p_digests AND (s.part = 'entity' AND s.reason <> 'replaced') IS TRUE
    );
END
$$;

-- The digests of these values of a handle.
CREATE OR REPLACE FUNCTION graphprune._digests_of_values(g graphprune._attached, h graphprune._handle, p_values text[])
RETURNS bigint[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_digests bigint[];
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT %s FROM unnest($1) value)', graphprune._digest_of_value_sql(g, '$2', h, 'value'))
    INTO v_digests
    USING p_values, g.id;
    RETURN v_digests;
END
$$;

-- Whether a handle is the key, and its text is enough to find a saved row. Any other is found by its digest.
CREATE OR REPLACE FUNCTION graphprune._is_text_key(g graphprune._attached, h graphprune._handle)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT h.columns = (g.key).columns AND h.compared_by = 'text'
$$;
