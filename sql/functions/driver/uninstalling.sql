-- The steps of the command `uninstall`, in their order. graphprune.detach takes the same steps in one transaction.
-- The command commits after each, so that the host's tables are locked only while their triggers are dropped.

-- Refuses, before any graph is detached, if dropping our schemas would take someone else's object with them.
CREATE OR REPLACE FUNCTION graphprune._begin_uninstall()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._refuse_dependents()
$$;

-- Drops a graph's triggers. Returns its id for the next steps, and whether the host is to get its backlog.
CREATE OR REPLACE FUNCTION graphprune._begin_detach(p_graph text, OUT id uuid, OUT hindsight boolean)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._locate(graphprune._graph_named(p_graph));
BEGIN
    id := g.id;
    hindsight := graphprune._hook_takes_over(g);
    PERFORM graphprune._drop_triggers(g.id);
END
$$;

-- Gives the host a slice of the backlog, and is called again while `more` is true. `kept` counts the entities
-- that were held back because its collector would delete them although something keeps them.
CREATE OR REPLACE FUNCTION graphprune._continue_detach(p_graph_id uuid, OUT more boolean, OUT kept bigint)
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT slice.more, slice.kept FROM graphprune._hook_hand_back(p_graph_id) slice
$$;

-- Erases the graph. Returns how many saved entities went with it, whether a rescan was unfinished, and how many
-- candidates were still queued.
CREATE OR REPLACE FUNCTION graphprune._finish_detach(
    p_graph_id uuid, OUT erased bigint, OUT rescan boolean, OUT queued bigint
)
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT gone.erased, gone.rescan, gone.queued FROM graphprune._forget(p_graph_id) gone
$$;

-- Drops our triggers that belong to no graph, such as those on a copy of a graph's tables. Dropping our schemas would
-- remove them too, but would queue for their tables' locks and make every writer wait behind it.
CREATE OR REPLACE FUNCTION graphprune._drop_stray_triggers()
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._drop_triggers(NULL)
$$;
