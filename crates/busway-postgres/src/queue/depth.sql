SELECT
    count(*) FILTER (WHERE vt <= statement_timestamp()) + {behind} AS ready,
    count(*) FILTER (WHERE vt > statement_timestamp() AND read_ct > 0) AS in_flight,
    count(*) FILTER (WHERE vt > statement_timestamp() AND read_ct = 0) AS delayed,
    (SELECT count(*) FROM {dead} WHERE {ours}) AS dead,
    min(vt) FILTER (WHERE vt <= statement_timestamp()) AS oldest_ready,
    statement_timestamp()
FROM {table}
WHERE {ours}
