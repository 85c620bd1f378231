CREATE TABLE events (
    event_type INT,
    person ROW<id BIGINT, name STRING>,
    auction ROW<seller BIGINT>,
    ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
    WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'kafka', :source);

CREATE TABLE results (id BIGINT, name STRING, stime BIGINT)
WITH ('connector' = 'kafka', :sink);

INSERT INTO results
WITH people AS (
    SELECT person.id, person.name, ts FROM events WHERE event_type = 0
), auctions AS (
    SELECT auction.seller, ts FROM events WHERE event_type = 1
), joiners AS (
    SELECT id, name, window_start, window_end
    FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY id, name, window_start, window_end
), sellers AS (
    SELECT seller, window_start, window_end
    FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY seller, window_start, window_end
)
SELECT id, name, millis(joiners.window_start)
FROM joiners JOIN sellers
ON id = seller AND joiners.window_start = sellers.window_start AND joiners.window_end = sellers.window_end;
