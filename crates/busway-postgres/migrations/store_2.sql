-- Tells workers what busway.wake would, for rows that an UPDATE has made due.
CREATE FUNCTION busway.announce(name text, due timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    held_back text := coalesce(current_setting('busway.wakes', true), '');
    payload text := floor(extract(epoch FROM due)) || ' ' || name;
BEGIN
    IF current_setting('busway.quiet', true) = 'on' THEN
        RETURN;
    ELSIF held_back = '' THEN
        PERFORM pg_notify('busway', payload);
    ELSIF strpos(held_back, ',' || payload || ',') = 0 THEN
        PERFORM set_config('busway.wakes', held_back || payload || ',', true);
    END IF;
END $$;

-- Makes a batch of changes, and gives the place of each whose answer is yes. An action is 'add',
-- 'cancel' or 'tick', and a name is its key or its schedule. It suits anybody's transaction.
--
-- A message that replaces another may be due sooner. So it is announced, and gets a new id, by
-- which a relay finds it even if the announcement is lost.
CREATE OR REPLACE FUNCTION busway.change_waiting(
    list text, actions text[], names text[], times timestamptz[], delays interval[],
    bodies bytea[], header_sets jsonb[]
) RETURNS SETOF bigint LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    taken_at timestamptz := clock_timestamp();
    change record;
    yes boolean;
    replaced boolean := false;
BEGIN
    IF array_position(names, NULL) IS NOT NULL THEN
        INSERT INTO busway.waiting (bus, vt, message, headers)
        SELECT list, greatest(at, taken_at + delay), body, headers
        FROM unnest(names, times, delays, bodies, header_sets) AS c (name, at, delay, body, headers)
        WHERE name IS NULL;
    END IF;

    -- In one order everywhere, so that two batches cannot deadlock.
    FOR change IN
        SELECT *, greatest(at, taken_at + delay) AS due
        FROM unnest(actions, names, times, delays, bodies, header_sets) WITH ORDINALITY
            AS c (action, name, at, delay, body, headers, place)
        WHERE name IS NOT NULL
        ORDER BY action = 'tick', name COLLATE "C"
    LOOP
        CASE change.action
        WHEN 'add' THEN
            INSERT INTO busway.waiting (bus, key, vt, message, headers)
            VALUES (list, change.name, change.due, change.body, change.headers)
            ON CONFLICT (key, bus) WHERE key IS NOT NULL DO UPDATE
            SET msg_id = DEFAULT, enqueued_at = excluded.enqueued_at, vt = excluded.vt,
                message = excluded.message, headers = excluded.headers
            RETURNING xmax <> 0 INTO yes;
            replaced := replaced OR yes;
        WHEN 'cancel' THEN
            -- Unlike `=`, this test of the bus cannot draw the plan to the index of due times.
            DELETE FROM busway.waiting WHERE key = change.name AND bus IS NOT DISTINCT FROM list;
            yes := FOUND;
        WHEN 'tick' THEN
            -- Only workers of version 0.1 ask for this, while a deploy is under way.
            INSERT INTO busway.records AS kept (kind, space, name, version)
            VALUES ('ticks', 'ticks ' || list, change.name, busway.tick_version(change.at))
            ON CONFLICT (space, name) DO UPDATE SET version = excluded.version
            WHERE kept.version < excluded.version
            RETURNING xmax <> 0 INTO yes;
            IF yes THEN
                INSERT INTO busway.waiting (bus, vt, message, headers)
                VALUES (list, change.due, change.body, change.headers);
            END IF;
        END CASE;
        IF yes THEN
            RETURN NEXT change.place;
        END IF;
    END LOOP;
    IF replaced THEN
        PERFORM busway.announce('waiting', taken_at);
    END IF;
END $$;

-- As change_waiting, but it leaves out each change whose key another transaction holds, and gives
-- the places of those as `held`. It first tries them all together, and waits as long as `patience`.
CREATE FUNCTION busway.change_waiting_each(
    list text, actions text[], names text[], times timestamptz[], delays interval[],
    bodies bytea[], header_sets jsonb[], patience text, OUT yeses bigint[], OUT held bigint[]
) LANGUAGE plpgsql
-- This clause also ends the timeouts below with the function, so that the commit is not hurried.
SET lock_timeout = '1ms' AS $$
DECLARE
    change record;
BEGIN
    held := '{}';
    BEGIN
        PERFORM set_config('lock_timeout', patience, true);
        yeses := ARRAY(
            SELECT busway.change_waiting(list, actions, names, times, delays, bodies, header_sets)
        );
        RETURN;
    EXCEPTION WHEN lock_not_available THEN
        yeses := '{}';
    END;

    FOR change IN
        SELECT * FROM unnest(actions, names, times, delays, bodies, header_sets) WITH ORDINALITY
            AS c (action, name, at, delay, body, headers, place)
    LOOP
        BEGIN
            yeses := yeses || ARRAY(
                SELECT change.place FROM busway.change_waiting(
                    list, ARRAY[change.action], ARRAY[change.name], ARRAY[change.at],
                    ARRAY[change.delay], ARRAY[change.body], ARRAY[change.headers]
                )
            );
        EXCEPTION WHEN lock_not_available THEN
            held := held || change.place;
        END;
    END LOOP;
END $$;

-- Moves those of these arrivals that are still there into their lines, as far as 16 MiB go, and
-- says whether that left any.
CREATE FUNCTION busway.admit_listed(list text, ids bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    batch record;
BEGIN
    PERFORM busway.lock_list(list);
    WITH sized AS (
        SELECT ctid, sum(octet_length(message)) OVER (ORDER BY id) - octet_length(message) AS before
        FROM busway.arrivals
        WHERE bus = list AND id BETWEEN ids[1] AND ids[cardinality(ids)]
            AND id + 0 IN (SELECT unnest(ids))
    ), admitted AS (
        DELETE FROM busway.arrivals
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM sized WHERE before < 16 << 20))
        RETURNING *
    )
    SELECT array_agg(key) AS keys, array_agg(message) AS bodies, array_agg(headers) AS header_sets,
        count(*) < (SELECT count(*) FROM sized) AS left_any
    INTO batch
    FROM (SELECT * FROM admitted ORDER BY id) AS sorted;
    PERFORM busway.line_up(list, batch.keys, batch.bodies, batch.header_sets);
    RETURN batch.left_any;
END $$;
