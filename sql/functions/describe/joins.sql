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
    v_terms text[] := ARRAY(SELECT quote_ident(unnest(v_columns)));
    v_leading name[];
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
        r.match := graphprune._names_entity_sql(g, r.targets, 'u.value%2$s') || v_filters;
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

    -- Of a declared reference with several columns, only the one that tells rows apart can serve.
    IF r.form <> 'foreign key' AND cardinality(v_columns) > 1 THEN
        SELECT ARRAY[t.term], v_columns, compared.operator, compared.compared_in
        INTO v_terms, v_leading, c.operator, c.compared_in
        FROM graphprune._telling_term(g, r) t,
            graphprune._comparison(g.table_oid, t.key_column, r.host_table, v_columns[t.place], NULL) compared;
    END IF;
    v_quality := graphprune._index_quality(
        r.host_table, v_terms, v_leading || r.condition_column, graphprune._condition_sql(g, r, NULL), c.operator,
        c.compared_in);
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
    FROM graphprune._sources_named(g, r), format('u.%I', key_column) key;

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
CREATE OR REPLACE FUNCTION graphprune._sources_named(g graphprune._attached, r graphprune._ref)
RETURNS TABLE (place integer, key_column name, equals text, named text, is_list boolean)
LANGUAGE sql STABLE
AS $$
    SELECT
        t.place, t.key_column, k.equals,
        concat('(', CASE
            WHEN t.form = 'text' THEN graphprune._item_as_key_sql(t.term, t.type, k.type)
            WHEN t.form = 'json' OR graphprune._type_class(t.type) = 'text[]' AND k.class <> 'text'
                THEN format('ARRAY(SELECT %s FROM (SELECT %s AS item) items)',
                    graphprune._item_as_key_sql('items.item', t.type, k.type),
                    graphprune._item_sql(t.term, t.type, NULL))
            ELSE format('(%s)::%s%s', t.term, k.key_type, CASE t.form WHEN 'array' THEN '[]' END)
        END, k.collated, ')'),
        t.form IN ('array', 'json')
    FROM graphprune._terms(g, r, 'e') t, graphprune._typed_columns(r.host_table, ARRAY[t.key_column]) k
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
    t record;
    c record;
    o pg_operator;
BEGIN
    SELECT type, collation_oid INTO t FROM graphprune._typed_columns(p_entities, ARRAY[p_target]);
    SELECT type, collation_oid INTO c FROM graphprune._typed_columns(p_table, ARRAY[p_column]);
    operator := coalesce(p_operator, graphprune._equality(t.type, c.type), graphprune._equality(t.type, t.type));
    SELECT * INTO o FROM pg_operator WHERE oid = operator;
    -- All deterministic collations agree on what is equal, and using the column's own lets its index serve.
    compared_in := CASE WHEN (
        SELECT count(*) FILTER (WHERE collisdeterministic) = 2
        FROM pg_collation, unnest(ARRAY[t.collation_oid, c.collation_oid]) of_side
        WHERE oid = of_side
    ) THEN c.collation_oid ELSE t.collation_oid END;
    -- Each side is cast to the type that the operator takes, unless it has that type or any will do.
    SELECT
        format('(e.%I%s%s)', p_target, min(to_type) FILTER (WHERE oid = o.oprleft AND oid <> t.type),
            graphprune._collate(compared_in)),
        format('u.%I%s', p_column, min(to_type) FILTER (WHERE oid = o.oprright AND oid <> c.type))
    INTO target, own
    FROM pg_type, concat('::', graphprune._type_name(oid)) to_type
    WHERE oid IN (o.oprleft, o.oprright) AND typtype <> 'p';
    equals := graphprune._operator_name(operator);
    RETURN NEXT;
END
$$;

-- The condition that e has certain values in these columns. p_value is a format for each of them, in which %1$I is the
-- column's name and %2$s its place. It is written so that the index on those columns serves it.
CREATE OR REPLACE FUNCTION graphprune._names_entity_sql(g graphprune._attached, p_columns name[], p_value text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(
        format('e.%I %s %s::%s%s', name, equals, format(p_value, name, place), key_type, collated), ' AND ')
    FROM graphprune._typed_columns(g.table_oid, p_columns)
$$;
