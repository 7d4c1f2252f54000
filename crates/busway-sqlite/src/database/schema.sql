-- Times are in microseconds since 1970.

CREATE TABLE IF NOT EXISTS busway_meta (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    version INTEGER NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS busway_queues (
    name TEXT PRIMARY KEY,
    paused INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS busway_subscriptions (
    event TEXT,
    queue TEXT,
    PRIMARY KEY (event, queue)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS busway_messages (
    id INTEGER PRIMARY KEY,
    -- An endpoint's name, or a name after `timed:`, `grouped:` or `reply:`.
    queue TEXT NOT NULL,
    -- 0 ready, 1 held, 2 delayed, 3 behind the first of its group, 4 dead. SQLite stores 0 and 1 in
    -- no bytes, so a first fetch leaves the row's size alone and splits no page.
    state INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1e6 AS INTEGER)),
    -- The end of the lease while it is held, and otherwise its place in the queue.
    at INTEGER NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1e6 AS INTEGER)),
    -- It rises as each delivery begins and ends, which makes older receipts stale. It starts from
    -- the time, because the id of a deleted row is used again.
    turn INTEGER NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1e6 AS INTEGER)),
    deliveries INTEGER NOT NULL DEFAULT 0,
    key TEXT,
    grp TEXT,
    -- A group is in order of rank and id. A retry has a lower rank than the message it replaces.
    rank INTEGER NOT NULL DEFAULT 0,
    headers TEXT NOT NULL DEFAULT '{}',
    body BLOB NOT NULL
);
-- Statements name these indexes, so that no statistics can make SQLite choose a scan.
CREATE INDEX IF NOT EXISTS busway_by_state ON busway_messages (queue, state, at);
CREATE INDEX IF NOT EXISTS busway_by_group ON busway_messages (queue, grp, rank) WHERE grp NOT NULL;
CREATE INDEX IF NOT EXISTS busway_keyed_by_due ON busway_messages (queue, due) WHERE key NOT NULL;
CREATE UNIQUE INDEX IF NOT EXISTS busway_by_key ON busway_messages (queue, key) WHERE key NOT NULL;

CREATE TABLE IF NOT EXISTS busway_records (
    -- A zero byte and a hash, or else a kind, a scope and a name with zero bytes between them.
    key BLOB PRIMARY KEY,
    kind TEXT,
    version BLOB NOT NULL,
    written INTEGER NOT NULL,
    expires INTEGER,
    -- When the row is deleted. It is later than `expires` if there may be a renewal.
    sweep INTEGER,
    value TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS busway_by_sweep ON busway_records (sweep) WHERE sweep NOT NULL;
CREATE INDEX IF NOT EXISTS busway_by_age ON busway_records (kind, written) WHERE value <> '';

INSERT OR IGNORE INTO busway_meta VALUES (1, ?1, ?2);
