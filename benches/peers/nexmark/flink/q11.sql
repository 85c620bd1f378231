CREATE TABLE events (
    event_type INT,
    bid ROW<bidder BIGINT>,
    ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (bidder BIGINT, bid_count BIGINT, starttime BIGINT, endtime BIGINT)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
WITH bids AS (SELECT bid.bidder, ts FROM events WHERE event_type = 2)
SELECT bidder, COUNT(*), millis(SESSION_START(ts, INTERVAL '10' SECOND)), millis(SESSION_END(ts, INTERVAL '10' SECOND))
FROM bids
GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND);
