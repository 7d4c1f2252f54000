-- The table of ours with the most dead rows, among those that have many and that this role may
-- vacuum. The pause between vacuums grows with a table's size, however many workers run this.
SELECT (
    SELECT class.oid::regclass::text
    FROM pg_catalog.pg_class AS class
        JOIN pg_catalog.pg_namespace AS schema ON schema.oid = relnamespace,
        pg_stat_get_dead_tuples(class.oid) AS dead,
        pg_stat_get_live_tuples(class.oid) AS live
    WHERE relkind = 'r' AND nspname IN ('busway', 'pgmq')
        AND dead > 100000 + live / 5
        AND pg_has_role(relowner, 'USAGE')
        AND ((nspname = 'busway' AND relname = ANY ($1::text::text[])) OR EXISTS (
            SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = class.oid AND tgname = 'busway_wake'
        ))
        AND greatest(
            pg_stat_get_last_vacuum_time(class.oid), pg_stat_get_last_autovacuum_time(class.oid),
            '-infinity'
        ) < now() - (live + dead) * interval '5 microseconds'
    ORDER BY dead DESC
    LIMIT 1
), (
    -- No vacuum removes a row that died after this transaction began.
    SELECT oldest::text
    FROM (
        SELECT backend_xmin FROM pg_catalog.pg_stat_activity
        WHERE datid IS NULL OR (datname = current_database() AND usesysid IS NOT NULL)
        UNION ALL
        SELECT xmin FROM pg_catalog.pg_replication_slots
    ) AS horizons (oldest)
    WHERE oldest IS NOT NULL
    ORDER BY age(oldest) DESC
    LIMIT 1
)
