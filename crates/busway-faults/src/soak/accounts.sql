DROP TABLE IF EXISTS faults_accounts;

CREATE TABLE faults_accounts (
    id      bigint PRIMARY KEY,
    cents   bigint NOT NULL DEFAULT 0,
    entries bigint NOT NULL DEFAULT 0
);
