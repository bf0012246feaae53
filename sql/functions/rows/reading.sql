-- Reading a described graph's entities. Each function runs one statement.

-- Whether a reference keeps entities, one index probe settles that for an entity, and a trigger reports a change.
CREATE OR REPLACE FUNCTION graphprune._is_probed(g graphprune._attached, r graphprune._ref)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT r.indexed AND r.watched AND r.role IN ('use', graphprune._use_role(g), 'source')
        AND graphprune._is_readable(r)
$$;

-- The condition that no probed reference keeps the entity e. Every batch asks for it, so it is made without a query.
CREATE OR REPLACE FUNCTION graphprune._unused_sql(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_names_a_source text := 'true';
    v_probes text;
    r graphprune._ref;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        IF r.role = 'source' THEN
            v_names_a_source := graphprune._names_a_source_sql(g);
        END IF;
        CONTINUE WHEN graphprune._is_probed(g, r) IS NOT TRUE;
        v_probes := format(
            '%s AND (SELECT true FROM %s WHERE %s LIMIT 1) IS NULL', v_probes, graphprune._users_sql(g, r), r.probe);
    END LOOP;
    RETURN concat(v_names_a_source, v_probes);
END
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
    v_unused text[];
BEGIN
    IF p_values <> '{}' AND graphprune._is_on_shards(g) THEN
        -- Across shards, Citus can run a probe only as a plain NOT EXISTS.
        p_values := ARRAY(SELECT graphprune._normal_value(g.key, unnest(p_values)));
        v_unused := ARRAY(SELECT u.key FROM graphprune._kept_by_none(
            g, ARRAY(SELECT r FROM unnest(g.refs) r WHERE graphprune._is_probed(g, r)),
            graphprune._among_on_shards_sql(g, 'e', array_remove(p_values, NULL)), p_values) u);
        RETURN QUERY
        SELECT v.place, v.key, ''
        FROM unnest(p_values) WITH ORDINALITY v (key, place)
        WHERE (v.key IN (SELECT unnest(v_unused))) IS TRUE;
    ELSIF p_values <> '{}' THEN
        RETURN QUERY EXECUTE format(CASE WHEN v_in_order THEN c_in_order ELSE c_one_by_one END,
            (g.key).text_sql, coalesce((graphprune._hook_preset(g)).bank_sql, $sql$''::text$sql$),
            graphprune._entities_sql(g),
            CASE WHEN v_in_order THEN h.columns[1]::text ELSE h.named_sql END, graphprune._unused_sql(g))
        USING p_values;
    END IF;
EXCEPTION WHEN data_exception THEN
    PERFORM graphprune._raise_unreadable(r, SQLSTATE) FROM unnest(g.refs) r
    WHERE graphprune._is_probed(g, r) AND graphprune._expressions_of(r) ? 'condition';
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

-- The entities that none of p_refs keeps, by plain joins. It shares no probe with a batch, so `audit` can check one.
-- p_among_sql is a condition on e, in which $1 is p_keys.
CREATE OR REPLACE FUNCTION graphprune._kept_by_none(
    g graphprune._attached, p_refs graphprune._ref[], p_among_sql text DEFAULT 'true', p_keys text[] DEFAULT NULL
)
RETURNS TABLE (key text, bank text)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY EXECUTE format('SELECT %s, %s FROM %s WHERE %s AND %s %s',
        (g.key).text_sql, coalesce((graphprune._hook_preset(g)).bank_sql, $sql$''::text$sql$),
        graphprune._entities_sql(g), p_among_sql, graphprune._names_a_source_sql(g),
        (SELECT string_agg(
            format('AND NOT EXISTS (SELECT FROM %s WHERE %s)', graphprune._users_sql(g, r), r.match), ' ')
         FROM unnest(p_refs) r))
    USING p_keys;
END
$$;
CALL graphprune._give_settings('_kept_by_none', 'whole tables');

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
