-- The view `outbox`. Its two functions run as graphprune's owner, so that a consumer needs no other right.

-- By their ids, the names of the graphs whose outbox may be shown. While a graph is paused, stopped or held after a
-- reload, a restore may be about to bring back rows that need the listed files.
CREATE OR REPLACE FUNCTION graphprune._open_outboxes()
RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT jsonb_object_agg(g.id, (graphprune._locate(g)).name)
    FROM graphprune._attached g
    WHERE CASE WHEN EXISTS (SELECT FROM graphprune_private._outbox o WHERE o.graph_id = g.id AND o.is_listed)
        THEN graphprune._state_of(g) IN ('on', 'limited') END
$$;

-- Whether a listed file is still no row's. A row that was loaded while triggers were off has not unlisted its file.
-- A call takes about a millisecond. Its COST makes a consumer's join find its few files by index, and ask only of them.
CREATE OR REPLACE FUNCTION graphprune._is_still_unclaimed(p_graph_id uuid, p_file text)
RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER
COST 10000
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (
        SELECT
        FROM graphprune_private._outbox o,
            graphprune._files_that_no_row_has(
                graphprune._follow_entities(graphprune._stored_graph(o.graph_id)), ARRAY[o.file])
        WHERE o.graph_id = p_graph_id AND o.file = p_file COLLATE "C" AND o.is_listed
    )
$$;

CREATE OR REPLACE VIEW graphprune.outbox AS
SELECT
    (SELECT graphprune._open_outboxes()) ->> o.graph_id::text AS graph,
    o.key,
    o.file
FROM graphprune_private._outbox o
WHERE o.is_listed
  AND CASE WHEN (SELECT graphprune._open_outboxes()) ? o.graph_id::text
    THEN graphprune._is_still_unclaimed(o.graph_id, o.file) END;

COMMENT ON VIEW graphprune.outbox IS
    'The files of rows that can no longer come back. DELETE from it, remove the files, and then commit.';
