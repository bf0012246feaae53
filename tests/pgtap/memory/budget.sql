-- drain commits, so this file runs outside a transaction, on graphs of its own.
\ir prelude.psql
ROLLBACK;
SELECT plan(7);
SELECT graphprune.create_graph('budget'), graphprune.create_graph('broken');
SET search_path = budget, tap;
SELECT t.timeline(5, 2), t.unit('x', 'A B'), t.entity('N'), t.drop('x', 'u1');

CALL graphprune.drain('budget', budget => '0') \gset
SELECT is(ARRAY[:entities_examined, :relink_units_processed], '{0, 0}', 'a spent budget claims nothing');
SELECT is(:'queues_drained', 'f'::text, 'and says so');
SELECT is((SELECT sum(due) > 0 FROM graphprune.status WHERE graph = 'budget'), true, 'the rows stay queued');

SET default_transaction_isolation = serializable;
CALL graphprune.drain('budget', batch_size => 1) \gset
RESET default_transaction_isolation;
SELECT is(ARRAY[:orphan_entities_pruned, :relink_links_added, :'queues_drained'::boolean::integer], '{2, 1, 1}', 'the next run finishes both passes');
SELECT results_eq('SELECT kind, state FROM graphprune.runs', $$VALUES ('drain', 'done')$$, 'and is recorded');

DROP TABLE broken.unit_entities;
\set ON_ERROR_STOP off
CALL graphprune.drain(no_grace => true);
\set ON_ERROR_STOP on
SELECT matches(:'LAST_ERROR_MESSAGE'::text, 'broken.unit_entities does not exist', 'a broken graph fails the drain');
SELECT is(t.graph(), '|', 'after the others are done, here with no grace');

SELECT graphprune.detach('budget'), graphprune.detach('broken');
DROP SCHEMA budget, broken CASCADE;
UPDATE graphprune.graphs SET temporal_cap = DEFAULT;
SELECT * FROM finish();
