-- The routines and views by which an operator collects a table, and sees how that goes.
\ir prelude.psql
SELECT plan(39);

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag', keep => $$name = 'c'$$, grace => '10 minutes', undo_window => '2 days');
SELECT results_eq(
    'SELECT name, schema_name, grace, undo_window, collect_never_used, paused FROM graphprune.graphs',
    $$VALUES ('public.tag', 'public', interval '10 minutes', interval '2 days', false, false)$$,
    'graphs shows the settings that attach_table was given');
SELECT is(state, 'used', 'why calls an entity with a use used') FROM graphprune.why('public.tag', '2');
DELETE FROM post_tag WHERE post = 1;
SELECT results_eq(
    $$SELECT orphan_entities, kept_entities FROM graphprune.audit('public.tag')$$, 'VALUES (2::bigint, 1::bigint)',
    'audit counts the unused, and apart from them those that the rule keeps');
SELECT bag_eq(
    $$SELECT key, "row" ->> 'name' AS name, kept_by IS NOT NULL FROM graphprune.unused('public.tag')$$,
    $$VALUES ('2', 'b', false), ('3', 'c', true), ('4', 'unused', false)$$,
    'unused lists them, and says which are kept');
SELECT is(count(*), 1::bigint, 'it lists no more than it is asked for')
FROM graphprune.unused('public.tag', at_most => 1);
SELECT is(
    ARRAY(SELECT state FROM unnest('{1, 2, 3, 4, 5}'::text[]) k, graphprune.why('public.tag', k) ORDER BY k),
    '{used, waiting, kept, unwatched, unknown}', 'why tells the states of entities apart');
SELECT ok(due = 0 AND waiting > 0, 'status counts a loss within its grace as waiting') FROM graphprune.status;
SELECT is((graphprune.prune_batch('public.tag')).orphan_entities_pruned, 0::bigint, 'a batch leaves what is waiting');
SELECT t.pass('11 minutes');
SELECT ok(due > 0, 'after the grace, status counts it as due') FROM graphprune.status;
SELECT is(state, 'due', 'and why calls it due') FROM graphprune.why('public.tag', '2');

SELECT graphprune.pause('public.tag');
SELECT ok(paused AND state = 'paused', 'status shows a pause') FROM graphprune.status;
CALL graphprune.drain();
SELECT is(list('SELECT name FROM tag'), 'a b c unused', 'a paused graph loses nothing');
SELECT graphprune.resume('public.tag');
SELECT ok(NOT paused AND state = 'on', 'resume ends the pause') FROM graphprune.status;
CALL graphprune.drain('public.tag') \gset
SELECT is(list('SELECT name FROM tag'), 'a c unused', 'drain deletes what is due and not kept');
SELECT is(:orphan_entities_pruned, 1, 'it counts what it deleted');
SELECT ok(:'queues_drained', 'and says that nothing is left');
SELECT results_eq(
    $$SELECT graph, kind, state, counters ->> 'entities_saved', error FROM graphprune.runs ORDER BY id DESC LIMIT 1$$,
    $$VALUES ('public.tag', 'drain', 'done', '1', NULL)$$, 'runs has a record of the drain');
SELECT is(state, 'deleted', 'why calls a collected entity deleted') FROM graphprune.why('public.tag', '2');
SELECT is(problems(), '', 'a graph that is drained has no problems');

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag');
SELECT graphprune.enqueue('public.tag', keys => '{1, 2, 3, 4}');
DELETE FROM post_tag;
SELECT t.pass('2 hours');
SELECT results_eq(
    $$SELECT orphan_entities_pruned BETWEEN 1 AND 2, queues_drained
      FROM graphprune.prune_batch('public.tag', batch_size => 2)$$,
    'VALUES (true, false)', 'a batch keeps to its size, and says that more is due');
SELECT is(left_in('tag', '0'), '', 'later batches take the rest');

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag');
DELETE FROM post_tag WHERE post = 1;
CALL graphprune.drain();
SELECT is(list('SELECT name FROM tag'), 'a b c unused', 'drain waits for the grace');
CALL graphprune.drain(no_grace => true);
SELECT is(list('SELECT name FROM tag'), 'a unused', 'unless it is told not to');

UPDATE graphprune.graphs SET daily_limit = 0;
SELECT is(state, 'limited', 'status calls a graph at its daily limit limited') FROM graphprune.status;
UPDATE graphprune.graphs SET daily_limit = NULL;

SELECT ok(NOT graphprune.attach('public.tag'), 'attach finds nothing to repair in a sound graph');
SELECT format('DROP TRIGGER %I ON post_tag', tgname)
FROM pg_trigger WHERE tgrelid = 'post_tag'::regclass AND NOT tgisinternal
\gexec
SELECT matches(problems(), 'post_tag', 'problems names a table that has lost its triggers');
SELECT is(state, 'stopped', 'and status calls its graph stopped') FROM graphprune.status;
SELECT ok(graphprune.attach('public.tag'), 'attach makes them again, and says so');
DELETE FROM post_tag;
SELECT left_in('tag');
SELECT is(left_in('tag'), 'unused', 'and losses are noticed again');

SELECT graphprune.detach('public.tag');
SELECT is_empty(
    $$SELECT FROM pg_trigger WHERE tgrelid IN ('tag'::regclass, 'post_tag'::regclass) AND NOT tgisinternal$$,
    'detach removes the triggers');
SELECT is_empty(
    'SELECT FROM graphprune.graphs UNION ALL SELECT FROM graphprune.deleted UNION ALL SELECT FROM graphprune.runs',
    'and the settings, the saved rows and the history');
SELECT is(list('SELECT name FROM tag'), 'unused', 'but none of the host''s rows');

SELECT matches(
    refusal(format('SELECT graphprune.%I(''no.such'')', routine)), 'no\.such',
    routine || ' names a graph that is unknown')
FROM unnest('{prune_batch, rescan, pause, resume, audit, unused, detach}'::text[]) routine;
