-- Why a row was queued, and what follows from that. The grace is the time for which something unused is left alone,
-- in case it is used again. A row that is saved when it is deleted can be restored.
--
--   reason      the candidate                                                  waits a grace   is saved
--   forgotten   lost a use to a delete that asked to forget                    no              no
--   cascade     lost a use to our own delete of a row that we saved,           no              yes
--               in a graph whose deletes otherwise forget
--   enqueue     was named by an operator                                       no              yes
--   lost_use    lost a use or a source in any other way                        yes             yes
--   rescan      was found by an operator's rescan                              yes             yes
--   never_used  is new, or has a new name                                      yes             yes
--   recheck     was found by a rescan that graphprune started                  yes             yes
--   swept       was found by a sweep (orphans/sweep.sql)                       yes             yes
--
-- One more reason never leads to a delete by itself:
--
--   met         an insert met the entity, or it was restored to a swept graph, so a grace that is running starts again
--
-- orphans/grace.sql says which reason counts where an entity has several. A row of the kind gap may also have the
-- reason new_partition, which _is_genuine explains.

CREATE OR REPLACE FUNCTION graphprune._has_grace(p_reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_reason NOT IN ('forgotten', 'cascade', 'enqueue')
$$;

-- Whether a row with this reason may lead to a delete. Nothing shows that a new or rechecked entity ever had a use,
-- so it goes only in a graph that has collect_never_used.
CREATE OR REPLACE FUNCTION graphprune._is_collected(p_collect_never_used boolean, p_reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_reason <> 'met' AND (p_collect_never_used OR p_reason NOT IN ('never_used', 'recheck'))
$$;

-- The state in which a row is queued. p_bank is NULL if the row is still to be screened. due.sql lists the states.
CREATE OR REPLACE FUNCTION graphprune._first_state(p_reason text, p_bank text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN graphprune._has_grace(p_reason)
        THEN CASE WHEN p_bank IS NULL THEN 'young' ELSE 'grace' END
        ELSE CASE WHEN p_bank IS NULL THEN 'fresh' ELSE 'ready' END
    END
$$;

-- The reason that a trigger gives for a lost use. A delete asks to forget in a graph that has deletes_forget, and
-- in a transaction that has set graphprune.forget. The setting graphprune.saving is true while a batch deletes rows
-- that it saves. What loses its use to such a row must be saved too, or that row could not be restored.
CREATE OR REPLACE FUNCTION graphprune._reason_for_a_loss(p_deletes_forget boolean)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN lower(current_setting('graphprune.forget', true)) IN ('on', 'true', 'yes', '1') THEN 'forgotten'
        WHEN NOT p_deletes_forget THEN 'lost_use'
        WHEN current_setting('graphprune.saving', true) = 'true' THEN 'cascade'
        ELSE 'forgotten'
    END
$$;
