-- Deletes locked orphans, those of each reason together.
CREATE OR REPLACE FUNCTION graphprune._delete_orphans(
    g graphprune._graph, p_keys text[], p_candidates graphprune._candidate[],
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
    -- Here and elsewhere, `(x IN (SELECT ...)) IS TRUE` keeps the subquery hashed instead of joined.
    FOR v_reason, v_keys IN
        SELECT c.reason, array_agg(c.key)
        FROM unnest(p_candidates) c
        WHERE (c.key IN (SELECT unnest(p_keys))) IS TRUE
        GROUP BY c.reason
    LOOP
        v_stayed := graphprune._delete_or_halve(g, v_keys, v_reason, v_deadline);
        IF v_stayed <> '{}' THEN
            v_keys := graphprune._minus(v_keys, ARRAY(SELECT key FROM unnest(v_stayed)));
            leftovers := leftovers || v_stayed;
        END IF;
        deleted := deleted || v_keys;
        saved := saved + cardinality(v_keys) * graphprune._is_saved(g, v_reason)::integer;
    END LOOP;

    -- Only what was saved can come back, so this keeps up.
    IF saved > 0 THEN
        PERFORM graphprune._add_up_returns(g.id);
    END IF;
END
$$;

-- A host's trigger may raise for one row, so a failing set is halved until that row is alone.
CREATE OR REPLACE FUNCTION graphprune._delete_or_halve(
    g graphprune._graph, p_keys text[], p_reason text, p_deadline timestamptz
)
RETURNS graphprune._leftover[]
LANGUAGE plpgsql
AS $$
DECLARE
    h graphprune._halving := graphprune._start_halving(cardinality(p_keys), p_deadline);
BEGIN
    WHILE NOT h.done LOOP
        BEGIN
            -- A trigger can also refuse a row without raising. Its owned rows must then stay too.
            IF graphprune._save_and_delete(g, p_keys[h.low:h.high], p_reason) < h.high - h.low + 1 THEN
                RAISE SQLSTATE 'GP001';
            END IF;
            PERFORM graphprune._try_deferred_checks();
            h := graphprune._next_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._slice_failed(h, SQLSTATE, SQLERRM);
        END;
    END LOOP;
    RETURN graphprune._left_by_halving(h, p_keys);
END
$$;

-- Returns how many entities went.
CREATE OR REPLACE FUNCTION graphprune._save_and_delete(g graphprune._graph, p_keys text[], p_reason text)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_saving boolean := graphprune._is_saved(g, p_reason);
    -- A key of the table to itself that has no triggers yet would leave each parent to its next retry.
    v_unwatched graphprune._reference[] := ARRAY(
        SELECT r
        FROM graphprune._uses(g) r
        WHERE r.host_table = g.table_oid AND NOT r.watched AND cardinality(r.columns) = 1
    );
    v_rows jsonb[];
    r graphprune._reference;
BEGIN
    PERFORM set_config('graphprune.saving', v_saving::text, true);
    WITH gone AS MATERIALIZED (
        SELECT * FROM graphprune._delete_entities(g, p_keys, v_saving OR v_unwatched <> '{}')
    ), saved AS (
        INSERT INTO graphprune_private._saved (graph_id, key, reason, "row", owned)
        SELECT g.id, key, p_reason, "row", owned FROM gone WHERE v_saving
        ON CONFLICT (key, graph_id) DO UPDATE
        SET (deleted_at, reason, "row", owned) = (excluded.deleted_at, excluded.reason, excluded.row, excluded.owned)
    )
    SELECT array_agg(CASE WHEN v_unwatched <> '{}' THEN "row" END) INTO v_rows FROM gone;

    FOREACH r IN ARRAY v_unwatched LOOP
        PERFORM graphprune._queue_changes(
            g.id, CASE g.kind WHEN 'table' THEN 'lost_use' ELSE graphprune._reason_for_a_delete() END,
            array_remove(ARRAY(SELECT gone ->> r.columns[1] FROM unnest(v_rows) gone), NULL), r.targets);
    END LOOP;
    PERFORM set_config('graphprune.saving', '', true);
    RETURN coalesce(cardinality(v_rows), 0);
END
$$;
