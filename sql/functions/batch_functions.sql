-- One batch, for callers in SQL.

CREATE OR REPLACE FUNCTION graphprune.prune_batch(graph text, bank text DEFAULT NULL, batch_size integer DEFAULT 1000)
RETURNS graphprune.counters
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_triage graphprune._outcome := graphprune._batch(graph, 'triage', bank, batch_size);
    v_prune graphprune._outcome := graphprune._batch(graph, 'prune', bank, batch_size);
BEGIN
    PERFORM graphprune._warn_of(v_prune.error);
    RETURN graphprune._add_up(graphprune._add_up(NULL, v_triage, NULL), v_prune, v_prune.due_passes <@ '{relink}');
END
$$;

COMMENT ON FUNCTION graphprune.prune_batch IS
    'Claims one batch, and deletes its orphans and stale pairs. queues_drained is false while more is due to be pruned.';

CREATE OR REPLACE FUNCTION graphprune.relink_batch(graph text, bank text DEFAULT NULL, batch_size integer DEFAULT 1000)
RETURNS graphprune.counters
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_relink graphprune._outcome := graphprune._batch(graph, 'relink', bank, batch_size);
BEGIN
    PERFORM graphprune._warn_of(v_relink.error);
    RETURN graphprune._add_up(NULL, v_relink, 'relink' <> ALL (v_relink.due_passes));
END
$$;

COMMENT ON FUNCTION graphprune.relink_batch IS
    'Claims units that lost links, and tops them up. queues_drained is false while more are due.';

CREATE OR REPLACE FUNCTION graphprune._warn_of(p_error text)
RETURNS void
LANGUAGE plpgsql STRICT
AS $$
BEGIN
    RAISE WARNING 'a candidate failed and will be tried again: %', p_error;
END
$$;
