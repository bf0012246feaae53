-- From what an operator gave `attach` to the description of a table graph. Nothing is stored here.
--
-- p_given is an object with the arguments of graphprune.attach_table, by their names. What it lacks is kept as the
-- graph has it, except for the sources and owned references that `replace` takes back. p_path is the search path on
-- which the table is looked for.
--
-- The costly kinds of suspect are searched for at a table's first attach. The command, which plans first and attaches
-- afterwards, overrules that with `search`: true in a dry run, and false once its plan has searched.

CREATE OR REPLACE FUNCTION graphprune._declare(p_given jsonb, p_path name[])
RETURNS graphprune._attached
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The keep rule is tried on so many rows, to catch one that parses and then fails.
    c_trial_rows CONSTANT integer := 100;
    g graphprune._attached := graphprune._graph_to_declare(p_given ->> 'table', p_path);
BEGIN
    -- The outbox is a column, and so is read as one below. The other settings have the names of the graph's own fields.
    g := graphprune._describe(graphprune._with_settings(g, jsonb_strip_nulls(p_given) - 'outbox'));
    IF EXISTS (SELECT FROM graphprune._entity_faults(g)) THEN
        PERFORM graphprune._refuse(g, '{unfit}');
    END IF;

    IF p_given ->> 'outbox' IS NOT NULL THEN
        g.outbox := (graphprune._columns_typed(g.table_oid, array_remove(ARRAY[p_given ->> 'outbox'], '')))[1];
        g.outbox_attnum := NULL;
    END IF;
    g.refs := graphprune._with_given_references(g, p_given, (p_given -> 'replace' = 'true') IS TRUE);

    g := graphprune._describe(g);
    PERFORM graphprune._refuse(g, '{unfit, unknown}');
    -- Every row is read as an expression will read it, since one that raises would stop each batch.
    PERFORM graphprune._scan(r, format('SELECT count(value)::text FROM (%s) v', graphprune._item_texts_sql(
        g, r, 'u', CASE r.role WHEN 'source' THEN g.table_oid::regclass::text ELSE graphprune._table_sql(r) END)))
    FROM graphprune._keeping(g) r
    WHERE graphprune._expressions_of(r) IS NOT NULL;
    PERFORM graphprune._refuse_loose_ends(g, p_given, coalesce((p_given ->> 'search')::boolean, g.number IS NULL));
    PERFORM graphprune._refuse_to_attach(g, '{undecided, slow}');
    PERFORM graphprune._try_rule(g, c_trial_rows) WHERE g.keep IS NOT NULL;
    RETURN g;
END
$$;

-- The stored graph of the table that was typed, also if that table was made anew, or else a draft.
CREATE OR REPLACE FUNCTION graphprune._graph_to_declare(p_typed text, p_path name[])
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    v_table oid := graphprune._named_table(graphprune._parts(p_typed, 1, 'TABLE or SCHEMA.TABLE', 'blog.tags'), p_path);
    g graphprune._attached;
    v_names record;
BEGIN
    SELECT * INTO v_names FROM graphprune._names_of(v_table);
    IF v_names.schema_name IN ('graphprune', 'graphprune_private', 'information_schema')
        OR starts_with(v_names.schema_name, 'pg_')
    THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s is not an application''s table', v_table::regclass),
            HINT = 'attach a permanent table of your own';
    END IF;

    g := graphprune._graph_of_table(v_table);
    IF g.id IS NULL THEN
        SELECT known.* INTO g
        FROM graphprune._attached known
        WHERE (known.schema_name, known.table_name) = (v_names.schema_name, v_names.table_name)
          AND (graphprune._locate(known)).table_oid = v_table;
    END IF;
    IF g.id IS NULL THEN
        g := graphprune._draft(v_names.schema_name, v_names.table_name);
    END IF;
    IF NOT g.asks_for_roles THEN
        RAISE wrong_object_type USING
            MESSAGE = format('%s holds the entities of a graph that is its whole schema', v_table::regclass),
            HINT = format('attach it with graphprune install --schema %s', graphprune._shell_word(v_names.schema_name));
    END IF;
    RETURN g;
END
$$;

-- A described graph's references, with those that were given.
CREATE OR REPLACE FUNCTION graphprune._with_given_references(g graphprune._attached, p_given jsonb, p_replaces boolean)
RETURNS graphprune._ref[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_before graphprune._ref[] := g.refs;
    v_given graphprune._ref[] := '{}'::graphprune._ref[];
    v_role text;
    v_text text;
    r graphprune._ref;
BEGIN
    FOR v_role, v_text IN
        SELECT roles.role, typed.text
        FROM (VALUES (1, 'ignore', 'ignored'), (2, 'uses', 'use'), (3, 'owns', 'owned'), (4, 'sources', 'source'))
                roles (place, argument, role),
            jsonb_array_elements_text(nullif(p_given -> roles.argument, 'null')) WITH ORDINALITY typed (text, place)
        ORDER BY roles.place, typed.place
    LOOP
        r := CASE v_role WHEN 'source' THEN graphprune._read_source(g, v_text)
            ELSE graphprune._read_reference(g, v_text, v_role) END;
        IF EXISTS (
            SELECT FROM unnest(v_given) other
            WHERE other.role <> r.role AND graphprune._displaces(g, r, other)
              -- To replace a column's paths, conditions, names or form, it is ignored and declared again at once.
              AND NOT (other.role = 'ignored' AND (
                num_nonnulls(r.path, r.condition_column) > 0 OR r.targets <> (g.key).columns
                OR cardinality(r.columns) > 1 OR EXISTS (
                    SELECT FROM unnest(v_before) b
                    WHERE b.role = r.role AND graphprune._share_a_column(b, r)
                      AND (b.form <> r.form OR b.columns <> r.columns))))
        ) THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s was given two roles', graphprune._spell(r)),
                HINT = 'name it in only one of --uses, --owns, --source and --ignore';
        END IF;
        v_given := v_given || r;
        g.refs := r || ARRAY(SELECT other FROM unnest(g.refs) other WHERE NOT graphprune._displaces(g, r, other));
    END LOOP;

    -- Describing the graph finds the foreign key of an owned reference again, as a use.
    RETURN ARRAY(
        SELECT kept FROM unnest(g.refs) kept
        WHERE NOT p_replaces
           OR kept.mark IN (SELECT mark FROM unnest(v_given))
           OR kept.role = 'ignored'
           OR kept.role = 'use' AND NOT EXISTS (
                SELECT FROM unnest(v_given) named
                WHERE named.role = 'use' AND graphprune._share_a_column(named, kept))
    );
END
$$;

-- Whether two references are on one column: that of a declared one is any that its last term reads.
CREATE OR REPLACE FUNCTION graphprune._share_a_column(r graphprune._ref, other graphprune._ref)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (r.schema_name, r.table_name) = (other.schema_name, other.table_name) AND (
        r.columns = other.columns
        OR 'foreign key' NOT IN (r.form, other.form) AND graphprune._known_by(r) && graphprune._known_by(other))
$$;

CREATE OR REPLACE FUNCTION graphprune._known_by(r graphprune._ref)
RETURNS name[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE r.role WHEN 'source' THEN ARRAY[graphprune._main_column(r)]
        ELSE graphprune._term_columns(r, p_only_last => true) END
$$;

-- Whether declaring r takes the reference `other` back. References on one column add up where they say different
-- things about it: other paths, other names, or other conditions.
CREATE OR REPLACE FUNCTION graphprune._displaces(g graphprune._attached, r graphprune._ref, other graphprune._ref)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN r.mark = other.mark THEN true
        -- A source is known by its columns on both sides.
        WHEN (r.role, other.role, r.host_table) = ('ignored', 'source', g.table_oid)
            AND r.columns <@ graphprune._term_columns(other, p_only_last => true) THEN true
        WHEN (r.role, other.role, other.host_table) = ('source', 'ignored', g.table_oid)
            AND other.columns <@ graphprune._term_columns(r, p_only_last => true) THEN true
        WHEN NOT graphprune._share_a_column(r, other) THEN false
        WHEN 'ignored' IN (r.role, other.role) OR other.state = 'keyless' THEN true
        -- A migration has changed what the earlier one read: its other columns, or this column's type.
        WHEN r.role = other.role AND (other.state = 'broken'
            OR graphprune._as_typed(g, r) = graphprune._as_typed(g, other)
            OR (r.columns, r.targets) = (other.columns, other.targets) AND r.form <> other.form
                AND 'expression' NOT IN (r.form, other.form)) THEN true
        WHEN r.role = other.role OR 'source' IN (r.role, other.role) THEN false
        -- One row cannot be both a use and owned.
        ELSE (r.condition_column = other.condition_column AND r.condition_value <> other.condition_value) IS NOT TRUE
    END
$$;
