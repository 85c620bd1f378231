# The builtins that are written in jq. Each is inlined where it is called, so it costs no more
# than its body. Those that recurse run on the interpreter.
#
# _if_constant(x; a; b) is decided when the filter is compiled: a if x is a constant string, else b.

def not: if . then false else true end;
def select(test): if test then . else empty end;
def error(message): message | error;
def abs: if . < 0 then -. end;
def have_decnum: true;
def have_literal_numbers: true;
def debug(messages): (messages | debug | empty), .;

# Types
def nulls: select(. == null);
def values: select(. != null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(_is_container);
def scalars: select(_is_container | not);
def isfinite: type == "number" and (isinfinite | not);
def finites: select(isfinite);
def normals: select(isnormal);

# Streams
def range($to): range(0; $to);
def range($from; $to): _range_end($from; $to) as $end | _range($from; $end; 1);
def range($from; $to; $by): _range($from; $to; $by);
# Subtracting from a count gives jq's error for one that is no number.
def limit($count; stream):
  if $count > 0 then _limit($count - 1 + 1; stream)
  elif $count == 0 then empty
  else error("limit doesn't support negative count") end;
def skip($count; stream):
  if $count >= 0 then _skip($count - 1 | floor + 1; stream)
  else error("skip doesn't support negative count") end;
def nth($position; stream):
  if $position >= 0 then first(skip($position; stream))
  else error("nth doesn't support negative indices") end;
def last(stream): reduce stream as $item (null; [$item]) | select(.) | .[0];
def isempty(stream): first(stream | true) // false | not;
def any(stream; test): first(stream | select(test) | true) // false;
def all(stream; test): any(stream; test | not) | not;
def any(test): any(.[]; test);
def all(test): all(.[]; test);
def any: any(.);
def all: all(.);
def add(stream): reduce stream as $item (null; . + $item);
def add: _add;
def IN(stream): any(stream == .; .);
def IN(source; stream): any(source == stream; .);

# Recursion
def recurse: ..;
def recurse(next): _recurse(next);
def recurse(next; test): recurse(next | select(test));
def repeat(stream): _range(0; infinite; 1) as $_ | stream;
def while(test; next): select(test) | recurse(next; test);
def until(test; next): _until(test; next);
def walk(change): _walk_children(change) | change;

# Arrays and objects
def map(change): [.[] | change];
def map_values(change): .[] |= change;
def with_entries(change): to_entries | map(change) | from_entries;
def first: .[0];
def last: .[-1];
def nth($position): .[$position];
def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1:][0];
def sort_by(key): _sort_by(_sort_keys(key));
def group_by(key): _group_by(_sort_keys(key));
def unique_by(key): _unique_by(_sort_keys(key));
def min_by(key): _min_by(_sort_keys(key));
def max_by(key): _max_by(_sort_keys(key));
def flatten: _flatten(-1);
def flatten($levels):
  if $levels >= 0 then _flatten($levels) else error("flatten depth must not be negative") end;
def transpose: (map(length) | max // 0) as $width | [range($width) as $column | map(.[$column])];
def combinations:
  if length == 0 then [] else .[0][] as $head | .[1:] | [$head] + combinations end;
def combinations(count): [range(count) as $_ | .] | combinations;
def INDEX(stream; key): reduce stream as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($table; stream; key): stream | [., $table[key]];
def JOIN($table; stream; key; merge): JOIN($table; stream; key) | merge;
def JOIN($table; key): [JOIN($table; .[]; key)];

# Paths
def del(places): delpaths([path(places)]);
def paths: path(.[]? | ..);
def paths(test): path(.. | select(test)) | select(length > 0);
def pick(places):
  . as $whole | reduce path(places) as $path (null; setpath($path; $whole | getpath($path)));
def tostream: _events[];
def truncate_stream(events):
  . as $levels | null | events | select(.[0] | length > $levels) | .[0] |= .[$levels:];
def fromstream(events):
  foreach events as $event (
    {};
    if .done then {} end
    | ($event | length == 2) as $is_leaf
    | ($event[0] | length) as $depth
    | if $is_leaf
      then .done = ($depth == 0) | setpath(["value"] + $event[0]; $event[1])
      else .done = ($depth == 1) end;
    select(.done).value
  );

# Strings
def trimstr($edge): ltrimstr($edge) | rtrimstr($edge);
def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def todateiso8601: todate;
def fromdateiso8601: fromdate;

# Regular expressions. With one argument, the pattern may be an array that also holds the flags.
def _with_flags($given; plain; flagged):
  if ($given | type) == "string" then plain
  elif ($given | type) == "array" and $given != [] then flagged
  else error(($given | type) + " not a string or array") end;
def test($regex):
  _if_constant($regex; test($regex; null);
    _with_flags($regex; test($regex; null); test($regex[0]; $regex[1])));
def match(regex; flags): _matches(regex; flags)[];
def match($regex): _with_flags($regex; match($regex; null); match($regex[0]; $regex[1]));
def capture(regex; flags): _captures(regex; flags)[];
def capture($regex):
  _if_constant($regex; _captures($regex; null) | .[0] // empty;
    _with_flags($regex; capture($regex; null); capture($regex[0]; $regex[1])));
def scan($regex; $flags): _scan($regex; "g" + $flags)[];
def scan($regex): _scan($regex; "g")[];
def split($regex; $flags): _gaps($regex; $flags + "g");
def splits($regex; $flags): split($regex; $flags)[];
def splits($regex): _gaps($regex; "g")[];
def sub($regex; replacement; $flags):
  _if_constant(replacement; _replace($regex; $flags; replacement);
    _interleave(_gaps($regex; $flags); [_captures($regex; $flags)[] | [replacement]])[]);
def sub($regex; replacement): sub($regex; replacement; "");
def gsub($regex; replacement; flags): sub($regex; replacement; flags + "g");
def gsub($regex; replacement): sub($regex; replacement; "g");
def geo_distance($lat1; $lon1; $lat2; $lon2; $unit):
  ($lat1 | _central_angle($lon1; $lat2; $lon2)) * ($unit | _earth_radius);
