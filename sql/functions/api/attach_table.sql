-- It has no SET clause, because it reads the table's name on its caller's path.
CREATE OR REPLACE FUNCTION graphprune.attach_table(
    "table" text, name text DEFAULT NULL,
    uses text[] DEFAULT NULL, owns text[] DEFAULT NULL, ignore text[] DEFAULT NULL,
    keep text DEFAULT NULL, patience interval DEFAULT '30 seconds',
    sources text[] DEFAULT NULL, outbox text DEFAULT NULL, sweep interval DEFAULT NULL,
    daily_limit integer DEFAULT NULL, replace boolean DEFAULT false,
    grace interval DEFAULT NULL, undo_window interval DEFAULT NULL, collect_never_used boolean DEFAULT NULL
)
RETURNS text
LANGUAGE sql
AS $$
    SELECT graphprune._attach_table(
        pg_catalog.jsonb_build_object(
            'table', "table", 'name', name, 'uses', uses, 'owns', owns, 'ignore', ignore, 'keep', keep,
            'sources', sources, 'outbox', outbox, 'sweep', sweep, 'daily_limit', daily_limit, 'replace', replace,
            'grace', grace, 'undo_window', undo_window, 'collect_never_used', collect_never_used),
        pg_catalog.current_schemas(false), patience)
$$;

COMMENT ON FUNCTION graphprune.attach_table(
    text, text, text[], text[], text[], text, interval, text[], text, interval, integer, boolean, interval, interval,
    boolean
) IS
    'Attaches a table whose rows are garbage once nothing uses them, or repairs its graph. Returns the graph''s name.';
