-- The bodies of the trigger functions that are generated for a graph. They name the host's columns, so that the usual
-- write runs only cached plans. A body holds no graph's id, so graphs of one shape share it.
--
-- No migration may make a trigger fail a write. So each body reads the host's columns inside an exception block, and
-- hands over to interface.sql if that fails. It writes and locks outside that block, where this takes no
-- subtransaction id. The one write that fails is that which names a saved entity that no longer fits its table.
--
-- Each expression that a small write runs adds about 1% to its time, and each query about 10% (see bench/writes.py).
-- PERFORM is a query, so the usual path calls a function by assigning its result to v_ignored.

-- The condition that an update leaves these columns as they were. It is also true if a new row has only NULLs there.
CREATE OR REPLACE FUNCTION graphprune._unchanged_sql(p_table oid, p_columns name[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(
        -- Large values are compared as they are. Any other type may lack an =, or have one that ignores case.
        format(CASE WHEN base = 'jsonb'::regtype
                OR graphprune._type_class(base) IN ('integer', 'uuid', 'integer[]', 'uuid[]')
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
    SELECT graphprune._unchanged_sql(
        r.host_table, r.columns || CASE WHEN r.role <> 'source' THEN r.condition_column END)
$$;

-- An array of the values that the row p_row is joined by and the row p_other is not, given that those rows differ.
CREATE OR REPLACE FUNCTION graphprune._new_values_sql(
    g graphprune._attached, r graphprune._ref, p_row text, p_other text
)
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
    v_ignored text;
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
        v_ignored := %s;
    END IF;
    RETURN NULL;
END
$body$,
        graphprune._guard_sql(r),
        CASE WHEN NOT r.in_family THEN format($statement$IF TG_LEVEL = 'STATEMENT' THEN
            -- Most deletes lose one value, and setting up a DISTINCT would cost them more than reading it.
            v_lost := ARRAY(SELECT v.value FROM (%s) v WHERE v.value IS NOT NULL LIMIT 2);
            IF cardinality(v_lost) > 1 THEN
                v_lost := %s;
            END IF;
        ELS$statement$,
            graphprune._texts_sql(g, r, 'u', 'old_rows'), graphprune._all_values_sql(g, r, 'old_rows')) END,
        graphprune._same_join_sql(r),
        graphprune._new_values_sql(g, r, 'OLD', 'NEW'),
        CASE r.role WHEN 'source' THEN 'graphprune._on_sources_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, TG_ARGV[1])'
            ELSE format('graphprune._on_uses_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, %L, %s)',
                nullif(r.targets, (g.key).columns), g.deletes_forget::text) END)
$$;

-- The statement after which a function finds the attached table under the name that it was written with.
CREATE OR REPLACE FUNCTION graphprune._set_path_sql()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT $sql$v_ignored := set_config('search_path', format('pg_catalog, %I, pg_temp', TG_TABLE_SCHEMA), true);$sql$
$$;

-- The FROM and WHERE clauses that find the entities which a new row names. A scanned reference has them in v_named.
CREATE OR REPLACE FUNCTION graphprune._find_named_sql(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('FROM ONLY %s e WHERE %s', r.entity_name, CASE
        WHEN graphprune._is_scanned(r) THEN (
            SELECT format('e.%I %s ANY (v_named::%s[]%s)',
                a.attname, graphprune._equality_of(g.table_oid, a.attname),
                CASE graphprune._type_class(base) WHEN 'integer' THEN 'bigint' ELSE graphprune._type_name(base) END,
                graphprune._collate(a.attcollation))
            FROM graphprune._column(g.table_oid, r.targets[1]) a, graphprune._base_type(a.atttypid) base)
        ELSE graphprune._names_entity_sql(g, r, ARRAY(SELECT format('NEW.%I', c) FROM unnest(r.columns) c))
    END)
$$;

-- The call that pins the entity which a new row names, and says whether it could. It is NULL for a reference whose
-- writers lock the row instead: only an enforced foreign key would tell one whose snapshot is too old to see a delete.
CREATE OR REPLACE FUNCTION graphprune._pin_named_sql(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('graphprune._pin(TG_ARGV[0]::uuid, %s, %L, v_named[1])',
        graphprune._pin_sql('TG_ARGV[0]', r.targets, graphprune._parts_sql(r.host_table, 'NEW', r.columns)), r.targets)
    WHERE r.enforced AND graphprune._pinned_by(graphprune._handle_of(g, r.targets)) IS NOT NULL
$$;

-- Pins the entity that a row is about to name, and has those rescued that are missing. It runs first of all the row's
-- triggers, so that the host's own find the entity.
CREATE OR REPLACE FUNCTION graphprune._look_body(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format($body$
#variable_conflict use_variable
DECLARE
    v_named text[];
    v_found bigint;
    v_ignored text;
BEGIN%s
    BEGIN
        IF %s THEN
            RETURN NEW;
        END IF;
        v_named := %s;%s
        %s
        PERFORM %s;
        GET DIAGNOSTICS v_found = ROW_COUNT;
        IF v_found >= cardinality(v_named) THEN
            RETURN NEW;
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN NULL;
    END;
    PERFORM graphprune._on_row_unheld(TG_ARGV[0]::uuid, TG_ARGV[1], TG_RELID, false, NEW, OLD);
    RETURN NEW;
END
$body$,
        graphprune._guard_sql(r),
        graphprune._same_join_sql(r),
        graphprune._new_values_sql(g, r, 'NEW', 'OLD'),
        E'\n        v_ignored := ' || graphprune._pin_named_sql(g, r) || ';',
        graphprune._set_path_sql(),
        graphprune._find_named_sql(g, r))
$$;

-- Holds the entities that a row names once it is written, since the host's triggers may have changed it. An entity
-- that the first trigger pinned needs nothing more. Any other is pinned now or, failing that, its row is locked.
CREATE OR REPLACE FUNCTION graphprune._hold_body(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format($body$
#variable_conflict use_variable
DECLARE
    v_named text[];
    v_must_lock boolean;
    v_found bigint;
    v_ignored text;
BEGIN%1$s
    BEGIN
        IF %2$s%3$s THEN
            RETURN NULL;
        END IF;
        v_named := %4$s;
        IF v_named = '{}' THEN
            RETURN NULL;
        END IF;
        %5$s
        IF %6$s THEN
            PERFORM %7$s;
            GET DIAGNOSTICS v_found = ROW_COUNT;
        ELSE
            -- This tries the names and the rights, and locks no row.
            PERFORM %7$s AND false FOR KEY SHARE;
            v_must_lock := true;
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN NULL;
    END;
    IF v_must_lock THEN
        PERFORM %7$s FOR KEY SHARE;
        GET DIAGNOSTICS v_found = ROW_COUNT;
    END IF;
    IF v_found IS NULL OR v_found < cardinality(v_named) THEN
        PERFORM graphprune._on_row_unheld(TG_ARGV[0]::uuid, TG_ARGV[1], TG_RELID, true, NEW, OLD);
    END IF;
    RETURN NULL;
END
$body$,
        graphprune._guard_sql(r),
        graphprune._same_join_sql(r),
        CASE WHEN pin IS NOT NULL THEN format(E'\n            OR graphprune._has_pinned(TG_ARGV[0], %L, %s)',
            r.targets, graphprune._value_sql(g, r, 'NEW')) END,
        graphprune._new_values_sql(g, r, 'NEW', 'OLD'),
        graphprune._set_path_sql(),
        coalesce(pin, 'false'),
        graphprune._find_named_sql(g, r))
    FROM graphprune._pin_named_sql(g, r) pin
$$;

-- Reports the entities that a statement has inserted, with their names and their files. What only its type can
-- compare would cost a read of every saved row, so such a name, like one of several columns, is left to the last look.
CREATE OR REPLACE FUNCTION graphprune._insert_body(g graphprune._attached)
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
        v_keys := ARRAY(SELECT %s FROM new_rows e);%s%s
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._on_births_unreadable(TG_ARGV[0]::uuid, TG_RELID);
    END;
    IF cardinality(v_keys) = 1 AND v_names IS NULL AND v_files IS NULL
        AND graphprune._on_usual_birth(TG_ARGV[0]::uuid, TG_RELID, v_keys[1])
    THEN
        RETURN NULL;
    ELSIF v_keys <> '{}' THEN
        PERFORM graphprune._on_entities_born(TG_ARGV[0]::uuid, TG_RELID, v_keys, v_names, v_files);
    END IF;
    RETURN NULL;
END
$body$,
        (g.key).text_sql,
        (SELECT E'\n        v_names := (SELECT jsonb_build_object('
            || string_agg(format('%L, jsonb_agg(%s)', h.columns[1], h.text_sql), ', ') || ') FROM new_rows e);'
         FROM unnest(g.handles || CASE (g.key).compared_by WHEN 'digest' THEN ARRAY[g.key] END) h
         WHERE cardinality(h.columns) = 1 AND h.compared_by <> 'type'),
        CASE WHEN g.outbox IS NOT NULL THEN format(E'\n        v_files := ARRAY(SELECT %s FROM new_rows e);',
            graphprune._text_sql(g.table_oid, 'e', ARRAY[g.outbox])) END)
$$;

-- Reports each update of a column of the entities that the graph goes by.
CREATE OR REPLACE FUNCTION graphprune._update_body(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format($body$
#variable_conflict use_variable
BEGIN
    BEGIN
        IF %s THEN
            RETURN NULL;
        END IF;
    EXCEPTION WHEN OTHERS THEN NULL;
    END;
    PERFORM graphprune._on_entity_updated(TG_ARGV[0]::uuid, TG_RELID, OLD, NEW);
    RETURN NULL;
END
$body$,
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
-- So a rename leaves this trigger sound, and only slower. Columns win over variables, because the condition of a
-- partial index names its columns alone.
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
#variable_conflict use_column
DECLARE
    v_keys text[];
    v_ignored text;
BEGIN
    BEGIN
        IF TG_TABLE_NAME = %1$L THEN
            %2$s
            -- Most rows meet nothing, and asking only that is cheaper.
            PERFORM FROM (
                %3$s
            ) met;
            IF NOT FOUND THEN
                RETURN NEW;
            END IF;
            v_keys := ARRAY(
                %3$s
            );
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN NULL;
    END;
    IF v_keys IS NULL THEN
        PERFORM graphprune._on_row_unmet(TG_ARGV[0]::uuid, TG_RELID, NEW);
    ELSE
        PERFORM graphprune._on_entities_met(TG_ARGV[0]::uuid, TG_RELID, v_keys, %4$L);
    END IF;
    RETURN NEW;
END
$body$, v_table, graphprune._set_path_sql(), v_query, graphprune._pinned_by(g.key));
END
$$;

-- Undoes what the host's BEFORE triggers did to a row that is being put back. See rows/inserting.sql.
CREATE OR REPLACE FUNCTION graphprune._exact_body()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT E'\nBEGIN\n    RETURN graphprune._with_saved_values(TG_RELID, NEW);\nEND\n'
$$;
