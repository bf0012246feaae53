-- The types that a batch works with. No table and no trigger uses them, so this takes no lock that a writer waits for.
-- The routines that go with the old types are loaded again afterwards.

DROP TYPE graphprune._scope, graphprune._aimed_pair CASCADE;

CREATE TYPE graphprune._queue_part AS (kind text, state text);

COMMENT ON TYPE graphprune._queue_part IS 'The rows of a graph''s queue that have one kind and one state.';

CREATE TYPE graphprune._scope AS (
    graph_id uuid,
    bank text,
    max_entities integer,
    max_pairs integer,
    on_hold boolean,
    due_by timestamptz,
    graced_by timestamptz,
    young_by timestamptz,
    tried_before timestamptz,
    skips_slow boolean,
    screens boolean,
    collects boolean,
    due graphprune._queue_part[]
);

COMMENT ON TYPE graphprune._scope IS 'What one batch may take from the queue.';
COMMENT ON COLUMN graphprune._scope.bank IS 'The only bank to collect in, or NULL for all.';
COMMENT ON COLUMN graphprune._scope.on_hold IS 'Nothing is due, because a table was reloaded less than a grace ago.';
COMMENT ON COLUMN graphprune._scope.due_by IS 'A row that has no grace is due if it counts from this time or earlier.';
COMMENT ON COLUMN graphprune._scope.graced_by IS 'A grace that began by this time is over.';
COMMENT ON COLUMN graphprune._scope.young_by IS 'A row in the state young that counts from by then may be screened.';
COMMENT ON COLUMN graphprune._scope.tried_before IS 'If set, rows that were tried at this time or later are left.';
COMMENT ON COLUMN graphprune._scope.skips_slow IS 'Rows whose last batch timed out are left.';
COMMENT ON COLUMN graphprune._scope.screens IS 'The batch takes rows that have no bank yet.';
COMMENT ON COLUMN graphprune._scope.collects IS 'The batch takes rows that have their bank, and may delete.';
COMMENT ON COLUMN graphprune._scope.due IS 'The parts of the queue that had due rows when last asked, in taking order.';

CREATE TYPE graphprune._oriented_pair AS (a uuid, b uuid, rare boolean, walk boolean);

COMMENT ON TYPE graphprune._oriented_pair IS 'A pair, turned so that a is the end to lock and to judge it from.';
COMMENT ON COLUMN graphprune._oriented_pair.rare IS 'The end a has few postings, so few writers will want it.';
COMMENT ON COLUMN graphprune._oriented_pair.walk IS 'The pair is to be judged by reading all the units of a.';

CREATE TYPE graphprune._leftover_place AS (place integer, setback text, error text);

COMMENT ON TYPE graphprune._leftover_place IS 'An item that could not be settled, known by its place in an array.';

CREATE TYPE graphprune._halving AS (
    done boolean,
    low integer,
    high integer,
    later_highs integer[],
    size integer,
    deadline timestamptz,
    leftovers graphprune._leftover_place[]
);

COMMENT ON TYPE graphprune._halving IS 'How far the work on an array has come, when slices that fail are halved.';
COMMENT ON COLUMN graphprune._halving.low IS 'The first place of the slice to try next.';
COMMENT ON COLUMN graphprune._halving.high IS 'The last place of the slice to try next.';
COMMENT ON COLUMN graphprune._halving.later_highs IS 'The last places of the slices that follow it, in order.';

COMMENT ON TYPE graphprune._candidate IS 'An entity that a batch is to judge.';
COMMENT ON TYPE graphprune._leftover IS 'An entity or unit that a batch could not settle, and why.';
COMMENT ON TYPE graphprune._leftover_pair IS 'A pair that a batch could not settle, and why.';
COMMENT ON TYPE graphprune._outcome IS 'What one batch did, and which passes still have due work.';
