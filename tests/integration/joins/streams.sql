-- The events that are not late: their own partition's time has not passed timestamp + grace.
CREATE TABLE events AS
SELECT document ->> 'side' AS side, document ->> 'key' AS key, document -> 'value' AS value,
       document ->> '$.value.at' AS at, document ->> '$.value.user' AS user,
       max(document ->> '$.value.at') OVER (
           PARTITION BY document ->> 'side', document ->> 'partition' ORDER BY document ->> 'offset'
       ) AS time
FROM input;

DELETE FROM events WHERE time > at + :grace OR user = 'closer';
CREATE INDEX by_user ON events (side, user, at);

CREATE TABLE output AS
SELECT json_object(
           'key', l.key, 'timestamp', max(l.at, coalesce(r.at, 0)),
           'value', json_object('left', json(l.value), 'right', json(r.value))
       ) AS document
FROM events AS l
LEFT JOIN events AS r ON r.side = 1 AND r.user = l.user AND r.at BETWEEN l.at - :within AND l.at + :within
WHERE l.side = 0 AND (:is_left OR r.at IS NOT NULL);
