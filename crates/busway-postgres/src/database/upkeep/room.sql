-- How many more connections fit under the tightest of the three limits, when a tenth of each, or
-- ten at most, is left free for programs that are yet to start.
WITH used AS (
    SELECT count(*) AS of_server,
        count(*) FILTER (WHERE datname = current_database()) AS of_database,
        count(*) FILTER (WHERE usename = session_user) AS of_role
    FROM pg_catalog.pg_stat_activity
    WHERE datid IS NOT NULL AND usesysid IS NOT NULL
), limits (most, taken) AS (
    SELECT current_setting('max_connections')::integer
        - current_setting('superuser_reserved_connections')::integer, of_server
    FROM used
    UNION ALL
    SELECT datconnlimit, of_database FROM pg_catalog.pg_database, used
    WHERE datname = current_database()
    UNION ALL
    SELECT rolconnlimit, of_role FROM pg_catalog.pg_roles, used WHERE rolname = session_user
)
SELECT min(most - least(most / 10, 10) - taken) FROM limits WHERE most >= 0
