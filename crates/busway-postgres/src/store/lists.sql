SELECT false, busway.lists_in(unnest) FROM unnest('{busway.waiting, busway.parked}'::regclass[])
UNION
SELECT true, busway.lists_in(unnest) FROM unnest('{busway.heads, busway.arrivals}'::regclass[])
