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
    v_reason text;
    v_keys text[];
    v_stayed graphprune._leftover[];
BEGIN
    saved := 0;
    -- The reason decides whether a row is saved, so those of each reason go together.
    FOR v_reason, v_keys IN SELECT reason, array_agg(key) FROM unnest(p_orphans) GROUP BY reason LOOP
        v_stayed := graphprune._delete_or_halve(g, v_keys, v_reason, v_deadline);
        IF v_stayed <> '{}' THEN
            v_keys := graphprune._minus(v_keys, ARRAY(SELECT key FROM unnest(v_stayed)));
            leftovers := leftovers || v_stayed;
        END IF;
        deleted := deleted || v_keys;
        saved := saved + cardinality(v_keys) * graphprune._is_saved(g, v_reason)::integer;
    END LOOP;

    -- Only what was saved can come back, so adding up the returns here keeps pace with them.
    IF saved > 0 THEN
        PERFORM graphprune._add_up_returns(g.id);
    END IF;
    IF g.daily_limit IS NOT NULL AND deleted <> '{}' THEN
        PERFORM graphprune._count_deletes(g.id, cardinality(deleted));
    END IF;
    IF g.outbox IS NOT NULL THEN
        PERFORM graphprune._list_files(g);
    END IF;
END
$$;

-- Deletes the entities, and returns those that stayed. queue/halving.sql explains the loop.
CREATE OR REPLACE FUNCTION graphprune._delete_or_halve(
    g graphprune._attached, p_keys text[], p_reason text, p_deadline timestamptz
)
RETURNS graphprune._leftover[]
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._halving := graphprune._start_halving(cardinality(p_keys), p_deadline);
    -- A batch may run in a transaction of the host's, which has its own value of this.
    v_hosts_forget text := coalesce(current_setting('graphprune.forget', true), '');
    -- The entities may be the last uses of others, so two settings tell our own triggers what kind of delete this is
    -- (see _reason_for_a_loss).
    v_ignored text := set_config('graphprune.saving', graphprune._is_saved(g, p_reason)::text, true)
        || set_config('graphprune.forget', (p_reason = 'forgotten' AND NOT g.deletes_forget)::text, true);
    v_values text[];
    r graphprune._ref;
BEGIN
    WHILE NOT h.done LOOP
        BEGIN
            -- A foreign key of the table to itself that has no triggers yet would leave each parent to its next retry.
            FOREACH r IN ARRAY g.refs LOOP
                CONTINUE WHEN r.watched OR (r.role, r.state, r.host_table) <> ('use', 'present', g.table_oid);
                EXECUTE format('SELECT ARRAY(SELECT DISTINCT %1$s FROM %2$s WHERE %3$s AND %1$s IS NOT NULL)',
                    graphprune._value_sql(g, r, 'e'), graphprune._entities_sql(g), g.among_sql)
                INTO v_values
                USING p_keys[h.low:h.high];
                PERFORM graphprune._queue_changes(g.id, graphprune._reason_for_a_loss(g.deletes_forget), v_values,
                    r.targets);
            END LOOP;

            -- If a trigger skips an entity, its owned rows must stay too, so the whole slice is undone.
            IF graphprune._delete_and_save(g, p_keys[h.low:h.high], p_reason) < h.high - h.low + 1 THEN
                RAISE SQLSTATE 'GP001';
            END IF;
            v_ignored := graphprune._check_deletes(g);
            h := graphprune._next_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._slice_failed(h, SQLSTATE, SQLERRM);
        END;
    END LOOP;
    v_ignored := set_config('graphprune.saving', '', true) || set_config('graphprune.forget', v_hosts_forget, true);
    RETURN graphprune._left_by_halving(h, p_keys);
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
