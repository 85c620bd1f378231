//! Seeded filters and documents.
//!
//! A template's `«n»` stands for a filter that most likely gives a number, and so on for strings,
//! arrays, objects, booleans, paths, regular expressions, any value (`x`) and functions of any
//! input (`f`). Now and then a hole gets the wrong kind, so that errors are compared too.
//!
//! `$held` makes jq copy an array before it lengthens it. If the array is a slice that nothing else
//! holds, jq brings back the elements that were cut off.

use fastrand::Rng;

/// For each kind, the templates with no holes, and then the others. ` ¦ ` separates them.
const GRAMMAR: [(char, &str, &str); 9] = [
    (
        'n',
        "0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ 0.5 ¦ 1.50 ¦ 10 ¦ $d.n ¦ $d.m ¦ $d.a[0] ¦ $d.r[0].v ¦ $d.a[]? ¦ (1, 2)",
        "(«n» + «n») ¦ («n» - «n») ¦ («n» * «n») ¦ («n» / «n») ¦ («n» % «n») ¦ (-«n») ¦ («x» | length)
         ¦ («n» | floor) ¦ («n» | ceil) ¦ («n» | round) ¦ («n» | abs) ¦ («n» | sqrt) ¦ («n» | fabs)
         ¦ («n» + «n» * «n» - «n») ¦ («a» | add) ¦ («a» | min) ¦ («a» | max) ¦ («s» | tonumber)
         ¦ («s» | utf8bytelength) ¦ («s» | index(«s»)) ¦ («s» | rindex(«s»)) ¦ («a» | index(«x»))
         ¦ («a» | sort | bsearch(«n»)) ¦ (reduce «a»[] as $x (0; . + «n»)) ¦ range(«n» % 4)
         ¦ range(«n» % 3; «n» % 7) ¦ range(«n» % 5; «n» % 5; -1, 2) ¦ add(«n», «n») ¦ fmin(«n»; «n»)
         ¦ («n» * 86399 | gmtime | mktime) ¦ («n» * 99999 | todate | fromdate)
         ¦ («n» % 5 | until(. > 6; . + 2)) ¦ («n» % 4 | def f: if . > 0 then . + (. - 1 | f) else 0 end; f)",
    ),
    (
        's',
        r#""" ¦ "a" ¦ "b" ¦ "k" ¦ "," ¦ "é" ¦ "a b" ¦ "12" ¦ $d.s ¦ $d.t ¦ $d.r[0].k ¦ ("a", "b")"#,
        r#"(«s» + «s») ¦ "\(«x»)-\(«x»)" ¦ («x» | tostring) ¦ («x» | tojson) ¦ («x» | type) ¦ («s» * («n» % 3))
         ¦ («s» | ascii_upcase) ¦ («s» | ascii_downcase) ¦ («s» | ltrimstr(«s»)) ¦ («s» | rtrimstr(«s»))
         ¦ («s» | trim) ¦ («s» | ltrim) ¦ («s» | trimstr(«s»)) ¦ «s»[«n»:«n»] ¦ «s»[«n»:] ¦ («a» | join(«s»))
         ¦ («s» | explode | implode) ¦ («a» | @csv) ¦ («a» | @tsv) ¦ («x» | @sh) ¦ («x» | @html) ¦ («x» | @uri)
         ¦ («x» | @base64) ¦ («s» | @base64 | @base64d) ¦ @json "v=\(«x»)" ¦ @uri "\(«x»)&" ¦ («s» | @uri | @urid)
         ¦ («s» | sub(«r»; «s»)) ¦ («s» | gsub(«r»; "-")) ¦ («s» | gsub(«r»; "<\(.c)>"; "i")) ¦ («s» | splits(«r»))
         ¦ («n» * 9999999 | strftime("%a %e %b %Y %j %U %V %G %I%p"))"#,
    ),
    (
        'r',
        r#""a" ¦ "[a-c]+" ¦ "(?<c>[A-Z])" ¦ "\\w+" ¦ "\\W" ¦ "^." ¦ ".$" ¦ "(?<c>\\d)(x)?" ¦ "\\s+" ¦ "(?<=a)."
         ¦ "\\b\\w" ¦ "(?<c>.)\\k<c>" ¦ "[[:upper:]]" ¦ "b(?!c)" ¦ ", *" ¦ "[^,]+""#,
        r#"(«r» + "|é") ¦ («r», «r»)"#,
    ),
    (
        'a',
        "[] ¦ [1, 2, 3] ¦ [[1], [2, [3]]] ¦ [null, 1, \"a\"] ¦ $d.a ¦ $d.a ¦ $d.r ¦ $d.r ¦ $d.w",
        "[«x»] ¦ [«x», «x»] ¦ («a» + «a») ¦ («a» - «a») ¦ («a» | map(«f»)) ¦ («a» | map(select(«b»)))
         ¦ («a» | sort) ¦ («a» | sort_by(«f»)) ¦ («a» | group_by(«f»)) ¦ («a» | unique) ¦ («a» | unique_by(«f»))
         ¦ («a» | reverse) ¦ («a» | flatten) ¦ («a» | flatten(«n»)) ¦ «a»[«n»:«n»] ¦ «a»[:«n»] ¦ («o» | keys)
         ¦ («o» | keys_unsorted) ¦ («o» | to_entries) ¦ («s» / «s») ¦ («s» | split(«s»)) ¦ («s» | explode)
         ¦ («s» | [scan(«r»)]) ¦ («s» | [match(«r»; \"g\")]) ¦ («s» | split(«r»; null)) ¦ («x» | [paths])
         ¦ («x» | [paths(«b»)]) ¦ («x» | [..]) ¦ («x» | [tostream]) ¦ ($d | [path(«p»)]) ¦ [limit(«n» / 2; «x», «x»)]
         ¦ [skip(«n» / 2; «a»[])] ¦ («a» | indices(«x»)) ¦ («s» | indices(«s»)) ¦ ([«a», «a»] | transpose)
         ¦ ([«a», «a»] | [combinations]) ¦ [foreach «a»[] as $x («x»; «f»; [$x, .])] ¦ («a» | del(.[«n» | floor]))
         ¦ («a» | . as $held | .[«n» % 9] = «x») ¦ ([«x», «x»] | .[«n» % 9] = «x»)
         ¦ («a» | .[«n»:«n»] = «a») ¦ («a» | .[] |= «f») ¦ («a» | del(.[«n»:], .[0]))
         ¦ («a» | [recurse(.[1:]; length > 0)]) ¦ («n» % 9 | [while(. < 5; . + 2)]) ¦ («n» * 77777 | gmtime)",
    ),
    (
        'o',
        "{} ¦ {a: 1} ¦ {b: {c: 2}, a: null} ¦ $d ¦ $d.o ¦ $d.o ¦ $d.r[0] ¦ {$x}",
        "{a: «x»} ¦ {b: «x», a: «x»} ¦ {(«s» // 0): «x», k: «x»} ¦ {a: «x», a: «x»} ¦ («o» + «o») ¦ («o» * «o»)
         ¦ («o» | {a, \"b\", k}) ¦ («o» | with_entries(.value |= «f»)) ¦ («o» | with_entries(select(.value | «b»)))
         ¦ («o» | with_entries(.key += «s»)) ¦ («o» | map_values(«f»)) ¦ («a» | from_entries) ¦ («a» | INDEX(«f»))
         ¦ («s» | capture(«r»)) ¦ ($d | «p» = «x») ¦ ($d | «p» |= «f») ¦ ($d | «p» += «x») ¦ ($d | «p» //= «x»)
         ¦ ($d | «p» *= 2) ¦ ($d | del(«p»)) ¦ ($d | del(«p», «p»)) ¦ ($d | pick(«p»)) ¦ ($d | «p» = «x» | del(«p»))
         ¦ ($d | setpath(path(«p»); «x»)) ¦ («o» | delpaths([[«s»], [«s», «s»]]))
         ¦ (reduce «a»[] as $x ({}; .[$x | tostring] += [«x»]))",
    ),
    (
        'b',
        "true ¦ false ¦ null ¦ . ¦ $x ¦ $d.x ¦ (type == \"number\") ¦ (. != null) ¦ (true, false)",
        "(«x» == «x») ¦ («x» != «x») ¦ («x» < «x») ¦ («n» <= «n») ¦ («s» > «s») ¦ («a» >= «a») ¦ («o» < «o») ¦ (. > «x»)
         ¦ («b» and «b») ¦ («b» or «b») ¦ («b» or «b» and «b») ¦ («b» | not) ¦ («o» | has(«s»)) ¦ («a» | has(«n»))
         ¦ («s» | in(«o»)) ¦ («s» | contains(«s»)) ¦ («a» | contains(«a»)) ¦ («o» | inside(«o»)) ¦ («a» | any)
         ¦ («a» | all(«b»)) ¦ any(«x»; «b») ¦ isempty(«x») ¦ («x» | IN(«x», «x»)) ¦ («s» | startswith(«s»))
         ¦ («s» | endswith(«s»)) ¦ («s» | test(«r»)) ¦ («s» | test(«r»; \"ix\"))",
    ),
    (
        'p',
        ".n ¦ .s ¦ .o ¦ .o.a ¦ .o.b.c ¦ .new ¦ .new.deep ¦ .a[0] ¦ .a[-1] ¦ .a[5] ¦ .a[] ¦ .a[1:] ¦ .r[].v ¦ .r[]?.k?
         ¦ .x[]? ¦ .x.a? ¦ .o[] ¦ .[] ¦ .w[0:2] ¦ (.. | numbers) ¦ (.. | strings) ¦ .r[1:][0].v",
        "(«p», «p») ¦ («p» | select(«b»)) ¦ («p» // «p») ¦ («p»)? ¦ first(«p») ¦ limit(2; «p») ¦ («p» | .[0]?)
         ¦ («p» | .a) ¦ .o[«s»] ¦ .a[«n» % 9] ¦ (if «b» then «p» else «p» end) ¦ getpath([\"o\", «s»])
         ¦ («x» as $x | «p») ¦ («p» | objects | .k) ¦ (def g: «p»; g) ¦ (.o | recurse(.b?; . != null))",
    ),
    (
        'f',
        ". ¦ . ¦ .k? ¦ .v ¦ .[0]? ¦ .[]? ¦ type ¦ tostring ¦ length ¦ not ¦ empty ¦ [.] ¦ {k: .} ¦ numbers ¦ scalars
         ¦ values ¦ (., 1) ¦ tojson",
        "(. + «x») ¦ (. // «x») ¦ («f» | «f») ¦ («f», «f») ¦ («f»)? ¦ select(«b») ¦ [«f»] ¦ «x» ¦ «x»
         ¦ (if «b» then «f» end) ¦ (if type == \"number\" then . + 1 else «f» end) ¦ (. as $x | «x»)",
    ),
    (
        'x',
        "null ¦ . ¦ $x ¦ $d.x ¦ $d.missing ¦ $d.x[]? ¦ .a? ¦ empty",
        "«n» ¦ «n» ¦ «n» ¦ «s» ¦ «s» ¦ «s» ¦ «a» ¦ «a» ¦ «a» ¦ «o» ¦ «o» ¦ «o» ¦ «b» ¦ «b» ¦ («x», «x») ¦ («x» | «f»)
         ¦ ($d | «p») ¦ («x» // «x») ¦ («x»)? ¦ (try «x» catch .) ¦ (try error(«x») catch [.]) ¦ «a»[«n»] ¦ «o»[«s»]
         ¦ «x»[«x»]? ¦ (if «b» then «x» elif «b» then «x» else «x» end) ¦ («x» as $x | «x», $x)
         ¦ («a» as [$x, $y] | [$y, «x»]) ¦ («o» as {a: $x, $k} | [$k, «x»]) ¦ [«x» as [$x] ?// {a: $x} ?// $x | $x]
         ¦ first(«x») ¦ last(«x») ¦ nth(«n» / 2; «a»[]) ¦ («a» | min_by(«f»)) ¦ («a» | max_by(«f»)) ¦ («a» | first, last)
         ¦ («x» | walk(«f»)) ¦ («x» | tojson | fromjson) ¦ («x» | fromstream(tostream)) ¦ («x» | getpath([«s», 0]))
         ¦ (reduce («x», «x») as $x («x»; «f»)) ¦ (label $out | «a»[] | if «b» then ., break $out end)
         ¦ (def f(g; $x): [g, $x]; f(«f»; «x»)) ¦ (def f: «f»; «x» | f | f)",
    ),
];

pub struct Generator(Rng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn filter(&mut self) -> String {
        let depth = self.0.u32(1..=4);
        let kind = self.choose(&['x', 'x', 'x', 'o', 'o', 'a', 'a', 's', 'n', 'b']);
        format!(". as $d | .m as $x | {}", self.fill(kind, depth))
    }

    /// A few tokens of regular expressions in any order, as a JSON string.
    pub fn pattern(&mut self) -> String {
        let tokens = r"a b - 5 é . \w \d \s \W \b ^ $ | ( ) ( ) (?: (?<n> (?= (?! (?i) [ [^ ] ] * + ? {2}
            {1,2} {1,} {,2} { } \- \. \1 \x41 \101 \p{L} [:alpha:] \Qa-\E \Z \t #";
        let tokens: Vec<_> = tokens.split_whitespace().chain([" "]).collect();
        let pattern: String = (0..self.0.u32(1..=6)).map(|_| self.choose(&tokens)).collect();
        serde_json::to_string(&pattern).unwrap()
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn fill(&mut self, kind: char, depth: u32) -> String {
        let kind = if !matches!(kind, 'p' | 'r') && self.0.u32(..25) == 0 { 'x' } else { kind };
        let (_, leaves, branches) = GRAMMAR.iter().find(|(known, ..)| *known == kind).unwrap();
        let templates = if depth == 0 || self.0.u32(..5) == 0 { leaves } else { branches };
        let template = self.choose(&templates.split('¦').collect::<Vec<_>>()).trim();
        let mut pieces = template.split(['«', '»']);
        let mut filter = pieces.next().unwrap().to_owned();
        while let (Some(hole), Some(text)) = (pieces.next(), pieces.next()) {
            let inner = self.fill(hole.parse().unwrap(), depth - 1);
            filter +=
                &if text.starts_with('[') { format!("({inner}){text}") } else { inner + text };
        }
        filter
    }

    pub fn document(&mut self) -> String {
        let fields: [Field; 9] = [
            ("n", Self::number),
            ("m", Self::number),
            ("s", Self::string),
            ("t", Self::string),
            ("a", |this| this.array(Self::number)),
            ("w", |this| this.array(Self::anything)),
            ("o", |this| {
                this.object(&[("b", Self::anything), ("a", Self::anything), ("k", Self::string)])
            }),
            ("x", Self::anything),
            ("r", |this| {
                this.array(|this| this.object(&[("k", Self::string), ("v", Self::number)]))
            }),
        ];
        self.object(&fields)
    }

    fn number(&mut self) -> String {
        self.choose(&["0", "1", "2", "3", "7", "-1", "-4", "42", "2.5", "-0.25", "1.0", "3.10"])
            .into()
    }

    fn string(&mut self) -> String {
        let texts = [
            "",
            "a",
            "b",
            "k",
            "abc",
            "a, b,c",
            " Zoë Ü ",
            "userId7",
            "007",
            "-1.5",
            "aab\\n",
            "q\\\"\\u00e9\\/",
            "😀x",
        ];
        format!("\"{}\"", self.choose(&texts))
    }

    fn anything(&mut self) -> String {
        match self.0.u32(..9) {
            0 | 1 => self.choose(&["null", "true", "false"]).into(),
            2 | 3 => self.number(),
            4..=6 => self.string(),
            7 => self.array(Self::anything),
            _ => self.object(&[
                ("a", Self::anything),
                ("key", Self::string),
                ("\\u0062", Self::anything),
            ]),
        }
    }

    fn array(&mut self, element: fn(&mut Self) -> String) -> String {
        let elements: Vec<_> = (0..self.0.u32(..5)).map(|_| element(self)).collect();
        format!("[{}]", elements.join(self.choose(&[",", ",", ", "])))
    }

    /// A field is now and then missing, or there twice.
    fn object(&mut self, fields: &[Field]) -> String {
        let mut members = Vec::new();
        for (name, value) in fields {
            let times = match self.0.u32(..20) {
                0 => 0,
                1 => 2,
                _ => 1,
            };
            members.extend((0..times).map(|_| format!("\"{name}\":{}", value(self))));
        }
        self.0.shuffle(&mut members);
        format!("{{{}}}", members.join(","))
    }
}

type Field = (&'static str, fn(&mut Generator) -> String);
