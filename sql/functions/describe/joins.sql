-- The SQL of a reference: when a row u of the other table is joined to the entity e. Every role is the same join.
-- They differ in what a joined row means, and a source also in that its condition is on the entity's side.

-- A reference with its `match` and `probe`, and with whether an index serves them.
CREATE OR REPLACE FUNCTION graphprune._with_join(g graphprune._attached, r graphprune._ref)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- The row e of a nested reference is not an entity, but the owned row that it belongs to.
    v_near_table oid := CASE r.role WHEN 'nested' THEN r.parent_table ELSE g.table_oid END;
    v_operators oid[] := (SELECT conpfeqop FROM pg_constraint WHERE (conrelid, conname) = (r.host_table, r.key_name));
    v_columns name[] := graphprune._term_columns(r);
    v_filters text;
    v_quality text;
    c record;
BEGIN
    IF NOT graphprune._is_readable(r) OR r.role = 'ignored' OR (g.key).columns IS NULL OR v_near_table IS NULL THEN
        RETURN r;
    END IF;
    r.in_family := graphprune._is_in_a_family(r.host_table);
    r.entity_name := coalesce(r.entity_name, quote_ident(g.table_name));

    IF r.role = 'source' THEN
        RETURN graphprune._with_source_join(g, r);
    END IF;

    -- A row's use of itself keeps nothing.
    v_filters := CASE WHEN r.host_table = g.table_oid AND r.role = 'use' THEN ' AND u.ctid <> e.ctid' ELSE '' END;
    IF graphprune._is_scanned(r) THEN
        r.match := graphprune._names_entity_sql(g, r, graphprune._value_names(r, 'u')) || v_filters;
        r.probe := NULL;
        r.indexed := false;
        RETURN r;
    END IF;
    v_filters := concat(v_filters, ' AND ' || graphprune._condition_sql(g, r, 'u'));

    SELECT
        string_agg(format('%s %s %s', own, equals, target), ' AND ') AS match,
        min(format('%s %s ANY (ARRAY[%s])%s ORDER BY %1$s', own, equals, target, v_filters)) AS ordered_match,
        min(operator) AS operator,
        min(compared_in) AS compared_in
    INTO c
    FROM unnest(v_columns, r.targets, v_operators) k (own_column, target_column, key_operator),
        graphprune._comparison(v_near_table, target_column, r.host_table, own_column, key_operator)
    WHERE own_column IS NOT NULL;

    v_quality := CASE WHEN r.form = 'foreign key' OR cardinality(v_columns) = 1
        THEN graphprune._index_quality(
            r.host_table, ARRAY(SELECT quote_ident(name) COLLATE "default" FROM unnest(v_columns) name),
            ARRAY[r.condition_column], graphprune._condition_sql(g, r, NULL), c.operator, c.compared_in)
        ELSE (
            SELECT graphprune._index_quality(
                r.host_table, ARRAY[t.term], v_columns || r.condition_column, graphprune._condition_sql(g, r, NULL),
                compared.operator, compared.compared_in)
            FROM graphprune._telling_term(g, r) t,
                graphprune._comparison(g.table_oid, t.key_column, r.host_table, v_columns[t.place], NULL) compared)
    END;
    r.indexed := v_quality <> 'none';
    r.match := c.match || v_filters;
    -- Statistics may be stale or missing, and the planner might then scan some other index. Batches disable sorting,
    -- so only an index that starts with the column can give the order that this asks for.
    r.probe := CASE WHEN v_quality = 'ordered' AND cardinality(v_columns) = 1 THEN c.ordered_match ELSE r.match END;
    RETURN r;
END
$$;

-- The same for a source. Here it is the entity that names the other row, so their values are compared as the source's
-- columns compare them. Otherwise a key that ignores case would not keep the rows that spell it in capitals.
CREATE OR REPLACE FUNCTION graphprune._with_source_join(g graphprune._attached, r graphprune._ref)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_quality text := (
        SELECT graphprune._index_quality(
            r.host_table, ARRAY[quote_ident(t.key_column) COLLATE "default"], r.columns, NULL,
            graphprune._equality(t.key_type, t.key_type), t.key_collation)
        FROM graphprune._telling_term(g, r) t);
    v_filters text;
    c record;
BEGIN
    SELECT
        string_agg(format('%s %s %s', key, equals, named), ' AND ') AS of_values,
        string_agg(format(CASE WHEN is_list THEN '%s %s ANY (%s)' ELSE '%s %s ANY (ARRAY[%s])' END, key, equals, named),
            ' AND ') AS of_lists,
        string_agg(format('%s %s item.value%s', key, equals, place), ' AND ') AS of_items,
        count(*) FILTER (WHERE is_list) AS lists
    INTO c
    FROM graphprune._named_sources(g, r), format('u.%I', key_column) key,
        graphprune._equality_of(r.host_table, key_column) equals;

    v_filters := concat(' AND ' || graphprune._condition_sql(g, r, 'e'), CASE WHEN c.lists > 1 THEN format(
        ' AND EXISTS (SELECT FROM (%s) item WHERE %s)', graphprune._items_sql(g, r, 'e', NULL), c.of_items) END);
    r.indexed := v_quality <> 'none';
    -- Beside a list, a plain = would let the planner hash by the tenant alone, and compare all of its rows with all.
    r.match := CASE c.lists WHEN 0 THEN c.of_values ELSE c.of_lists END || v_filters;
    r.probe := CASE WHEN v_quality = 'ordered' AND cardinality(r.columns) = 1
        THEN format('%s%s ORDER BY u.%I', c.of_lists, v_filters, r.columns[1]) ELSE r.match END;
    RETURN r;
END
$$;

-- For each of a source's columns, the key or the array of keys by which e names it, in that column's own type. What is
-- no key gives NULL.
CREATE OR REPLACE FUNCTION graphprune._named_sources(g graphprune._attached, r graphprune._ref)
RETURNS TABLE (place integer, key_column name, named text, is_list boolean)
LANGUAGE sql STABLE
AS $$
    SELECT
        t.place, t.key_column,
        concat('(', CASE
            WHEN t.form = 'text' THEN graphprune._item_as_key_sql(t.term, t.type, t.key_type)
            WHEN t.form = 'json' OR graphprune._type_class(t.type) = 'text[]' AND key_class <> 'text'
                THEN format('ARRAY(SELECT %s FROM (SELECT %s AS item) items)',
                    graphprune._item_as_key_sql('items.item', t.type, t.key_type),
                    graphprune._item_sql(t.term, t.type, NULL))
            ELSE format('(%s)::%s%s',
                t.term, graphprune._key_type(r.host_table, t.key_column), CASE t.form WHEN 'array' THEN '[]' END)
        END, graphprune._collate(t.key_collation), ')'),
        t.form IN ('array', 'json')
    FROM graphprune._terms(g, r, 'e') t, graphprune._type_class(t.key_type) key_class
$$;

-- The two sides of one column's comparison, as a foreign key makes it: by the key's own operator if it has one, and
-- in the entity's collation.
CREATE OR REPLACE FUNCTION graphprune._comparison(
    p_entities oid, p_target name, p_table oid, p_column name, p_operator oid
)
RETURNS TABLE (target text, equals text, own text, operator oid, compared_in oid)
LANGUAGE plpgsql STABLE
ROWS 1
AS $$
DECLARE
    t pg_attribute := (SELECT a FROM graphprune._column(p_entities, p_target) a);
    c pg_attribute := (SELECT a FROM graphprune._column(p_table, p_column) a);
    v_target_type oid := graphprune._base_type(t.atttypid);
    v_own_type oid := graphprune._base_type(c.atttypid);
    o pg_operator;
BEGIN
    operator := coalesce(
        p_operator,
        graphprune._equality(v_target_type, v_own_type),
        graphprune._equality(v_target_type, v_target_type));
    SELECT * INTO o FROM pg_operator WHERE oid = operator;
    -- All deterministic collations agree on what is equal, and using the column's own lets its index serve.
    compared_in := CASE
        WHEN t.attcollation = 0 OR c.attcollation = 0 THEN t.attcollation
        WHEN (SELECT bool_and(collisdeterministic) FROM pg_collation WHERE oid IN (t.attcollation, c.attcollation))
            THEN c.attcollation
        ELSE t.attcollation
    END;
    target := format('(e.%I%s%s)',
        p_target, graphprune._cast(v_target_type, o.oprleft), graphprune._collate(compared_in));
    own := format('u.%I%s', p_column, graphprune._cast(v_own_type, o.oprright));
    equals := graphprune._operator_name(operator);
    RETURN NEXT;
END
$$;

-- The operator = of a column's type, as it is written in SQL.
CREATE OR REPLACE FUNCTION graphprune._equality_of(p_table oid, p_column name)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._operator_name(graphprune._equality(base, base))
    FROM graphprune._column(p_table, p_column) a, graphprune._base_type(a.atttypid) base
$$;

-- The condition that e is the entity named by these values, one for each of the reference's targets. It is written
-- so that the index on the targets serves it.
CREATE OR REPLACE FUNCTION graphprune._names_entity_sql(g graphprune._attached, r graphprune._ref, p_values text[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT string_agg(
            format('e.%I %s %s%s%s', k.target, graphprune._equality_of(g.table_oid, k.target), k.value,
                -- Integers of any width can be compared as they are, and a cast to a narrower one could fail.
                CASE WHEN graphprune._type_class(a.atttypid) IS DISTINCT FROM 'integer'
                    THEN '::' || graphprune._type_name(graphprune._base_type(a.atttypid)) END,
                graphprune._collate(a.attcollation)),
            ' AND ')
        FROM unnest(r.targets, p_values) k (target, value), graphprune._column(g.table_oid, k.target) a
    );
END
$$;
