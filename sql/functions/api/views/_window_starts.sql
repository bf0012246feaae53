-- By each graph's id, the time after which what it deleted can still come back. A query over many rows works this
-- out once.
CREATE OR REPLACE VIEW graphprune._window_starts AS
SELECT jsonb_object_agg(id, statement_timestamp() - undo_window) AS starts
FROM graphprune._attached
WHERE undo_window > interval '0';
