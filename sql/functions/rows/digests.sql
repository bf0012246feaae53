-- Digests. A digest stands for a graph and a value by which one of its entities is named. Holds go by it, and so does
-- the index of saved rows. Equal values have equal digests. Different ones may share one, so a digest may only ever
-- narrow a search or make a batch wait.

-- The SQL for the digest of a value in these columns of the entities. p_parts_sql has the text of each column's part.
CREATE OR REPLACE FUNCTION graphprune._digest_sql(
    g graphprune._attached, p_graph_sql text, h graphprune._handle, p_parts_sql text[]
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF h.compared_by = 'type' THEN
        p_parts_sql := ARRAY(
            SELECT graphprune._hash_sql(a, part.sql)
            FROM unnest(h.columns, p_parts_sql) part (name, sql), graphprune._column(g.table_oid, part.name) a);
    END IF;
    RETURN format('graphprune._digest(concat(%s, %s))', p_graph_sql, array_to_string(p_parts_sql, ', '));
END
$$;

-- The same for the one text that such a value is queued as.
CREATE OR REPLACE FUNCTION graphprune._digest_of_value_sql(
    g graphprune._attached, p_graph_sql text, h graphprune._handle, p_value_sql text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_parts text := format('graphprune._split_value(%s, %s)', p_value_sql, cardinality(h.columns));
BEGIN
    RETURN graphprune._digest_sql(g, p_graph_sql, h, CASE
        WHEN cardinality(h.columns) = 1 THEN ARRAY[p_value_sql]
        WHEN h.compared_by <> 'type' THEN ARRAY[format('array_to_string(%s, '''')', v_parts)]
        ELSE ARRAY(SELECT format('(%s)[%s]', v_parts, place) FROM generate_subscripts(h.columns, 1) place)
    END);
END
$$;

-- An array of the digests of the entity p_alias in these handles. It has NULL where the entity has no such name.
CREATE OR REPLACE FUNCTION graphprune._digests_of_row_sql(
    g graphprune._attached, p_graph_sql text, p_handles graphprune._handle[], p_alias text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT 'ARRAY[' || string_agg(
            format('CASE WHEN num_nulls(%s) = 0 THEN %s END',
                array_to_string(parts, ', '), graphprune._digest_sql(g, p_graph_sql, h, parts)),
            ', ' ORDER BY h.columns) || ']'
        FROM unnest(p_handles) h, LATERAL (
            SELECT ARRAY(SELECT graphprune._parts_sql(g.table_oid, p_alias, ARRAY[c]) FROM unnest(h.columns) c)
        ) of_columns (parts)
    );
END
$$;

-- A hash of a text as the column's own type and collation make it, since two texts of a date or a number may be equal.
-- All values of a type that has no such hash share one.
CREATE OR REPLACE FUNCTION graphprune._hash_sql(a pg_catalog.pg_attribute, p_text_sql text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_hash CONSTANT text := 'hash_array_extended(ARRAY[graphprune._saved_value(%s, NULL::%s)%s], 0)';
    v_type text := graphprune._type_name(graphprune._base_type(a.atttypid));
BEGIN
    EXECUTE 'SELECT ' || format(c_hash, 'NULL', v_type, graphprune._collate(a.attcollation));
    RETURN format(c_hash, p_text_sql, v_type, graphprune._collate(a.attcollation));
EXCEPTION WHEN undefined_function THEN
    RETURN '0';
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

-- The handles, besides the key, that references with triggers name entities by. A foreign key that has just been added
-- has none, and must not make the entities' own triggers out of date.
CREATE OR REPLACE FUNCTION graphprune._watched_handles(g graphprune._attached)
RETURNS graphprune._handle[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(
        SELECT graphprune._handle_of(g, targets)
        FROM (SELECT DISTINCT r.targets FROM graphprune._holders(g) r WHERE r.watched) each_once
        WHERE targets <> (g.key).columns
        ORDER BY targets
    )
$$;
