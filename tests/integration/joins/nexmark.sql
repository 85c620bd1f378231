-- The results of Nexmark's queries, each with the name of its query.
CREATE TABLE person AS
SELECT document ->> '$.person.id' AS id, document ->> '$.person.name' AS name, document ->> '$.person.city' AS city,
       document ->> '$.person.state' AS state, document ->> '$.person.dateTime' AS at
FROM input WHERE document ->> 'event_type' = 0;

CREATE TABLE auction AS
SELECT document ->> '$.auction.id' AS id, document ->> '$.auction.seller' AS seller,
       document ->> '$.auction.category' AS category, document ->> '$.auction.dateTime' AS at,
       document ->> '$.auction.expires' AS expires
FROM input WHERE document ->> 'event_type' = 1;

CREATE TABLE bid AS
SELECT document ->> '$.bid.auction' AS auction, document ->> '$.bid.bidder' AS bidder,
       document ->> '$.bid.price' AS price, document ->> '$.bid.dateTime' AS at, document ->> '$.bid.extra' AS extra
FROM input WHERE document ->> 'event_type' = 2;

CREATE TABLE results (query, value);

INSERT INTO results
SELECT 'q0', json_object('auction', auction, 'bidder', bidder, 'price', price, 'dateTime', at, 'extra', extra) FROM bid;

INSERT INTO results
SELECT 'q1', json_object('auction', auction, 'bidder', bidder, 'price', round(0.908 * price, 3), 'dateTime', at, 'extra', extra)
FROM bid;

INSERT INTO results SELECT 'q2', json_object('auction', auction, 'price', price) FROM bid WHERE auction % 123 = 0;

INSERT INTO results
SELECT 'q3', json_object('name', name, 'city', city, 'state', state, 'id', auction.id)
FROM auction JOIN person ON seller = person.id
WHERE category = 10 AND state IN ('OR', 'ID', 'CA');

INSERT INTO results
SELECT 'q4', json_object('id', category, 'final', sum(final) / count(*))
FROM (
    SELECT category, max(price) AS final
    FROM auction JOIN bid ON id = bid.auction AND bid.at BETWEEN auction.at AND expires
    GROUP BY id, category
)
GROUP BY category;

INSERT INTO results
SELECT 'q5', json_object('auction', auction, 'num', num)
FROM (
    SELECT auction, count(*) AS num, rank() OVER (PARTITION BY at / 2000 - hop.value ORDER BY count(*) DESC) AS place
    FROM bid, json_each('[0, 1, 2, 3, 4]') AS hop
    GROUP BY auction, at / 2000 - hop.value
)
WHERE place = 1;

INSERT INTO results
SELECT 'q7', json_object('auction', auction, 'price', price, 'bidder', bidder, 'dateTime', at, 'extra', extra)
FROM bid JOIN (SELECT at / 10000 * 10000 AS start, max(price) AS highest FROM bid GROUP BY start)
ON price = highest AND at BETWEEN start AND start + 10000;

INSERT INTO results
SELECT DISTINCT 'q8', json_object('id', person.id, 'name', name, 'stime', person.at / 10000 * 10000)
FROM person JOIN auction ON person.id = seller AND person.at / 10000 = auction.at / 10000;

INSERT INTO results
SELECT 'q11', json_object('bidder', bidder, 'bid_count', count(*), 'starttime', min(at), 'endtime', max(at) + 10000)
FROM (
    SELECT bidder, at, total(pause > 10000) OVER (PARTITION BY bidder ORDER BY at) AS session
    FROM (SELECT bidder, at, at - lag(at) OVER (PARTITION BY bidder ORDER BY at) AS pause FROM bid)
)
GROUP BY bidder, session;

CREATE TABLE output AS SELECT json_object('query', query, 'value', json(value)) AS document FROM results;
