CREATE TABLE events (
    event_type INT,
    bid ROW<auction BIGINT>,
    ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (auction BIGINT, num BIGINT)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
WITH bids AS (
    SELECT bid.auction, ts FROM events WHERE event_type = 2
), counts AS (
    SELECT auction, COUNT(*) AS num, window_start, window_end, window_time
    FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
    GROUP BY auction, window_start, window_end, window_time
), highest AS (
    SELECT MAX(num) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end, window_time
)
SELECT auction, num
FROM counts JOIN highest
ON counts.window_start = highest.window_start AND counts.window_end = highest.window_end AND num >= most;
