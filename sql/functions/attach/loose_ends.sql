-- Refusing a declaration that leaves things to do: suspects that need a role, and columns that need an index. All are
-- told at once, with one command that settles them, so that a second attempt is enough. There is no command if a
-- suspect can be given no role that keeps the rows it names.

-- p_given is as declare.sql explains. With p_search, the costly kinds of suspect are looked for too. A single fault
-- that is no suspect needs no list, and is left to _refuse.
CREATE OR REPLACE FUNCTION graphprune._refuse_loose_ends(g graphprune._attached, p_given jsonb, p_search boolean)
RETURNS void
LANGUAGE plpgsql
SET jit = off
AS $$
DECLARE
    v_guesses graphprune._ref[];
    v_evidence text[];
    v_suspect record;
    v_problems text[] := '{}'::text[];
    v_suggested graphprune._ref[] := '{}'::graphprune._ref[];
    v_faults text[];
    v_hints text[];
    v_indexes text[];
    v_command text[];
    v_advice text;
    v_unreadable text[];
BEGIN
    IF p_search THEN
        SELECT array_agg(guess), array_agg(evidence) INTO v_guesses, v_evidence
        FROM (
            SELECT * FROM graphprune._suspects_by_sample(g) UNION ALL SELECT * FROM graphprune._suspects_by_name(g)
        ) suspects;
    END IF;

    -- The graph is given the roles that the command will suggest, to learn what else that command would be refused
    -- for. A new use makes suspects of the columns that are named like it, so this is repeated until none is left.
    LOOP
        FOR v_suspect IN SELECT * FROM graphprune._suggestions(g, p_search, v_guesses, v_evidence) LOOP
            v_problems := v_problems || v_suspect.problem;
            v_suggested := v_suggested || v_suspect.refs;
            g.refs := g.refs || v_suspect.refs;
        END LOOP;
        EXIT WHEN NOT FOUND;
        g := graphprune._describe(g);
        v_guesses := NULL;
        v_evidence := NULL;
    END LOOP;

    SELECT
        array_agg(DISTINCT problem),
        array_agg(DISTINCT rtrim(hint, ';') || ';') FILTER (WHERE severity <> 'slow'),
        array_agg(DISTINCT hint) FILTER (WHERE severity = 'slow')
    INTO v_faults, v_hints, v_indexes
    FROM (
        SELECT * FROM graphprune._faults_of(g, true) WHERE severity IN ('unfit', 'unknown', 'undecided')
        UNION ALL
        SELECT * FROM graphprune._hindrances(g) WHERE severity = 'slow'
    ) faults;
    IF v_problems = '{}' AND coalesce(cardinality(v_faults), 0) <= 1 THEN
        RETURN;
    END IF;

    v_unreadable := ARRAY(
        SELECT graphprune._advice_for_unreadable(graphprune._spell_in(g, r)) || ';'
        FROM unnest(v_suggested) r
        WHERE r.role = 'ignored');
    -- A refusal stores nothing, so the next command must repeat all that was given.
    v_command := graphprune._attach_command(g) || ARRAY(
        SELECT '--' || translate(replace(argument, 'sources', 'source'), '_', '-') || CASE
            WHEN value = 'true' THEN ''
            WHEN argument IN ('sweep', 'grace', 'undo_window')
                THEN format(' %ss', trim_scale(extract(epoch FROM (value #>> '{}')::interval)))
            ELSE ' ' || graphprune._shell_word(value #>> '{}')
        END
        FROM unnest('{dry_run, allow_publication, name, keep, outbox, sweep, daily_limit, grace, undo_window,
                collect_never_used, uses, owns, sources, ignore}'::text[]) argument,
            jsonb_path_query(p_given -> argument, '$[*]') value
        WHERE value NOT IN ('null', 'false')
        UNION ALL
        SELECT '--no-collect-never-used' WHERE p_given -> 'collect_never_used' = 'false'
        UNION ALL
        SELECT graphprune._declaration_of(g, r) FROM unnest(v_suggested) r);
    v_advice := concat_ws(E'\n',
        E'mend these:\n' || graphprune._as_list(v_unreadable || v_hints, ''),
        'create these indexes'
            || CASE WHEN v_suggested = '{}' THEN '' ELSE ', except on columns that you ignore' END
            || E':\n' || graphprune._as_list(v_indexes, ''));
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format(E'%s cannot be attached yet:\n%s',
            g.table_oid::regclass, graphprune._as_list(v_problems || v_faults, ';')),
        -- This is the hint for a program that has no command line: the advice, and the arguments to add.
        DETAIL = jsonb_build_object('advice', v_advice, 'declare', (
            SELECT coalesce(jsonb_object_agg(argument, typed), '{}')
            FROM (
                SELECT graphprune._argument_for(r.role), jsonb_agg(graphprune._as_typed(g, r))
                FROM unnest(v_suggested) r
                GROUP BY 1
            ) added (argument, typed)
            HAVING v_unreadable = '{}')),
        HINT = CASE WHEN v_unreadable <> '{}' THEN v_advice ELSE concat_ws(E'\n',
            nullif(v_advice, ''),
            CASE WHEN v_suggested = '{}' THEN 'then run:'
                ELSE 'check each role, put --ignore TABLE.COLUMN for a column that needs no rows kept, and run:' END,
            '  ' || array_to_string(v_command, ' '))
        END;
END
$$;

-- Each suspect once, with all its evidence and the references to suggest for it. The suspects are those that were
-- found earlier, and those that every batch looks for. One that uses cannot read in full comes as an ignored column.
CREATE OR REPLACE FUNCTION graphprune._suggestions(
    g graphprune._attached, p_in_every_schema boolean, p_guesses graphprune._ref[], p_evidence text[]
)
RETURNS TABLE (problem text, refs graphprune._ref[])
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_spelled text;
    v_evidence text;
    v_guesses graphprune._ref[];
    v_ignored graphprune._ref;
BEGIN
    FOR v_spelled, v_evidence, v_guesses IN
        SELECT graphprune._spell_in(g, guess), string_agg(DISTINCT evidence, ', and '), array_agg(guess)
        FROM (
            SELECT p_guesses[i], p_evidence[i] FROM generate_subscripts(p_guesses, 1) i
            UNION ALL
            SELECT found.*
            FROM (
                SELECT g.schema_name UNION SELECT schema_name FROM graphprune._searched_schemas(g)
                WHERE p_in_every_schema
            ) searched (name), graphprune._suspects_in(g, searched.name) found
        ) suspects (guess, evidence)
        GROUP BY 1
        ORDER BY 1
    LOOP
        problem := format('%s %s', v_spelled, v_evidence);
        IF EXISTS (SELECT FROM unnest(v_guesses) WHERE form IS NULL) THEN
            v_ignored := graphprune._make_reference(
                g, v_guesses[1].host_table, ARRAY[graphprune._main_column(v_guesses[1])], 'key');
            v_ignored.role := 'ignored';
            refs := ARRAY[v_ignored];
        ELSE
            -- A use of all rows makes one of some rows needless.
            refs := ARRAY(
                SELECT DISTINCT ON (r.mark) r
                FROM unnest(v_guesses) r
                WHERE r.condition_column IS NULL OR NOT EXISTS (
                    SELECT FROM unnest(v_guesses) wider
                    WHERE wider.condition_column IS NULL
                      AND (wider.role, wider.targets, wider.path) IS NOT DISTINCT FROM (r.role, r.targets, r.path))
                ORDER BY r.mark);
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

-- Indented lines. A line break in a table's name must not start a line that looks like one of ours.
CREATE OR REPLACE FUNCTION graphprune._as_list(p_lines text[], p_separator text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT string_agg('  ' || translate(line, E'\n\r', '  '), p_separator || E'\n') FROM unnest(p_lines) line
$$;
