-- Creates one pgmq queue that does not exist.
CREATE FUNCTION busway.create_queue(queue text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    occupant record;
BEGIN
    -- Tables, indexes and sequences share one set of names, so the primary key of the queue
    -- `billing` stands where the table of `billing_pkey` must go. An index can make way, but
    -- pgmq finds a sequence by its name.
    FOR occupant IN
        SELECT relname, relkind FROM pg_catalog.pg_class
        WHERE relnamespace = 'pgmq'::regnamespace AND relname IN ('q_' || queue, 'a_' || queue)
            AND relkind NOT IN ('r', 'p')
    LOOP
        IF occupant.relkind NOT IN ('i', 'I') THEN
            RAISE invalid_parameter_value USING MESSAGE = format(
                'its table would be %s, which is the name of %s; give the endpoint another name',
                occupant.relname, CASE occupant.relkind
                    WHEN 'S' THEN 'another queue''s sequence' ELSE 'something else'
                END
            );
        END IF;
        EXECUTE format('ALTER INDEX pgmq.%I RENAME TO %I', occupant.relname, 'i' || occupant.relname);
    END LOOP;

    IF EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = 'pgmq' AND extversion LIKE '1.5.%')
    THEN
        -- There pgmq.create makes the tables a part of the extension, which only its owner may do
        -- and which keeps them out of pg_dump.
        EXECUTE format($tables$
            CREATE TABLE pgmq.%1$I (LIKE pgmq.message_record, PRIMARY KEY (msg_id));
            ALTER TABLE pgmq.%1$I
                ALTER msg_id ADD GENERATED ALWAYS AS IDENTITY,
                ALTER read_ct SET DEFAULT 0, ALTER read_ct SET NOT NULL,
                ALTER enqueued_at SET DEFAULT now(), ALTER enqueued_at SET NOT NULL,
                ALTER vt SET NOT NULL;
            CREATE TABLE IF NOT EXISTS pgmq.%2$I (
                LIKE pgmq.%1$I INCLUDING DEFAULTS,
                archived_at timestamptz NOT NULL DEFAULT now(),
                PRIMARY KEY (msg_id)
            );
            CREATE INDEX IF NOT EXISTS %3$I ON pgmq.%2$I (archived_at)
        $tables$, 'q_' || queue, 'a_' || queue, 'archived_at_idx_' || queue);
        INSERT INTO pgmq.meta VALUES (queue, false, false) ON CONFLICT DO NOTHING;
    ELSE
        PERFORM pgmq.create(queue);
    END IF;

    -- The default compression is most of what a large body costs the server.
    IF EXISTS (
        SELECT FROM pg_catalog.pg_settings
        WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)
    ) THEN
        EXECUTE format('ALTER TABLE pgmq.%I ALTER message SET COMPRESSION lz4', 'q_' || queue);
    END IF;
END $$;

-- Gives a pgmq queue that the caller owns what it lacks, whoever made it. A queue that is locked
-- is left for the next time.
CREATE FUNCTION busway.tend_queue(queue text) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '2s' AS $$
DECLARE
    target regclass := busway.queue_table(queue);
    member record;
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_class
        WHERE oid = target AND relkind = 'r' AND pg_has_role(relowner, 'USAGE')
    ) THEN
        RETURN;
    END IF;
    PERFORM busway.tune_vacuum(target);

    -- pgmq.create makes no index if another queue's table has the name that it would give it.
    IF NOT EXISTS (
        SELECT FROM pg_catalog.pg_index
            JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
        WHERE indrelid = target AND attname = 'vt'
    ) THEN
        EXECUTE format('CREATE INDEX ON %s (vt)', target);
    END IF;

    FOR member IN
        SELECT objid::regclass AS name, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END AS kind
        FROM pg_catalog.pg_depend
            JOIN pg_catalog.pg_extension AS extension ON extension.oid = refobjid
            JOIN pg_catalog.pg_class AS class ON class.oid = objid
        WHERE classid = 'pg_catalog.pg_class'::regclass AND deptype = 'e' AND extname = 'pgmq'
            AND relname IN ('q_' || queue, 'q_' || queue || '_msg_id_seq', 'a_' || queue)
            AND pg_has_role(extowner, 'USAGE')
    LOOP
        EXECUTE format('ALTER EXTENSION pgmq DROP %s %s', member.kind, member.name);
    END LOOP;

    -- A dump of pgmq 1.5 has no list of its queues.
    IF has_table_privilege('pgmq.meta', 'INSERT') AND has_table_privilege('pgmq.meta', 'SELECT') THEN
        INSERT INTO pgmq.meta SELECT queue, false, false
        WHERE NOT EXISTS (SELECT FROM pgmq.meta WHERE queue_name = queue)
        ON CONFLICT DO NOTHING;
    END IF;
EXCEPTION WHEN lock_not_available OR deadlock_detected OR object_not_in_prerequisite_state
    OR insufficient_privilege THEN
    NULL;
END $$;

CREATE FUNCTION busway.tend_queues() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM busway.tend_queue(queue || suffix)
    FROM busway.queues, unnest(ARRAY['', '.dead']) AS suffix
    ORDER BY queue, suffix;
END $$;

-- Does the work of declare_queue, with the caller's rights.
CREATE FUNCTION busway.declare_as_caller(name text, subscribe text[], unsubscribe text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part text;
BEGIN
    -- Queues whose tables and indexes could want the same name share a lock.
    PERFORM pg_advisory_xact_lock(
        hashtext('busway.queue'), hashtext(regexp_replace(name, '(_(pkey|vt_idx|msg_id_seq)\d*)+$', ''))
    );
    FOREACH part IN ARRAY ARRAY[name, name || '.dead'] LOOP
        -- The catalog is read as a table, since its cache may predate the wait for the lock.
        IF NOT EXISTS (
            SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'pgmq' AND tablename = 'q_' || part
        ) THEN
            PERFORM busway.create_queue(part);
        END IF;
        PERFORM busway.tend_queue(part);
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

-- The right to call this lets a role that may create nothing else declare queues.
CREATE FUNCTION busway.declare_as_owner(name text, subscribe text[], unsubscribe text[])
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT busway.declare_as_caller(name, subscribe, unsubscribe)
$$;
REVOKE EXECUTE ON FUNCTION busway.declare_as_owner FROM PUBLIC;

-- Creates a queue with its dead-letter queue, and changes its subscriptions. It touches only what
-- is missing, because pgmq.create on a queue that exists waits for every open sender.
CREATE OR REPLACE FUNCTION busway.declare_queue(
    name text, subscribe text[] DEFAULT '{}', unsubscribe text[] DEFAULT '{}'
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM busway.queue_lacks(name, subscribe, unsubscribe)) THEN
        RETURN;
    ELSIF EXISTS (
        SELECT FROM pg_catalog.pg_proc
        WHERE oid = 'busway.declare_as_owner'::regproc
            AND has_function_privilege(oid, 'EXECUTE') AND NOT pg_has_role(proowner, 'USAGE')
    ) THEN
        PERFORM busway.declare_as_owner(name, subscribe, unsubscribe);
        RETURN;
    END IF;
    BEGIN
        PERFORM busway.declare_as_caller(name, subscribe, unsubscribe);
    EXCEPTION WHEN insufficient_privilege THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            '%s; have the owner run `SELECT busway.declare_queue(%L, %L, %L)`, or '
            '`GRANT EXECUTE ON FUNCTION busway.declare_as_owner TO %I`',
            SQLERRM, name, subscribe, unsubscribe, current_user
        );
    END;
END $$;

-- Drops an endpoint's queue, dead letters and subscriptions. pgmq 1.5 drops only the queues that
-- are a part of its extension.
CREATE FUNCTION busway.retire_queue(name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    part text;
BEGIN
    DELETE FROM busway.queues WHERE queue = name;
    FOREACH part IN ARRAY ARRAY[name, name || '.dead'] LOOP
        EXECUTE format('DROP TABLE IF EXISTS pgmq.%I, pgmq.%I', 'q_' || part, 'a_' || part);
        DELETE FROM pgmq.meta WHERE queue_name = part;
    END LOOP;
END $$;

PERFORM busway.tend_queues();
