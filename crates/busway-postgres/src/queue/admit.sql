-- Moves the oldest arrivals (messages added in transactions) into their lines, and says whether
-- more may be left. It resumes from a saved id, as `trail/mod.rs` explains.
--
-- The function takes only rows that this statement has listed. If it chose them itself, with a
-- later snapshot, it could take one and miss an earlier one that is before the saved id.
WITH listed AS MATERIALIZED (
    SELECT ARRAY(
        SELECT id FROM busway.arrivals
        WHERE bus = $1 AND id >= CASE WHEN $2 IS NULL THEN 0 ELSE least($2, {unseen}) END
        ORDER BY id
        LIMIT 1024
    ) AS ids
), start AS MATERIALIZED (
    SELECT coalesce(ids[1], 9223372036854775807) AS reached, {checkpoint}
    FROM listed, LATERAL (SELECT ids[cardinality(ids)] AS newest_id) AS fallback
)
SELECT CASE WHEN cardinality(ids) = 0 THEN false
    ELSE busway.admit_listed($1, ids) OR cardinality(ids) = 1024 END,
    start.*
FROM listed, start
