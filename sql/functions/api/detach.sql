CREATE OR REPLACE FUNCTION graphprune.detach(graph text, patience interval DEFAULT '30 seconds')
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '30 s'
AS $$
DECLARE
    v_id uuid := (graphprune._begin_to_detach(graph, patience)).id;
BEGIN
    WHILE (graphprune._hook_hand_back(v_id)).more LOOP
    END LOOP;
    PERFORM graphprune._forget(v_id);
END
$$;

COMMENT ON FUNCTION graphprune.detach IS
    'Removes a graph''s triggers, queue, saved rows, settings and history. Host data stays.';
