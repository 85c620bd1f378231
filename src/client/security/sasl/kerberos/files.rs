//! Keytabs and ticket caches, in MIT's file formats.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::krb5_conf::Krb5Conf;
use super::refused;
use super::ticket::{Key, Principal, Ticket, time};
use crate::client::Error;

/// The AES keys of `wanted`, or else of the first principal, with the newest first.
pub(super) fn keytab(
    path: &Path,
    wanted: Option<&Principal>,
) -> Result<(Principal, Vec<Key>), Error> {
    let path = path.to_str().and_then(|text| text.strip_prefix("FILE:")).map_or(path, Path::new);
    let failed = |cause: &dyn std::fmt::Display| {
        refused(format_args!("the keytab {}: {cause}", path.display()))
    };
    let bytes = std::fs::read(path).map_err(|cause| failed(&cause))?;
    let mut entries = keytab_entries(Input(&bytes)).ok_or_else(|| failed(&"it is not a keytab"))?;
    let Some((client, ..)) =
        entries.iter().find(|(own, ..)| wanted.is_none_or(|wanted| wanted.is(own)))
    else {
        let whom = wanted.map_or("anyone".to_owned(), Principal::to_string);
        return Err(failed(&format_args!(
            "it has no AES key for {whom}; `klist -ke` lists its keys"
        )));
    };
    let client = client.clone();
    entries.retain(|(own, ..)| *own == client);
    entries.sort_by_key(|(_, version, _)| Reverse(*version));
    Ok((client, entries.into_iter().map(|(.., key)| key).collect()))
}

fn keytab_entries(mut file: Input<'_>) -> Option<Vec<(Principal, u32, Key)>> {
    file.take(2).filter(|version| *version == [5, 2])?;
    let mut entries = Vec::new();
    while let Some(length) = file.number(4).map(u32::cast_signed).filter(|length| *length != 0) {
        let mut entry = Input(file.take(length.unsigned_abs())?);
        // A negative length marks the hole that a deleted entry left.
        if length < 0 {
            continue;
        }
        let principal = entry.principal(2)?;
        let (_name_type, _written, short_version) =
            (entry.take(4)?, entry.take(4)?, entry.number(1)?);
        let key = Key::new(entry.number(2)?.cast_signed(), entry.sized(2)?);
        let version = entry.number(4).filter(|version| *version != 0).unwrap_or(short_version);
        entries.extend(key.ok().map(|key| (principal, version, key)));
    }
    Some(entries)
}

/// The ticket-granting ticket in the named cache, or in the default one.
pub(super) fn cached_tgt(
    name: Option<&str>,
    conf: &Krb5Conf,
    wanted: Option<&Principal>,
) -> Result<Ticket, Error> {
    let name = name.map(str::to_owned).or_else(|| std::env::var("KRB5CCNAME").ok());
    let name = name.unwrap_or_else(|| expand(conf.default_cache()));
    let failed =
        |cause: &dyn std::fmt::Display| refused(format_args!("the ticket cache {name}: {cause}"));
    let path = cache_file(&name)
        .ok_or_else(|| failed(&"only files are read; run kinit with KRB5CCNAME=FILE:PATH"))?;
    let bytes = std::fs::read(path)
        .map_err(|cause| failed(&format_args!("{cause}; run kinit, or give a keytab")))?;
    let tickets =
        cache_entries(Input(&bytes)).ok_or_else(|| failed(&"it is not a ticket cache"))?;
    let now = time(Timestamp::now());
    let is_tgt = |ticket: &Ticket| {
        ticket.server == Principal::krbtgt(&ticket.client.realm, &ticket.client.realm)
    };
    match tickets.into_iter().filter(is_tgt).max_by(|a, b| a.end.cmp(&b.end)) {
        Some(tgt) if wanted.is_some_and(|wanted| !wanted.is(&tgt.client)) => Err(failed(
            &format_args!("it belongs to {}, which is not the configured principal", tgt.client),
        )),
        Some(tgt) if tgt.end > now => Ok(tgt),
        // A running client carries on once the ticket is renewed.
        Some(_) => Err(failed(&"its ticket has expired; run kinit").with_retriable(true)),
        None => Err(failed(&"it has no ticket-granting ticket with an AES key; run kinit")),
    }
}

/// Replaces the parameters of `krb5.conf` that stand for the user's id or the temporary directory.
fn expand(name: &str) -> String {
    let (user, name) =
        (user_id(), name.replace("%{TEMP}", &std::env::temp_dir().to_string_lossy()));
    ["%{uid}", "%{euid}", "%{USERID}"].into_iter().fold(name, |name, it| name.replace(it, &user))
}

fn cache_file(name: &str) -> Option<PathBuf> {
    match name.split_once(':') {
        Some(("FILE", path)) => Some(path.into()),
        Some(("DIR", path)) => Some(path.strip_prefix(':').map_or_else(
            || {
                let primary = std::fs::read_to_string(Path::new(path).join("primary"));
                Path::new(path).join(primary.as_deref().unwrap_or("tkt").trim())
            },
            PathBuf::from,
        )),
        // One letter is a Windows drive.
        Some((kind, _)) if kind.len() > 1 && !kind.contains('/') => None,
        _ => Some(name.into()),
    }
}

/// The standard library has no `getuid`, but Linux makes a process's user the owner of this.
fn user_id() -> String {
    #[cfg(unix)]
    for path in [Some(PathBuf::from("/proc/self")), std::env::home_dir()].into_iter().flatten() {
        if let Ok(metadata) = path.metadata() {
            return std::os::unix::fs::MetadataExt::uid(&metadata).to_string();
        }
    }
    String::new()
}

fn cache_entries(mut file: Input<'_>) -> Option<Vec<Ticket>> {
    let version = file.number(2).filter(|version| matches!(version, 0x503 | 0x504))?;
    if version == 0x504 {
        let _header = file.sized(2)?;
    }
    let principal = |file: &mut Input<'_>| file.take(4).and_then(|_name_type| file.principal(4));
    let _default = principal(&mut file)?;
    let mut tickets = Vec::new();
    while !file.0.is_empty() {
        let (client, server, etype) =
            (principal(&mut file)?, principal(&mut file)?, file.number(2)?);
        if version == 0x503 {
            let _etype_again = file.take(2)?;
        }
        let key = Key::new(etype.cast_signed(), file.sized(4)?);
        let (_earlier_times, end, _renewal_and_flags) =
            (file.take(8)?, file.number(4)?, file.take(9)?);
        for _addresses_then_authorization_data in 0..2 {
            for _ in 0..file.number(4)? {
                let (_type, _value) = (file.take(2)?, file.sized(4)?);
            }
        }
        let (der, _second_ticket) = (file.sized(4)?.to_vec(), file.sized(4)?);
        let end = time(Timestamp::from_second(end.into()).ok()?);
        tickets.extend(key.ok().map(|session_key| Ticket {
            der,
            session_key,
            client,
            server,
            end,
        }));
    }
    Some(tickets)
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: u32) -> Option<&'a [u8]> {
        self.0.split_off(..length as usize)
    }

    fn number(&mut self, width: u32) -> Option<u32> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
    }

    fn sized(&mut self, width: u32) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn principal(&mut self, width: u32) -> Option<Principal> {
        let count = self.number(width)?;
        let mut text = || Some(String::from_utf8_lossy(self.sized(width)?).into_owned());
        let realm = text()?;
        Some(Principal { names: (0..count).map(|_| text()).collect::<Option<_>>()?, realm })
    }
}

#[test]
fn the_default_cache_may_be_named_with_parameters() {
    let expected = format!("{0}/cc_{1}_{1}", std::env::temp_dir().display(), user_id());
    assert_eq!(expand("%{TEMP}/cc_%{euid}_%{USERID}"), expected);
}
