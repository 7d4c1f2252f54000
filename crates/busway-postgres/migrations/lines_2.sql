-- Once ANALYZE has found the table nearly empty, all its indexes seem to cost the same, and a plan
-- may read this one through to find a list's due rows. No plan can take a partial index for that.
ALTER TABLE busway.heads DROP CONSTRAINT heads_key_bus_key;
CREATE UNIQUE INDEX heads_key ON busway.heads (key, bus) WHERE key IS NOT NULL;

-- While a snapshot is held, each write of a head is checked against every earlier head that had its
-- key, so a line gets slower with each message. A worker then begins a new era for the list. In
-- `heads`, and only there, each key is stored after the prefix of its list's era, if it has one.
CREATE TABLE busway.eras (
    bus text COLLATE "C",
    era bigint,
    PRIMARY KEY (bus, era)
);
PERFORM busway.copy_grants('busway.heads', 'busway.eras');

CREATE FUNCTION busway.key_prefix(list text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT era || ':' FROM busway.eras WHERE bus = list ORDER BY era DESC LIMIT 1), '');
END $$;

-- Begins a new era unless that would hold up the list, and says how many heads it has.
CREATE FUNCTION busway.begin_era(list text) RETURNS integer LANGUAGE plpgsql
-- A renewal locks heads in another order. This gives way before the two count as a deadlock.
SET lock_timeout = '100ms' AS $$
DECLARE
    prefix text;
    ids bigint[] := '{}';
    new_era bigint;
BEGIN
    -- A call that began before this migration knows no eras, and has ended after this long.
    IF EXISTS (
        SELECT FROM busway.migrations WHERE name = 'lines_2' AND applied_at > now() - interval '15 s'
    ) THEN
        RETURN 0;
    END IF;
    PERFORM busway.lock_list(list);
    prefix := busway.key_prefix(list);
    IF prefix = '' THEN
        ids := ARRAY(SELECT msg_id FROM busway.heads WHERE bus = list LIMIT 10000);
    ELSE
        -- Unlike `=`, this test of the bus cannot draw the plan to the index of due times.
        ids := ARRAY(
            SELECT msg_id FROM busway.heads
            WHERE key >= prefix AND key < replace(prefix, ':', ';') AND bus IS NOT DISTINCT FROM list
            LIMIT 10000
        );
    END IF;
    IF cardinality(ids) < 10000 THEN
        DELETE FROM busway.eras WHERE bus = list AND era = nullif(rtrim(prefix, ':'), '')::bigint;
        new_era := greatest(nextval('busway.places'), nullif(rtrim(prefix, ':'), '')::bigint + 1);
        INSERT INTO busway.eras VALUES (list, new_era);
        UPDATE busway.heads SET key = new_era || ':' || substr(key, length(prefix) + 1)
        WHERE msg_id = ANY (ids);
    END IF;
    RETURN cardinality(ids);
-- An old key may happen to look like a new one. The next try has another prefix.
EXCEPTION WHEN lock_not_available OR unique_violation THEN
    RETURN cardinality(ids);
END $$;

-- Puts each message at the end of its line. The caller has the list's lock.
CREATE OR REPLACE FUNCTION busway.line_up(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    prefix text := busway.key_prefix(list);
BEGIN
    WITH joining AS (
        SELECT nextval('busway.places') AS place, *
        FROM unnest(keys, bodies, header_sets) AS given (key, message, headers)
    ), in_front AS (
        INSERT INTO busway.heads (bus, vt, place, key, message, headers)
        SELECT list, clock_timestamp(), place, prefix || key, message, headers FROM joining
        ON CONFLICT (key, bus) WHERE key IS NOT NULL DO NOTHING
        RETURNING place
    )
    INSERT INTO busway.behind (bus, place, key, message, headers)
    SELECT list, * FROM joining WHERE place NOT IN (SELECT place FROM in_front);
END $$;

-- Settles held heads, and says whether it left any new one. A fate is 'done', 'release', 'retry'
-- for a first successor, or 'follow' for a later one. Successors take the places up to their
-- original's, which are free, each as far `ahead` of it as there are successors still to come.
CREATE OR REPLACE FUNCTION busway.settle_heads(
    ids bigint[], times timestamptz[], reads integer[],
    fates text[], aheads bigint[], delays interval[], header_sets text[], list text
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    prefix text;
BEGIN
    PERFORM busway.lock_list(list);
    prefix := busway.key_prefix(list);
    WITH outcome AS (
        SELECT * FROM unnest(ids, times, reads, fates, aheads, delays, header_sets)
            AS o (msg_id, enqueued_at, read_ct, fate, ahead, delay, new_headers)
    ), gone AS (
        DELETE FROM busway.heads
        WHERE msg_id = ANY (ids)
            AND (msg_id, enqueued_at, read_ct) IN (SELECT msg_id, enqueued_at, read_ct FROM outcome)
        RETURNING *
    ), settled AS (
        SELECT *, substr(key, length(prefix) + 1) AS line
        FROM gone JOIN outcome USING (msg_id, enqueued_at, read_ct)
    ), promoted AS (
        -- Starting at the head's place skips the index entries of all that the line has handled.
        DELETE FROM busway.behind
        WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM busway.behind
                WHERE bus = list AND key = settled.line AND place > settled.place
                ORDER BY place
                LIMIT 1
            )
            FROM settled
            WHERE fate = 'done'
        ))
        RETURNING *
    ), followers AS (
        INSERT INTO busway.behind (bus, key, place, delay, message, headers)
        SELECT list, line, place - ahead, delay, message, new_headers
        FROM settled
        WHERE fate = 'follow'
    )
    INSERT INTO busway.heads (bus, key, place, enqueued_at, vt, read_ct, message, headers)
    SELECT list, key, place, enqueued_at, least(enqueued_at, now()), read_ct - 1, message, headers
    FROM settled
    WHERE fate = 'release'
    UNION ALL
    SELECT list, key, place - ahead, now(), clock_timestamp() + delay, 0, message, new_headers
    FROM settled
    WHERE fate = 'retry'
    UNION ALL
    SELECT list, prefix || key, place, now(), clock_timestamp() + delay, 0, message, headers
    FROM promoted;
    RETURN FOUND;
END $$;
