-- The copies of an id are in one partition. Each is compared with those that passed before it.
CREATE TABLE copies AS
SELECT rowid AS row, id, at, row_number() OVER (PARTITION BY id ORDER BY position) AS copy
FROM orders;
CREATE INDEX copies_by_id ON copies (id, copy);

CREATE TABLE verdicts AS
WITH RECURSIVE verdicts (row, id, copy, at, earlier, passes) AS (
    SELECT row, id, copy, at, '[]', TRUE FROM copies WHERE copy = 1
    UNION ALL
    SELECT
        next.row, next.id, next.copy, next.at,
        iif(last.passes, json_insert(last.earlier, '$[#]', last.at), last.earlier),
        NOT (last.passes AND abs(last.at - next.at) <= :within) AND NOT EXISTS (
            SELECT * FROM json_each(last.earlier) WHERE abs(value - next.at) <= :within
        )
    FROM verdicts AS last JOIN copies AS next ON next.id = last.id AND next.copy = last.copy + 1
)
SELECT * FROM verdicts;

INSERT INTO tallies SELECT 'duplicates dropped', count(*) FROM verdicts WHERE NOT passes;
INSERT INTO tallies SELECT 'ids passed again', count(*) FROM verdicts WHERE passes AND copy > 1;
DELETE FROM orders WHERE rowid IN (SELECT row FROM verdicts WHERE NOT passes);
