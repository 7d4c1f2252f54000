SELECT bus, sum(messages)::bigint
FROM (
    SELECT bus, messages
    FROM unnest('{busway.waiting, busway.parked}'::regclass[]) AS rows_of, busway.count_by_bus(rows_of)
    UNION ALL
    -- In these tables `bus` names a list, as BUS/NAME.
    SELECT regexp_replace(bus, '/[^/]*$', ''), messages
    FROM unnest('{busway.heads, busway.behind, busway.arrivals}'::regclass[]) AS rows_of,
        busway.count_by_bus(rows_of)
) AS counted
GROUP BY bus
ORDER BY bus COLLATE "C"
