-- Deleting the orphans that a batch has locked. A host's trigger may raise an error for one of them or skip it, and
-- the others must go all the same.

-- Returns the keys that went, how many of them were saved, and the others as leftovers.
CREATE OR REPLACE FUNCTION graphprune._delete_orphans(
    g graphprune._attached, p_orphans graphprune._candidate[],
    OUT deleted text[], OUT saved bigint, OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_deadline timestamptz := clock_timestamp() + '250 ms';
    -- A batch may run in a transaction of the host's, which has its own value of this.
    v_hosts_forget text := coalesce(current_setting('graphprune.forget', true), '');
    v_reason text;
    v_keys text[];
    v_values text[];
    v_ignored text;
    h graphprune._halving;
    r graphprune._ref;
BEGIN
    saved := 0;
    -- The reason decides whether a row is saved, so those of each reason go together.
    FOR v_reason, v_keys IN SELECT reason, array_agg(key) FROM unnest(p_orphans) GROUP BY reason LOOP
        -- They may be the last uses of other entities, so our own triggers are told what kind of delete this is (see
        -- _reason_for_a_loss).
        v_ignored := set_config('graphprune.saving', graphprune._is_saved(g, v_reason)::text, true)
            || set_config('graphprune.forget', (v_reason = 'forgotten' AND NOT g.deletes_forget)::text, true);

        -- queue/halving.sql explains this loop.
        h := graphprune._start_halving(cardinality(v_keys), v_deadline);
        WHILE NOT h.done LOOP
            BEGIN
                -- A foreign key of the table to itself that has no triggers yet would leave each parent to its next
                -- retry.
                FOREACH r IN ARRAY g.refs LOOP
                    CONTINUE WHEN r.watched OR (r.role, r.state, r.host_table) <> ('use', 'present', g.table_oid);
                    EXECUTE format('SELECT ARRAY(SELECT DISTINCT %1$s FROM %2$s WHERE %3$s AND %1$s IS NOT NULL)',
                        graphprune._value_sql(g, r, 'e'), graphprune._entities_sql(g), g.among_sql)
                    INTO v_values
                    USING v_keys[h.low:h.high];
                    PERFORM graphprune._queue_changes(
                        g.id, graphprune._reason_for_a_loss(g.deletes_forget), v_values, r.targets);
                END LOOP;

                -- If a trigger skips an entity, its owned rows must stay too, so the whole slice is undone. GP001 tells
                -- _after_slice that this is why.
                IF graphprune._delete_and_save(g, v_keys[h.low:h.high], v_reason) < h.high - h.low + 1 THEN
                    RAISE SQLSTATE 'GP001';
                END IF;
                v_ignored := graphprune._check_deletes(g);
                deleted := deleted || v_keys[h.low:h.high];
                saved := saved + (h.high - h.low + 1) * graphprune._is_saved(g, v_reason)::integer;
                h := graphprune._after_slice(h);
            EXCEPTION WHEN OTHERS THEN
                h := graphprune._after_slice(h, SQLSTATE, SQLERRM);
            END;
        END LOOP;
        leftovers := leftovers || graphprune._left_by_halving(h, v_keys);
    END LOOP;
    v_ignored := set_config('graphprune.saving', '', true) || set_config('graphprune.forget', v_hosts_forget, true);

    -- The deletes of one minute all count towards the daily limit until the last of them is 24 hours old.
    IF g.daily_limit IS NOT NULL AND deleted <> '{}' THEN
        DELETE FROM graphprune._recent_deletes
        WHERE graph_id = g.id AND last_at <= clock_timestamp() - interval '24 hours';
        INSERT INTO graphprune._recent_deletes AS counted
        VALUES (g.id, date_trunc('minute', clock_timestamp()), clock_timestamp(), cardinality(deleted))
        ON CONFLICT (graph_id, minute)
        DO UPDATE SET last_at = excluded.last_at, entities = counted.entities + excluded.entities;
    END IF;
    IF g.outbox IS NOT NULL THEN
        PERFORM graphprune._list_files(g);
    END IF;
END
$$;

-- Runs the host's deferred checks. Its triggers may name tables without a schema, so they get its search path.
CREATE OR REPLACE FUNCTION graphprune._check_deletes(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_ignored text := set_config('search_path', graphprune._host_path(g), true);
BEGIN
    -- SET CONSTRAINTS does not reach Citus's workers, and undoing it sends each a slow request to cancel.
    IF NOT graphprune._is_on_shards(g) THEN
        v_ignored := graphprune._try_deferred_checks();
    END IF;
END
$$;
