-- Lets each role that may use an old table use a new one, so that an upgrade needs no new grants.
CREATE FUNCTION busway.copy_grants(source regclass, target regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    given record;
BEGIN
    FOR given IN
        SELECT privilege_type, grantee FROM pg_catalog.pg_class, aclexplode(relacl) WHERE oid = source
    LOOP
        EXECUTE format(
            'GRANT %s ON %s TO %s', given.privilege_type, target,
            CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END
        );
    END LOOP;
END $$;

-- The table of sagas becomes the table of all named records. A saga's space is its name, and any
-- other record's is its kind, a blank and its scope. An empty value is stored as NULL, and a row
-- that has expired counts as absent.
ALTER TABLE busway.sagas RENAME TO records;
ALTER TABLE busway.records RENAME name TO space;
ALTER TABLE busway.records RENAME key TO name;
ALTER TABLE busway.records RENAME record TO value;
ALTER TABLE busway.records
    ADD kind text COLLATE "C" NOT NULL DEFAULT 'saga',
    ADD version uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000';

-- Workers of version 0.1 read and write sagas through this while a deploy is under way.
CREATE VIEW busway.sagas AS
SELECT space AS name, name AS key, updated_at, expires_at, value AS record, ctid
FROM busway.records
WHERE kind = 'saga';
PERFORM busway.copy_grants('busway.records', 'busway.sagas');

-- The version of a schedule's record: its latest tick, in milliseconds since 1970.
CREATE FUNCTION busway.tick_version(tick timestamptz) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT lpad(to_hex((extract(epoch FROM tick) * 1000)::bigint), 32, '0')::uuid
$$;

LOCK TABLE busway.ticks;
INSERT INTO busway.records (kind, space, name, version)
SELECT 'ticks', 'ticks ' || bus, name, busway.tick_version(tick) FROM busway.ticks;
DROP TABLE busway.ticks;

-- Writes a record, or reads it if it is given no version. Unless it wrote, it gives what is there.
CREATE FUNCTION busway.change_record(
    of_kind text, in_space text, named text, new_version uuid, expected uuid, new_value text,
    life interval, locks boolean, OUT made boolean, OUT found_version uuid, OUT found_value text
) LANGUAGE plpgsql AS $$
DECLARE
    expiry timestamptz;
BEGIN
    made := false;
    IF new_version IS NOT NULL THEN
        INSERT INTO busway.records AS kept (kind, space, name, version, value, expires_at)
        VALUES (of_kind, in_space, named, new_version, nullif(new_value, ''), statement_timestamp() + life)
        ON CONFLICT (space, name) DO UPDATE
        SET (version, value, expires_at, updated_at)
            = (excluded.version, excluded.value, excluded.expires_at, excluded.updated_at)
        WHERE kept.expires_at <= statement_timestamp() OR coalesce(kept.version = expected, true);
        made := FOUND;
    END IF;
    IF made THEN
        RETURN;
    ELSIF locks THEN
        -- An absent record is given a row that has expired, so that there is one to lock. Unlike a
        -- read under an advisory lock, this cannot see a stale row at any level of isolation.
        INSERT INTO busway.records AS kept (kind, space, name, expires_at)
        VALUES (of_kind, in_space, named, '-infinity')
        ON CONFLICT (space, name) DO UPDATE SET updated_at = kept.updated_at
        RETURNING version, value, expires_at INTO found_version, found_value, expiry;
    ELSE
        SELECT version, value, expires_at INTO found_version, found_value, expiry
        FROM busway.records
        WHERE space = in_space AND name = named;
    END IF;
    -- A write that was not made has locked the row in its way, so that is still there.
    IF expiry <= statement_timestamp() THEN
        found_version := NULL;
    END IF;
END $$;
