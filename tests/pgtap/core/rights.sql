-- What grant_rights gives. The role is one that every server has, since these tests may not make roles.
\ir prelude.psql
SELECT plan(10);

CREATE FUNCTION t.may(privilege text, view text) RETURNS boolean LANGUAGE sql
RETURN has_table_privilege('pg_signal_backend', view, privilege);

SELECT ok(
    NOT may('SELECT', 'graphprune.status') AND NOT may('SELECT', 'graphprune.outbox'), 'a role starts with no rights');

BEGIN;
SELECT graphprune.grant_rights('pg_signal_backend', 'monitor');
SELECT ok(may('SELECT', 'graphprune.status') AND may('SELECT', 'graphprune.problems'), 'a monitor reads the status');
SELECT ok(NOT may('SELECT', 'graphprune.deleted') AND NOT may('SELECT', 'graphprune.outbox'), 'but no row or file');
SELECT ok(NOT may('UPDATE', 'graphprune.graphs'), 'and changes no setting');
ROLLBACK;

BEGIN;
SELECT graphprune.grant_rights('pg_signal_backend', 'collector');
SELECT ok(
    has_function_privilege('pg_signal_backend', 'graphprune.drain'::regproc, 'EXECUTE')
    AND may('SELECT', 'graphprune.status'), 'a collector drains, and reads the status');
SELECT ok(NOT may('SELECT', 'graphprune.deleted') AND NOT may('UPDATE', 'graphprune.graphs'), 'but no row or setting');
ROLLBACK;

SELECT graphprune.grant_rights('pg_signal_backend', 'outbox');
SELECT ok(may('SELECT', 'graphprune.outbox') AND may('DELETE', 'graphprune.outbox'), 'a consumer empties the outbox');
SELECT ok(NOT may('SELECT', 'graphprune.status') AND NOT may('SELECT', 'graphprune.deleted'), 'and sees nothing else');

SELECT throws_ok(
    $$SELECT graphprune.grant_rights('pg_signal_backend', 'all')$$, '22023', NULL, 'unknown rights are refused');
SELECT throws_ok($$SELECT graphprune.grant_rights('no such role', 'monitor')$$, '42704', NULL, 'so is an unknown role');
