-- The bodies of the trigger functions that are generated for a graph. They name the host's columns, so that a write
-- runs only cached plans, unless it rescues or replaces a row. A body holds no graph's id, so graphs of one shape share
-- it.
--
-- No migration may make a trigger fail a write. So each body reads the host's columns inside an exception block, and
-- hands over to interface.sql if that fails. It writes and locks outside that block, where this takes no subtransaction
-- id. Only a very large delete queues inside it too. docs/undo.md lists the errors that a writer may get.
--
-- Each expression that a small write runs adds about 1% to its time, and each query about 10% (see bench/writes.py).
-- PERFORM is a query, so the usual path calls a function by assigning its result to v_ignored.

-- A template with each {hole} filled by the text of that name, or by nothing where that is NULL.
CREATE OR REPLACE FUNCTION graphprune._fill(p_template text, VARIADIC p_names_and_texts text[])
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT string_agg(concat(piece, jsonb_object(p_names_and_texts) ->> hole[1]), '' ORDER BY place)
    FROM ROWS FROM (
        regexp_split_to_table(p_template, '[{][a-z_]+[}]'), regexp_matches(p_template, '[{]([a-z_]+)[}]', 'g')
    ) WITH ORDINALITY pieces (piece, hole, place)
$$;

-- The condition that an update leaves these columns as they were. It is also true if a new row has only NULLs there.
CREATE OR REPLACE FUNCTION graphprune._unchanged_sql(p_table oid, p_columns name[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(
        -- Large values are compared as they are. Any other type may lack an =, or have one that ignores case.
        format(CASE WHEN type = 'jsonb'::regtype OR class IN ('integer', 'uuid', 'integer[]', 'uuid[]')
            THEN 'NEW.%1$I IS NOT DISTINCT FROM OLD.%1$I'
            ELSE 'NEW.%1$I::text COLLATE "C" IS NOT DISTINCT FROM OLD.%1$I::text' END, name),
        ' AND ' ORDER BY name)
    FROM graphprune._typed_columns(p_table, ARRAY(SELECT DISTINCT unnest(p_columns)))
    WHERE name IS NOT NULL
$$;

-- The same for the columns that decide what a reference's row is joined to.
CREATE OR REPLACE FUNCTION graphprune._same_join_sql(r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    -- An expression may name a key by a row of NULLs, which looks like the missing row of a delete.
    SELECT concat(CASE r.form WHEN 'expression' THEN 'TG_OP = ''UPDATE'' AND ' END,
        graphprune._unchanged_sql(r.host_table, graphprune._columns_read(r, p_of_entities => false)))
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
        RETURN coalesce(NEW, OLD);
    END IF;' END
$$;

-- Queues what the rows of a use or a source are no longer joined to.
CREATE OR REPLACE FUNCTION graphprune._lose_body(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._fill($body$
#variable_conflict use_variable
DECLARE
    v_lost text[];{declare_a_value}
    v_ignored text;
BEGIN{guard}
    BEGIN
        {if_a_statement_or_else} {names_the_same} THEN
            RETURN OLD;
        ELSE
            v_lost := {lost_values};
        END IF;
    EXCEPTION WHEN OTHERS THEN
        v_lost := NULL;
        IF TG_LEVEL = 'ROW' THEN
            v_lost := graphprune._values_lost(TG_ARGV[0]::uuid, TG_ARGV[1], OLD, NEW);
        END IF;
    END;
    IF v_lost IS NULL THEN
        PERFORM graphprune._on_table_unreadable(TG_ARGV[0]::uuid, TG_RELID);
    ELSIF v_lost <> '{}' THEN
        v_ignored := {queue_the_lost};
    END IF;
    RETURN OLD;
END
$body$,
        'guard', graphprune._guard_sql(r),
        'declare_a_value', CASE WHEN NOT r.in_family THEN E'\n    v_value text;' END,
        'if_a_statement_or_else', CASE WHEN r.in_family THEN 'IF'
            ELSE graphprune._fill($statement$IF TG_LEVEL = 'STATEMENT' THEN
            -- Most deletes lose one value, and setting up a DISTINCT would cost them more than reading it.
            v_lost := ARRAY(SELECT v.value FROM ({old_values}) v WHERE v.value IS NOT NULL LIMIT 2);
            IF cardinality(v_lost) > 1 THEN
                v_lost := '{}';
                -- The values are queued as they come, so that memory does not grow with the delete.
                FOR v_value IN SELECT DISTINCT v.value FROM ({old_values}) v WHERE v.value IS NOT NULL LOOP
                    v_lost := array_append(v_lost, v_value);
                    IF cardinality(v_lost) = 10000 THEN
                        v_ignored := {queue_the_lost};
                        v_lost := '{}';
                    END IF;
                END LOOP;
            END IF;
        ELSIF$statement$,
            'old_values', graphprune._texts_sql(g, r, 'u', 'old_rows'),
            'queue_the_lost', queue_the_lost) END,
        'names_the_same', graphprune._same_join_sql(r),
        'lost_values', graphprune._new_values_sql(g, r, 'OLD', 'NEW'),
        'queue_the_lost', queue_the_lost)
    FROM (
        SELECT CASE r.role
            WHEN 'source' THEN 'graphprune._on_sources_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, TG_ARGV[1])'
            ELSE format('graphprune._on_uses_lost(TG_ARGV[0]::uuid, TG_RELID, v_lost, %L, %s)',
                nullif(r.targets, (g.key).columns), g.deletes_forget::text)
        END
    ) call (queue_the_lost)
$$;

-- Holds the entities that a row names, and has those rescued that are saved (see rows/holds.sql). One such trigger runs
-- first of all the row's, so that the host's own find the entity. Another runs once the row is written, since those may
-- have changed it.
CREATE OR REPLACE FUNCTION graphprune._hold_body(g graphprune._attached, r graphprune._ref, p_is_written boolean)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._fill($body$
#variable_conflict use_variable
DECLARE
    v_named text[];
    v_value text;
    v_needs_more boolean;
BEGIN{guard}
    BEGIN
        IF {is_pinned_or}TG_OP = 'UPDATE' AND {names_the_same} THEN
            RETURN NEW;
        END IF;
        {read_the_names};{try_the_digest}
    EXCEPTION WHEN OTHERS THEN
        v_named := '{}';
        v_needs_more := true;
    END;
    FOREACH v_value IN ARRAY v_named LOOP
        IF graphprune._hold_named(TG_ARGV[0], {targets}, v_value, {digest}, {is_text_key}, {is_enforced}) THEN
            v_needs_more := true;
        END IF;
    END LOOP;
    IF v_needs_more THEN
        PERFORM graphprune._on_row_unheld(TG_ARGV[0]::uuid, TG_ARGV[1], TG_RELID, {is_written}, NEW, OLD);
    END IF;
    RETURN NEW;
END
$body$,
        'guard', graphprune._guard_sql(r),
        'is_pinned_or', CASE WHEN p_is_written AND NOT graphprune._is_scanned(r) THEN format(
            E'graphprune._has_pinned(TG_ARGV[0], %L, %s)\n            OR ',
            r.targets, graphprune._value_sql(g, r, 'NEW')) END,
        'names_the_same', graphprune._same_join_sql(r),
        'read_the_names', graphprune._fill(
            -- An inserted row has no old values to take away, and setting up an EXCEPT costs more than reading its own.
            CASE WHEN graphprune._is_scanned(r) THEN $read$IF TG_OP = 'INSERT' THEN
            v_named := {all_values};
        ELSE
            v_named := {new_values};
        END IF$read$ ELSE 'v_named := {new_values}' END,
            'all_values', graphprune._difference_sql(g, r, 'NEW', NULL),
            'new_values', graphprune._new_values_sql(g, r, 'NEW', 'OLD')),
        -- This kind of digest names a type, which a migration may rename.
        'try_the_digest', CASE h.compared_by WHEN 'type' THEN format(E'\n        PERFORM %s;', digest) END,
        'targets', quote_literal(r.targets),
        'digest', digest,
        'is_text_key', graphprune._is_text_key(g, h)::text,
        'is_enforced', r.enforced::text,
        'is_written', p_is_written::text)
    FROM graphprune._handle_of(g, r.targets) h, graphprune._digest_of_value_sql(g, 'TG_ARGV[0]', h, 'v_value') digest
$$;

-- Reports the entities that a statement has inserted, with their names and their files.
CREATE OR REPLACE FUNCTION graphprune._insert_body(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._fill($body$
#variable_conflict use_variable
DECLARE
    v_keys text[];
    v_digests bigint[];
    v_files text[];
BEGIN
    BEGIN
        v_keys := ARRAY(SELECT {key} FROM new_rows e);{read_digests}{read_files}
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._on_births_unreadable(TG_ARGV[0]::uuid, TG_RELID);
    END;
    IF cardinality(v_keys) = 1 AND v_digests IS NULL AND v_files IS NULL
        AND graphprune._on_usual_birth(TG_ARGV[0]::uuid, TG_RELID, v_keys[1])
    THEN
        RETURN NULL;
    ELSIF v_keys <> '{}' THEN
        PERFORM graphprune._on_entities_new(TG_ARGV[0]::uuid, TG_RELID, v_keys, v_digests, v_files);
    END IF;
    RETURN NULL;
END
$body$,
        'key', (g.key).text_sql,
        'read_digests', E'\n        v_digests := ARRAY(SELECT unnest('
            || graphprune._digests_of_row_sql(
                g, 'TG_ARGV[0]', graphprune._digested(g, graphprune._handles(g, p_only_watched => true)), 'e')
            || ') FROM new_rows e);',
        'read_files', CASE WHEN g.outbox IS NOT NULL THEN format(
            E'\n        v_files := ARRAY(SELECT %s FROM new_rows e);',
            graphprune._text_sql(g.table_oid, 'e', ARRAY[g.outbox])) END)
$$;

-- What an update of an entity from the row OLD to the row NEW has changed, as the SQL for the last arguments of
-- _on_entity_changed. is_the_same says that it has changed none of that.
CREATE OR REPLACE FUNCTION graphprune._entity_change_sql(
    g graphprune._attached, p_graph_sql text,
    OUT is_the_same text, OUT key text, OUT is_renamed text, OUT digests text, OUT new_file text,
    OUT has_other_sources text
)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_handles graphprune._handle[] := graphprune._handles(g, p_only_watched => true);
    v_names name[] := (g.key).columns || ARRAY(SELECT unnest(h.columns) FROM unnest(v_handles) h);
    v_sources name[] := ARRAY(
        SELECT unnest(graphprune._columns_read(r, p_of_entities => true))
        FROM graphprune._keeping(g) r WHERE r.role = 'source');
BEGIN
    is_the_same := graphprune._unchanged_sql(g.table_oid, v_names || g.outbox || v_sources);
    key := graphprune._text_sql(g.table_oid, 'NEW', (g.key).columns);
    is_renamed := format('NOT (%s)', graphprune._unchanged_sql(g.table_oid, v_names));
    digests := coalesce(
        graphprune._digests_of_row_sql(g, p_graph_sql, graphprune._digested(g, v_handles), 'NEW'), 'NULL::bigint[]');
    new_file := CASE WHEN g.outbox IS NULL THEN 'NULL::text' ELSE format('CASE WHEN NOT (%s) THEN %s END',
        graphprune._unchanged_sql(g.table_oid, ARRAY[g.outbox]),
        graphprune._text_sql(g.table_oid, 'NEW', ARRAY[g.outbox])) END;
    has_other_sources := coalesce('NOT (' || graphprune._unchanged_sql(g.table_oid, v_sources) || ')', 'false');
END
$$;

-- Reports each update of a column of the entities that the graph goes by.
CREATE OR REPLACE FUNCTION graphprune._update_body(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._fill($body$
#variable_conflict use_variable
DECLARE
    v_key text;
    v_is_renamed boolean;
    v_digests bigint[];
    v_new_file text;
    v_has_other_sources boolean;
    v_ignored text;
BEGIN
    BEGIN
        IF {is_the_same} THEN
            RETURN NULL;
        END IF;
        v_key := {key};
        v_is_renamed := {is_renamed};
        v_digests := {digests};
        v_new_file := {new_file};
        v_has_other_sources := {has_other_sources};
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._on_update_unreadable(TG_ARGV[0]::uuid, TG_RELID, OLD, NEW);
        RETURN NULL;
    END;
    v_ignored := graphprune._on_entity_changed(
        TG_ARGV[0]::uuid, TG_RELID, {deletes_forget}, v_key, v_is_renamed, v_digests, v_new_file, v_has_other_sources);
    RETURN NULL;
END
$body$,
        'is_the_same', c.is_the_same, 'key', c.key, 'is_renamed', c.is_renamed, 'digests', c.digests,
        'new_file', c.new_file, 'has_other_sources', c.has_other_sources, 'deletes_forget', g.deletes_forget::text)
    FROM graphprune._entity_change_sql(g, 'TG_ARGV[0]') c
$$;

-- A query for the keys of the entities that the new row p_row would conflict with on the unique indexes of plain
-- columns, or NULL if there is no such index. p_table is the attached table's name.
CREATE OR REPLACE FUNCTION graphprune._met_sql(g graphprune._attached, p_table text, p_row text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT string_agg(DISTINCT query, E'\n                UNION ALL\n                ' ORDER BY query)
    FROM (
        SELECT format('SELECT %s FROM ONLY %s e WHERE %s%s', (g.key).text_sql, p_table,
            (SELECT string_agg(
                format(
                    CASE WHEN i.indnullsnotdistinct
                        THEN '(e.%1$I %2$s %4$s.%1$I%3$s OR e.%1$I IS NULL AND %4$s.%1$I IS NULL)'
                        ELSE 'e.%1$I %2$s %4$s.%1$I%3$s' END,
                    name, equals, graphprune._collate(i.indcollation[place - 1]), p_row),
                ' AND ' ORDER BY place)
             FROM graphprune._typed_columns(g.table_oid, u.columns)),
            ' AND ' || pg_get_expr(i.indpred, i.indrelid))
        FROM graphprune._unique_indexes(g.table_oid) u JOIN pg_index i ON i.indexrelid = u.index_oid
    ) on_each_index (query)
$$;

-- Finds the entities that a new row meets on a unique index of plain columns. It runs last of the row's BEFORE
-- triggers, when the row is as it will be written.
--
-- It calls the table what it was called when the triggers were made, which after a rename is its old name.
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
    RETURN graphprune._fill($body$
#variable_conflict use_column
DECLARE
    v_keys text[];
    v_digests bigint[];
    v_ignored text;
BEGIN
    -- The query would read index pages that other writers' inserts change, and one of them would then fail at commit.
    IF current_setting('transaction_isolation') = 'serializable' THEN
        RETURN NEW;
    END IF;
    BEGIN
        IF TG_TABLE_NAME = {table_name} THEN
            v_ignored := set_config('search_path', format('pg_catalog, %I, pg_temp', TG_TABLE_SCHEMA), true);
            v_keys := ARRAY(
                {keys_met}
            );
            IF v_keys = '{}' THEN
                RETURN NEW;
            END IF;
            FOR i IN 1 .. cardinality(v_keys) LOOP
                v_digests[i] := {digest};
            END LOOP;
        END IF;
    EXCEPTION
        WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name OR feature_not_supported
        THEN v_keys := NULL;
    END;
    IF v_keys IS NULL THEN
        PERFORM graphprune._on_row_unmet(TG_ARGV[0]::uuid, TG_RELID, NEW);
    ELSE
        v_ignored := graphprune._on_keys_met(
            TG_ARGV[0]::uuid, TG_RELID, {key_columns}, v_keys, v_digests, {is_text_key});
    END IF;
    RETURN NEW;
END
$body$,
        'table_name', quote_literal(v_table),
        'keys_met', v_query,
        'key_columns', quote_literal((g.key).columns),
        'digest', graphprune._digest_of_value_sql(g, 'TG_ARGV[0]', g.key, 'v_keys[i]'),
        'is_text_key', graphprune._is_text_key(g, g.key)::text);
END
$$;
