-- Renames. The queue knows an entity by its key, or by the name that a use gave, and the host may change either while
-- the entity waits. The writer only appends the old value and the entity's new key to a table of renames. Whenever the
-- collector takes a value out of the queue, it looks there, and queues the entity again under that key.

-- Queues again those of p_values that were renamed after their time in p_times. Returns p_values with NULL in their
-- places. The values are those of the columns p_targets, or with NULL keys.
CREATE OR REPLACE FUNCTION graphprune._follow_renames(
    g graphprune._attached, p_reason text, p_targets name[], p_values text[], p_times timestamptz[]
)
RETURNS text[]
LANGUAGE plpgsql
AS $$
BEGIN
    -- An entity whose key changes is queued as a new one anyway.
    IF p_reason IN ('never_used', 'recheck')
        OR NOT EXISTS (SELECT FROM graphprune_private._renames WHERE graph_id = g.id)
    THEN
        RETURN p_values;
    END IF;

    WITH followed AS MATERIALIZED (
        SELECT queued.value, renamed.*
        FROM unnest(p_values, p_times) queued (value, time)
        LEFT JOIN LATERAL (
            SELECT same.new_key, same.renamed_at
            FROM (SELECT * FROM graphprune_private._renames WHERE old_value = queued.value COLLATE "C" OFFSET 0) same
            WHERE same.graph_id = g.id AND same.targets IS NOT DISTINCT FROM p_targets AND same.renamed_at > queued.time
            ORDER BY same.renamed_at
            LIMIT 1
        ) renamed ON true
    ), requeued AS (
        -- It counts from the rename. That is later than the birth under its new key, which would otherwise overrule it.
        INSERT INTO graphprune._changed_entities (graph_id, state, reason, queued_at, counted_from, keys)
        SELECT g.id, graphprune._first_state(p_reason, NULL), p_reason, renamed_at, renamed_at, ARRAY[new_key]
        FROM followed
        WHERE new_key IS NOT NULL
    )
    SELECT array_agg(CASE WHEN new_key IS NULL THEN value END) INTO p_values FROM followed;
    RETURN p_values;
END
$$;

-- The same for the candidates of a batch that it has not deleted, since it may have looked for them in vain.
CREATE OR REPLACE FUNCTION graphprune._follow_renamed_candidates(
    g graphprune._attached, p_candidates graphprune._candidate[], p_deleted text[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF cardinality(p_candidates) > coalesce(cardinality(p_deleted), 0) THEN
        PERFORM graphprune._follow_renames(g, c.reason, NULL, array_agg(c.key), array_agg(c.queued_at))
        FROM unnest(p_candidates) c
        WHERE c.key NOT IN (SELECT unnest(p_deleted))
        GROUP BY c.reason;
    END IF;
END
$$;

-- A foreign key follows a rename or forbids it. The rows of a declared use go on naming the old value, so an entity
-- that was renamed away from them has lost those uses. This queues such entities, given their old values.
CREATE OR REPLACE FUNCTION graphprune._queue_the_abandoned(
    g graphprune._attached, p_targets name[], p_old_values text[], p_times timestamptz[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM graphprune._follow_renames(g, 'lost_use', p_targets, array_agg(old.value), array_agg(old.time))
    FROM unnest(p_old_values, p_times) old (value, time)
    WHERE (old.value IN (
        SELECT graphprune._values_in_use(g, r, p_old_values)
        FROM graphprune._uses(g) r
        WHERE NOT r.enforced AND r.targets = coalesce(p_targets, (g.key).columns)
    )) IS TRUE;
END
$$;

-- Erases the renames that no row of the queue can need any more, and says whether the graph had any.
CREATE OR REPLACE FUNCTION graphprune._trim_renames(p_graph_id uuid)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    -- No retry waits longer than this, and each try follows the renames up to then.
    c_longest_wait CONSTANT interval := interval '1 day';
    v_oldest timestamptz := (SELECT min(renamed_at) FROM graphprune_private._renames WHERE graph_id = p_graph_id);
    v_until timestamptz;
BEGIN
    IF v_oldest < clock_timestamp() - c_longest_wait THEN
        SELECT least(min(counted_from), clock_timestamp()) - c_longest_wait INTO v_until
        FROM graphprune._oldest_rows()
        WHERE graph_id = p_graph_id;
        DELETE FROM graphprune_private._renames
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM graphprune_private._renames
            WHERE graph_id = p_graph_id AND renamed_at < v_until
            LIMIT 10000
            FOR UPDATE SKIP LOCKED
        ));
    END IF;
    RETURN v_oldest IS NOT NULL;
END
$$;
