-- Puts each order in its user's tumbling or hopping windows.
CREATE TABLE members AS
SELECT *, start + :size AS finish, time >= start + :size + :grace AS is_late
FROM (SELECT orders.*, (at / :every - hop) * :every AS start FROM orders, hops)
WHERE at < start + :size;
