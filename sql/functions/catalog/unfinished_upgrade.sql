-- Whether an upgrade has loaded this version's routines, and has not reached its last step. Graphs may still have the
-- triggers of an older version, so nothing is collected. The installer keeps the view for just that time. Asking
-- takes no lock, and the answer outlasts any dump.
CREATE OR REPLACE FUNCTION graphprune._is_half_upgraded()
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT to_regclass('graphprune._unfinished_upgrade') IS NOT NULL
$$;
