WITH {start}
SELECT due + {behind} AS ready, in_flight, delayed,
    (SELECT count(*) FROM {dead} WHERE {ours}) AS dead,
    CASE WHEN due > 0 THEN reached END AS oldest_ready,
    statement_timestamp(),
    start.*
FROM start, LATERAL (
    SELECT count(*) FILTER (WHERE vt <= statement_timestamp()) AS due,
        count(*) FILTER (WHERE vt > statement_timestamp() AND read_ct > 0) AS in_flight,
        count(*) FILTER (WHERE vt > statement_timestamp() AND read_ct = 0) AS delayed
    FROM {table}
    WHERE {ours} AND vt BETWEEN start.reached AND 'infinity'
) AS counted
