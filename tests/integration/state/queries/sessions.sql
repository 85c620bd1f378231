-- Puts each order in its user's session. A late one is in none, and links no others.
CREATE TABLE members AS
WITH judged AS (
    SELECT *, time > at + :grace AS is_late FROM orders
), steps AS (
    SELECT *, at - lag(at) OVER (PARTITION BY user, is_late ORDER BY at) AS step FROM judged
), numbered AS (
    SELECT *, total(step > :gap) OVER (PARTITION BY user, is_late ORDER BY at) AS session FROM steps
)
SELECT *, min(at) OVER same AS start, max(at) OVER same AS finish
FROM numbered
WINDOW same AS (PARTITION BY user, is_late, session);
