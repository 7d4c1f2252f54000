CREATE SCHEMA IF NOT EXISTS bank;

CREATE TABLE IF NOT EXISTS bank.accounts (
    id    bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    cents bigint NOT NULL
);

CREATE TABLE IF NOT EXISTS bank.transfers (
    reference text PRIMARY KEY,
    payer     bigint NOT NULL,
    cents     bigint NOT NULL CHECK (cents > 0)
);

-- It has no key, so that a receipt that was written twice would show.
CREATE TABLE IF NOT EXISTS bank.receipts (
    reference text NOT NULL,
    payer     bigint NOT NULL
);
