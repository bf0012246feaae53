-- Batches share this advisory lock; pause and detach take it alone, to wait for those in flight.
CREATE OR REPLACE FUNCTION graphprune._batch_lock(p_graph_id integer)
RETURNS bigint
LANGUAGE sql IMMUTABLE
AS $$
    SELECT hashtextextended('graphprune batch', p_graph_id)
$$;

CREATE OR REPLACE FUNCTION graphprune._may_collect(p_graph_id integer)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF NOT pg_try_advisory_xact_lock_shared(graphprune._batch_lock(p_graph_id)) THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM graphprune._graphs WHERE id = p_graph_id AND NOT paused);
END
$$;

CREATE OR REPLACE FUNCTION graphprune.pause(graph text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '15 s'
AS $$
DECLARE
    v_id integer := (graphprune._graph(graph)).id;
BEGIN
    UPDATE graphprune._graphs SET paused = true WHERE id = v_id;
    BEGIN
        PERFORM pg_advisory_xact_lock(graphprune._batch_lock(v_id));
    EXCEPTION WHEN lock_not_available THEN
        RAISE WARNING '% is paused, but a batch that began earlier has not ended yet', quote_ident(graph);
    END;
END
$$;

COMMENT ON FUNCTION graphprune.pause IS 'Stops collection, and waits for the batches in flight. Capture goes on.';

CREATE OR REPLACE FUNCTION graphprune.resume(graph text)
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    UPDATE graphprune._graphs SET paused = false WHERE id = (SELECT id FROM graphprune._graph(graph))
$$;

COMMENT ON FUNCTION graphprune.resume IS 'Lets collection go on after a pause.';
