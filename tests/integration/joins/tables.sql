-- The newest row of each key that is neither deleted nor hidden, with what it is matched on.
CREATE TABLE versions AS
SELECT document ->> 'side' AS side, document ->> 'key' AS key, document -> 'value' AS value,
       row_number() OVER (
           PARTITION BY document ->> 'side', document ->> 'key' ORDER BY document ->> 'offset' DESC
       ) AS age
FROM input;

CREATE TABLE rows AS
SELECT side, key, value,
       CASE WHEN side = 0 AND :left_by OR side = 1 AND :right_by
            THEN CAST(value ->> 'ref' AS TEXT) ELSE key END AS match
FROM versions
WHERE age = 1 AND value <> 'null' AND NOT value ->> 'hidden';

CREATE TABLE output AS
SELECT json_object(
           'key', l.key, 'left', json(l.value),
           'right', json_group_array(json_array(r.key, json(r.value))) FILTER (WHERE r.key IS NOT NULL)
       ) AS document
FROM rows AS l LEFT JOIN rows AS r ON r.side = 1 AND r.match = l.match
WHERE l.side = 0
GROUP BY l.key
HAVING :is_left OR count(r.key) > 0;
