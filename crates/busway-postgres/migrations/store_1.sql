-- A claim has an owner, and a mark of success has none.
CREATE TABLE busway.marks (
    key        uuid PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    owner      uuid
);
CREATE INDEX marks_expiry ON busway.marks (expires_at);

-- A running saga has a record, and a finished one an expiry. A row that has expired counts as absent.
CREATE TABLE busway.sagas (
    name       text COLLATE "C",
    key        text COLLATE "C",
    updated_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    expires_at timestamptz,
    record     text,
    PRIMARY KEY (name, key)
);
CREATE INDEX sagas_expiry ON busway.sagas (expires_at) WHERE expires_at IS NOT NULL;

-- These two have the columns of a pgmq queue, so that the same statements serve both.
CREATE TABLE busway.waiting (
    msg_id      bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    vt          timestamptz NOT NULL,
    read_ct     integer NOT NULL DEFAULT 0,
    bus         text COLLATE "C" NOT NULL,
    key         text COLLATE "C",
    headers     jsonb NOT NULL,
    message     bytea NOT NULL
);
CREATE INDEX waiting_due ON busway.waiting (bus, vt);
-- The key leads, so that no plan takes this index to find a bus's due rows.
CREATE UNIQUE INDEX waiting_key ON busway.waiting (key, bus) WHERE key IS NOT NULL;
CREATE TRIGGER busway_wake AFTER INSERT ON busway.waiting REFERENCING NEW TABLE AS added
    WHEN (current_setting('busway.quiet', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION busway.wake();

CREATE TABLE busway.parked (
    msg_id      bigint GENERATED ALWAYS AS IDENTITY,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    vt          timestamptz NOT NULL,
    bus         text COLLATE "C" NOT NULL,
    headers     jsonb NOT NULL,
    message     bytea NOT NULL,
    PRIMARY KEY (bus, msg_id)
);

-- The latest tick of each recurring message.
CREATE TABLE busway.ticks (
    bus  text COLLATE "C",
    name text COLLATE "C",
    tick timestamptz NOT NULL,
    PRIMARY KEY (bus, name)
);

-- Makes a batch of changes, and gives the place of each whose answer is yes. An action is 'add',
-- 'cancel' or 'tick', and a name is its key or its schedule. It suits anybody's transaction.
CREATE FUNCTION busway.change_waiting(
    list text, actions text[], names text[], times timestamptz[], delays interval[],
    bodies bytea[], header_sets jsonb[]
) RETURNS SETOF bigint LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    taken_at timestamptz := clock_timestamp();
    change record;
    yes boolean;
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
            SET enqueued_at = excluded.enqueued_at, vt = excluded.vt,
                message = excluded.message, headers = excluded.headers
            RETURNING xmax <> 0 INTO yes;
        WHEN 'cancel' THEN
            -- Unlike `=`, this test of the bus cannot draw the plan to the index of due times.
            DELETE FROM busway.waiting WHERE key = change.name AND bus IS NOT DISTINCT FROM list;
            yes := FOUND;
        WHEN 'tick' THEN
            INSERT INTO busway.ticks VALUES (list, change.name, change.at) ON CONFLICT DO NOTHING;
            UPDATE busway.ticks SET tick = change.at
            WHERE bus = list AND name = change.name AND tick < change.at;
            yes := FOUND;
            IF yes THEN
                INSERT INTO busway.waiting (bus, vt, message, headers)
                VALUES (list, change.due, change.body, change.headers);
            END IF;
        END CASE;
        IF yes THEN
            RETURN NEXT change.place;
        END IF;
    END LOOP;
END $$;
