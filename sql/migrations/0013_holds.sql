-- What lets a writer hold an entity without locking its row. The tables matter only to transactions that are open, so
-- a crash may empty them.

CREATE UNLOGGED TABLE graphprune_private._tombstones (
    digest bigint PRIMARY KEY,
    key_hash bigint,
    laid_at timestamptz NOT NULL,
    laid_by integer NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);
CREATE INDEX _tombstones_by_age ON graphprune_private._tombstones (laid_at);

COMMENT ON TABLE graphprune_private._tombstones IS
    'A batch is deleting an entity that has a key or a name with this digest, or has lately deleted one.';
COMMENT ON COLUMN graphprune_private._tombstones.key_hash IS 'Of that entity''s key. NULL if it stands for several.';
COMMENT ON COLUMN graphprune_private._tombstones.laid_by IS 'The process of that batch.';

CREATE SEQUENCE graphprune_private._notice_numbers AS integer;

CREATE UNLOGGED TABLE graphprune_private._notices (
    digest bigint PRIMARY KEY,
    graph_id uuid NOT NULL,
    given_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    number integer NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX _notices_by_number ON graphprune_private._notices (graph_id, number);

COMMENT ON TABLE graphprune_private._notices IS
    'A batch wanted to delete an entity that has a key or a name with this digest, while a bulk writer was open.';
COMMENT ON COLUMN graphprune_private._notices.number IS 'It grows in the order in which a graph''s notices commit.';
