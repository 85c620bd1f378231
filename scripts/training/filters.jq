select(.fare > 20 and .zone != "dock") | {trip, rider: .rider.id, cents: (.fare * 100 | floor)}
"\(.trip): \(.zone) for \(.fare), \(.stops | length) stops"
del(.note) | .rider.mail |= ascii_upcase | .fare += 1 | . + {day: (.at / 1000 | floor | todate)}
.stops | sort_by(-.km) | group_by(.name) | map({name: .[0].name, km: (map(.km) | add)})
[.stops[].name] | unique | join(",") | split(",") | [first, last, length] | @csv
with_entries(select(.value != null)) | to_entries | map(.key) | tojson | fromjson
.note | gsub(" +"; "_") | select(test("^(north|south)")) | capture("(?<first>[a-z]+)_")
. as {$trip} | .stops[] | select(.paid) | {$trip, name: .name[:3], far: (.km > 4)}
reduce .stops[] as $stop ({}; .[$stop.name] += $stop.km) | keys
{any: any(.stops[]; .paid), promo: (.promo // "none"), has: has("zone"), time: (.at / 1000 | floor | strftime("%H:%M"))}
