-- What the last look needs. These are all new tables, because altering one that writers use would make them wait.

CREATE TABLE graphprune._rounds (
    graph_id uuid PRIMARY KEY,
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    began_at timestamptz,
    looked_until timestamptz,
    gap_at timestamptz,
    rests_until timestamptz,
    waits_for uuid
);

COMMENT ON TABLE graphprune._rounds IS 'Where each graph is with the last look. A round looks at all its saved rows.';
COMMENT ON COLUMN graphprune._rounds.due_at IS 'When the next round is to begin.';
COMMENT ON COLUMN graphprune._rounds.began_at IS 'When the latest round began.';
COMMENT ON COLUMN graphprune._rounds.looked_until IS
    'That round has seen the rows that were deleted by this time. NULL once it has seen them all.';
COMMENT ON COLUMN graphprune._rounds.gap_at IS
    'A restore may have begun at this time, so nothing is put back for one grace. NULL afterwards.';
COMMENT ON COLUMN graphprune._rounds.rests_until IS 'Until then, no worker comes only to erase saved rows.';
COMMENT ON COLUMN graphprune._rounds.waits_for IS
    'The graph whose saved rows may need ours, and could not be looked at because it was not collecting.';

INSERT INTO graphprune._rounds (graph_id) SELECT id FROM graphprune._attached;

CREATE TABLE graphprune_private._wanted (
    graph_id uuid NOT NULL,
    root_graph_id uuid NOT NULL,
    root_deleted_at timestamptz NOT NULL,
    looked_at timestamptz NOT NULL,
    is_due boolean NOT NULL DEFAULT false,
    wanted_by text NOT NULL,
    key text COLLATE "C" NOT NULL,
    root_key text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE graphprune_private._wanted REPLICA IDENTITY FULL;
CREATE INDEX _wanted_by_key ON graphprune_private._wanted (key, graph_id);
CREATE INDEX _wanted_by_root ON graphprune_private._wanted (root_key, root_graph_id);
CREATE INDEX _wanted_by_age ON graphprune_private._wanted (root_graph_id, root_deleted_at);
CREATE INDEX _wanted_due ON graphprune_private._wanted (graph_id) WHERE is_due;

COMMENT ON TABLE graphprune_private._wanted IS
    'This saved entity must not expire. Its root is the wanted entity: this one itself, or one that needs it.';
COMMENT ON COLUMN graphprune_private._wanted.is_due IS 'A use wants it, and nobody has tried to put it back yet.';
COMMENT ON COLUMN graphprune_private._wanted.wanted_by IS 'use or source, if it is the root itself; otherwise root.';

CREATE TABLE graphprune_private._reused_keys (
    graph_id uuid NOT NULL,
    deleted_at timestamptz NOT NULL,
    key text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE graphprune_private._reused_keys REPLICA IDENTITY FULL;
CREATE INDEX _reused_keys_by_key ON graphprune_private._reused_keys (key, graph_id);
CREATE INDEX _reused_keys_by_age ON graphprune_private._reused_keys (deleted_at);

COMMENT ON TABLE graphprune_private._reused_keys IS
    'The entity that was deleted at this time has had its number given to a row with other values.';

CREATE TABLE graphprune_private._layout_changes (
    layout_id uuid PRIMARY KEY,
    table_is_gone boolean NOT NULL DEFAULT false,
    added_values jsonb NOT NULL DEFAULT '{}'
);

COMMENT ON TABLE graphprune_private._layout_changes IS
    'What migrations did to a layout''s table, and the catalog will not always remember.';
COMMENT ON COLUMN graphprune_private._layout_changes.table_is_gone IS 'Whatever has its name now is another table.';
COMMENT ON COLUMN graphprune_private._layout_changes.added_values IS
    'The value that the live rows got in each column that was added, under its name in the layout''s saved_as.';

CREATE TABLE graphprune_private._former_outboxes (
    graph_id uuid,
    column_name name,
    PRIMARY KEY (graph_id, column_name)
);

COMMENT ON TABLE graphprune_private._former_outboxes IS
    'A column that was the graph''s outbox when files were listed. A row that has one of them there still keeps it.';

COMMENT ON COLUMN graphprune_private._saved_rows.key IS
    'The key of the entity that it comes back with. It has a suffix once a new row has taken that key.';
