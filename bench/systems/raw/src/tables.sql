-- What a transaction writes: the mark that a message is done, and the handler's own row.
CREATE TABLE IF NOT EXISTS marks (id bigint PRIMARY KEY);
CREATE TABLE IF NOT EXISTS effects (id bigint PRIMARY KEY);
