-- Each message of a line has a higher place than those before it.
CREATE SEQUENCE busway.places;

-- The first message of each line, with the columns of a pgmq queue. `bus` names the list.
CREATE TABLE busway.heads (
    msg_id      bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    vt          timestamptz NOT NULL,
    place       bigint NOT NULL,
    read_ct     integer NOT NULL DEFAULT 0,
    bus         text COLLATE "C" NOT NULL,
    key         text COLLATE "C" NOT NULL,
    headers     text NOT NULL,
    message     bytea NOT NULL,
    UNIQUE (key, bus)
);
CREATE INDEX heads_due ON busway.heads (bus, vt);

-- The rest of each line. A message waits out its delay once it is first.
CREATE TABLE busway.behind (
    place   bigint,
    delay   interval NOT NULL DEFAULT '0',
    bus     text COLLATE "C",
    key     text COLLATE "C",
    headers text NOT NULL,
    message bytea NOT NULL,
    PRIMARY KEY (bus, key, place)
);

-- Whatever changes a list's lines holds its lock, so that no message joins a line just as that
-- ends. Somebody's transaction may stay open, so it takes no lock and leaves its messages here.
CREATE TABLE busway.arrivals (
    id      bigint GENERATED ALWAYS AS IDENTITY,
    vt      timestamptz NOT NULL DEFAULT now(),
    bus     text COLLATE "C",
    key     text COLLATE "C" NOT NULL,
    headers text NOT NULL,
    message bytea NOT NULL,
    PRIMARY KEY (bus, id)
);

CREATE TRIGGER busway_wake AFTER INSERT ON busway.heads REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION busway.wake('by list');
CREATE TRIGGER busway_wake AFTER INSERT ON busway.arrivals REFERENCING NEW TABLE AS added
    WHEN (current_setting('busway.quiet', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION busway.wake('by list');

-- The name that notifications give a list.
CREATE FUNCTION busway.list_signal(list text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'lines_' || hashtext(list)::text
$$;

CREATE FUNCTION busway.lock_list(list text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('busway.lines'), hashtext(list))
$$;

CREATE FUNCTION busway.arrive(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO busway.arrivals (bus, key, message, headers)
    SELECT list, * FROM unnest(keys, bodies, header_sets);
END $$;

-- Puts each message at the end of its line. The caller has the list's lock.
CREATE FUNCTION busway.line_up(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH joining AS (
        SELECT nextval('busway.places') AS place, *
        FROM unnest(keys, bodies, header_sets) AS given (key, message, headers)
    ), in_front AS (
        INSERT INTO busway.heads (bus, vt, place, key, message, headers)
        SELECT list, clock_timestamp(), * FROM joining
        ON CONFLICT (key, bus) DO NOTHING
        RETURNING place
    )
    INSERT INTO busway.behind (bus, place, key, message, headers)
    SELECT list, * FROM joining WHERE place NOT IN (SELECT place FROM in_front);
END $$;

-- Moves a batch of arrivals into their lines, and says whether more are left.
CREATE FUNCTION busway.admit(list text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    batch record;
BEGIN
    IF NOT EXISTS (SELECT FROM busway.arrivals WHERE bus = list) THEN
        RETURN false;
    END IF;
    PERFORM busway.lock_list(list);
    WITH oldest AS (
        SELECT ctid, id, octet_length(message) AS bytes FROM busway.arrivals
        WHERE bus = list
        ORDER BY id
        LIMIT 1024
    ), gone AS (
        DELETE FROM busway.arrivals
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM (SELECT ctid, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM oldest) AS sized
            WHERE before < 16 << 20
        ))
        RETURNING *
    )
    SELECT max(id) AS last, array_agg(key) AS keys, array_agg(message) AS bodies,
        array_agg(headers) AS header_sets
    INTO batch
    FROM (SELECT * FROM gone ORDER BY id) AS sorted;
    PERFORM busway.line_up(list, batch.keys, batch.bodies, batch.header_sets);
    RETURN EXISTS (SELECT FROM busway.arrivals WHERE bus = list AND id > batch.last);
END $$;

CREATE FUNCTION busway.append(list text, keys text[], bodies bytea[], header_sets text[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM busway.lock_list(list);
    WHILE busway.admit(list) LOOP
    END LOOP;
    PERFORM busway.line_up(list, keys, bodies, header_sets);
END $$;

-- Settles held heads, and says whether it left any new one. A fate is 'done', 'release', 'retry'
-- for a first successor, or 'follow' for a later one. Successors take the places up to their
-- original's, which are free, each as far `ahead` of it as there are successors still to come.
CREATE FUNCTION busway.settle_heads(
    ids bigint[], times timestamptz[], reads integer[],
    fates text[], aheads bigint[], delays interval[], header_sets text[], list text
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM busway.lock_list(list);
    WITH outcome AS (
        SELECT * FROM unnest(ids, times, reads, fates, aheads, delays, header_sets)
            AS o (msg_id, enqueued_at, read_ct, fate, ahead, delay, new_headers)
    ), gone AS (
        DELETE FROM busway.heads
        WHERE msg_id = ANY (ids)
            AND (msg_id, enqueued_at, read_ct) IN (SELECT msg_id, enqueued_at, read_ct FROM outcome)
        RETURNING *
    ), settled AS (
        SELECT * FROM gone JOIN outcome USING (msg_id, enqueued_at, read_ct)
    ), promoted AS (
        -- Starting at the head's place skips the index entries of all that the line has handled.
        DELETE FROM busway.behind
        WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM busway.behind
                WHERE bus = list AND key = settled.key AND place > settled.place
                ORDER BY place
                LIMIT 1
            )
            FROM settled
            WHERE fate = 'done'
        ))
        RETURNING *
    ), followers AS (
        INSERT INTO busway.behind (bus, key, place, delay, message, headers)
        SELECT list, key, place - ahead, delay, message, new_headers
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
    SELECT list, key, place, now(), clock_timestamp() + delay, 0, message, headers FROM promoted;
    RETURN FOUND;
END $$;
