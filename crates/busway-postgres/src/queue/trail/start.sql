-- Finds the due time of the oldest due row, starting from the position that `mod.rs` has saved.
earliest AS MATERIALIZED (
    SELECT CASE WHEN $2 IS NULL THEN '-infinity' ELSE least($2, (
        -- OFFSET keeps the plan on the index of ids.
        SELECT min(vt) FROM (
            SELECT {bus,} vt FROM {table}
            WHERE msg_id BETWEEN {unseen} AND 9223372036854775807
            OFFSET 0
        ) AS added
        WHERE {ours}
    )) END AS possible
), start AS MATERIALIZED (
    SELECT coalesce(vt, statement_timestamp()) AS reached, {checkpoint}
    FROM earliest LEFT JOIN LATERAL (
        SELECT vt FROM {table}
        WHERE {ours} AND vt BETWEEN possible AND statement_timestamp()
        ORDER BY vt
        LIMIT 1
    ) AS oldest ON true,
    (SELECT (SELECT max(msg_id) FROM {table} WHERE msg_id >= $3) AS newest_id) AS fallback
)
