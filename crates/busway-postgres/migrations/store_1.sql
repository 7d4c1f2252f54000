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
