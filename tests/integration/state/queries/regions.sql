-- Aggregates each user's windows, and then those by region in larger windows.
INSERT INTO tallies SELECT 'late', count(*) FROM members WHERE is_late;
INSERT INTO tallies SELECT 'out of order', count(*) FROM members WHERE NOT is_late AND at < time;

CREATE TABLE per_user AS
SELECT user, start, finish, first_region, max(at) AS at, count(*) AS orders, sum(cents) AS cents
FROM (
    SELECT *, first_value(region) OVER (
        PARTITION BY user, start ORDER BY at, part, position
    ) AS first_region
    FROM members
    WHERE NOT is_late
)
GROUP BY user, start;

CREATE TABLE output AS
SELECT json_object(
    'key', first_region,
    'timestamp', max(at),
    'value', json_object(
        'key', first_region,
        'window', json_object('start', outer_start, 'end', outer_start + :outer_size),
        'users', count(DISTINCT user),
        'orders', sum(orders),
        'total', sum(cents) / 100.0,
        'largest', max(cents) / 100.0,
        'parts', json_group_array(json_array(user, start, finish, orders))
    )
) AS document
FROM (SELECT per_user.*, (at / :outer_every - hop) * :outer_every AS outer_start FROM per_user, hops)
WHERE at < outer_start + :outer_size
GROUP BY first_region, outer_start;

INSERT INTO output SELECT json_group_object(name, count) FROM tallies;
