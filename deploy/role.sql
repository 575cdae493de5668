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

COMMIT;
