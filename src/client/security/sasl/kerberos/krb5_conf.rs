//! The parts of `krb5.conf` that a client needs.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

const MAX_INCLUDE_DEPTH: usize = 4;

/// `Display` names its files.
pub(super) struct Krb5Conf {
    paths: OsString,
    /// Each value under its section, subsections and name. The first of equal keys counts.
    entries: Vec<(Vec<String>, String)>,
}

impl Krb5Conf {
    /// Reads the files in `KRB5_CONFIG`, or else `/etc/krb5.conf`. A missing file is empty.
    pub(super) fn load() -> Self {
        Self::from_paths(std::env::var_os("KRB5_CONFIG").unwrap_or_else(|| "/etc/krb5.conf".into()))
    }

    pub(super) fn from_paths(paths: OsString) -> Self {
        let mut conf = Self { paths: paths.clone(), entries: Vec::new() };
        std::env::split_paths(&paths).for_each(|path| conf.read(&path, 0));
        conf
    }

    fn read(&mut self, path: &Path, depth: usize) {
        if depth > MAX_INCLUDE_DEPTH {
            return;
        }
        if let Ok(directory) = path.read_dir() {
            let is_conf = |name: &str| name.ends_with(".conf") || !name.contains(['.', '~', '#']);
            let mut files: Vec<_> = directory.flatten().map(|entry| entry.file_name()).collect();
            files.retain(|name| name.to_str().is_some_and(is_conf));
            files.sort();
            return files.iter().for_each(|name| self.read(&path.join(name), depth + 1));
        }
        let bytes = std::fs::read(path).unwrap_or_default();
        let mut scope: Vec<String> = Vec::new();
        for line in encoding_rs::UTF_8.decode(&bytes).0.split(['\r', '\n']).map(str::trim) {
            if line.starts_with(['#', ';']) {
            } else if let Some(("include" | "includedir", path)) = line.split_once([' ', '\t']) {
                self.read(Path::new(path.trim()), depth + 1);
            } else if let Some((section, _)) =
                line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                scope = vec![section.to_owned()];
            } else if line.starts_with('}') {
                scope.pop();
            } else if let Some((name, value)) = line.split_once('=') {
                scope.push(name.trim().to_owned());
                // The brace that opens a subsection may be on the next line.
                if !matches!(value.trim(), "{" | "") {
                    self.entries.push((scope.clone(), value.trim().trim_matches('"').to_owned()));
                    scope.pop();
                }
            }
        }
    }

    fn values<'a>(&'a self, key: &[&str]) -> impl Iterator<Item = &'a str> {
        self.entries.iter().filter(move |(own, _)| own == key).map(|(_, value)| &**value)
    }

    pub(super) fn default_realm(&self) -> Option<&str> {
        self.values(&["libdefaults", "default_realm"]).next()
    }

    pub(super) fn default_cache(&self) -> &str {
        self.values(&["libdefaults", "default_ccache_name"]).next().unwrap_or("/tmp/krb5cc_%{uid}")
    }

    /// The keytab of Java's `useKeyTab` when no `keyTab` is given.
    pub(super) fn default_keytab(&self) -> PathBuf {
        let named = self.values(&["libdefaults", "default_keytab_name"]).next();
        let in_home = || std::env::home_dir().unwrap_or_default().join("krb5.keytab");
        named.map_or_else(in_home, PathBuf::from)
    }

    /// The realm of the host, or of the nearest domain above it.
    pub(super) fn realm_of(&self, host: &str) -> Option<&str> {
        let domains = host.match_indices('.').flat_map(|(at, _)| [&host[at..], &host[at + 1..]]);
        [host]
            .into_iter()
            .chain(domains)
            .find_map(|name| self.values(&["domain_realm", name]).next())
    }

    /// Addresses with their ports. Java takes several on one line.
    pub(super) fn kdcs(&self, realm: &str) -> Vec<String> {
        let with_port = |address: &str| {
            let address = address.trim_start_matches("tcp/");
            let has_port = address.contains(':') && !address.ends_with(']');
            if has_port { address.to_owned() } else { format!("{address}:88") }
        };
        self.values(&["realms", realm, "kdc"])
            .flat_map(|line| {
                line.split([' ', '\t', ',']).take_while(|word| !word.starts_with(['#', ';']))
            })
            .filter(|address| !address.is_empty())
            .map(with_port)
            .collect()
    }
}

impl fmt::Display for Krb5Conf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.paths.display().fmt(formatter)
    }
}

#[test]
fn realms_and_includes_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let (main, more) = (directory.path().join("krb5.conf"), directory.path().join("more"));
    std::fs::create_dir(&more).unwrap();
    std::fs::write(more.join("b.conf"), "[domain_realm]\n.corp.example = B\nexample = A").unwrap();
    let realms = "[realms]\r\n A = {\r  kdc = one # first\n  # kdc = old\n  kdc = two:750\n }\n B =\n {\n kdc = [::1], three\n }";
    std::fs::write(&main, format!("includedir\t{}\n{realms}", more.display())).unwrap();
    let conf = Krb5Conf::from_paths(main.into());
    assert_eq!(
        [conf.kdcs("A"), conf.kdcs("B")],
        [&["one:88", "two:750"][..], &["[::1]:88", "three:88"]]
    );
    let realms = ["k.corp.example", "k.example", "other"].map(|host| conf.realm_of(host));
    assert_eq!(realms, [Some("B"), Some("A"), None]);
}
