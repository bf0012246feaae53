-- The functions that find keys inside text.
\ir prelude.psql
SELECT plan(7);

SELECT is(graphprune.matches('a1 b22', '[0-9]+'), '{1, 22}', 'a pattern with no group gives every match');
SELECT is(graphprune.matches('a1 b22', '([a-z])([0-9]+)'), '{a, b}', 'one with groups gives the first of each');
SELECT is(graphprune.matches('none', '[0-9]'), '{}', 'no match gives an empty list');

SELECT ok(graphprune.words('See <img src="/f/a.png?w=1">.'::text) @> '{See, a.png, a}', 'a URL is cut into its parts');
SELECT ok(graphprune.words(ARRAY['a b', NULL]) @> '{a b, a, b}', 'a whole text counts as well as its words');
SELECT ok(graphprune.words('{"a": ["b\nc", 7]}'::jsonb) @> '{a, b, c, 7}', 'JSON has names, strings and numbers');
SELECT is(graphprune.words(repeat('x', 3000)), '{}', 'what is longer than any key is left out');
