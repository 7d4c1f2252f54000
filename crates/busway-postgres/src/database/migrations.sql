PERFORM pg_advisory_xact_lock(hashtext('busway.migrations'));

-- IF NOT EXISTS would need the right to create a schema even when it is there.
IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'busway') THEN
    CREATE SCHEMA busway;
END IF;

CREATE TABLE IF NOT EXISTS busway.migrations (
    name       text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);
