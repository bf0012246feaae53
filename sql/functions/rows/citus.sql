-- A graph whose tables Citus has distributed (see catalog/citus.sql). It is a swept graph like any other, and its
-- queue and saved rows stay on the coordinator. Three things differ:
--
--   Its statements run on workers, which have none of our routines. So keys go into them as constants.
--   Citus locks rows only in a statement that keeps to one tenant. So a batch takes its tenants in turn.
--   A row lock does not stop a shard from moving, and a batch spans servers. _guard_shards answers both.

CREATE OR REPLACE FUNCTION graphprune._is_on_shards(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF g.sweep IS NULL THEN
        RETURN false;
    END IF;
    RETURN graphprune._tenant_column(g.table_oid) IS NOT NULL;
END
$$;

-- Call this before locking or putting back rows on shards, and not in a subtransaction that may be rolled back.
CREATE OR REPLACE FUNCTION graphprune._guard_shards(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_propagated text := current_setting('citus.propagate_set_commands');
    v_setting text;
BEGIN
    -- A routine's settings do not reach the workers, but a SET LOCAL can. There it lasts until the transaction ends.
    -- Without this routine's own, a worker could round a value as it turns it into text to be saved.
    PERFORM set_config('citus.function_opens_transaction_block', 'on', true),
        set_config('citus.propagate_set_commands', 'local', true);
    FOR v_setting IN
        SELECT split_part(unnest(proconfig), '=', 1) FROM pg_proc WHERE oid = 'graphprune._guard_shards'::regproc
        UNION
        SELECT 'lock_timeout'
    LOOP
        EXECUTE format('SET LOCAL %I = %L', v_setting, current_setting(v_setting));
    END LOOP;
    PERFORM set_config('citus.propagate_set_commands', v_propagated, true);

    -- This inserts no row, but Citus cannot know that, and prepares to write to every shard. That does two things:
    --
    --   No shard finishes a move until we commit. Our row locks would stay behind on the old copy, a writer could
    --   use the row on the new one, and our delete would then take that use with it.
    --   The transaction commits in two phases. In one phase the worker commits first, and a crash of the coordinator
    --   just then would leave a row deleted and not saved.
    --
    -- It blocks no writer. LOCK TABLE, or an insert WHERE false, does neither.
    EXECUTE format(
        'INSERT INTO %1$s (%2$I) OVERRIDING SYSTEM VALUE SELECT %2$I FROM jsonb_populate_recordset(NULL::%1$s, %3$L)',
        g.table_oid::regclass, graphprune._tenant_column(g.table_oid), '[]');

    -- The workers commit when they are told to, so the saved rows must be on disk before that.
    PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
END
$$;
CALL graphprune._give_settings('_guard_shards', 'exact text');

-- The condition that the row p_alias has one of the keys in the text array $1, all of which must be among p_keys.
-- Its constants show Citus which shards to ask, and each worker which rows to look up.
CREATE OR REPLACE FUNCTION graphprune._among_on_shards_sql(g graphprune._attached, p_alias text, p_keys text[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_tenant_column name := graphprune._tenant_column(g.table_oid);
    v_width integer := cardinality((g.key).columns);
BEGIN
    RETURN (
        WITH keys AS MATERIALIZED (SELECT key, graphprune._split_value(key, v_width) AS parts FROM unnest(p_keys) key)
        SELECT format('%s AND (%s) IN (SELECT %s FROM unnest(%s, %L::text[]) k (%3$s, key) WHERE k.key = ANY ($1))',
            min(format('%s.%I %s ANY (%L::%s[])',
                p_alias, c.name, c.equals, ARRAY(SELECT DISTINCT parts[c.place] FROM keys), c.key_type
            )) FILTER (WHERE c.name = v_tenant_column),
            string_agg(format('%s.%I', p_alias, c.name), ', ' ORDER BY c.place),
            string_agg('part' || c.place, ', ' ORDER BY c.place),
            string_agg(format('%L::%s[]', ARRAY(SELECT parts[c.place] FROM keys), c.key_type), ', ' ORDER BY c.place),
            ARRAY(SELECT key FROM keys))
        FROM graphprune._typed_columns(g.table_oid, (g.key).columns) c
    );
END
$$;

-- The tenant of a key. Citus has the tenant column in every unique index, so every key has it.
CREATE OR REPLACE FUNCTION graphprune._tenant_of(h graphprune._handle, p_tenant_column name, p_key text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (graphprune._split_value(p_key, cardinality(h.columns)))[array_position(h.columns, p_tenant_column)]
$$;

-- The condition that the row u of a reference's table belongs to the one tenant of p_keys, if the graph has tenants.
CREATE OR REPLACE FUNCTION graphprune._in_tenant_sql(g graphprune._attached, r graphprune._ref, p_keys text[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_column name := CASE WHEN g.sweep IS NOT NULL THEN graphprune._tenant_column(r.host_table) END;
BEGIN
    IF v_column IS NULL THEN
        RETURN 'true';
    END IF;
    RETURN (
        SELECT format('u.%I %s %L', name, equals,
            graphprune._tenant_of(g.key, graphprune._tenant_column(g.table_oid), p_keys[1]))
        FROM graphprune._typed_columns(r.host_table, ARRAY[v_column])
    );
END
$$;

-- The graph with statements that serve only p_keys, and that name those keys' one tenant in every table. Citus sends
-- such a statement whole to that tenant's worker, where it may lock rows. Any other graph is returned as it is.
CREATE OR REPLACE FUNCTION graphprune._within_tenant(g graphprune._attached, p_keys text[])
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_in_tenant text;
BEGIN
    IF NOT graphprune._is_on_shards(g) THEN
        RETURN g;
    END IF;
    g.among_sql := graphprune._among_on_shards_sql(g, 'e', p_keys);
    FOR i IN 1 .. cardinality(g.refs) LOOP
        v_in_tenant := graphprune._in_tenant_sql(g, g.refs[i], p_keys) || ' AND ';
        g.refs[i].match := v_in_tenant || g.refs[i].match;
        g.refs[i].probe := v_in_tenant || g.refs[i].probe;
    END LOOP;
    RETURN g;
END
$$;
