-- The name under which a store keeps this broker's waiting messages.
CREATE TABLE busway.identity (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    name     text NOT NULL
);

-- The pgmq queues that are endpoints.
CREATE TABLE busway.queues (
    queue  text COLLATE "C" PRIMARY KEY,
    paused boolean NOT NULL DEFAULT false
);

CREATE TABLE busway.subscriptions (
    event text COLLATE "C",
    queue text COLLATE "C" REFERENCES busway.queues ON DELETE CASCADE,
    PRIMARY KEY (event, queue)
);

-- Replies that their caller has not taken yet. A crash empties it, and the callers time out.
CREATE UNLOGGED TABLE busway.replies (
    inbox   uuid NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    headers text NOT NULL,
    message bytea NOT NULL
) WITH (vacuum_truncate = off);
CREATE INDEX replies_inbox ON busway.replies (inbox);

CREATE FUNCTION busway.queue_table(queue text) RETURNS regclass LANGUAGE sql STABLE AS $$
    SELECT to_regclass('pgmq.' || quote_ident('q_' || queue))
$$;

-- Names each thing that declare_queue would change.
CREATE FUNCTION busway.queue_lacks(name text, subscribe text[], unsubscribe text[])
RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT format('the queue `%s` does not exist', queue)
    FROM unnest(ARRAY[name, name || '.dead']) AS queue
    WHERE busway.queue_table(queue) IS NULL
    UNION ALL
    SELECT format('the queue `%s` is not declared', name)
    WHERE busway.queue_table(name) IS NOT NULL AND NOT (
        EXISTS (SELECT FROM busway.queues WHERE queue = name)
        AND EXISTS (
            SELECT FROM pg_catalog.pg_trigger
            WHERE tgrelid = busway.queue_table(name) AND tgname = 'busway_wake'
        )
    )
    UNION ALL
    SELECT format('`%s` does not subscribe to `%s`', name, wanted)
    FROM unnest(subscribe) AS wanted
    WHERE NOT EXISTS (SELECT FROM busway.subscriptions WHERE event = wanted AND queue = name)
    UNION ALL
    SELECT format('`%s` still subscribes to `%s`', name, event)
    FROM busway.subscriptions
    WHERE event = ANY (unsubscribe) AND queue = name
$$;

-- Creates a queue with its dead-letter queue, and changes its subscriptions. It touches only what
-- is missing, because pgmq.create on a queue that exists waits for every open sender.
CREATE FUNCTION busway.declare_queue(
    name text, subscribe text[] DEFAULT '{}', unsubscribe text[] DEFAULT '{}'
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    missing text;
BEGIN
    IF NOT EXISTS (SELECT FROM busway.queue_lacks(name, subscribe, unsubscribe)) THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtext('busway.queue'), hashtext(name));

    -- The catalog is read as a table, since its cache may predate the wait for the lock.
    FOR missing IN
        SELECT queue FROM unnest(ARRAY[name, name || '.dead']) AS queue
        WHERE NOT EXISTS (
            SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'pgmq' AND tablename = 'q_' || queue
        )
    LOOP
        PERFORM pgmq.create(missing);
        -- The default compression is most of what a large body costs the server.
        IF EXISTS (
            SELECT FROM pg_catalog.pg_settings AS setting
            WHERE setting.name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)
        ) THEN
            EXECUTE format('ALTER TABLE pgmq.%I ALTER message SET COMPRESSION lz4', 'q_' || missing);
        END IF;
    END LOOP;
    INSERT INTO busway.queues VALUES (name) ON CONFLICT DO NOTHING;
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_trigger
        WHERE tgrelid = busway.queue_table(name) AND tgname = 'busway_wake'
    ) THEN
        EXECUTE format($trigger$
            CREATE TRIGGER busway_wake AFTER INSERT ON %s REFERENCING NEW TABLE AS added
            WHEN (current_setting('busway.quiet', true) IS DISTINCT FROM 'on')
            EXECUTE FUNCTION busway.wake()
        $trigger$, busway.queue_table(name));
    END IF;

    INSERT INTO busway.subscriptions SELECT unnest(subscribe), name ON CONFLICT DO NOTHING;
    DELETE FROM busway.subscriptions WHERE event = ANY (unsubscribe) AND queue = name;
END $$;

-- Copies messages into `target`, or if that is null into the subscribers of `event_type`. If one
-- of those queues is missing, it names that queue and stores nothing.
CREATE FUNCTION busway.enqueue(
    target text, event_type text, taken_at timestamptz,
    times timestamptz[], delays interval[], bodies jsonb[], header_sets jsonb[],
    OUT targets text[], OUT missing text
) LANGUAGE plpgsql AS $$
BEGIN
    IF target IS NULL THEN
        targets := ARRAY(SELECT queue FROM busway.subscriptions WHERE event = event_type);
    ELSE
        targets := ARRAY[target];
    END IF;
    FOREACH target IN ARRAY targets LOOP
        IF busway.queue_table(target) IS NULL THEN
            targets := '{}';
            missing := target;
            RETURN;
        END IF;
    END LOOP;
    FOREACH target IN ARRAY targets LOOP
        EXECUTE format(
            'INSERT INTO pgmq.%I (vt, message, headers) '
            'SELECT greatest(unnest($1), $2 + unnest($3)), unnest($4), unnest($5)',
            'q_' || target
        ) USING times, taken_at, delays, bodies, header_sets;
    END LOOP;
END $$;

-- Publishes an event, and says how many queues got it.
CREATE FUNCTION busway.publish(type text, body jsonb, headers jsonb DEFAULT '{}')
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    sent record;
BEGIN
    IF type IS NULL OR body IS NULL OR jsonb_typeof(headers) <> 'object' THEN
        RAISE invalid_parameter_value
        USING MESSAGE = 'busway.publish takes a type, a body and an object of headers';
    END IF;
    sent := busway.enqueue(
        NULL, type, clock_timestamp(), '{-infinity}', '{0}', ARRAY[body],
        ARRAY[
            jsonb_build_object('id', gen_random_uuid()) || coalesce(headers, '{}')
            || jsonb_build_object('type', type)
        ]
    );
    IF sent.missing IS NOT NULL THEN
        RAISE undefined_table USING
            MESSAGE = format('the queue `%s` subscribes to `%s` and does not exist', sent.missing, type),
            HINT = 'Start its endpoint, or delete its row from busway.queues.';
    END IF;
    RETURN cardinality(sent.targets);
END $$;

-- Stores a batch that is sorted into routes. Route n has the messages up to ends[n], and goes to
-- queues[n] or to the subscribers of events[n]. Each gets a count of copies, or a missing queue.
CREATE FUNCTION busway.enqueue_batch(
    queues text[], events text[], ends integer[],
    times timestamptz[], delays interval[], bodies jsonb[], header_sets jsonb[],
    OUT copies integer[], OUT missing text[], OUT filled text[]
) LANGUAGE plpgsql AS $$
DECLARE
    taken_at timestamptz := clock_timestamp();
    low integer := 1;
    high integer;
    sent record;
BEGIN
    filled := '{}';
    FOR route IN 1 .. cardinality(ends) LOOP
        high := ends[route];
        sent := busway.enqueue(
            queues[route], events[route], taken_at,
            times[low:high], delays[low:high], bodies[low:high], header_sets[low:high]
        );
        copies[route] := cardinality(sent.targets);
        missing[route] := sent.missing;
        filled := filled || sent.targets;
        low := high + 1;
    END LOOP;
END $$;

-- A transaction that notifies holds a server-wide lock while its commit waits for the disk, so
-- where the session allows it, the messages commit first and the notifications follow.
CREATE PROCEDURE busway.send_batch(
    queues text[], events text[], ends integer[],
    times timestamptz[], delays interval[], bodies jsonb[], header_sets jsonb[],
    INOUT copies integer[] DEFAULT '{}', INOUT missing text[] DEFAULT '{}'
) LANGUAGE plpgsql AS $$
DECLARE
    commits boolean := current_setting('busway.may_commit', true) = 'on';
    started_at timestamptz := clock_timestamp();
    sent record;
    target text;
    ignored text;
BEGIN
    IF commits THEN
        ignored := set_config('busway.quiet', 'on', true);
    END IF;
    sent := busway.enqueue_batch(queues, events, ends, times, delays, bodies, header_sets);
    copies := sent.copies;
    missing := sent.missing;
    IF commits THEN
        COMMIT;
        FOREACH target IN ARRAY sent.filled LOOP
            ignored := pg_notify('busway', floor(extract(epoch FROM started_at)) || ' q_' || target);
        END LOOP;
    END IF;
END $$;
