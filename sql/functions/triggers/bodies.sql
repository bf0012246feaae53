-- The bodies of the trigger functions that are generated for a graph. They name the host's columns, so that the usual
-- write runs only cached plans. A body holds no graph's id, so graphs of one shape share it.
--
-- No migration may make a trigger fail a write. So each body reads the host's columns inside an exception block, and
-- hands over to interface.sql if that fails. It writes and locks outside that block, where this takes no
-- subtransaction id.

-- The condition that an update leaves these columns as they were. It is also true if a new row has only NULLs there.
CREATE OR REPLACE FUNCTION graphprune._unchanged_sql(p_table oid, p_columns name[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(
        -- Large values are compared as they are. Any other type may lack an =, or have one that ignores case.
        format(CASE WHEN base = 'jsonb'::regtype OR graphprune._type_class(base) IN ('integer', 'uuid', 'integer[]', 'uuid[]')
            THEN 'NEW.%1$I IS NOT DISTINCT FROM OLD.%1$I'
            ELSE 'NEW.%1$I::text COLLATE "C" IS NOT DISTINCT FROM OLD.%1$I::text' END, a.attname),
        ' AND ' ORDER BY a.attname)
    FROM graphprune._columns_of(p_table) a, graphprune._base_type(a.atttypid) base
    WHERE a.attname = ANY (p_columns)
$$;

-- The same for the columns that decide what a reference's row is joined to.
CREATE OR REPLACE FUNCTION graphprune._same_join_sql(r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._unchanged_sql(r.host_table, r.columns || CASE WHEN r.role <> 'source' THEN r.condition_column END)
$$;

-- An array of the values that the row p_row is joined by and the row p_other is not, given that those rows differ.
CREATE OR REPLACE FUNCTION graphprune._new_values_sql(g graphprune._attached, r graphprune._ref, p_row text, p_other text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN graphprune._is_scanned(r) THEN graphprune._difference_sql(g, r, p_row, p_other)
        ELSE format('array_remove(ARRAY[%s COLLATE "C"], NULL)', graphprune._value_sql(g, r, p_row)) END
$$;

-- The first statement of a function that may be on a partitioned table. _is_genuine says why.
CREATE OR REPLACE FUNCTION graphprune._guard_sql(r graphprune._ref)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN r.in_family THEN '
    IF NOT graphprune._is_genuine(TG_ARGV[0]::uuid, TG_RELID, TG_NAME) THEN
        RETURN NEW;
    END IF;' END
$$;

-- Queues what the rows of a use or a source are no longer joined to.
CREATE OR REPLACE FUNCTION graphprune._lose_body(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format($body$
#variable_conflict use_variable
DECLARE
    v_lost text[];
BEGIN%s
    BEGIN
        %sIF %s THEN
            RETURN NULL;
        ELSE
            v_lost := %s;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        IF TG_LEVEL = 'ROW' THEN
            v_lost := graphprune._values_lost(TG_ARGV[0]::uuid, TG_ARGV[1], OLD, NEW);
        END IF;
    END;
    IF v_lost IS NULL THEN
        PERFORM graphprune._on_table_unreadable(TG_ARGV[0]::uuid, TG_RELID);
    ELSIF v_lost <> '{}' THEN
        PERFORM %s;
    END IF;
    RETURN NULL;
END
$body$,
        graphprune._guard_sql(r),
        CASE WHEN NOT r.in_family THEN format(
            E'IF TG_LEVEL = ''STATEMENT'' THEN\n            v_lost := %s;\n        ELS',
            graphprune._all_values_sql(g, r, 'old_rows')) END,
        graphprune._same_join_sql(r),
        graphprune._new_values_sql(g, r, 'OLD', 'NEW'),
        CASE r.role WHEN 'source' THEN 'graphprune._on_sources_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, TG_ARGV[1])'
            ELSE format('graphprune._on_uses_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, %L, %s)',
                nullif(r.targets, (g.key).columns), g.deletes_forget::text) END)
$$;

-- Holds the entities that a written row names, and has those rescued that are missing.
--
-- It runs first of all the row's triggers, so that the host's own find the entity. It runs again once the row is
-- written, since those may have changed what the row names. Under an enforced foreign key, a pin holds the entity.
-- Otherwise the second run locks its row, which also tells a writer whose snapshot is too old to see a delete.
CREATE OR REPLACE FUNCTION graphprune._hold_body(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    h graphprune._handle := graphprune._handle_of(g, r.targets);
    v_type oid := (SELECT graphprune._base_type(atttypid) FROM graphprune._column(g.table_oid, r.targets[1]));
    v_find text := format('FROM ONLY %s e WHERE %s', r.entity_name, CASE
        WHEN graphprune._is_scanned(r) THEN format('e.%I %s ANY (v_named::%s[]%s)',
            r.targets[1], graphprune._equality_of(g.table_oid, r.targets[1]),
            CASE h.classes[1] WHEN 'integer' THEN 'bigint' ELSE graphprune._type_name(v_type) END,
            (SELECT graphprune._collate(attcollation) FROM graphprune._column(g.table_oid, r.targets[1])))
        ELSE graphprune._names_entity_sql(g, r, ARRAY(SELECT format('NEW.%I', c) FROM unnest(r.columns) c))
    END);
    v_take_pin text := format($pin$
        v_pin := graphprune._pin(TG_ARGV[0]::uuid, %s, %L, v_named[1]);
        IF v_pin = 'already' AND TG_WHEN = 'AFTER' THEN
            RETURN NEW;
        END IF;$pin$,
        graphprune._pin_sql('TG_ARGV[0]', r.targets, graphprune._parts_sql(r.host_table, 'NEW', r.columns)), r.targets);
BEGIN
    RETURN format($body$
#variable_conflict use_variable
DECLARE
    v_named text[];
    v_pin text := 'none';
    v_locks boolean := false;
    v_found bigint := 0;
    v_path text;
BEGIN%1$s
    BEGIN
        IF %2$s THEN
            RETURN NEW;
        END IF;
        v_named := %3$s;
        IF v_named = '{}' THEN
            RETURN NEW;
        END IF;%4$s
        v_path := set_config('search_path', 'pg_catalog, ' || quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
        IF TG_WHEN = 'AFTER' AND v_pin <> 'pinned' THEN
            -- This tries the names and the rights, and locks no row.
            PERFORM %5$s AND false FOR KEY SHARE;
            v_locks := true;
        ELSE
            PERFORM %5$s;
            GET DIAGNOSTICS v_found = ROW_COUNT;
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN
        v_named := NULL;
    END;
    IF v_locks THEN
        PERFORM %5$s FOR KEY SHARE;
        GET DIAGNOSTICS v_found = ROW_COUNT;
    END IF;
    IF v_named IS NULL OR v_found < cardinality(v_named) THEN
        PERFORM graphprune._on_row_unheld(TG_ARGV[0]::uuid, TG_ARGV[1], TG_RELID, TG_WHEN = 'AFTER', NEW, OLD);
    END IF;
    RETURN NEW;
END
$body$,
        graphprune._guard_sql(r),
        graphprune._same_join_sql(r),
        graphprune._new_values_sql(g, r, 'NEW', 'OLD'),
        CASE WHEN r.enforced AND graphprune._pinned_by(h) IS NOT NULL THEN v_take_pin END,
        v_find);
END
$$;

-- Reports the entities that a statement has inserted, and each update of a column that the graph goes by.
CREATE OR REPLACE FUNCTION graphprune._write_body(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format($body$
#variable_conflict use_variable
DECLARE
    v_keys text[];
    v_names jsonb;
    v_files text[];
BEGIN
    BEGIN
        IF TG_OP = 'INSERT' THEN
            SELECT array_agg(%s), %s, %s INTO v_keys, v_names, v_files FROM new_rows e;
        ELSIF %s THEN
            RETURN NULL;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        IF TG_OP = 'INSERT' THEN
            PERFORM graphprune._on_births_unreadable(TG_ARGV[0]::uuid, TG_RELID);
        END IF;
    END;
    IF TG_OP = 'UPDATE' THEN
        PERFORM graphprune._on_entity_updated(TG_ARGV[0]::uuid, TG_RELID, OLD, NEW);
    ELSIF v_keys IS NOT NULL THEN
        PERFORM graphprune._on_entities_born(TG_ARGV[0]::uuid, TG_RELID, v_keys, v_names, v_files);
    END IF;
    RETURN NULL;
END
$body$,
        (g.key).text_sql,
        coalesce((
            SELECT 'jsonb_build_object(' || string_agg(format('%L, jsonb_agg(%s)', h.columns[1], h.text_sql), ', ') || ')'
            FROM unnest(g.handles) h
            WHERE h.columns IN (SELECT r.targets FROM graphprune._holders(g) r WHERE r.form <> 'foreign key')
        ), 'NULL::jsonb'),
        CASE WHEN g.outbox IS NULL THEN 'NULL::text[]'
            ELSE format('array_agg(%s)', graphprune._text_sql(g.table_oid, 'e', ARRAY[g.outbox])) END,
        graphprune._unchanged_sql(g.table_oid, (g.key).columns || g.outbox || ARRAY(
            SELECT unnest(r.targets) FROM graphprune._holders(g) r WHERE r.watched
            UNION ALL
            SELECT unnest(r.targets || r.condition_column) FROM graphprune._sources(g) r)))
$$;

-- A query for the key of the entity that the new row p_row would conflict with on one unique index.
CREATE OR REPLACE FUNCTION graphprune._met_on_index_sql(g graphprune._attached, p_index oid, p_table text, p_row text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('SELECT %s FROM ONLY %s e WHERE %s%s',
        (g.key).text_sql,
        p_table,
        (SELECT string_agg(
            format(
                CASE WHEN i.indnullsnotdistinct
                    THEN '(e.%1$I %2$s %4$s.%1$I%3$s OR e.%1$I IS NULL AND %4$s.%1$I IS NULL)'
                    ELSE 'e.%1$I %2$s %4$s.%1$I%3$s' END,
                a.attname, graphprune._equality_of(g.table_oid, a.attname), graphprune._collate(i.indcollation[place]),
                p_row),
            ' AND ' ORDER BY place)
         FROM generate_series(0, i.indnkeyatts - 1) place
         JOIN graphprune._columns_of(g.table_oid) a ON a.attnum = i.indkey[place]),
        ' AND ' || pg_get_expr(i.indpred, i.indrelid))
    FROM pg_index i
    WHERE i.indexrelid = p_index
$$;

-- The same on all unique indexes of plain columns, or NULL if there is none. p_table is the attached table's name.
CREATE OR REPLACE FUNCTION graphprune._met_sql(g graphprune._attached, p_table text, p_row text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(DISTINCT query, E'\n                UNION ALL\n                ' ORDER BY query)
    FROM graphprune._unique_indexes(g.table_oid) i, graphprune._met_on_index_sql(g, i.index_oid, p_table, p_row) query
$$;

-- Finds the entities that a new row meets on a unique index of plain columns. It runs last of the row's BEFORE
-- triggers, when the row is as it will be written.
--
-- It calls the table what the hold triggers call it, which after a rename is its old name until the next install.
-- So a rename leaves this trigger sound, and only slower.
CREATE OR REPLACE FUNCTION graphprune._meet_body(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table text := coalesce((
        SELECT parts[cardinality(parts)]
        FROM unnest(g.refs) r, parse_ident(r.entity_name) parts
        WHERE r.watched AND graphprune._is_readable(r) AND parts[cardinality(parts)] <> g.table_name
        LIMIT 1
    ), g.table_name);
    v_query text := graphprune._met_sql(g, quote_ident(v_table), 'NEW');
BEGIN
    IF v_query IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN format($body$
#variable_conflict use_variable
DECLARE
    v_keys text[];
    v_path text;
BEGIN
    BEGIN
        IF TG_TABLE_NAME = %L THEN
            v_path := set_config('search_path', 'pg_catalog, ' || quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
            v_keys := ARRAY(
                %s
            );
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN NULL;
    END;
    IF v_keys = '{}' THEN
        RETURN NEW;
    ELSIF v_keys IS NULL THEN
        PERFORM graphprune._on_row_unmet(TG_ARGV[0]::uuid, TG_RELID, NEW);
    ELSE
        PERFORM graphprune._on_entities_met(TG_ARGV[0]::uuid, TG_RELID, v_keys, %L);
    END IF;
    RETURN NEW;
END
$body$, v_table, v_query, graphprune._pinned_by(g.key));
END
$$;

-- Undoes what the host's BEFORE triggers did to a row that is being put back. See rows/inserting.sql.
CREATE OR REPLACE FUNCTION graphprune._exact_body()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT E'\nBEGIN\n    RETURN graphprune._with_saved_values(TG_RELID, NEW);\nEND\n'
$$;
