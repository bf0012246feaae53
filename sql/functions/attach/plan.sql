-- What `attach` prints: what the graph would be, and what it would do to today's rows. It reads the whole table.

CREATE OR REPLACE FUNCTION graphprune._plan(g graphprune._attached)
RETURNS jsonb
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_references jsonb[] := ARRAY(
        SELECT jsonb_build_object(
            'schema', r.schema_name,
            'table', r.table_name,
            'column', CASE WHEN r.form = 'foreign key' OR r.role = 'ignored' THEN array_to_string(r.columns, ', ')
                WHEN r.role <> 'source' AND starts_with(typed.terms, '(') THEN typed.terms
                WHEN r.role = 'source' AND cardinality(r.columns) > 1 THEN graphprune._columns_as_typed(r.columns)
                ELSE graphprune._main_column(r)::text END COLLATE "default",
            'role', CASE r.role WHEN 'nested' THEN 'owned' ELSE r.role END,
            'form', r.form,
            'path', graphprune._json_path_of(r),
            'entity_column', CASE
                WHEN r.role = 'source' THEN
                    CASE WHEN starts_with(typed.terms, '(') THEN typed.terms
                        ELSE (graphprune._term_columns(r))[1]::text END
                WHEN r.role NOT IN ('use', 'owned') OR r.targets = (g.key).columns THEN NULL
                WHEN r.form = 'foreign key' OR cardinality(r.targets) = 1 THEN array_to_string(r.targets, ', ')
                ELSE graphprune._columns_as_typed(r.targets)
            END COLLATE "default",
            'condition', typed.condition,
            'rest_of_key', CASE WHEN r.role = 'source' THEN graphprune._rest_of_key(r.host_table, r.columns) END,
            'deferred', r.is_deferred IS TRUE,
            -- This shows a mistyped path, which keeps none.
            'keeps', (
                SELECT graphprune._scan(r, format(
                    'SELECT count(*)::text FROM %s WHERE EXISTS (SELECT FROM %s WHERE %s)',
                    graphprune._entities_sql(g), graphprune._users_sql(g, r), r.match))::bigint
                WHERE r.role IN ('use', 'source') AND r.form <> 'foreign key'))
        FROM unnest(g.refs) r, graphprune._terms_as_typed(r) typed
        WHERE r.state <> 'gone');
BEGIN
    RETURN (
        SELECT jsonb_build_object(
            'graph', g.name,
            'key', array_to_string((g.key).columns, ', '),
            'keep', g.keep,
            'outbox', g.outbox,
            'sweep_seconds', extract(epoch FROM g.sweep),
            'daily_limit', g.daily_limit,
            'attached_before', g.number IS NOT NULL,
            'accepts', CASE WHEN NOT g.collect_never_used THEN coalesce(g.missed, graphprune._gap(g)) END,
            'collect_never_used', g.collect_never_used,
            'grace_seconds', extract(epoch FROM g.grace),
            'undo_window_seconds', extract(epoch FROM g.undo_window),
            'unused', count(*) FILTER (WHERE kept_by IS NULL),
            'kept', count(kept_by),
            'references', v_references,
            'delete_triggers', ARRAY(
                -- No undo reverses what the host's own triggers do when an entity is deleted.
                SELECT jsonb_build_object('table', t.tgrelid::regclass, 'name', t.tgname)
                FROM pg_trigger t
                WHERE t.tgrelid IN (
                    SELECT g.table_oid UNION SELECT graphprune._family(host_table) FROM graphprune._owned(g))
                  -- Each partition has a copy of its parent's trigger.
                  AND t.tgparentid = 0
                  -- This bit of the type is set for a trigger on DELETE.
                  AND t.tgtype & 8 <> 0
                  AND NOT t.tgisinternal
                  AND t.tgenabled IN ('O', 'A')
                  AND t.oid NOT IN (SELECT id FROM graphprune._our_triggers())
                ORDER BY t.tgrelid::regclass::text, t.tgname))
        FROM graphprune._all_unused(g)
    );
END
$$;
