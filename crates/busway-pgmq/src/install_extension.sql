-- Installs pgmq as an extension if the server has a version with headers. A later
-- CREATE EXTENSION IF NOT EXISTS would fail on an installation in plain SQL.
DO $$ BEGIN
    IF EXISTS (
        SELECT FROM pg_catalog.pg_available_extensions
        WHERE name = 'pgmq' AND default_version !~ '^(0|1\.[0-4])\.'
    ) THEN
        PERFORM pg_advisory_xact_lock(hashtext('busway.migrations'));
        CREATE EXTENSION IF NOT EXISTS pgmq;
    END IF;
END $$
