-- The kinds of suspect that only the data shows. Only a first attach and a dry run look for them. health/suspects.sql
-- explains suspects and guesses, and sampling.sql how a column is read.
--
-- The evidence never quotes what was sampled, because an error reaches logs, whose readers may have no right to it.

-- Warns of the tables that it could not read.
CREATE OR REPLACE FUNCTION graphprune._suspects_by_sample(g graphprune._attached)
RETURNS TABLE (guess graphprune._ref, evidence text)
LANGUAGE plpgsql
-- This bounds the wait for the attached table. A sample has a far shorter bound of its own.
SET lock_timeout = '30 s'
AS $$
DECLARE
    -- The tables share so many pages, within these bounds for each. docs/references.md has the time that this takes.
    c_pages_in_all CONSTANT integer := 1000;
    c_fewest_pages CONSTANT integer := 2;
    c_most_pages CONSTANT integer := 128;
    -- A shorter value, such as `news`, turns up in unrelated columns by chance. So do integers of any length.
    c_shortest_telling CONSTANT integer := 8;
    c_most_ids CONSTANT integer := 100000;
    c_most_named CONSTANT integer := 20;
    v_targets graphprune._handle[] := ARRAY(
        SELECT graphprune._handle_on(g.table_oid, ARRAY[column_name])
        FROM graphprune._unique_names(g)
        WHERE graphprune._is_searchable(g.table_oid, quote_ident(column_name)));
    v_id name := graphprune._telling_key_column(g);
    v_ids jsonb;
    v_unread oid[] := '{}'::oid[];
    v_obstacles text[] := '{}'::text[];
    c record;
    v_sample record;
BEGIN
    -- Where the key is a tenant and an id, no index finds an id alone. So many ids are read once, as the fields of an
    -- object, which can be searched quickly.
    IF graphprune._class_of(g.table_oid, v_id) IN ('text', 'uuid')
        AND graphprune._tenant_column(g.table_oid) IS NULL
        AND NOT graphprune._is_searchable(g.table_oid, quote_ident(v_id))
    THEN
        EXECUTE format(
            'SELECT jsonb_object_agg(left(id, 500), true) FROM (SELECT e.%I::text FROM %s LIMIT $1) ids (id)',
            v_id, graphprune._entities_sql(g))
        INTO v_ids
        USING c_most_ids;
    END IF;
    IF v_ids IS NOT NULL THEN
        v_targets := v_targets || graphprune._handle_on(g.table_oid, ARRAY[v_id]);
    END IF;
    FOR c IN
        WITH columns AS MATERIALIZED (SELECT * FROM graphprune._searched_columns(g)),
        to_sample AS MATERIALIZED (
            SELECT host_table, column_name, NULL::name AS id_column,
                graphprune._texts_to_sample_sql(g, host_table, column_name, v_targets, c_shortest_telling) AS items_sql
            FROM columns
            WHERE class IN ('text', 'text[]', 'uuid', 'uuid[]', 'json')
              AND (v_targets <> '{}' OR graphprune._is_named_for_table(g, column_name))
            UNION ALL
            SELECT id.host_table, t.column_name, id.column_name, t.items_sql
            FROM columns id, graphprune._type_columns(id.host_table, id.column_name) t
            WHERE cardinality((g.key).columns) = 1 AND id.class IN ((g.key).classes[1], 'text')
              AND id.column_name ~* '(id|pk|key)$'
              -- Wagtail's index of references repeats what the foreign keys of its tagged items say.
              AND (g.table_name, id.host_table) IS DISTINCT FROM
                ('taggit_tag', graphprune._table(g.schema_name, 'wagtailcore_referenceindex'))
        ), parts AS MATERIALIZED (
            SELECT host_table, part
            FROM (SELECT DISTINCT host_table FROM to_sample) tables, graphprune._family(host_table) part
            WHERE (SELECT relkind FROM pg_class WHERE oid = part) = 'r'
        )
        SELECT *, greatest(c_fewest_pages, least(c_most_pages, c_pages_in_all / (SELECT count(*) FROM parts))) AS pages
        FROM to_sample JOIN parts USING (host_table)
    LOOP
        -- Each further column of a locked table would wait for it again.
        CONTINUE WHEN v_obstacles[array_position(v_unread, c.part)] = 'they were locked';
        v_sample := graphprune._sample(c.part, c.column_name, c.items_sql, c.pages::integer);
        IF graphprune._tenant_column(c.part) IS NOT NULL OR graphprune._tenant_column(g.table_oid) IS NOT NULL THEN
            v_sample.obstacle := 'Citus distributes them or the attached table';
        END IF;

        IF v_sample.obstacle IS NOT NULL THEN
            v_unread := v_unread || c.part;
            v_obstacles := v_obstacles || v_sample.obstacle;
        ELSIF c.id_column IS NOT NULL THEN
            -- An id column is a suspect for each sampled type that names the attached table.
            RETURN QUERY
            SELECT
                graphprune._guess_use(
                    g, c.host_table, c.id_column, (g.key).columns, false, NULL,
                    c.column_name, split_part(item, ' ', 1)),
                format('goes with %I, which names the table %s in some rows', c.column_name, g.table_oid::regclass)
            FROM unnest(v_sample.items) item
            WHERE item ~ E'^[\\w:.\\\\]+ [\\w:.\\\\]+$'
              AND graphprune._type_names_table(split_part(item, ' ', 2), g.table_name);
        ELSIF v_sample.items <> '{}' THEN
            RETURN QUERY
            SELECT *
            FROM graphprune._suspects_by_value(g, c.host_table, c.column_name, v_sample.items, v_targets, v_ids,
                c_shortest_telling);
        END IF;
    END LOOP;
    FOR c IN
        SELECT obstacle, array_agg(DISTINCT t::regclass::text) AS names
        FROM unnest(v_unread, v_obstacles) unread (t, obstacle)
        GROUP BY obstacle
    LOOP
        RAISE WARNING 'these tables were not sampled for suspects, because %: %', c.obstacle,
            concat(array_to_string(c.names[:c_most_named], ', '),
                ' and ' || nullif(cardinality(c.names[c_most_named + 1:]), 0) || ' more')
        USING HINT = 'declare any use that they hold';
    END LOOP;
END
$$;
CALL graphprune._give_settings('_suspects_by_sample', 'cached');

-- A query for the texts that the row u has in a column: its value, its array's elements, or its JSON's strings.
CREATE OR REPLACE FUNCTION graphprune._texts_to_sample_sql(
    g graphprune._attached, p_table oid, p_column name, p_targets graphprune._handle[], p_shortest integer
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_type oid := (SELECT type FROM graphprune._typed_columns(p_table, ARRAY[p_column]));
    v_value text :=
        format(CASE v_type WHEN 'json'::regtype THEN 'graphprune._as_jsonb(u.%I)' ELSE 'u.%I' END, p_column);
    v_items text;
    h graphprune._handle;
BEGIN
    v_items := format(CASE
        -- No path of a use leads to the names of an object's fields, so the quote makes them count only as words.
        WHEN v_type::regtype IN ('json', 'jsonb') THEN $sql$
            SELECT jsonb_path_query(%1$s, 'strict $.** ? (@.type() == "string")') #>> '{}'
            UNION ALL
            SELECT '"' || jsonb_object_keys(jsonb_path_query(%1$s, 'strict $.** ? (@.type() == "object")'))$sql$
        WHEN graphprune._type_class(v_type) LIKE '%[]' THEN 'SELECT unnest(%s)::text'
        ELSE 'SELECT %s::text'
    END, v_value);

    -- An entity that repeats its own name, as in a title or a URL, does not use another.
    IF p_table = g.table_oid THEN
        FOREACH h IN ARRAY p_targets LOOP
            v_items := format($sql$
                SELECT CASE WHEN length(u.%1$I::text) >= %3$s
                    THEN replace(left(item COLLATE "C", $6), u.%1$I::text, ' ')
                    ELSE item COLLATE "C" END
                FROM (%2$s) items (item)$sql$, h.columns[1], v_items, p_shortest);
        END LOOP;
    END IF;
    RETURN v_items;
END
$$;

-- A column is a suspect for each of the unique columns p_targets whose values are among its sampled items, and again
-- for each whose values are words of its other items. Each kind takes a use of its own. In a column that is named for
-- the attached table, short values and numbers are no accident either.
CREATE OR REPLACE FUNCTION graphprune._suspects_by_value(
    g graphprune._attached, p_table oid, p_column name, p_items text[], p_targets graphprune._handle[], p_ids jsonb,
    p_shortest integer
)
RETURNS TABLE (guess graphprune._ref, evidence text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_is_named boolean := graphprune._is_named_for_table(g, p_column);
    v_shortest integer := CASE WHEN v_is_named THEN 1 ELSE p_shortest END;
    v_other_items text[] := p_items;
    v_names text[];
    v_words text[];
    h graphprune._handle;
BEGIN
    IF v_is_named AND (g.key).classes = '{integer}' THEN
        p_targets := p_targets || g.key;
    END IF;
    FOREACH h IN ARRAY p_targets LOOP
        v_names := graphprune._naming_an_entity(g, h, p_items, v_shortest, p_ids);
        CONTINUE WHEN v_names = '{}';
        v_other_items := ARRAY(SELECT unnest(v_other_items) EXCEPT SELECT unnest(v_names));
        guess := graphprune._guess_use(g, p_table, p_column, h.columns);
        evidence := format('holds values of %s.%I%s', g.table_oid::regclass, h.columns[1],
            CASE guess.form WHEN 'json' THEN ' in JSON' WHEN 'array' THEN ' in an array' END);
        RETURN NEXT;
    END LOOP;

    -- The words include the items themselves, which have been looked for already.
    v_words := ARRAY(
        SELECT unnest(graphprune._words_of(v_other_items, v_shortest)) EXCEPT SELECT unnest(v_other_items));
    FOREACH h IN ARRAY p_targets LOOP
        CONTINUE WHEN graphprune._naming_an_entity(g, h, v_words, v_shortest, p_ids) = '{}';
        guess := graphprune._guess_use(g, p_table, p_column, h.columns, p_in_words => true);
        evidence := format('holds values of %s.%I as words in text', g.table_oid::regclass, h.columns[1]);
        RETURN NEXT;
    END LOOP;
END
$$;

-- Those of the values that an entity has in the column of the handle h. Each costs at most one probe of its index,
-- or of p_ids, which has the ids of a key that no index serves.
CREATE OR REPLACE FUNCTION graphprune._naming_an_entity(
    g graphprune._attached, h graphprune._handle, p_values text[], p_shortest integer, p_ids jsonb
)
RETURNS text[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
DECLARE
    v_values text[] := ARRAY(
        SELECT value FROM unnest(p_values) value
        WHERE CASE h.classes[1] WHEN 'uuid' THEN octet_length(value) BETWEEN 32 AND 38
            ELSE length(value) >= p_shortest END);
BEGIN
    IF p_ids IS NOT NULL AND h.columns = ARRAY[graphprune._telling_key_column(g)] THEN
        RETURN ARRAY(
            SELECT value FROM unnest(v_values) value
            WHERE p_ids ? CASE h.classes[1] WHEN 'uuid' THEN lower(value) ELSE value END);
    ELSIF v_values <> '{}' THEN
        EXECUTE format(
            'SELECT ARRAY(SELECT v.value FROM unnest($1) v (value), LATERAL (SELECT FROM %s WHERE %s LIMIT 1) e)',
            graphprune._entities_sql(g), h.named_sql)
        INTO v_values
        USING v_values;
    END IF;
    RETURN v_values;
END
$$;

-- The columns that may say which table the id in p_id_column belongs to: target_type for target_id, and Django's
-- content_type_id for object_id. items_sql reads the row u's value of it, followed by a space and the name that this
-- value stands for.
CREATE OR REPLACE FUNCTION graphprune._type_columns(p_table oid, p_id_column name)
RETURNS TABLE (column_name name, items_sql text)
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    v_names text[] := graphprune._type_columns_for(p_id_column, false);
    v_django_names text[] := graphprune._type_columns_for(p_id_column, true);
BEGIN
    RETURN QUERY
    SELECT a.attname, format($sql$SELECT u.%1$I::text || ' ' || u.%1$I::text$sql$, a.attname)
    FROM graphprune._columns_of(p_table) a
    WHERE a.attname ~* '(type|kind|class|model|table)$'
      AND graphprune._snake_case(a.attname) = ANY (v_names)
      AND (SELECT typcategory IN ('S', 'E') FROM pg_type WHERE oid = a.atttypid)
    UNION ALL
    SELECT
        a.attname,
        format($sql$SELECT concat(t.id, ' ', t.app_label, '.', t.model) FROM %s t WHERE t.id = u.%I$sql$,
            k.confrelid::regclass, a.attname)
    FROM pg_constraint k
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, k.conkey[1])
    WHERE k.conrelid = p_table AND k.contype = 'f'
      AND (SELECT relname FROM pg_class WHERE oid = k.confrelid) = 'django_content_type'
      AND a.attname = ANY (v_django_names);
END
$$;
