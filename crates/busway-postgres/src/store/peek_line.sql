SELECT $2, vt, message, headers FROM (
    SELECT place, vt, message, headers FROM busway.heads
    WHERE key = (SELECT busway.key_prefix($1) || $2) AND bus IS NOT DISTINCT FROM $1 AND read_ct = 0
    UNION ALL (
        SELECT place, now(), message, headers FROM busway.behind
        WHERE bus = $1 AND key = $2
        ORDER BY place
        LIMIT $3
    )
) AS line
ORDER BY place
LIMIT $3
