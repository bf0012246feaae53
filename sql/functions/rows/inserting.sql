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
        format('(%s ->> %L)%s::%s', p_row_sql, a.attname,
            CASE WHEN graphprune._type_class(base) IS DISTINCT FROM 'text' THEN '::bpchar' END,
            graphprune._type_name(base)),
        format_type(a.atttypid, a.atttypmod)
    FROM graphprune._columns_of(p_table) a, graphprune._base_type(a.atttypid) base
    WHERE a.attgenerated = '' AND p_row ? a.attname
$$;

-- Inserts a row under the host's search path, and returns where it is. The host's triggers fire. A trigger of ours
-- that fires last among the BEFORE ones then calls _with_saved_values, and so undoes what they changed.
CREATE OR REPLACE FUNCTION graphprune._insert_saved_row(
    g graphprune._attached, p_table oid, p_row jsonb, OUT host_table oid, OUT tid tid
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
    -- The insert may rescue another row, so whatever these held is given back afterwards.
    v_outer_depth text := current_setting('graphprune.inserting_at_depth', true);
    v_outer_row text := current_setting('graphprune.inserting_row', true);
BEGIN
    -- The depth tells our own insert from any that the host's triggers make beneath it.
    PERFORM set_config('graphprune.inserting_at_depth', pg_trigger_depth()::text, true),
        set_config('graphprune.inserting_row', p_row::text, true),
        set_config('search_path', graphprune._host_path(g), true);
    EXECUTE v_insert INTO host_table, tid USING p_row;
    PERFORM set_config('graphprune.inserting_at_depth', coalesce(v_outer_depth, ''), true),
        set_config('graphprune.inserting_row', coalesce(v_outer_row, ''), true);

    IF tid IS NULL THEN
        RAISE triggered_action_exception USING MESSAGE = format('a trigger on %s refused the row', p_table::regclass);
    END IF;
END
$$;

-- The row that _insert_saved_row is inserting, with every saved value in it again.
CREATE OR REPLACE FUNCTION graphprune._with_saved_values(p_table oid, p_new anyelement)
RETURNS anyelement
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_row jsonb := current_setting('graphprune.inserting_row')::jsonb;
BEGIN
    -- Anyone can set those settings, and could otherwise overrule a trigger that stamps rows with their tenant.
    IF NOT has_table_privilege('graphprune_private._saved_rows', 'DELETE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'only a role that may restore rows can put saved values back';
    END IF;
    EXECUTE (
        SELECT 'SELECT ' || string_agg(coalesce(c.value_sql, format('($1).%I', a.attname)), ', ' ORDER BY a.attnum)
        FROM graphprune._columns_of(p_table) a
        LEFT JOIN graphprune._saved_columns(p_table, v_row, '$2') c ON c.name = a.attname
    )
    INTO p_new
    USING p_new, v_row;
    RETURN p_new;
END
$$;

-- Raises an error unless the row that was inserted at p_tid now has every saved value. An AFTER trigger may have
-- updated or deleted it, and a BEFORE trigger may have fired even later than ours.
CREATE OR REPLACE FUNCTION graphprune._refuse_changed_row(p_table oid, p_tid tid, p_row jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_is_exact boolean;
BEGIN
    -- currtid2 follows a row's updates to its latest version.
    EXECUTE (
        SELECT format('SELECT ROW(%s)::text = ROW(%s)::text COLLATE "C" FROM %s t WHERE t.ctid = $2',
            string_agg(format('t.%I', c.name), ', '), string_agg(c.value_sql || '::' || c.full_type, ', '),
            p_table::regclass)
        FROM graphprune._saved_columns(p_table, p_row, '$1') c
    )
    INTO v_is_exact
    USING p_row, currtid2(p_table::regclass::text, p_tid);

    IF v_is_exact IS NOT TRUE THEN
        RAISE triggered_action_exception USING
            MESSAGE = format('a trigger on %s changed the row, in a way that could not be undone', p_table::regclass);
    END IF;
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
    v_value bigint;
    v_behind numeric;
BEGIN
    FOR v_sequence, v_value IN
        SELECT s.sequence_oid, saved
        FROM graphprune._sequences_of(p_table) s, graphprune._as_integer(p_row ->> s.column_name) saved
        WHERE (SELECT seqincrement > 0 AND saved <= seqmax FROM pg_sequence WHERE seqrelid = s.sequence_oid)
          AND has_table_privilege(s.sequence_oid, 'SELECT') AND has_table_privilege(s.sequence_oid, 'UPDATE')
    LOOP
        EXECUTE format('SELECT $1::numeric - last_value + (NOT is_called)::integer FROM %s', v_sequence)
        INTO v_behind
        USING v_value;
        IF v_behind > c_longest_walk THEN
            PERFORM setval(v_sequence, v_value);
        ELSIF v_behind > 0 THEN
            WHILE nextval(v_sequence) < v_value LOOP
            END LOOP;
        END IF;
    END LOOP;
END
$$;
