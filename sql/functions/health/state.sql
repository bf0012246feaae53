-- A graph's state, as the view `status` shows it. The first of these that fits holds:
--
--   state     the graph                                           deletes   erases saved rows
--   paused    was paused by an operator                           no        no
--   stopped   has a stopping fault, or its tables are locked      no        no
--   held      had a table reloaded less than a grace ago          no        no
--   limited   has reached its daily_limit                         no        yes
--   on        is none of those                                    yes       yes

-- The state of a stored graph. This changes nothing, and a monitor may ask.
CREATE OR REPLACE FUNCTION graphprune._state_of(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '100 ms'
AS $$
BEGIN
    IF g.paused THEN
        RETURN 'paused';
    ELSIF graphprune._is_half_upgraded() THEN
        RETURN 'stopped';
    ELSIF NOT graphprune._is_still_verified(g) THEN
        g := graphprune._describe(g);
        IF graphprune._has_fault(g, graphprune._has_owners_rights()) THEN
            RETURN 'stopped';
        END IF;
        g := graphprune._with_reloads(g);
    END IF;
    IF EXISTS (SELECT FROM graphprune._rule_faults(g)) THEN
        RETURN 'stopped';
    END IF;
    RETURN graphprune._state_if_sound(g);
EXCEPTION WHEN lock_not_available THEN
    RETURN 'stopped';
END
$$;
CALL graphprune._give_settings('_state_of', 'cached');

-- The state of a graph that has no fault and has caught up, which is much cheaper to tell.
CREATE OR REPLACE FUNCTION graphprune._state_if_sound(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN g.paused THEN 'paused'
        WHEN g.reloaded_at + g.grace > clock_timestamp() THEN 'held'
        WHEN graphprune._deletes_left(g) = 0 THEN 'limited'
        ELSE 'on'
    END
$$;

-- Whether this role can run a batch with its own rights. A monitor cannot, and a collector borrows the owner's.
CREATE OR REPLACE FUNCTION graphprune._has_owners_rights()
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT has_table_privilege('graphprune._queued', 'DELETE')
$$;

-- Why a described graph's keep rule cannot be run, if it cannot.
CREATE OR REPLACE FUNCTION graphprune._rule_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_insufficient_privilege CONSTANT text := 'SQLSTATE 42501';
    v_cause text;
BEGIN
    PERFORM graphprune._try_rule(g, 0) WHERE g.keep IS NOT NULL AND g.table_oid IS NOT NULL;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    -- That class of errors includes lock_not_available, which has no cause and so gives no row.
    GET STACKED DIAGNOSTICS problem = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT, v_cause = PG_EXCEPTION_DETAIL;
    RETURN QUERY SELECT problem, hint
    WHERE v_cause <> '' AND (v_cause <> c_insufficient_privilege OR graphprune._has_owners_rights());
END
$$;
