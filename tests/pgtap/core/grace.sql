-- Which unused rows of an attached table go, and when their grace ends.
\ir prelude.psql
SELECT plan(15);

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag');
INSERT INTO tag VALUES (5, 'new'), (6, 'newer');
UPDATE tag SET id = 7 WHERE id = 6;
SELECT is(left_in('tag', '1 year'), 'a b c new newer unused', 'a row that never lost a use stays');
SELECT is(graphprune.enqueue('public.tag', keys => '{1, 5, 99}'), 2::bigint, 'enqueue counts the keys that exist');
SELECT is(left_in('tag', '0'), 'a b c newer unused', 'of those, the unused go at once');
SELECT graphprune.rescan('public.tag');
SELECT is(left_in('tag', '59 minutes'), 'a b c newer unused', 'what a rescan finds waits for the grace');
SELECT is(left_in('tag', '2 minutes'), 'a b c', 'and then goes');

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag');
UPDATE graphprune.graphs SET collect_never_used = true;
INSERT INTO tag VALUES (5, 'new');
SELECT matches(left_in('tag', '59 minutes'), 'new', 'with collect_never_used, a new row has its grace');
SELECT doesnt_match(left_in('tag', '2 minutes'), 'new', 'and then goes');

SELECT for_each(variant, $$
    SELECT tags();
    SELECT graphprune.attach_table('tag');
    DELETE FROM post_tag WHERE post = 1;
    SELECT is(left_in('tag', '40 minutes'), 'a b c unused', 'nothing goes within its grace');
    {use_again};
    DELETE FROM post_tag WHERE post = 1;
    SELECT is(left_in('tag', '40 minutes'), 'a b unused', 'the grace runs from the latest loss');
    SELECT doesnt_match(left_in('tag', '21 minutes'), 'b', 'and ends an hour after it');
$$) FROM (VALUES
    ('INSERT INTO post_tag VALUES (1, 2)'), ('UPDATE post_tag SET post = 1, tag_id = 2')
) variant (use_again) \gexec

SELECT start_over(), tags();
SELECT graphprune.attach_table('tag');
DELETE FROM post_tag WHERE post = 1;
SELECT left_in('tag', '40 minutes');
DELETE FROM post_tag WHERE post = 2;
SELECT is(left_in('tag', '40 minutes'), 'a unused', 'the grace runs from the loss of the last of several uses');
SELECT is(left_in('tag', '21 minutes'), 'unused', 'and ends an hour after it');
