-- The role that servers run under. It owns nothing, so it cannot change a table or drop a trigger.
--
-- Run this as the tables' owner, after `verdict init` and after each upgrade:
--   APP_PASSWORD=... psql OWNER_URL -f role.sql
-- It applies to the current schema, which should hold nothing but the ledger. It needs psql 15 or later.

\set ON_ERROR_STOP on
\getenv password APP_PASSWORD
SELECT current_schema() AS schema \gset

BEGIN;

SELECT 'CREATE ROLE verdict_app LOGIN' WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'verdict_app') \gexec
ALTER ROLE verdict_app PASSWORD :'password';

REVOKE CREATE ON SCHEMA :"schema" FROM PUBLIC;
GRANT USAGE ON SCHEMA :"schema" TO verdict_app;

-- The run index and console sessions change freely.
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA :"schema" TO verdict_app;

-- The log only grows.
REVOKE UPDATE, DELETE ON events, contents, nodes, requests FROM verdict_app;
REVOKE DELETE ON head FROM verdict_app;

-- For erasure. A trigger lets a body be replaced by zeros, and by nothing else.
GRANT UPDATE (body) ON contents TO verdict_app;

-- PostgreSQL only warns when a GRANT or a REVOKE does nothing, so look at what came of them.
DO $$
BEGIN
    IF has_schema_privilege('verdict_app', current_schema(), 'CREATE') THEN
        RAISE EXCEPTION 'verdict_app could still create tables in the schema %', current_schema()
            USING HINT = format('Have a superuser run: ALTER SCHEMA %I OWNER TO %I', current_schema(), current_user);
    END IF;
    IF NOT (has_schema_privilege('verdict_app', current_schema(), 'USAGE')
        AND has_table_privilege('verdict_app', 'events', 'INSERT')) THEN
        RAISE EXCEPTION 'verdict_app could not write to the ledger'
            USING HINT = 'Run this as the owner of the tables and of their schema.';
    END IF;
    IF EXISTS (
        SELECT FROM pg_class
        WHERE oid = ANY ('{events, contents, nodes, requests}'::regclass[])
            AND (has_table_privilege('verdict_app', oid, 'UPDATE, DELETE, TRUNCATE, TRIGGER')
                OR pg_has_role('verdict_app', relowner, 'MEMBER'))
    ) THEN
        RAISE EXCEPTION 'verdict_app could still change the log'
            USING HINT = 'Take away what it has through PUBLIC or as a member of another role.';
    END IF;
END
$$;

COMMIT;
