-- What keeps vacuum from removing this database's dead rows, if that has gone on for a while: its
-- description, the remedy, and whether it is more than ten minutes old.
WITH holders (what, remedy, xid, is_cause, since) AS (
    -- A transaction that has written holds back every snapshot of the server, in any database.
    SELECT
        format('the session with pid %s (role %s, application `%s`)', pid, usename, application_name),
        format('end its transaction, or run SELECT pg_terminate_backend(%s)', pid),
        xid, xid = backend_xid, xact_start
    FROM pg_catalog.pg_stat_activity,
        unnest(ARRAY[
            backend_xid,
            CASE WHEN datname IS NULL OR datname = current_database() THEN backend_xmin END
        ]) AS xid
    WHERE pid <> pg_backend_pid() AND usename IS NOT NULL
    UNION ALL
    SELECT format('the prepared transaction %L', gid), 'commit it or roll it back',
        transaction, true, prepared
    FROM pg_catalog.pg_prepared_xacts
    UNION ALL
    SELECT format('the replication slot `%s`', slot_name),
        'end the long query on its standby, or drop the slot', xmin, true, NULL
    FROM pg_catalog.pg_replication_slots
)
SELECT what || coalesce(', since ' || date_trunc('second', since), ''), remedy,
    coalesce(since < now() - interval '10 minutes', false)
FROM holders
-- The start of another role's transaction may be hidden, so its age in transactions counts too.
WHERE xid IS NOT NULL AND (since < now() - interval '10 seconds' OR age(xid) >= 1000)
ORDER BY age(xid) DESC, is_cause DESC NULLS LAST, since
LIMIT 1
