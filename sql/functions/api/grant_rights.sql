CREATE OR REPLACE FUNCTION graphprune.grant_rights(role text, rights text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF (rights IN ('monitor', 'collector', 'writer', 'outbox')) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s are no rights of graphprune''s', quote_nullable(rights)),
            HINT = 'give ''monitor'', ''collector'', ''writer'' or ''outbox''';
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        RAISE undefined_object USING
            MESSAGE = format('role %s does not exist', quote_nullable(role)),
            HINT = 'give its name as pg_roles has it, with no quotes';
    ELSIF NOT pg_has_role(graphprune._owner()::oid, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only graphprune''s owner can grant rights on it',
            HINT = format('connect as role %s', graphprune._owner());
    END IF;
    -- A restore without privileges opens every routine to whoever may use the schema, as this role is about to.
    PERFORM graphprune._close_routines();
    PERFORM graphprune._grant(oid, rights) FROM pg_roles WHERE rolname = role;
END
$$;

COMMENT ON FUNCTION graphprune.grant_rights IS
    'Lets a role read the status (monitor), also collect (collector) or call the write path (writer), '
    'or only empty the outbox (outbox). None of them can read saved rows.';
