-- The records of runs, which the view `runs` shows. A run is a series of batches on one graph. Its process reports
-- at least every 5 s, and after 20 s of silence the run counts as lost.

-- A run that was last heard from before this time is lost.
CREATE OR REPLACE FUNCTION graphprune._lost_before()
RETURNS timestamptz
LANGUAGE sql
AS $$
    SELECT pg_catalog.clock_timestamp() - interval '20 seconds'
$$;

CREATE OR REPLACE FUNCTION graphprune._lost_error()
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 'its process stopped reporting: it died, froze or lost the database'
$$;

-- Adds two objects of counters, key by key.
CREATE OR REPLACE FUNCTION graphprune._add_counters(p_total jsonb, p_more jsonb)
RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF p_total IS NULL THEN
        RETURN p_more;
    END IF;
    RETURN p_total || (
        SELECT jsonb_object_agg(key, value::bigint + coalesce((p_total -> key)::bigint, 0)) FROM jsonb_each(p_more)
    );
END
$$;
