-- `time` is the greatest timestamp in the record's partition so far. Money is in cents.
CREATE TABLE orders AS
SELECT *, max(at) OVER (PARTITION BY part ORDER BY position) AS time
FROM (
    SELECT
        json_extract(document, '$.partition') AS part,
        json_extract(document, '$.offset') AS position,
        json_extract(document, '$.value.id') AS id,
        json_extract(document, '$.value.at') AS at,
        json_extract(document, '$.value.user') AS user,
        json_extract(document, '$.value.region') AS region,
        CAST(round(100 * json_extract(document, '$.value.amount')) AS INTEGER) AS cents
    FROM input
);
DELETE FROM orders WHERE user = :closer;

-- Which of the windows that contain a time, counting back from the last.
CREATE TABLE hops AS
WITH RECURSIVE hops (hop) AS (SELECT 0 UNION ALL SELECT hop + 1 FROM hops WHERE hop < 9)
SELECT hop FROM hops;

-- How often each rule applied.
CREATE TABLE tallies (name, count);
