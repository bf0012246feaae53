-- When the last look has work (see last_look.sql). Each graph has a row in the table graphprune._rounds.
--
--   a round is due                                            through
--   23 hours after the last began, so a daily job has one     due_at
--   after a rescan, a resume, or a change of the tables       due_at
--   one grace after a gap or a reload                         gap_at
--   in a run that waives the grace                            the time at which that run began

CREATE OR REPLACE FUNCTION graphprune._is_round_due(
    g graphprune._attached, p_round graphprune._rounds, p_no_grace_since timestamptz
)
RETURNS boolean
LANGUAGE sql
AS $$
    SELECT (least(p_round.due_at, p_round.gap_at + g.grace) <= clock_timestamp()
        OR coalesce(p_round.began_at, '-infinity') < p_no_grace_since) IS TRUE
$$;

-- Whether the last look has anything to do in a graph. A worker, which asks every second, heeds the rest after expiry.
CREATE OR REPLACE FUNCTION graphprune._needs_last_look(
    g graphprune._attached, p_round graphprune._rounds, p_no_grace_since timestamptz, p_heeds_rest boolean DEFAULT false
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    v_oldest timestamptz := (SELECT deleted_at FROM graphprune._saved_between(g.id, '-infinity', 'infinity') LIMIT 1);
    v_may_expire boolean := NOT p_heeds_rest
        OR (greatest(p_round.rests_until, g.reloaded_at + g.grace) > v_now) IS NOT TRUE;
BEGIN
    IF v_oldest IS NOT NULL AND (
        v_may_expire AND v_oldest + g.undo_window <= v_now
        OR p_round.looked_until IS NOT NULL
        OR graphprune._is_round_due(g, p_round, p_no_grace_since)
    ) THEN
        RETURN true;
    END IF;
    RETURN p_round.gap_at IS NULL AND EXISTS (SELECT FROM graphprune_private._wanted WHERE graph_id = g.id AND is_due)
        OR v_may_expire AND EXISTS (SELECT FROM graphprune_private._outbox WHERE graph_id = g.id AND NOT is_listed);
END
$$;
