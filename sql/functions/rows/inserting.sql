-- Inserting a saved row into a host's table, exactly as it was or not at all.
--
-- A row comes here as a JSON object of texts under today's column names. It is always bound as a parameter: a value
-- in the statement's text would be quoted in the CONTEXT of every error and notice beneath it.

-- The columns of a table that a saved row has a value for, each with the SQL that reads it from p_row_sql.
-- Columns that came since the row was saved take their defaults, and generated ones are computed again.
CREATE OR REPLACE FUNCTION graphprune._saved_columns(p_table oid, p_row jsonb, p_row_sql text)
RETURNS TABLE (name name, value_sql text, full_type text)
LANGUAGE sql STABLE
AS $$
    SELECT
        a.attname,
        -- The cast leaves lengths and domains to the assignment, which raises an error where a cast would cut.
        -- Going through bpchar makes a type read the text as it would a client's, whatever casts from text it has.
        format('(%s ->> %L)%s::%s',
            p_row_sql, a.attname, CASE WHEN c.class IS DISTINCT FROM 'text' THEN '::bpchar' END, c.type_name),
        format_type(a.atttypid, a.atttypmod)
    FROM graphprune._columns_of(p_table) a, graphprune._typed_columns(p_table, ARRAY[a.attname]) c
    WHERE a.attgenerated = '' AND p_row ? a.attname
$$;

-- Inserts a row of the entity p_key under the host's search path, and returns where it is. The host's triggers fire.
-- A trigger of ours that fires last among the BEFORE ones then calls _with_saved_values, and so undoes what they
-- changed. A swept graph has no such trigger, and relies on _make_exact alone.
CREATE OR REPLACE FUNCTION graphprune._insert_saved_row(
    g graphprune._attached, p_key text, p_table oid, p_row jsonb, OUT host_table oid, OUT tid tid
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_insert text := (
        SELECT format('INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s) RETURNING tableoid, ctid',
            p_table::regclass, string_agg(quote_ident(c.name), ', '), string_agg(c.value_sql, ', '))
        FROM graphprune._saved_columns(p_table, p_row, '$1') c
    );
    -- Guarding a row costs two more statements, and most tables have no trigger that is neither ours nor a
    -- constraint's.
    v_is_guarded boolean := EXISTS (
        SELECT FROM graphprune._family(p_table) member,
            LATERAL (SELECT tgfoid FROM pg_trigger WHERE tgrelid = member AND NOT tgisinternal OFFSET 0) t
        WHERE (SELECT pronamespace FROM pg_proc WHERE oid = t.tgfoid)
            NOT IN ('graphprune'::regnamespace, 'graphprune_private'::regnamespace));
    -- The insert may rescue another row, so whatever these held is given back afterwards.
    v_outer_depth text := current_setting('graphprune.inserting_at_depth', true);
    v_outer_insert text := current_setting('graphprune.inserting', true);
    v_constraint record;
    v_is_taken boolean;
BEGIN
    -- The depth tells our own insert from any that the host's triggers make beneath it.
    IF v_is_guarded THEN
        PERFORM set_config('graphprune.inserting_at_depth', pg_trigger_depth()::text, true),
            set_config('graphprune.inserting', jsonb_build_object('key', p_key, 'row', p_row)::text, true);
    END IF;
    PERFORM set_config('search_path', graphprune._host_path(g), true);
    EXECUTE v_insert INTO host_table, tid USING p_row;
    PERFORM set_config('graphprune.inserting_at_depth', coalesce(v_outer_depth, ''), true),
        set_config('graphprune.inserting', coalesce(v_outer_insert, ''), true);

    IF tid IS NULL THEN
        RAISE triggered_action_exception USING MESSAGE = format('a trigger on %s refused the row', p_table::regclass);
    ELSIF v_is_guarded THEN
        tid := graphprune._make_exact(g, host_table, tid, p_row, p_may_update => true);
    END IF;

    -- From PostgreSQL 18 on, the check of a deferred unique constraint at commit runs as whoever inserted the row. Its
    -- error would quote saved values to a writer that may not read them, so the row is checked here.
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR v_constraint IN
        SELECT conname, (
            SELECT string_agg(format('other.%1$I %2$s ours.%1$I', name, equals), ' AND ')
            FROM graphprune._typed_columns(conrelid, graphprune._column_names(conrelid, conkey))) AS same
        FROM pg_constraint
        WHERE conrelid = host_table AND contype IN ('p', 'u') AND condeferrable
    LOOP
        EXECUTE format(
            'SELECT true FROM ONLY %1$s ours JOIN ONLY %1$s other ON %2$s WHERE ours.ctid = $1 AND other.ctid <> $1',
            host_table::regclass, v_constraint.same)
        INTO v_is_taken
        USING tid;
        IF v_is_taken THEN
            RAISE unique_violation USING
                MESSAGE = format('duplicate key value violates unique constraint "%s"', v_constraint.conname);
        END IF;
    END LOOP;
    PERFORM graphprune._advance_sequences(p_table, p_row);
END
$$;

-- The row that _insert_saved_row is inserting, with every saved value in it again. There is always exactly one.
CREATE OR REPLACE FUNCTION graphprune._with_saved_values(p_table oid, p_new anyelement)
RETURNS SETOF anyelement
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_inserting jsonb := nullif(current_setting('graphprune.inserting', true), '')::jsonb;
    v_key text := v_inserting ->> 'key';
    -- Anyone can set those settings, and could otherwise overrule a trigger that stamps rows with their tenant.
    -- A saved row is 'returning' only while it is being put back, and that is never committed.
    v_row jsonb := (
        SELECT v_inserting -> 'row' FROM graphprune_private._saved_rows WHERE key = v_key AND part = 'returning' LIMIT 1
    );
BEGIN
    RETURN QUERY EXECUTE (
        SELECT format('SELECT * FROM CAST(ROW(%s) AS %s)',
            string_agg(coalesce(c.value_sql, format('($1).%I', a.attname)), ', ' ORDER BY a.attnum), pg_typeof(p_new))
        FROM graphprune._columns_of(p_table) a
        LEFT JOIN graphprune._saved_columns(p_table, v_row, '$2') c ON c.name = a.attname
    )
    USING p_new, v_row;
END
$$;

-- Sees to it that the row which was inserted at p_tid has every saved value, and returns where it is now. The host's
-- triggers may have changed it. One UPDATE is tried against that, and if the row still differs, this raises an error.
CREATE OR REPLACE FUNCTION graphprune._make_exact(
    g graphprune._attached, p_table oid, p_tid tid, p_row jsonb, p_may_update boolean
)
RETURNS tid
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_tid tid;
    v_changed name[];
    v_update text;
BEGIN
    -- A place in a shard means nothing here. But `restore` refuses shards that have triggers.
    IF graphprune._is_on_shards(g) THEN
        RETURN p_tid;
    END IF;
    -- Each update moves a row, and currtid2 follows those moves.
    v_tid := currtid2(p_table::regclass::text, p_tid);
    -- Values are compared as text, since a type may have no =, or one that ignores case.
    EXECUTE (
        SELECT format('SELECT array_remove(ARRAY[%s]::name[], NULL) FROM %s t WHERE t.ctid = $2',
            string_agg(format('CASE WHEN ROW(t.%1$I)::text <> ROW(%2$s::%3$s)::text COLLATE "C" THEN %1$L END',
                c.name, c.value_sql, c.full_type), ', '),
            p_table::regclass)
        FROM graphprune._saved_columns(p_table, p_row, '$1') c
    )
    INTO v_changed
    USING p_row, v_tid;
    IF v_changed = '{}' THEN
        RETURN v_tid;
    ELSIF v_changed IS NULL THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger deleted a row of %s that had just been put back', p_table::regclass);
    ELSIF NOT p_may_update THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger keeps changing %s in a row of %s; disable it for the restore',
                graphprune._column_list(v_changed), p_table::regclass);
    END IF;

    SELECT format('UPDATE %s t SET %s WHERE t.ctid = $2',
        p_table::regclass, string_agg(format('%I = %s', c.name, c.value_sql), ', '))
    INTO v_update
    FROM graphprune._saved_columns(p_table, p_row, '$1') c
    WHERE c.name = ANY (v_changed);
    PERFORM set_config('search_path', graphprune._host_path(g), true);
    EXECUTE v_update USING p_row, v_tid;
    RETURN graphprune._make_exact(g, p_table, v_tid, p_row, p_may_update => false);
END
$$;

-- Moves each sequence of a table past the row's value. A host that set it to the largest key meanwhile, as loaders of
-- fixtures do, did not see this row, and its next insert would collide with it.
CREATE OR REPLACE FUNCTION graphprune._advance_sequences(p_table oid, p_row jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- setval could move a sequence back past values that others have just drawn, so it is kept for long distances.
    c_longest_walk CONSTANT integer := 10000;
    v_sequence regclass;
    v_column name;
    v_value bigint;
    v_behind numeric;
    v_has_larger boolean;
BEGIN
    -- A row that comes back on trial goes again, and no rollback moves a sequence back. Each of Citus's servers numbers
    -- rows in a range of its own, which ours must not be moved into.
    IF current_setting('graphprune.on_trial', true) = 'on' OR graphprune._tenant_column(p_table) IS NOT NULL THEN
        RETURN;
    END IF;

    FOR v_sequence, v_column, v_value IN
        SELECT found.oid, a.attname, saved
        FROM graphprune._columns_of(p_table) a, graphprune._as_integer(p_row ->> a.attname) saved, LATERAL (
            SELECT objid FROM pg_depend
            WHERE a.attidentity <> '' AND (refclassid, refobjid, refobjsubid) = (classid, p_table, a.attnum)
              AND refclassid = 'pg_class'::regclass
            UNION ALL
            -- A default that computes with the number, as time-ordered ids do, gives values that are not the
            -- sequence's.
            SELECT refobjid
            FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
            WHERE (adrelid, adnum) = (p_table, a.attnum) AND starts_with(pg_get_expr(adbin, adrelid), 'nextval(')
        ) found (oid)
        WHERE graphprune._type_class(a.atttypid) = 'integer' AND (
            SELECT seqincrement > 0 AND saved <= seqmax
                AND has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(seqrelid, 'UPDATE')
            FROM pg_sequence
            WHERE seqrelid = found.oid)
    LOOP
        EXECUTE format('SELECT $1::numeric - last_value + (NOT is_called)::integer FROM %s', v_sequence)
        INTO v_behind
        USING v_value;
        CONTINUE WHEN v_behind <= 0;

        -- The host numbers some rows by itself, beyond the sequence. Moving that would lead its inserts into them.
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %I > $1)', p_table::regclass, v_column)
        INTO v_has_larger
        USING v_value;
        CONTINUE WHEN v_has_larger;

        IF v_behind > c_longest_walk THEN
            PERFORM setval(v_sequence, v_value);
        ELSE
            WHILE nextval(v_sequence) < v_value LOOP
            END LOOP;
        END IF;
    END LOOP;
END
$$;
