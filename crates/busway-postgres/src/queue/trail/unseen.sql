-- The lowest id that a row can have if the last look did not see it.
least($3, (
    SELECT min(lowest_id) FROM unnest($4, $5) AS open (xid, lowest_id)
    WHERE pg_visible_in_snapshot(xid::text::xid8, pg_current_snapshot())
))
