CREATE TABLE events (
    event_type INT,
    person ROW<id BIGINT, name STRING, city STRING, state STRING>,
    auction ROW<id BIGINT, seller BIGINT, category BIGINT>
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (name STRING, city STRING, state STRING, id BIGINT)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
WITH auctions AS (SELECT auction.id, auction.seller, auction.category FROM events WHERE event_type = 1),
     people AS (SELECT person.id, person.name, person.city, person.state FROM events WHERE event_type = 0)
SELECT name, city, state, auctions.id
FROM auctions JOIN people ON seller = people.id
WHERE category = 10 AND state IN ('OR', 'ID', 'CA');
