statement_timestamp() AS began_at,
clock_timestamp() AS found_at,
-- Every transaction that has an id and has not ended. A snapshot lists only those that are older
-- than the newest one that has ended, and `age` counts the rest.
CASE WHEN $6 THEN ARRAY(
    SELECT pg_snapshot_xip(pg_current_snapshot())::text::bigint
    UNION ALL
    SELECT next::text::bigint + generate_series(0, least(age(next::xid), 10000) - 1)
    FROM pg_snapshot_xmax(pg_current_snapshot()) AS next
) END AS open_transactions,
-- If the role may not read the sequence, the newest row's id is used instead.
CASE WHEN $6 THEN coalesce((
    SELECT pg_sequence_last_value(ids_from::regclass)
    FROM pg_get_serial_sequence(pg_typeof(NULL::{table})::text, '{id}') AS ids_from
    WHERE has_sequence_privilege(ids_from, 'SELECT, USAGE')
), newest_id) END AS last_drawn_id
