-- graphprune's own tables and types. Routines and the views over them are in sql/functions.

CREATE TABLE graphprune._graphs (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Names the graph's schema in a way that survives a rename and a dump.
    entities regclass NOT NULL UNIQUE,
    -- Names it once that table is gone.
    attached_as text NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    grace interval NOT NULL DEFAULT '1 hour'
        CONSTRAINT grace_is_0_to_100_years CHECK (grace BETWEEN '0' AND '100 years'),
    max_lag interval NOT NULL DEFAULT '5 minutes'
        CONSTRAINT max_lag_is_0_to_100_years CHECK (max_lag BETWEEN '0' AND '100 years'),
    temporal_cap integer NOT NULL DEFAULT 20
        CONSTRAINT temporal_cap_is_0_to_500 CHECK (temporal_cap BETWEEN 0 AND 500),
    temporal_window interval NOT NULL DEFAULT '24 hours'
        CONSTRAINT temporal_window_is_positive CHECK (temporal_window > '0' AND temporal_window <= '100 years'),
    semantic_cap integer NOT NULL DEFAULT 50
        CONSTRAINT semantic_cap_is_0_to_500 CHECK (semantic_cap BETWEEN 0 AND 500),
    semantic_threshold double precision NOT NULL DEFAULT 0.7
        CONSTRAINT semantic_threshold_is_0_to_1 CHECK (semantic_threshold BETWEEN 0 AND 1)
);

CREATE VIEW graphprune.graphs AS
SELECT
    g.id,
    coalesce((
        SELECT n.nspname::text COLLATE "default"
        FROM pg_catalog.pg_class c
        JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = g.entities
    ), g.attached_as) AS schema_name,
    g.paused,
    g.grace,
    g.max_lag,
    g.temporal_cap,
    g.temporal_window,
    g.semantic_cap,
    g.semantic_threshold
FROM graphprune._graphs g;

-- Through a view, `SET grace = DEFAULT` would otherwise mean NULL.
ALTER VIEW graphprune.graphs
    ALTER paused SET DEFAULT false,
    ALTER grace SET DEFAULT '1 hour',
    ALTER max_lag SET DEFAULT '5 minutes',
    ALTER temporal_cap SET DEFAULT 20,
    ALTER temporal_window SET DEFAULT '24 hours',
    ALTER semantic_cap SET DEFAULT 50,
    ALTER semantic_threshold SET DEFAULT 0.7;

COMMENT ON VIEW graphprune.graphs IS 'The attached graphs. UPDATE it to change their settings.';

-- Writers only append. No key is unique to an entity, or they would wait for each other on a hub's
-- row, and none refers to _graphs, or every transaction would lock that row.
--
--   lane     kind            holds
--   triage   suspects        new entities (ids) or new pairs (ids, partner_ids)
--            scan_entities   a rescan's cursor: the next entity to read, in ids
--            scan_pairs      the same for pairs
--   prune    unit            the entities (ids) whose postings the unit subject_id lost
--            entity          entities (ids) to be checked with all their pairs; a retry is alone, in subject_id too
--            suspects        entities or pairs, to be checked alone
--   relink   units           units (ids) that lost links, packed by a trigger
--            unit            one of them (subject_id), unpacked
CREATE TABLE graphprune._queue (
    id bigint GENERATED ALWAYS AS IDENTITY (CACHE 32),
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- In the triage lane the graph's grace is still to be added: triggers cannot read it.
    due_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    tried_at timestamptz,
    graph_id integer NOT NULL,
    tries integer NOT NULL DEFAULT 0,
    subject_id uuid,
    lane text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    -- A label for taking turns, never a filter on host tables. Empty while unknown.
    bank text COLLATE "C" NOT NULL DEFAULT '',
    ids uuid[] NOT NULL DEFAULT '{}',
    partner_ids uuid[],
    error text,
    PRIMARY KEY (graph_id, lane, bank, due_at, id)
) WITH (
    toast_tuple_target = 8160,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 1000,
    autovacuum_vacuum_cost_delay = 0,
    toast.autovacuum_vacuum_scale_factor = 0,
    toast.autovacuum_vacuum_threshold = 1000,
    -- Giving space back takes a lock that writers' triggers would wait for.
    vacuum_truncate = false,
    toast.vacuum_truncate = false
);

-- Random ids do not compress, so do not spend a writer's time trying.
ALTER TABLE graphprune._queue
    ALTER ids SET STORAGE EXTERNAL,
    ALTER partner_ids SET STORAGE EXTERNAL;

CREATE INDEX _queue_subject ON graphprune._queue (subject_id) WHERE subject_id IS NOT NULL;

-- A running row is a lease. Only scheduling rests on it, never safety.
CREATE TABLE graphprune._runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    graph_id integer NOT NULL,
    bank text,
    kind text NOT NULL CONSTRAINT kind_is_known CHECK (kind IN ('run', 'worker', 'drain', 'retain')),
    state text NOT NULL DEFAULT 'running'
        CONSTRAINT state_is_known CHECK (state IN ('running', 'done', 'failed', 'cancelled')),
    stage text NOT NULL,
    stage_since timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    heard_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    counters jsonb NOT NULL DEFAULT '{}',
    error text CONSTRAINT error_is_not_empty CHECK (error <> '')
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

CREATE INDEX _runs_running ON graphprune._runs (graph_id) WHERE state = 'running';

-- Whose turn is next among workers. A NULL bank is the graph's triage lane.
CREATE TABLE graphprune._turns (
    graph_id integer NOT NULL,
    bank text,
    served_at timestamptz NOT NULL,
    not_before timestamptz NOT NULL DEFAULT '-infinity',
    failures integer NOT NULL DEFAULT 0,
    -- Set while batches must stay smaller than one that timed out.
    size_limit integer,
    CONSTRAINT one_turn_a_bank UNIQUE NULLS NOT DISTINCT (graph_id, bank)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

ALTER TABLE graphprune._turns REPLICA IDENTITY FULL;

CREATE TYPE graphprune.counters AS (
    entities_examined bigint,
    orphan_entities_pruned bigint,
    stale_cooccurrences_pruned bigint,
    relink_units_processed bigint,
    relink_links_added bigint,
    queues_drained boolean
);

COMMENT ON TYPE graphprune.counters IS 'What a batch did, and whether it left anything due.';

-- A pair (a, b). Where entities and pairs travel together, (a, NULL) is the entity a.
CREATE TYPE graphprune._pair AS (a uuid, b uuid);

-- Lets an array hold lists of different lengths.
CREATE DOMAIN graphprune._ids AS uuid[];

-- An entity, pair or unit that a batch could not settle. The reason is unfinished (out of work or
-- time), busy (someone holds it), kept, failed or slow.
CREATE TYPE graphprune._leftover AS (a uuid, b uuid, reason text, error text);

-- What one batch may take from the queue.
CREATE TYPE graphprune._scope AS (
    graph_id integer,
    schema_name text,
    grace interval,
    bank text,
    max_entities integer,
    max_pairs integer,
    due_by timestamptz,
    born_by timestamptz,
    tried_before timestamptz
);

CREATE TYPE graphprune._outcome AS (
    entities_examined bigint,
    orphan_entities_pruned bigint,
    stale_cooccurrences_pruned bigint,
    relink_units_processed bigint,
    relink_links_added bigint,
    claimed boolean,
    -- The error of a candidate that failed, if any did.
    error text,
    due_passes text[],
    next_pass text
);

-- A graph's place in line during a drain.
CREATE TYPE graphprune._drain_turn AS (
    graph text,
    run bigint,
    next_pass text,
    idle_batches integer,
    counters graphprune.counters,
    error text
);
