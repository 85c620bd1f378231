-- What must be served: the two pipelines as one query.
WITH valid_claims AS (
    SELECT policy_id, json_agg(json_build_object(
        'number', number,
        'amount', amount,
        'report', report,
        'brand', (SELECT name FROM brands WHERE prefix = upper(left(number, 3))),
        'repairer', (
            SELECT json_build_object('name', name, 'km', round(km)::int)
            FROM repairers, LATERAL (
                SELECT 2 * 6371 * asin(sqrt(
                    sind((repairers.latitude - claims.latitude) / 2) ^ 2
                    + cosd(claims.latitude) * cosd(repairers.latitude)
                    * sind((repairers.longitude - claims.longitude) / 2) ^ 2
                )) AS km
            ) AS distance
            WHERE repairers.state = claims.state
            ORDER BY km
            LIMIT 1
        )
    ) ORDER BY number COLLATE "C") AS list
    FROM claims
    WHERE status <> 'rejected' AND amount > 0
    GROUP BY policy_id
), whole_policies AS (
    SELECT customer_id, json_agg(json_build_object(
        'id', id, 'premium', premium, 'starts_on', starts_on, 'claims', coalesce(list, '[]')
    ) ORDER BY id) AS list
    FROM policies LEFT JOIN valid_claims ON policy_id = id
    GROUP BY customer_id
)
SELECT jsonb_build_object('_id', id, 'name', name, 'policies', coalesce(list, '[]'))
FROM customers LEFT JOIN whole_policies ON customer_id = id
ORDER BY id;
