-- What must be served: the three pipelines as one query.
SELECT json_build_object(
    '_id', policies.id,
    'holder', holder,
    'premium', premium,
    'starts_on', starts_on,
    'claim', (
        SELECT json_build_object(
            'number', number,
            'amount', amount,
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
        )
        FROM claims
        WHERE policy_id = policies.id AND status <> 'rejected' AND amount > 0
    )
)
FROM policies
ORDER BY policies.id;
