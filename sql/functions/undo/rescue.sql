-- Rescue: putting an entity back because a write names it. It runs in the writer's transaction, as graphprune's owner.
--
-- The writer may have no right to read the row. So no error and no notice from beneath here reaches it, since a
-- constraint or a host's trigger may quote the saved values. A plan holds them too, so the writer cannot have
-- one printed to the server's log.

-- Puts back the saved entities that p_values name, which the writer has held. g has been followed through migrations,
-- and the values are those of the columns p_targets. Returns the values whose entity is saved and cannot come back.
-- Such an entity is spared (see wanted.sql).
CREATE OR REPLACE FUNCTION graphprune._rescue_named(g graphprune._attached, p_targets name[], p_values text[])
RETURNS text[]
LANGUAGE plpgsql
SET client_min_messages = error
SET debug_print_plan = off
AS $$
DECLARE
    h graphprune._handle := graphprune._handle_of(g, p_targets);
    v_described graphprune._attached;
    v_refused text[] := '{}'::text[];
    v_value text;
    v_key text;
BEGIN
    FOREACH v_value IN ARRAY p_values LOOP
        v_key := NULL;
        BEGIN
            v_key := graphprune._saved_key(g, h, v_value);
            -- A row that no trigger saw may have taken the value, which then means that row.
            CONTINUE WHEN v_key IS NULL OR EXISTS (SELECT FROM graphprune._existing(g, ARRAY[v_value], h.columns));
            v_described := coalesce(v_described, graphprune._describe(graphprune._stored_graph(g.id)));
            PERFORM graphprune._put_back(v_described, v_key, p_is_rescue => true);
        EXCEPTION
            WHEN transaction_rollback OR lock_not_available OR query_canceled THEN
                RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = format(
                    '%s while a collected row of %s was put back',
                    CASE SQLSTATE
                        WHEN '40001' THEN 'could not serialize access'
                        WHEN '40P01' THEN 'deadlock detected'
                        WHEN '55P03' THEN 'a lock was not available'
                        ELSE 'the statement was cancelled or timed out'
                    END,
                    g.table_oid::regclass);
            WHEN OTHERS OR assert_failure THEN
                IF v_key IS NOT NULL THEN
                    v_refused := v_refused || v_value;
                    -- What it needs is spared by the next look at it.
                    INSERT INTO graphprune_private._wanted
                        (graph_id, key, root_graph_id, root_key, root_deleted_at, looked_at, wanted_by)
                    SELECT g.id, v_key, g.id, v_key, s.deleted_at, '-infinity', 'use'
                    FROM graphprune._saved_entity(g.id, v_key) s
                    WHERE NOT EXISTS (SELECT FROM graphprune._wanted_under(g.id, v_key));
                END IF;
        END;
    END LOOP;
    RETURN v_refused;
END
$$;
