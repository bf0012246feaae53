CREATE OR REPLACE VIEW graphprune.problems AS
SELECT p.* FROM graphprune._attached g, graphprune._problems_of(g) p
UNION ALL
SELECT * FROM graphprune._shared_problems()
UNION ALL
SELECT
    (graphprune._locate(g)).name,
    'an upgrade is not finished, and nothing is collected until it is',
    'run graphprune install'
FROM graphprune._attached g
WHERE (SELECT graphprune._is_half_upgraded());

COMMENT ON VIEW graphprune.problems IS 'Everything that needs an operator. Empty when all is well.';
