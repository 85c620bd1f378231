-- A minute of Nexmark's events, up to 2.5 s out of order. Prices and counts often tie, and times often
-- fall on the bound of a window. `a` to `d` are the next values of a seeded Lehmer generator.
CREATE TABLE draws AS
WITH RECURSIVE seeds (n, a) AS (
    SELECT 0, 20240 UNION ALL SELECT n + 1, a * 1914720637 % 2147483647 FROM seeds WHERE n < 2999
)
SELECT n, a, a * 48271 % 2147483647 AS b, a * 182605794 % 2147483647 AS c, a * 1291394886 % 2147483647 AS d,
       1700000000000 + 500 * (n / 25 - a % 6) AS at
FROM seeds;

CREATE TABLE output AS
SELECT CASE
    WHEN n % 10 = 0 THEN json_object('event_type', 0, 'person', json_object(
        'id', 1000 + n / 10, 'name', 'name ' || (b % 50), 'city', 'city ' || (c % 9),
        'state', substr('AZCAIDORWAWY', 1 + d % 6 * 2, 2), 'dateTime', at))
    WHEN n % 10 < 3 THEN json_object('event_type', 1, 'auction', json_object(
        'id', 1000 + n / 10 * 2 + n % 10 - 1, 'seller', 985 + n / 10 + b % 20, 'category', 10 + c % 3,
        'dateTime', at, 'expires', at + 500 * (d % 8)))
    ELSE json_object('event_type', 2, 'bid', json_object(
        'auction', 980 + n / 5 + b % 25, 'bidder', 1000 + c % 150, 'price', 1001 + 37 * (d % (12 + n / 700 % 2)),
        'channel', 'Apple', 'dateTime', at, 'extra', 'bid ' || n))
END AS document
FROM draws ORDER BY n;
