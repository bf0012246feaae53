-- Only collectors use these two types, so no writer waits for a change of them.
ALTER TYPE graphprune._queue_part RENAME TO _lane;
ALTER TYPE graphprune._scope RENAME ATTRIBUTE on_hold TO is_reloading;
COMMENT ON COLUMN graphprune._scope.due IS 'The lanes of the queue that had due rows when last asked, in taking order.';

COMMENT ON COLUMN graphprune._handle.parts_sql IS 'Not used. A writer that runs a trigger would wait for its removal.';
COMMENT ON COLUMN graphprune._ref.mark IS 'Its id in the graph, which is in its triggers'' names.';
