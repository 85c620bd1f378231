CREATE TABLE brands (prefix text PRIMARY KEY, name text NOT NULL);

CREATE TABLE repairers (
    id int PRIMARY KEY,
    name text NOT NULL,
    state text NOT NULL,
    latitude float8 NOT NULL,
    longitude float8 NOT NULL
);

CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL);

CREATE TABLE policies (
    id bigint PRIMARY KEY,
    customer_id int,
    premium numeric(8, 2) NOT NULL,
    starts_on date NOT NULL
);

CREATE TABLE claims (
    id int PRIMARY KEY,
    number text NOT NULL,
    policy_id bigint NOT NULL,
    status text NOT NULL DEFAULT 'open',
    amount numeric(10, 2),
    report text,
    state text NOT NULL,
    latitude float8 NOT NULL,
    longitude float8 NOT NULL
);

INSERT INTO brands VALUES ('KOA', 'Koala Cover'), ('EMU', 'Emu Mutual'), ('WOM', 'Wombat & Söhne');

SELECT setseed(0.5);
INSERT INTO repairers
SELECT id, 'Repairer ' || id, (ARRAY['NSW', 'VIC', 'QLD'])[id % 3 + 1], -38 + 12 * random(), 141 + 12 * random()
FROM generate_series(1, 30) AS id;
