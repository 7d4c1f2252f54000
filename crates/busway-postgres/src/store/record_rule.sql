-- Records the rule $3 of the schedule $2. If that replaces another, its tick moves forward to $4.
WITH recorded AS (
    INSERT INTO busway.rules AS known (bus, name, rule) VALUES ($1, $2, $3)
    ON CONFLICT (bus, name) DO UPDATE SET rule = excluded.rule WHERE known.rule <> excluded.rule
    RETURNING xmax <> 0 AS is_edit
)
INSERT INTO busway.ticks AS kept (bus, name, tick)
SELECT $1, $2, $4 FROM recorded WHERE is_edit
ON CONFLICT (bus, name) DO UPDATE SET tick = greatest(kept.tick, excluded.tick)
