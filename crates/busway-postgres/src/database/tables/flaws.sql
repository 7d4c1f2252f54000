-- What is wrong with the way that our tables are set up, for the present role. They are those that $2
-- lists and the endpoints' queues, or only the table of pgmq's that $1 names.
WITH ours AS (
    SELECT class.oid, nspname, relname, relkind, relpersistence, reloptions
    FROM pg_catalog.pg_class AS class
        JOIN pg_catalog.pg_namespace AS schema ON schema.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND CASE
        WHEN $1::text IS NOT NULL THEN nspname = 'pgmq' AND relname = $1
        WHEN nspname = 'pgmq' THEN regexp_replace(relname, '\.dead$', '') IN (
            SELECT queue.relname
            FROM pg_catalog.pg_trigger JOIN pg_catalog.pg_class AS queue ON queue.oid = tgrelid
            WHERE tgname = 'busway_wake'
        )
        ELSE nspname = 'busway' AND relname = ANY ($2::text::text[])
    END
), policies AS (
    SELECT polrelid, polpermissive, polcmd,
        coalesce(pg_get_expr(polqual, polrelid), 'true') = 'true'
            AND coalesce(pg_get_expr(polwithcheck, polrelid), 'true') = 'true' AS is_open
    FROM pg_catalog.pg_policy
    WHERE EXISTS (
        SELECT FROM unnest(polroles) AS role
        WHERE CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END
    )
)
SELECT flaw, array_agg(format('%I.%I', nspname, relname) ORDER BY nspname, relname)
FROM ours, unnest(ARRAY[
    CASE
        WHEN NOT row_security_active(ours.oid) THEN NULL
        WHEN NOT EXISTS (SELECT FROM policies WHERE polrelid = ours.oid AND polpermissive)
            THEN 'hidden'
        WHEN EXISTS (
            SELECT FROM policies WHERE polrelid = ours.oid AND NOT polpermissive AND NOT is_open
        ) OR EXISTS (
            SELECT FROM unnest('{r,a,w,d}'::"char"[]) AS command
            WHERE NOT EXISTS (
                SELECT FROM policies
                WHERE polrelid = ours.oid AND polpermissive AND is_open AND polcmd IN ('*', command)
            )
        ) THEN 'filtered'
    END,
    CASE
        WHEN NOT has_table_privilege(ours.oid, 'SELECT, INSERT, UPDATE, DELETE') THEN 'barred'
        WHEN relname <> 'migrations' AND EXISTS (
            SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS privilege
            WHERE NOT has_table_privilege(ours.oid, privilege)
        ) THEN 'limited'
    END,
    CASE WHEN nspname = 'pgmq' AND relpersistence = 'u' THEN 'unlogged' END,
    CASE WHEN EXISTS (
        SELECT FROM pg_catalog.pg_depend
        WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = ours.oid AND deptype = 'e'
    ) THEN 'undumped' END,
    CASE
        WHEN current_setting('autovacuum') = 'off'
            OR array_to_string(reloptions, ',') ~* 'autovacuum_enabled=(off|f|n|0)' THEN 'unvacuumed'
        WHEN relkind = 'r' AND coalesce(reloptions::text, '') !~ 'autovacuum_vacuum_cost_delay'
            THEN 'untuned'
    END
]) AS flaw
WHERE flaw IS NOT NULL
GROUP BY flaw
ORDER BY flaw
