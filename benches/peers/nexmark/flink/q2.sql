CREATE TABLE events (
    event_type INT,
    bid ROW<auction BIGINT, price BIGINT>
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (auction BIGINT, price BIGINT)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
SELECT bid.auction, bid.price FROM events WHERE event_type = 2 AND MOD(bid.auction, 123) = 0;
