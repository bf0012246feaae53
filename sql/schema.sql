-- graphprune's types and tables as they are today, to read and not to run.
-- `make schema` generates this file from an install. To change it, add a migration to sql/migrations.

-- Lets an array hold lists of different lengths.
CREATE DOMAIN graphprune._ids AS uuid[];

-- An entity that is queued to be judged, with why and since when.
CREATE TYPE graphprune._candidate AS (
    key text,
    reason text,
    queued_at timestamp with time zone,
    tries integer,
    bank text
);

-- How far the work on an array has come, when slices that fail are halved.
CREATE TYPE graphprune._halving AS (
    done boolean,
    -- The first place of the slice to try next.
    low integer,
    -- The last place of the slice to try next.
    high integer,
    -- The last places of the slices that follow it, in order.
    later_highs integer[],
    size integer,
    deadline timestamp with time zone,
    leftovers graphprune._leftover_place[]
);

-- Columns by which an entity can be named: its key, or other unique columns.
CREATE TYPE graphprune._handle AS (
    columns name[],
    -- For each column: integer, uuid, text or bytea. NULL for other types.
    classes text[],
    -- text: equal values have equal texts. digest: they differ at most in case and spaces. type: only = can tell.
    compared_by text,
    -- Not used. A writer that runs a trigger would wait for its removal.
    parts_sql text,
    -- SQL: those values as one text, which is how they are queued.
    text_sql text,
    -- SQL: e is the entity that the text v.value names.
    named_sql text
);

-- The rows of a graph's queue that have one kind and one state.
CREATE TYPE graphprune._lane AS (
    kind text,
    state text
);

-- An item that a batch could not settle, and why.
CREATE TYPE graphprune._leftover AS (
    key text,
    setback text,
    error text
);

-- A pair that a batch could not settle, and why.
CREATE TYPE graphprune._leftover_pair AS (
    a uuid,
    b uuid,
    setback text,
    error text
);

-- An item that could not be settled, known by its place in an array.
CREATE TYPE graphprune._leftover_place AS (
    place integer,
    setback text,
    error text
);

-- A pair, turned so that a is the end to lock and to judge it from.
CREATE TYPE graphprune._oriented_pair AS (
    a uuid,
    b uuid,
    -- The end a has few postings, so few writers will want it.
    rare boolean,
    -- The pair is to be judged by reading all the units of a.
    walk boolean
);

-- What one batch did, and which passes still have due work.
CREATE TYPE graphprune._outcome AS (
    entities_examined bigint,
    orphan_entities_pruned bigint,
    stale_cooccurrences_pruned bigint,
    relink_units_processed bigint,
    relink_links_added bigint,
    orphan_cooccurrences_pruned bigint,
    entities_saved bigint,
    claimed boolean,
    error text,
    due_passes text[]
);

-- Two entities that occur together.
CREATE TYPE graphprune._pair AS (
    a uuid,
    b uuid
);

-- What an extra decides for a graph of its own. Where a field is NULL, the core decides.
CREATE TYPE graphprune._preset AS (
    -- The graph's name, which users then cannot set.
    name text,
    -- The columns of its key, which then follow no rename.
    key name[],
    -- A role for uses whose losses the extra captures itself. Reports then call only those references uses.
    use_role text,
    -- SQL: the bank of the entity e.
    bank_sql text,
    -- The host's triggers run without public on their path.
    leaves_public_out boolean,
    -- What install must be given as --schema to repair it.
    schema_to_install text,
    -- The default of that setting.
    collect_never_used boolean,
    -- What a rescan reads besides the entities.
    also_rescans text[],
    -- For each kind of row that is not the prune pass's, the pass that takes it.
    passes jsonb
);

-- A reference: one join between the attached table and another, and what it means.
CREATE TYPE graphprune._ref AS (
    -- use, owned, nested (owned by an owned row), source or ignored. An extra may give others.
    role text,
    -- foreign key, key, text (which spells an integer or uuid), array, json, or expression for any other terms.
    form text,
    -- present; keyless (its foreign key is missing); broken (a target or condition column is); gone (its own is).
    state text,
    -- Its id in the graph, which is in its triggers' names.
    mark text,
    -- It has been given triggers, or its graph is swept and needs none.
    watched boolean,
    schema_name name,
    table_name name,
    -- Its side of the join, in the table schema_name.table_name.
    columns name[],
    -- The other side, in the attached table or, if nested, in parent_table.
    targets name[],
    -- How its values are found: a JSON path, or a JSON object of expressions (see describe/terms.sql).
    path text,
    -- Only rows with condition_value here take part. For a source, the column is the attached table's.
    condition_column name,
    condition_value text,
    -- The name of its foreign key.
    key_name name,
    -- The schema that it was first seen in. NULL: the graph's own.
    declared_schema name,
    -- The name that it was declared under or, after a rename, last gave up. Another table may take it.
    declared_table name,
    declared_column name,
    -- The attached table's name, as this reference's triggers spell it.
    entity_name text,
    host_table oid,
    attnums smallint[],
    target_attnums smallint[],
    condition_attnum smallint,
    parent_table oid,
    -- 1 for an owned reference, and one more than its parent for a nested one.
    depth integer,
    enforced boolean,
    is_deferrable boolean,
    is_deferred boolean,
    -- It is gone from a table made anew, so it may only have another name.
    untraced boolean,
    indexed boolean,
    -- Its table is partitioned, is a partition, or takes part in inheritance.
    in_family boolean,
    -- SQL: the row u is joined to the row e.
    match text,
    -- The same, written so that only the intended index can serve it.
    probe text
);

-- A use, trigger, partition or column as it was last seen. If it goes, losses may have gone unseen.
CREATE TYPE graphprune._safeguard AS (
    kind text,
    identity text
);

-- What one batch may take from the queue.
CREATE TYPE graphprune._scope AS (
    graph_id uuid,
    -- If set, rows that have another bank are left.
    bank text,
    max_entities integer,
    -- Nothing is due, because a table was reloaded less than a grace ago.
    is_reloading boolean,
    -- A row that has no grace is due if it counts from this time or earlier.
    due_by timestamp with time zone,
    -- A grace that began by this time is over.
    graced_by timestamp with time zone,
    -- A row in the state young that counts from by then may be screened.
    young_by timestamp with time zone,
    -- If set, rows that were tried at this time or later are left.
    tried_before timestamp with time zone,
    -- Rows whose last batch timed out are left.
    skips_slow boolean,
    -- The error of a batch that timed out. If set, what is claimed is only set aside.
    too_slow text,
    -- The lanes of the queue that had due rows when last asked, in taking order.
    due graphprune._lane[]
);

-- What a batch did, and whether it left anything due.
CREATE TYPE graphprune.counters AS (
    entities_examined bigint,
    orphan_entities_pruned bigint,
    stale_cooccurrences_pruned bigint,
    relink_units_processed bigint,
    relink_links_added bigint,
    queues_drained boolean
);

-- A graph: its properties, its settings, its description and what was last seen of its tables. These share one row so
-- that a restore loads all of them or none.
CREATE TABLE graphprune._attached (
    -- Triggers carry it, and no dump can hand it to another graph.
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    -- The id that users see. NULL in a graph that is not stored yet.
    number integer NOT NULL GENERATED BY DEFAULT AS IDENTITY,
    given_name text,
    -- table, or what an extra calls its graphs. It is only shown.
    kind text NOT NULL,
    -- It is a graph of agent memory's, which alone reads this.
    has_pairs boolean NOT NULL,
    -- What a delete leaves unused is due at once, and not saved.
    deletes_forget boolean NOT NULL,
    -- A column that may hold keys stops it until it has a role.
    asks_for_roles boolean NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    grace interval NOT NULL DEFAULT '01:00:00'::interval,
    max_lag interval NOT NULL DEFAULT '00:05:00'::interval,
    undo_window interval NOT NULL DEFAULT '7 days'::interval,
    collect_never_used boolean NOT NULL,
    keep text,
    outbox name,
    -- If set, it has no triggers, and its table is read this often.
    sweep interval,
    daily_limit integer,
    temporal_cap integer NOT NULL DEFAULT 20,
    temporal_window interval NOT NULL DEFAULT '24:00:00'::interval,
    semantic_cap integer NOT NULL DEFAULT 50,
    semantic_threshold double precision NOT NULL DEFAULT 0.7,
    name text NOT NULL,
    schema_name name NOT NULL,
    table_name name NOT NULL,
    table_oid oid,
    -- The tables that it relies on, with their partitions.
    tables oid[] NOT NULL DEFAULT '{}'::oid[],
    key_attnums smallint[],
    outbox_attnum smallint,
    pairs_are_ordered boolean NOT NULL DEFAULT false,
    key graphprune._handle,
    -- SQL: the entity e has one of the keys in the text array $1.
    among_sql text,
    -- The columns other than the key by which references name entities.
    handles graphprune._handle[] NOT NULL DEFAULT '{}'::graphprune._handle[],
    refs graphprune._ref[] NOT NULL DEFAULT '{}'::graphprune._ref[],
    -- The catalog that the OIDs and column numbers in this row belong to.
    lineage text,
    -- A digest of the catalog, as of a description that had no fault. While it holds, so does the description.
    fingerprint bigint,
    safeguards graphprune._safeguard[] NOT NULL DEFAULT '{}'::graphprune._safeguard[],
    -- Why losses may have gone unseen. It stays until an operator acts.
    missed text,
    -- The data files of its tables. A table gets a new one when reloaded.
    files text[] NOT NULL DEFAULT '{}'::text[],
    -- The attached table was truncated, and has had no row since.
    was_emptied boolean NOT NULL DEFAULT false,
    -- Nothing is deleted for one grace from this time.
    reloaded_at timestamp with time zone,
    -- How long earlier reloads had held deletes back by then.
    held_for interval NOT NULL DEFAULT '00:00:00'::interval,
    CONSTRAINT _attached_pkey PRIMARY KEY (id),
    CONSTRAINT daily_limit_is_0_or_more CHECK (daily_limit >= 0),
    CONSTRAINT grace_is_0_to_100_years CHECK (grace >= '00:00:00'::interval AND grace <= '100 years'::interval),
    CONSTRAINT kind_is_known CHECK (kind = ANY (ARRAY['schema'::text, 'table'::text])),
    CONSTRAINT max_lag_is_0_to_100_years CHECK (max_lag >= '00:00:00'::interval AND max_lag <= '100 years'::interval),
    CONSTRAINT name_is_1_to_200_bytes CHECK (octet_length(given_name) >= 1 AND octet_length(given_name) <= 200),
    CONSTRAINT semantic_cap_is_0_to_500 CHECK (semantic_cap >= 0 AND semantic_cap <= 500),
    CONSTRAINT semantic_threshold_is_0_to_1 CHECK (semantic_threshold >= 0::double precision AND semantic_threshold <=
        1::double precision),
    CONSTRAINT sweep_is_0_to_100_years CHECK (sweep >= '00:00:00'::interval AND sweep <= '100 years'::interval),
    CONSTRAINT temporal_cap_is_0_to_500 CHECK (temporal_cap >= 0 AND temporal_cap <= 500),
    CONSTRAINT temporal_window_is_positive CHECK (temporal_window > '00:00:00'::interval AND temporal_window <=
        '100 years'::interval),
    CONSTRAINT undo_window_is_0_to_100_years CHECK (undo_window >= '00:00:00'::interval AND undo_window <=
        '100 years'::interval)
) WITH (toast_tuple_target=8160);
CREATE INDEX _attached_by_name ON graphprune._attached (name);

-- One row that is never updated, so that only a restore gives it a new xmin.
CREATE TABLE graphprune._origin (
    made_at timestamp with time zone NOT NULL DEFAULT now(),
    CONSTRAINT _origin_pkey PRIMARY KEY (made_at)
);

-- What all queued work has in common. It has no rows of its own: each kind is a table that inherits from it. Writers
-- only append. No key is unique, or they would wait for each other, and there is no foreign key, or every transaction
-- would lock its graph's row.
CREATE TABLE graphprune._queued (
    graph_id uuid NOT NULL,
    queued_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    -- When its grace began or, for a retry, when it is due.
    counted_from timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    tried_at timestamp with time zone,
    -- How many items the row stands for.
    size integer NOT NULL DEFAULT 1,
    tries integer NOT NULL DEFAULT 0,
    -- Names the inheriting table that the row is in.
    kind text COLLATE "C" NOT NULL,
    -- Not yet screened: fresh (due at once) or young (due after the grace). Screened: ready (due at once), grace (due
    -- after the grace) or retry (due at counted_from).
    state text COLLATE "C" NOT NULL,
    -- Why it was queued, which decides whether it waits for the grace, and whether what is deleted is saved.
    reason text COLLATE "C" NOT NULL,
    -- A label by which work is shown and shared out. NULL until the row is screened, and empty if there is none.
    bank text COLLATE "C",
    -- Why the last batch that tried it could not settle it.
    setback text,
    error text,
    CONSTRAINT has_no_rows CHECK (false) NO INHERIT
) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=1000,
    autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _queued_by_bank ON graphprune._queued (graph_id, kind, state, bank, (counted_from AT TIME ZONE
    'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _queued_by_time ON graphprune._queued (graph_id, kind, state, counted_from);

-- These entities are new, lost a use, or were named by an operator.
CREATE TABLE graphprune._changed_entities (
    kind text COLLATE "C" NOT NULL DEFAULT 'changes'::text,
    -- The columns that `keys` holds values of. NULL: the key.
    targets name[],
    keys text[] NOT NULL
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _changed_entities_by_bank ON graphprune._changed_entities (graph_id, kind, state, bank, (counted_from AT
    TIME ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _changed_entities_by_time ON graphprune._changed_entities (graph_id, kind, state, counted_from);

-- These pairs may have lost the last unit that names both ends.
CREATE TABLE graphprune._doubted_pairs (
    kind text COLLATE "C" NOT NULL DEFAULT 'pairs'::text,
    -- Rows of one lot share their first ends, and are judged together.
    lot integer,
    firsts uuid[] NOT NULL,
    seconds uuid[] NOT NULL
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _doubted_pairs_by_bank ON graphprune._doubted_pairs (graph_id, kind, state, bank, (counted_from AT TIME
    ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _doubted_pairs_by_lot ON graphprune._doubted_pairs (graph_id, bank, lot) WHERE (lot IS NOT NULL);
CREATE INDEX _doubted_pairs_by_time ON graphprune._doubted_pairs (graph_id, kind, state, counted_from);

-- Uses went that a trigger could not name.
CREATE TABLE graphprune._gaps (
    kind text COLLATE "C" NOT NULL DEFAULT 'gap'::text,
    cause text NOT NULL,
    -- After a TRUNCATE, the table's new data file. With the reason new_partition, that partition's.
    file text
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _gaps_by_bank ON graphprune._gaps (graph_id, kind, state, bank, (counted_from AT TIME ZONE 'UTC'::text))
    WHERE (bank IS NOT NULL);
CREATE INDEX _gaps_by_time ON graphprune._gaps (graph_id, kind, state, counted_from);

-- These entities lost their postings in this unit or, where it is NULL, in units unknown.
CREATE TABLE graphprune._lost_postings (
    kind text COLLATE "C" NOT NULL DEFAULT 'postings'::text,
    unit_id uuid,
    entity_ids uuid[] NOT NULL
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _lost_postings_by_bank ON graphprune._lost_postings (graph_id, kind, state, bank, (counted_from AT TIME
    ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _lost_postings_by_time ON graphprune._lost_postings (graph_id, kind, state, counted_from);
CREATE INDEX _lost_postings_by_unit ON graphprune._lost_postings (unit_id);

-- These rows of the source with this mark were deleted.
CREATE TABLE graphprune._lost_sources (
    kind text COLLATE "C" NOT NULL DEFAULT 'sources'::text,
    mark text NOT NULL,
    keys text[] NOT NULL,
    -- Where to go on, if too many entities named them for one batch.
    next_key text
) INHERITS (graphprune._queued) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=1000,
    autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _lost_sources_by_bank ON graphprune._lost_sources (graph_id, kind, state, bank, (counted_from AT TIME
    ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _lost_sources_by_time ON graphprune._lost_sources (graph_id, kind, state, counted_from);

-- A whole table is to be read again.
CREATE TABLE graphprune._rescans (
    kind text COLLATE "C" NOT NULL DEFAULT 'rescan'::text,
    rows_of text NOT NULL,
    -- Where to go on from. Empty: from the start.
    next_key text[] NOT NULL DEFAULT '{}'::text[],
    CONSTRAINT rows_are_known CHECK (rows_of = ANY (ARRAY['entities'::text, 'pairs'::text, 'units'::text]))
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _rescans_by_bank ON graphprune._rescans (graph_id, kind, state, bank, (counted_from AT TIME ZONE
    'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _rescans_by_time ON graphprune._rescans (graph_id, kind, state, counted_from);

-- These units lost links.
CREATE TABLE graphprune._thinned_units (
    kind text COLLATE "C" NOT NULL DEFAULT 'units'::text,
    unit_ids uuid[] NOT NULL
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _thinned_units_by_bank ON graphprune._thinned_units (graph_id, kind, state, bank, (counted_from AT TIME
    ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _thinned_units_by_time ON graphprune._thinned_units (graph_id, kind, state, counted_from);

-- This entity was seen with no use.
CREATE TABLE graphprune._unused_entities (
    kind text COLLATE "C" NOT NULL DEFAULT 'entity'::text,
    key text COLLATE "C" NOT NULL
) INHERITS (graphprune._queued) WITH (toast_tuple_target=8160, autovacuum_vacuum_scale_factor=0,
    autovacuum_vacuum_threshold=1000, autovacuum_vacuum_cost_delay=0, vacuum_truncate=false);
CREATE INDEX _unused_entities_by_bank ON graphprune._unused_entities (graph_id, kind, state, bank, (counted_from AT
    TIME ZONE 'UTC'::text)) WHERE (bank IS NOT NULL);
CREATE INDEX _unused_entities_by_key ON graphprune._unused_entities (key, graph_id);
CREATE INDEX _unused_entities_by_time ON graphprune._unused_entities (graph_id, kind, state, counted_from);

-- How many entities a graph that has a daily_limit deleted in each minute.
CREATE TABLE graphprune._recent_deletes (
    graph_id uuid NOT NULL,
    minute timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL,
    entities bigint NOT NULL,
    CONSTRAINT _recent_deletes_pkey PRIMARY KEY (graph_id, minute)
);

-- How many entities came back. Writers append, and collectors add the rows up.
CREATE TABLE graphprune._returns (
    graph_id uuid NOT NULL,
    restored bigint NOT NULL DEFAULT 0,
    rescued bigint NOT NULL DEFAULT 0
);
CREATE INDEX _returns_by_graph ON graphprune._returns (graph_id);

-- Where each graph is with the last look. A round looks at all its saved rows.
CREATE TABLE graphprune._rounds (
    graph_id uuid NOT NULL,
    -- When the next round is to begin.
    due_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    -- When the latest round began.
    began_at timestamp with time zone,
    -- That round has seen the rows that were deleted by this time. NULL once it has seen them all.
    looked_until timestamp with time zone,
    -- A restore may have begun at this time, so nothing is put back for one grace. NULL afterwards.
    gap_at timestamp with time zone,
    -- Until then, no worker comes only to erase saved rows.
    rests_until timestamp with time zone,
    -- The graph whose saved rows may need ours, and could not be looked at because it was not collecting.
    waits_for uuid,
    CONSTRAINT _rounds_pkey PRIMARY KEY (graph_id)
);

-- A run, in flight or ended. A running row is a lease, on which only scheduling rests, and never safety.
CREATE TABLE graphprune._run (
    id uuid NOT NULL,
    -- It is only shown, because a restore can wind a sequence back.
    number bigint NOT NULL GENERATED BY DEFAULT AS IDENTITY,
    graph_id uuid NOT NULL,
    bank text,
    kind text NOT NULL,
    state text NOT NULL,
    stage text NOT NULL,
    stage_since timestamp with time zone NOT NULL,
    started_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    -- When it last reported. A run that stays silent is taken to have died.
    heard_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamp with time zone,
    counters jsonb NOT NULL,
    error text,
    CONSTRAINT _run_pkey PRIMARY KEY (id),
    CONSTRAINT kind_is_known CHECK (kind = ANY ('{run,worker,drain,retain}'::text[])),
    CONSTRAINT state_is_known CHECK (state = ANY ('{running,done,failed,cancelled}'::text[]))
) WITH (autovacuum_vacuum_scale_factor=0, autovacuum_vacuum_threshold=500);
CREATE INDEX _run_by_age ON graphprune._run (started_at);
CREATE INDEX _run_running ON graphprune._run (graph_id) WHERE (state = 'running'::text);

-- A column that was the graph's outbox when files were listed. A row that has one of them there still keeps it.
CREATE TABLE graphprune_private._former_outboxes (
    graph_id uuid NOT NULL,
    column_name name NOT NULL,
    CONSTRAINT _former_outboxes_pkey PRIMARY KEY (graph_id, column_name)
);

-- What migrations did to a layout's table, and the catalog will not always remember.
CREATE TABLE graphprune_private._layout_changes (
    layout_id uuid NOT NULL,
    -- Whatever has its name now is another table.
    table_is_gone boolean NOT NULL DEFAULT false,
    -- The value that the live rows got in each column that was added, under its name in the layout's saved_as.
    added_values jsonb NOT NULL DEFAULT '{}'::jsonb,
    CONSTRAINT _layout_changes_pkey PRIMARY KEY (layout_id)
);

-- The table and columns that rows were saved from, followed through renames so that no saved row is rewritten.
CREATE TABLE graphprune_private._layouts (
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    graph_id uuid NOT NULL,
    -- 0 for the attached table, and else that of the reference.
    depth integer NOT NULL,
    -- The reference through which the rows were owned.
    mark text,
    schema_name name NOT NULL,
    table_name name NOT NULL,
    table_oid oid,
    lineage text,
    -- The names under which the values are saved.
    saved_as name[] NOT NULL,
    -- The names of those columns when last seen. NULL if dropped.
    columns name[] NOT NULL,
    attnums smallint[] NOT NULL,
    -- All the columns that the table had then.
    all_columns name[] NOT NULL,
    -- A saved column may have been renamed, and none can tell.
    untraced boolean NOT NULL DEFAULT false,
    -- The entities were saved as the deletes of their owned rows had left them, which is what 0.2.0 did.
    saved_after_owned_rows boolean NOT NULL DEFAULT false,
    CONSTRAINT _layouts_pkey PRIMARY KEY (id)
);
CREATE INDEX _layouts_by_graph ON graphprune_private._layouts (graph_id);

-- A batch wanted to delete an entity that has a key or a name with this digest, while a bulk writer was open.
CREATE TABLE graphprune_private._notices (
    digest bigint NOT NULL,
    graph_id uuid NOT NULL,
    given_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    -- It grows in the order in which a graph's notices commit.
    number integer NOT NULL,
    CONSTRAINT _notices_pkey PRIMARY KEY (digest)
) WITH (vacuum_truncate=false);
CREATE INDEX _notices_by_number ON graphprune_private._notices (graph_id, number);

-- The files of rows that cannot come back.
CREATE TABLE graphprune_private._outbox (
    graph_id uuid NOT NULL,
    noted_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
    -- False until it is sure that no other row has the same file.
    is_listed boolean NOT NULL DEFAULT false,
    key text NOT NULL,
    file text COLLATE "C" NOT NULL
) WITH (vacuum_truncate=false);
CREATE UNIQUE INDEX _outbox_listed ON graphprune_private._outbox (graph_id, file) WHERE is_listed;
CREATE INDEX _outbox_noted ON graphprune_private._outbox (graph_id) WHERE (NOT is_listed);

-- The entity that was deleted at this time has had its number given to a row with other values.
CREATE TABLE graphprune_private._reused_keys (
    graph_id uuid NOT NULL,
    deleted_at timestamp with time zone NOT NULL,
    key text COLLATE "C" NOT NULL
) WITH (vacuum_truncate=false);
CREATE INDEX _reused_keys_by_age ON graphprune_private._reused_keys (deleted_at);
CREATE INDEX _reused_keys_by_key ON graphprune_private._reused_keys (key, graph_id);

-- One row for each deleted row of a host's. No grant on the schema graphprune reaches it.
CREATE TABLE graphprune_private._saved_rows (
    graph_id uuid NOT NULL,
    layout_id uuid NOT NULL,
    deleted_at timestamp with time zone NOT NULL,
    -- The key of the entity that it comes back with. It has a suffix once a new row has taken that key.
    key text COLLATE "C" NOT NULL,
    -- entity; owned; or returning, which is an entity that this transaction is putting back.
    part text COLLATE "C" NOT NULL,
    reason text NOT NULL,
    -- Of the values, besides the key, by which it can be named.
    digests bigint[],
    -- Each column as text, under its name at the time.
    "row" jsonb NOT NULL
) WITH (autovacuum_vacuum_scale_factor=0.02, vacuum_truncate=false);
CREATE INDEX _saved_entities_by_age ON graphprune_private._saved_rows (graph_id, deleted_at) WHERE (part =
    'entity'::text);
CREATE UNIQUE INDEX _saved_entities_by_key ON graphprune_private._saved_rows (key, graph_id) WHERE (part <>
    'owned'::text);
CREATE INDEX _saved_entities_newest ON graphprune_private._saved_rows (deleted_at) WHERE (part <> 'owned'::text);
CREATE INDEX _saved_owned_by_key ON graphprune_private._saved_rows (key, graph_id) WHERE (part = 'owned'::text);
CREATE INDEX _saved_rows_by_digest ON graphprune_private._saved_rows USING gin (digests) WITH (fastupdate=off) WHERE
    (digests IS NOT NULL);

-- A batch is deleting an entity that has a key or a name with this digest, or has lately deleted one.
CREATE TABLE graphprune_private._tombstones (
    digest bigint NOT NULL,
    -- Of that entity's key. NULL if it stands for several.
    key_hash bigint,
    laid_at timestamp with time zone NOT NULL,
    -- The process of that batch.
    laid_by integer NOT NULL,
    CONSTRAINT _tombstones_pkey PRIMARY KEY (digest)
) WITH (autovacuum_vacuum_scale_factor=0.05, vacuum_truncate=false);
CREATE INDEX _tombstones_by_age ON graphprune_private._tombstones (laid_at);

-- This saved entity must not expire. Its root is the wanted entity: this one itself, or one that needs it.
CREATE TABLE graphprune_private._wanted (
    graph_id uuid NOT NULL,
    root_graph_id uuid NOT NULL,
    root_deleted_at timestamp with time zone NOT NULL,
    looked_at timestamp with time zone NOT NULL,
    -- A use wants it, and nobody has tried to put it back yet.
    is_due boolean NOT NULL DEFAULT false,
    -- use or source, if it is the root itself; otherwise root.
    wanted_by text NOT NULL,
    key text COLLATE "C" NOT NULL,
    root_key text COLLATE "C" NOT NULL
) WITH (vacuum_truncate=false);
CREATE INDEX _wanted_by_age ON graphprune_private._wanted (root_graph_id, root_deleted_at);
CREATE INDEX _wanted_by_key ON graphprune_private._wanted (key, graph_id);
CREATE INDEX _wanted_by_root ON graphprune_private._wanted (root_key, root_graph_id);
CREATE INDEX _wanted_due ON graphprune_private._wanted (graph_id) WHERE is_due;
