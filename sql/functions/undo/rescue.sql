-- Rescue: putting an entity back because a write names it. It runs in the writer's transaction, as graphprune's owner.
--
-- The writer may have no right to read the row. So no error and no notice from beneath here reaches it, since a
-- constraint or a host's trigger may quote the saved values. A plan holds them too, so the writer cannot have
-- one printed to the server's log.

-- Holds the entities that p_values name, as a foreign key would, and puts back those that are saved. g has been
-- followed through migrations, and the values are those of the columns p_targets. Returns the values whose entity is
-- saved and cannot come back. Such an entity is listed as wanted.
CREATE OR REPLACE FUNCTION graphprune._hold_or_rescue(g graphprune._attached, p_targets name[], p_values text[])
RETURNS text[]
LANGUAGE plpgsql
SET client_min_messages = error
SET debug_print_plan = off
AS $$
DECLARE
    -- An entity that someone else puts back is not held yet, and may be collected again, so we may need several rounds.
    c_most_rounds CONSTANT integer := 10;
    h graphprune._handle := graphprune._handle_of(g, p_targets);
    v_described graphprune._attached;
    v_refused text[] := '{}'::text[];
    v_missing text[];
    v_value text;
    v_key text;
    v_is_back boolean;
BEGIN
    FOR v_round IN 1 .. c_most_rounds LOOP
        EXIT WHEN p_values = '{}';
        v_missing := graphprune._hold(g.table_oid, h.named_sql, p_values);
        p_values := '{}'::text[];

        FOREACH v_value IN ARRAY v_missing LOOP
            v_key := NULL;
            BEGIN
                -- Under one snapshot, an entity is in its table or saved, and never between the two.
                SELECT
                    graphprune._saved_key(g, h, v_value),
                    EXISTS (SELECT FROM graphprune._existing(g, ARRAY[v_value], h.columns))
                INTO v_key, v_is_back;
                -- The value names nothing that this writer can see, so there is nothing to hold.
                CONTINUE WHEN v_key IS NULL AND NOT v_is_back;

                IF NOT v_is_back THEN
                    v_described := coalesce(v_described, graphprune._describe(graphprune._stored_graph(g.id)));
                    PERFORM graphprune._rescue(v_described, v_key);
                END IF;
                p_values := p_values || v_value;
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
                        PERFORM graphprune._list_unrescued(g.id, v_key);
                    END IF;
            END;
        END LOOP;
    END LOOP;
    IF p_values <> '{}' THEN
        RAISE serialization_failure USING
            MESSAGE = format(
                'could not serialize access: a row of %s is collected again and again', g.table_oid::regclass),
            HINT = 'try again';
    END IF;
    RETURN v_refused;
END
$$;

-- Puts back an entity that a use wants. A row that comes back counts as new. But it may get no use after all, as when
-- the written row is owned or is skipped by ON CONFLICT, and it must then go again.
CREATE OR REPLACE FUNCTION graphprune._rescue(g graphprune._attached, p_key text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._put_back(g, p_key, p_is_rescue => true) AND NOT g.collect_never_used THEN
        PERFORM graphprune._queue_changes(g.id, 'lost_use', ARRAY[p_key]);
    END IF;
END
$$;
