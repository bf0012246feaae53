-- Sweeps. A swept graph has no triggers, so its queue is fed by a rescan that never ends. That rescan is one row with
-- the reason 'swept', and is in one of two states:
--
--   resting    next_key is empty. The next sweep begins at counted_from, and the last one began at tried_at
--   sweeping   next_key says where to go on, and the sweep began at queued_at

-- Gives a swept graph its rescan, due at once, unless it has one. With p_anew, it is started again in any case.
CREATE OR REPLACE FUNCTION graphprune._start_sweep(p_graph_id uuid, p_anew boolean)
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM graphprune._rescans WHERE graph_id = p_graph_id AND reason = 'swept' AND p_anew;

    -- Its size is zero, so that a graph with nothing but its next sweep to wait for shows no backlog.
    INSERT INTO graphprune._rescans (graph_id, state, reason, size, rows_of)
    SELECT p_graph_id, 'fresh', 'swept', 0, 'entities'
    WHERE NOT EXISTS (SELECT FROM graphprune._rescans WHERE graph_id = p_graph_id AND reason = 'swept');
$$;

-- Moves a sweep on to p_next_key or, with NULL, lets it rest until the next. `run --no-grace` takes rows that are
-- not due, except those that were tried since it began, so tried_at makes it sweep the whole table exactly once.
CREATE OR REPLACE FUNCTION graphprune._move_sweep_on(
    g graphprune._attached, p_tid tid, p_page_began_at timestamptz, p_next_key text[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE graphprune._rescans
    SET (next_key, queued_at, tried_at, counted_from) = (
        SELECT coalesce(p_next_key, '{}'), began_at, CASE WHEN p_next_key IS NULL THEN began_at END,
            -- Without a rest, a run would never end on a table that takes longer to sweep than the setting allows.
            CASE WHEN p_next_key IS NULL
                THEN greatest(began_at + g.sweep, clock_timestamp() + '0.1 seconds') ELSE p_page_began_at END
        FROM (SELECT CASE next_key WHEN '{}' THEN p_page_began_at ELSE queued_at END) sweep (began_at))
    WHERE ctid = p_tid;
END
$$;
