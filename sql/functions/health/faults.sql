-- What is wrong with a described graph. Each fault has a severity, a sentence, and a hint that says how to mend it.
--
--   severity    the fault                                        stops collection   `attach`   `install`
--   unfit       its tables cannot be read or given triggers      yes                refuses    refuses
--   unknown     it has something that known.sql refuses          yes                refuses    leaves it
--   undecided   a column needs a role                            yes                refuses    leaves it
--   rights      our triggers lack a right                        yes                leaves it  leaves it
--   stale       a trigger is missing or out of date              yes                repairs    repairs
--   unwatched   something new has no trigger yet                 no                 repairs    repairs
--   slow        an index is missing                              no                 refuses    leaves it

-- Whether a described graph has a fault of these severities or, by default, one that stops collection.
CREATE OR REPLACE FUNCTION graphprune._has_fault(
    g graphprune._attached, p_as_collector boolean,
    p_severities text[] DEFAULT '{unfit, unknown, undecided, rights, stale}'
)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT EXISTS (SELECT FROM graphprune._faults_of(g, p_as_collector) WHERE severity = ANY (p_severities))
$$;

-- With p_as_collector, the current role's lack of rights is a fault too.
CREATE OR REPLACE FUNCTION graphprune._faults_of(g graphprune._attached, p_as_collector boolean)
RETURNS TABLE (severity text, problem text, hint text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
BEGIN
    -- Each step may rely on those before it having found nothing.
    RETURN QUERY SELECT 'unfit', * FROM graphprune._hook_faults(g, p_to_read => false);
    IF NOT FOUND THEN
        RETURN QUERY SELECT 'unfit', * FROM graphprune._entity_faults(g);
    END IF;
    IF NOT FOUND AND p_as_collector THEN
        RETURN QUERY SELECT 'unfit', * FROM graphprune._rights_faults(g, p_of_triggers => false);
    END IF;
    IF NOT FOUND THEN
        RETURN QUERY SELECT 'unfit', * FROM graphprune._type_faults(g);
    END IF;
    IF FOUND THEN
        RETURN;
    END IF;

    -- What is unknown may well cause other faults, whose hints would mislead.
    RETURN QUERY SELECT 'unknown', * FROM graphprune._unknown_faults(g);
    IF FOUND THEN
        RETURN;
    END IF;

    RETURN QUERY
    SELECT * FROM graphprune._role_faults(g)
    UNION ALL
    SELECT 'undecided', * FROM graphprune._constant_faults(g)
    UNION ALL
    SELECT 'rights', * FROM graphprune._rights_faults(g, p_of_triggers => true)
    UNION ALL
    SELECT
        CASE t.job WHEN 'meet' THEN 'unwatched' ELSE 'stale' END,
        format('trigger %I on %s is %s', t.name, t.host_table::regclass,
            CASE t.state WHEN 'missing' THEN 'missing or disabled' ELSE 'out of date after a migration' END),
        format('let any restore finish; %s repairs it', graphprune._install_command(g))
    FROM graphprune._expected_triggers(g) t
    WHERE t.state <> 'sound'
    UNION ALL
    SELECT * FROM graphprune._hindrances(g);
END
$$;
CALL graphprune._give_settings('_faults_of', 'by index');

-- Raises all of a graph's faults that have these severities in one error, so that one round of fixes is enough.
CREATE OR REPLACE FUNCTION graphprune._refuse(g graphprune._attached, p_severities text[])
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_problems text;
    v_hints text;
BEGIN
    WITH faults AS MATERIALIZED (
        SELECT f.*, array_position(p_severities, f.severity) AS rank
        FROM graphprune._faults_of(g, true) f
        WHERE f.severity = ANY (p_severities)
    )
    SELECT
        (SELECT string_agg(problem, '; ' ORDER BY rank, problem) FROM (SELECT DISTINCT rank, problem FROM faults) f),
        (SELECT string_agg(hint, '; ' ORDER BY rank, hint)
         FROM (SELECT min(rank) AS rank, hint FROM faults GROUP BY hint) f)
    INTO v_problems, v_hints;
    IF v_problems IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = v_problems, HINT = replace(v_hints, ';; ', '; ');
    END IF;
END
$$;

-- The attached table must exist, be plain, and have its key.
CREATE OR REPLACE FUNCTION graphprune._entity_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_give_a_key CONSTANT text := 'give it a primary key of integer, uuid, text or bytea columns';
    v_table text := format('%I.%I', g.schema_name, g.table_name);
    v_forget text :=
        format('graphprune uninstall --graph %s forgets it, and erases its saved rows', graphprune._shell_word(g.name));
BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = g.schema_name) THEN
        RETURN QUERY SELECT
            format('schema %L does not exist', g.schema_name), 'check the name, or restore it; ' || v_forget;
    ELSIF g.table_oid IS NULL THEN
        RETURN QUERY SELECT
            CASE WHEN graphprune._table(g.schema_name, g.table_name) IS NULL THEN v_table || ' does not exist'
                ELSE v_table || ' holds the entities of another graph' END,
            'restore it; ' || v_forget;
    ELSIF graphprune._plainness_fault(g.table_oid) IS NOT NULL THEN
        RETURN QUERY SELECT v_table || ' ' || graphprune._plainness_fault(g.table_oid), 'use a plain table';
    ELSIF (g.key).columns IS NULL AND g.number IS NULL THEN
        RETURN QUERY SELECT
            v_table || ' has no primary key, and no unique index on NOT NULL columns',
            c_give_a_key || '; a NOT NULL that is NOT VALID does not count';
    ELSIF (g.key).columns IS NULL THEN
        RETURN QUERY SELECT
            v_table || ' has lost a column of the primary key that it was attached with',
            'let any restore finish; if it is gone for good, ' || v_forget;
    ELSIF array_position((g.key).classes, NULL) > 0 THEN
        RETURN QUERY
        SELECT format('the primary key %s.%I has type %s', v_table, a.attname, format_type(a.atttypid, a.atttypmod)),
            c_give_a_key
        FROM graphprune._column(g.table_oid, (g.key).columns[array_position((g.key).classes, NULL)]) a;
    ELSIF NOT EXISTS (
        SELECT FROM graphprune._unique_indexes(g.table_oid) i
        WHERE i.columns <@ (g.key).columns AND i.is_not_null AND NOT i.is_partial
    ) THEN
        RETURN QUERY SELECT
            format('%s has no primary key or unique index on NOT NULL (%s), the key that it was attached with',
                v_table, graphprune._column_list((g.key).columns)),
            format('let any restore finish; or ALTER TABLE %s %s%s;',
                v_table,
                CASE WHEN NOT graphprune._is_unique(g.table_oid, (g.key).columns)
                    THEN format('ADD UNIQUE (%s), ', graphprune._column_list((g.key).columns)) END,
                (SELECT string_agg(format('ALTER %I SET NOT NULL', c), ', ') FROM unnest((g.key).columns) c));
    END IF;
END
$$;

-- Why a table cannot hold entities, or NULL. Its rows must all be in itself, so that one lock and one trigger serve.
CREATE OR REPLACE FUNCTION graphprune._plainness_fault(p_table oid)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN relkind = 'p' THEN 'is partitioned'
        WHEN relkind IN ('v', 'm') THEN 'is a view, not a table'
        WHEN relkind <> 'r' THEN 'is not a table'
        WHEN graphprune._is_in_a_family(oid) THEN 'takes part in inheritance or partitioning'
    END
    FROM pg_class
    WHERE oid = p_table
$$;
