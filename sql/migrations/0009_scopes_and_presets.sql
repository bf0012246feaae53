-- Types that only batches and descriptions use, and comments. No writer waits for any of this. The routines that go
-- with the old types are loaded again afterwards.

DROP TYPE graphprune._scope, graphprune._candidate CASCADE;

CREATE TYPE graphprune._candidate AS (key text, reason text, queued_at timestamptz, tries integer, bank text);

COMMENT ON TYPE graphprune._candidate IS 'An entity that is queued to be judged, with why and since when.';

CREATE TYPE graphprune._scope AS (
    graph_id uuid,
    bank text,
    max_entities integer,
    on_hold boolean,
    due_by timestamptz,
    graced_by timestamptz,
    young_by timestamptz,
    tried_before timestamptz,
    skips_slow boolean,
    too_slow text,
    due graphprune._queue_part[]
);

COMMENT ON TYPE graphprune._scope IS 'What one batch may take from the queue.';
COMMENT ON COLUMN graphprune._scope.bank IS 'If set, rows that have another bank are left.';
COMMENT ON COLUMN graphprune._scope.on_hold IS 'Nothing is due, because a table was reloaded less than a grace ago.';
COMMENT ON COLUMN graphprune._scope.due_by IS 'A row that has no grace is due if it counts from this time or earlier.';
COMMENT ON COLUMN graphprune._scope.graced_by IS 'A grace that began by this time is over.';
COMMENT ON COLUMN graphprune._scope.young_by IS 'A row in the state young that counts from by then may be screened.';
COMMENT ON COLUMN graphprune._scope.tried_before IS 'If set, rows that were tried at this time or later are left.';
COMMENT ON COLUMN graphprune._scope.skips_slow IS 'Rows whose last batch timed out are left.';
COMMENT ON COLUMN graphprune._scope.too_slow IS
    'The error of a batch that timed out. If set, what is claimed is only set aside.';
COMMENT ON COLUMN graphprune._scope.due IS 'The parts of the queue that had due rows when last asked, in taking order.';

CREATE TYPE graphprune._preset AS (
    name text,
    key name[],
    use_role text,
    bank_sql text,
    leaves_public_out boolean,
    schema_to_install text,
    collect_never_used boolean,
    also_rescans text[],
    passes jsonb
);

COMMENT ON TYPE graphprune._preset IS
    'What an extra decides for a graph of its own. Where a field is NULL, the core decides.';
COMMENT ON COLUMN graphprune._preset.name IS 'The graph''s name, which users then cannot set.';
COMMENT ON COLUMN graphprune._preset.key IS 'The columns of its key, which then follow no rename.';
COMMENT ON COLUMN graphprune._preset.use_role IS
    'A role for uses whose losses the extra captures itself. Reports then call only those references uses.';
COMMENT ON COLUMN graphprune._preset.bank_sql IS 'SQL: the bank of the entity e.';
COMMENT ON COLUMN graphprune._preset.leaves_public_out IS 'The host''s triggers run without public on their path.';
COMMENT ON COLUMN graphprune._preset.schema_to_install IS 'What install must be given as --schema to repair it.';
COMMENT ON COLUMN graphprune._preset.collect_never_used IS 'The default of that setting.';
COMMENT ON COLUMN graphprune._preset.also_rescans IS 'What a rescan reads besides the entities.';
COMMENT ON COLUMN graphprune._preset.passes IS
    'For each kind of row that is not the prune pass''s, the pass that takes it.';

COMMENT ON TYPE graphprune._leftover IS 'An item that a batch could not settle, and why.';
COMMENT ON COLUMN graphprune._ref.role IS
    'use, owned, nested (owned by an owned row), source or ignored. An extra may give others.';
COMMENT ON COLUMN graphprune._attached.kind IS 'table, or what an extra calls its graphs. It is only shown.';
COMMENT ON COLUMN graphprune._attached.has_pairs IS 'It is a graph of agent memory''s, which alone reads this.';
COMMENT ON COLUMN graphprune._queued.size IS 'How many items the row stands for.';
COMMENT ON COLUMN graphprune._queued.state IS
    'Not yet screened: fresh (due at once) or young (due after the grace). Screened: ready (due at once), '
    'grace (due after the grace) or retry (due at counted_from).';
COMMENT ON COLUMN graphprune._queued.bank IS
    'A label by which work is shown and shared out. NULL until the row is screened, and empty if there is none.';

-- Such a row only led to the table of renames, which nothing reads any more.
DELETE FROM graphprune._changed_entities WHERE reason = 'renamed';
