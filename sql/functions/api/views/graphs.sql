CREATE OR REPLACE VIEW graphprune.graphs AS
SELECT
    g.number AS id,
    located.schema_name::text COLLATE "default" AS schema_name,
    g.paused,
    g.grace,
    g.max_lag,
    g.temporal_cap,
    g.temporal_window,
    g.semantic_cap,
    g.semantic_threshold,
    located.name,
    g.collect_never_used,
    g.undo_window,
    g.keep,
    g.outbox::text COLLATE "default" AS outbox,
    g.sweep,
    g.daily_limit
FROM graphprune._attached g, graphprune._locate(g) located;

CREATE OR REPLACE TRIGGER change_settings INSTEAD OF UPDATE ON graphprune.graphs
FOR EACH ROW EXECUTE FUNCTION graphprune._change_settings();

-- Through a view, `SET grace = DEFAULT` would otherwise mean NULL.
DO $$
BEGIN
    EXECUTE (
        SELECT 'ALTER VIEW graphprune.graphs '
            || string_agg(format('ALTER %I SET DEFAULT %s', a.attname, pg_get_expr(d.adbin, d.adrelid)), ', ')
        FROM pg_attrdef d
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
        WHERE d.adrelid = 'graphprune._attached'::regclass
          AND a.attname IN (
            SELECT attname FROM pg_attribute WHERE attrelid = 'graphprune.graphs'::regclass AND attname <> 'id'
          )
    );
END
$$;

COMMENT ON VIEW graphprune.graphs IS 'The attached graphs. UPDATE it to change their settings.';
