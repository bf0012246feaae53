-- Reading a described graph's entities. Each function runs one statement.

-- Whether one index probe settles a reference for an entity, and a trigger reports when that changes.
CREATE OR REPLACE FUNCTION graphprune._is_probed(r graphprune._ref)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT r.indexed AND r.watched
$$;

-- The entities that p_values name and that no probed reference keeps, each with the place of its value. The values
-- are keys or, with p_targets, values of those columns. What else may keep them is for orphans/kept.sql to find.
CREATE OR REPLACE FUNCTION graphprune._unused(g graphprune._attached, p_values text[], p_targets name[] DEFAULT NULL)
RETURNS TABLE (place bigint, key text, bank text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_one_by_one CONSTANT text := $sql$
        SELECT v.place, found.key COLLATE "default", found.bank COLLATE "default"
        FROM unnest($1) WITH ORDINALITY v (value, place),
            LATERAL (SELECT %s, %s FROM %s WHERE %s AND %s LIMIT 1) found (key, bank)
        $sql$;
    -- Many integers are looked up in a single scan and in order, which takes a third less time than one by one.
    -- width_bucket finds an entity's place among them by binary search.
    c_in_order CONSTANT text := $sql$
        SELECT v.places[width_bucket(found.id, v.ids)], found.key COLLATE "default", found.bank COLLATE "default"
        FROM (
            SELECT array_agg(id) AS ids, array_agg(place) AS places
            FROM (
                SELECT graphprune._as_integer(value) AS id, place
                FROM unnest($1) WITH ORDINALITY named (value, place)
                ORDER BY id
                OFFSET 0
            ) sorted
            WHERE id IS NOT NULL
        ) v, LATERAL (
            SELECT %s, %s, e.%4$I::bigint FROM %3$s WHERE e.%4$I OPERATOR(pg_catalog.=) ANY (v.ids) AND %5$s OFFSET 0
        ) found (key, bank, id)
        $sql$;
    -- Its plan takes 0.2 ms longer to make, which so many values repay.
    c_many CONSTANT integer := 200;
    h graphprune._handle := graphprune._handle_of(g, p_targets);
    v_in_order boolean := h.classes = '{integer}' AND cardinality(p_values) >= c_many;
    v_is_unused text := 'true';
    v_has_sources boolean;
    ref graphprune._ref;
BEGIN
    IF (p_values <> '{}') IS NOT TRUE THEN
        RETURN;
    ELSIF graphprune._is_on_shards(g) THEN
        RETURN QUERY SELECT * FROM graphprune._unused_on_shards(g, p_values);
        RETURN;
    END IF;

    FOREACH ref IN ARRAY g.refs LOOP
        v_has_sources := v_has_sources OR ref.role = 'source';
        IF graphprune._keeps(g, ref) AND graphprune._is_probed(ref) THEN
            v_is_unused := v_is_unused
                || format(' AND (SELECT true FROM %s WHERE %s LIMIT 1) IS NULL', graphprune._users_sql(g, ref),
                    ref.probe);
        END IF;
    END LOOP;
    IF v_has_sources THEN
        v_is_unused := graphprune._names_a_source_sql(g) || ' AND ' || v_is_unused;
    END IF;
    RETURN QUERY EXECUTE format(CASE WHEN v_in_order THEN c_in_order ELSE c_one_by_one END,
        (g.key).text_sql, graphprune._bank_sql(g), graphprune._entities_sql(g),
        CASE WHEN v_in_order THEN h.columns[1]::text ELSE h.named_sql END, v_is_unused)
    USING p_values;
EXCEPTION WHEN data_exception THEN
    PERFORM graphprune._raise_unreadable(r, SQLSTATE) FROM graphprune._keeping(g) r
    WHERE graphprune._is_probed(r) AND graphprune._expressions_of(r) ? 'condition';
    RAISE;
END
$$;

-- The entities that p_values name, used or not.
CREATE OR REPLACE FUNCTION graphprune._existing(g graphprune._attached, p_values text[], p_targets name[] DEFAULT NULL)
RETURNS TABLE (key text, bank text)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    -- In a graph with no references, every entity is unused.
    g.refs := '{}'::graphprune._ref[];
    RETURN QUERY SELECT DISTINCT u.key, u.bank FROM graphprune._unused(g, p_values, p_targets) u;
END
$$;

-- Those of p_keys that this one reference keeps.
CREATE OR REPLACE FUNCTION graphprune._used_by(g graphprune._attached, r graphprune._ref, p_keys text[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF r.indexed THEN
        RETURN QUERY EXECUTE format('SELECT %s FROM %s WHERE %s AND (SELECT true FROM %s WHERE %s LIMIT 1)',
            (g.key).text_sql, graphprune._entities_sql(g), g.among_sql, graphprune._users_sql(g, r), r.probe)
        USING p_keys;
    ELSIF r.in_family OR g.sweep IS NOT NULL OR pg_relation_size(r.host_table) > 0 THEN
        -- This is one pass over the reference's table, however many keys there are. Planning it takes 0.5 ms, so an
        -- empty table is left out. The size says nothing of rows that lie in partitions or on other servers.
        RETURN QUERY SELECT graphprune._scan(r, format('SELECT DISTINCT %s FROM %s JOIN %s ON %s WHERE %s',
            (g.key).text_sql, graphprune._entities_sql(g), graphprune._users_sql(g, r), r.match, g.among_sql), p_keys);
    END IF;
END
$$;

-- The texts that a query gives, which reads the whole table of the reference r. In it, $1 is p_values.
CREATE OR REPLACE FUNCTION graphprune._scan(r graphprune._ref, p_query text, p_values text[] DEFAULT NULL)
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET enable_seqscan = on
SET enable_mergejoin = off
AS $$
BEGIN
    RETURN QUERY EXECUTE p_query USING p_values;
EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
    PERFORM graphprune._raise_unreadable(r, SQLSTATE) WHERE r.role IS NOT NULL;
    RAISE;
END
$$;
CALL graphprune._give_settings('_scan', 'whole tables');

-- A term has raised for some row, which may name anything. PostgreSQL's own error could quote that row, and monitors
-- read the errors of runs.
CREATE OR REPLACE FUNCTION graphprune._raise_unreadable(r graphprune._ref, p_sqlstate text)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('the %s %s cannot read one of its rows: %s raises an error of SQLSTATE %s',
            r.role, graphprune._spell(r), (
                SELECT concat(terms, ':' || graphprune._json_path_of(r), ' WHERE ' || condition)
                FROM graphprune._terms_as_typed(r)), p_sqlstate),
        HINT = 'select those terms from the table to see the error; mend that row, or leave it out by a condition';
END
$$;

-- Every entity that none of p_refs keeps, by a full read. It shares no probe with the collector, so it can check it.
CREATE OR REPLACE FUNCTION graphprune._without(g graphprune._attached, p_refs graphprune._ref[])
RETURNS TABLE (key text, bank text)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT %s, %s FROM %s WHERE %s %s',
        (g.key).text_sql, graphprune._bank_sql(g), graphprune._entities_sql(g), graphprune._names_a_source_sql(g),
        (SELECT string_agg(
            format('AND NOT EXISTS (SELECT FROM %s WHERE %s)', graphprune._users_sql(g, r), r.match), ' ')
         FROM unnest(p_refs) r));
END
$$;
CALL graphprune._give_settings('_without', 'whole tables');

-- The key's columns of the entity e, for an ORDER BY.
CREATE OR REPLACE FUNCTION graphprune._key_order_sql(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT string_agg(format('e.%I', c), ', ') FROM unnest((g.key).columns) c
$$;

-- The condition that e's key is the one whose parts are the text array $1 or comes after it, or that $1 is NULL.
CREATE OR REPLACE FUNCTION graphprune._from_key_sql(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('($1 IS NULL OR (%s) %s (%s))',
        graphprune._key_order_sql(g),
        -- A comparison of rows takes one operator for all its columns, so only a single column can have citext's own.
        CASE count(*)
            WHEN 1 THEN replace(min(equals), '.=)', '.>=)')
            ELSE '>='
        END,
        string_agg(format('$1[%s]::%s', place, key_type), ', '))
    FROM graphprune._typed_columns(g.table_oid, (g.key).columns)
$$;

-- A key's value in each of its columns, or NULL if they could not hold it.
CREATE OR REPLACE FUNCTION graphprune._parts_of_key(g graphprune._attached, p_key text)
RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT graphprune._split_value(graphprune._normal_value(g.key, p_key), cardinality((g.key).columns))
$$;

-- Whether a walk in the order of the key, from p_first or with NULL from the start, comes to the entity p_key.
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

-- The next p_size keys in order, from p_first or, with NULL, from the start.
CREATE OR REPLACE FUNCTION graphprune._page_of_keys(g graphprune._attached, p_first text, p_size integer)
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_keys text[];
BEGIN
    -- Each shard of a distributed table offers a whole page, so keys become text only once they have made the page.
    EXECUTE format(
        'SELECT ARRAY(SELECT %s AS "key as text" FROM (SELECT %4$s FROM %2$s WHERE %3$s ORDER BY %4$s LIMIT $2) e '
        'ORDER BY %4$s)',
        (g.key).text_sql, graphprune._entities_sql(g), graphprune._from_key_sql(g), graphprune._key_order_sql(g))
    INTO v_keys
    USING graphprune._parts_of_key(g, p_first), p_size;
    RETURN v_keys;
END
$$;

-- The keys of up to p_size entities that name these rows of a source, from p_first or, with NULL, from the start. If
-- there may be more, they are in order.
--
-- No index need give that order, so the planner chooses between walking the key and sorting what the source's index
-- finds. Most sources have few entities, so a first try asks for no order, and reads only that index. A GIN index can
-- be read only as a bitmap.
CREATE OR REPLACE FUNCTION graphprune._next_keys_naming(
    g graphprune._attached, r graphprune._ref, p_sources text[], p_first text, p_size integer
)
RETURNS text[]
LANGUAGE plpgsql STABLE
SET enable_bitmapscan = on
SET enable_sort = on
AS $$
DECLARE
    v_query text := format('SELECT %s AS "key as text" FROM %s WHERE %s',
        (g.key).text_sql, graphprune._entities_sql(g), graphprune._names_these_sources_sql(g, r, '$3'));
    v_order text;
    v_keys text[];
BEGIN
    FOREACH v_order IN ARRAY
        ARRAY['', format('AND %s ORDER BY %s', graphprune._from_key_sql(g), graphprune._key_order_sql(g))]
    LOOP
        CONTINUE WHEN v_order = '' AND p_first IS NOT NULL;
        EXECUTE format('SELECT ARRAY(%s %s LIMIT $2)', v_query, v_order)
        INTO v_keys
        USING graphprune._parts_of_key(g, p_first), p_size, p_sources;
        EXIT WHEN cardinality(v_keys) < p_size;
    END LOOP;
    RETURN v_keys;
EXCEPTION WHEN data_exception THEN
    PERFORM graphprune._raise_unreadable(r, SQLSTATE);
    RAISE;
END
$$;

-- Those of p_keys that name one of these rows of a source.
CREATE OR REPLACE FUNCTION graphprune._among_those_naming(
    g graphprune._attached, r graphprune._ref, p_keys text[], p_sources text[]
)
RETURNS SETOF text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    -- IS TRUE keeps the source's index out of it, since one source can have very many entities.
    RETURN QUERY EXECUTE format('SELECT %s FROM %s WHERE %s AND (%s OR NULL) IS TRUE',
        (g.key).text_sql, graphprune._entities_sql(g), g.among_sql, graphprune._names_these_sources_sql(g, r, '$2'))
    USING p_keys, p_sources;
END
$$;

-- The rows of these entities as they would be saved, in the order of their keys.
CREATE OR REPLACE FUNCTION graphprune._rows(g graphprune._attached, p_keys text[], p_limit bigint)
RETURNS TABLE (key text, "row" jsonb)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._is_on_shards(g) THEN
        g.among_sql := graphprune._among_on_shards_sql(g, 'e', p_keys);
    END IF;
    RETURN QUERY EXECUTE format('SELECT %s, %s FROM (SELECT * FROM %s WHERE %s ORDER BY %s LIMIT $2) e',
        (g.key).text_sql, graphprune._row_sql(g.table_oid, 'e'), graphprune._entities_sql(g), g.among_sql,
        graphprune._key_order_sql(g))
    USING p_keys, p_limit;
END
$$;
CALL graphprune._give_settings('_rows', 'exact text');

-- The values by which a trigger's row p_row is joined, and its row p_other is not.
CREATE OR REPLACE FUNCTION graphprune._values_only_in(
    g graphprune._attached, r graphprune._ref, p_row anyelement, p_other anyelement
)
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_values text[];
BEGIN
    EXECUTE 'SELECT ' || graphprune._difference_sql(g, r, '($1)', '($2)') INTO v_values USING p_row, p_other;
    RETURN v_values;
EXCEPTION WHEN OTHERS THEN
    -- If it is p_other that cannot be read, all of p_row's values count. If it is p_row, this raises again.
    EXECUTE 'SELECT ' || graphprune._difference_sql(g, r, '($1)', NULL) INTO v_values USING p_row;
    RETURN v_values;
END
$$;
CALL graphprune._give_settings('_values_only_in', 'exact text');

-- How many entities a batch may delete. For each one, PostgreSQL scans every table whose foreign key has no index.
CREATE OR REPLACE FUNCTION graphprune._deletes_per_batch(g graphprune._attached)
RETURNS bigint
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- This much takes about 15 ms to scan.
    c_bytes_per_batch CONSTANT numeric := 8e6;
    v_bytes numeric := 0;
    r graphprune._ref;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        IF (r.form = 'foreign key' OR r.role = 'owned') AND r.state = 'present' AND NOT r.indexed THEN
            v_bytes := v_bytes + (SELECT sum(pg_relation_size(t)) FROM graphprune._family(r.host_table) t);
        END IF;
    END LOOP;
    RETURN greatest(1, floor(c_bytes_per_batch / greatest(v_bytes, 1)));
END
$$;
