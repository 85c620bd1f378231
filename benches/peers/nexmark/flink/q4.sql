CREATE TABLE events (
    event_type INT,
    auction ROW<id BIGINT, category BIGINT, `dateTime` BIGINT, expires BIGINT>,
    bid ROW<auction BIGINT, price BIGINT, `dateTime` BIGINT>
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (id BIGINT, `final` BIGINT, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'json', :sink);

INSERT INTO results
WITH auctions AS (
    SELECT auction.id, auction.category, auction.`dateTime` AS opens, auction.expires FROM events WHERE event_type = 1
), bids AS (
    SELECT bid.auction, bid.price, bid.`dateTime` FROM events WHERE event_type = 2
), winners AS (
    SELECT category, MAX(price) AS price
    FROM auctions JOIN bids ON id = auction AND `dateTime` BETWEEN opens AND expires
    GROUP BY id, category
)
SELECT category, AVG(price) FROM winners GROUP BY category;
