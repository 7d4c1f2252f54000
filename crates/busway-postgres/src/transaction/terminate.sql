-- Reset the role first, because only the role that logged in may signal its other sessions.
SELECT set_config('role', 'none', true), pg_terminate_backend(pid)
FROM pg_catalog.pg_stat_activity
WHERE pid = $1 AND backend_xid = $2::xid8::xid
