CREATE TABLE events (
    event_type INT,
    bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING>,
    ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
WITH bids AS (
    SELECT bid.auction, bid.bidder, bid.price, bid.`dateTime`, bid.extra, ts FROM events WHERE event_type = 2
), highest AS (
    SELECT MAX(price) AS most, millis(window_end) AS closes
    FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end
)
SELECT auction, bidder, price, `dateTime`, extra
FROM bids JOIN highest ON price = most AND `dateTime` BETWEEN closes - 10000 AND closes;
