//! The keys that a Kafka input and a Kafka output share: `addresses`, `tls`, `sasl`, `properties`.

use super::benthos;
use super::guarantee::{self, Role};
use super::reader::{Field, Purpose, Section};
use crate::client::Config;
use crate::client::internal::{PropertyError, TOPIC_NAME_RULE, is_topic_name};
use crate::net::TlsOptions;
use crate::pipeline::delivery::Delivery;

/// The keys of a `tls` block and the properties that they set: two for the CA, then those of
/// `client_certs`.
const TLS_KEYS: [(&str, &str); 6] = [
    ("root_cas_file", "ssl.ca.location"),
    ("root_cas", "ssl.ca.pem"),
    ("cert_file", "ssl.certificate.location"),
    ("key_file", "ssl.key.location"),
    ("cert", "ssl.certificate.pem"),
    ("key", "ssl.key.pem"),
];

/// Gathers a client's properties from the keys that stand for them.
pub(crate) struct Client<'a> {
    config: Config,
    role: Role,
    delivery: Delivery,
    block: Field<'a>,
    errors_before: usize,
}

impl<'a> Client<'a> {
    fn new(block: Field<'a>, role: Role, delivery: Delivery) -> Self {
        let errors_before = block.reader.errors.borrow().len();
        Self { config: Config::default(), role, delivery, block, errors_before }
    }

    /// Reads a `tls` block by itself, for a server that is not Kafka. The inner `None` is a block
    /// that switches TLS off.
    pub(crate) fn tls_only(field: &Field<'a>) -> Option<Option<TlsOptions>> {
        let mut client = Self::new(field.clone(), Role::Input, Delivery::AtLeastOnce);
        if !field.map(|tls| client.tls(tls))? {
            return Some(None);
        }
        let mut options = client.config.tls_options();
        if options.certificate.is_some() != options.key.is_some() {
            let problem = "`client_certs` has no effect without both a certificate and a key";
            field.warn(problem, "give `cert_file` and `key_file`, or `cert` and `key`");
        }
        // Nothing reads the files before the first request, which may be long after the start.
        let materials = [&mut options.ca, &mut options.certificate, &mut options.key];
        for material in materials.into_iter().flatten() {
            let key = TLS_KEYS.iter().find(|(_, property)| *property == material.setting);
            material.setting = key.map_or(material.setting, |(key, _)| *key);
            match (material.check_access(), field.reader.purpose) {
                (Ok(()), _) => {}
                (Err(error), Purpose::Run) => field.refuse(
                    format!("cannot read {material}: {error}"),
                    "a relative path starts at the working directory",
                ),
                (Err(error), Purpose::Lint | Purpose::Test) => {
                    field.note(&format!("not checked, since {material} cannot be read: {error}"));
                }
            }
        }
        Some(Some(options))
    }

    /// Reads the keys that make it a member of a group.
    pub(crate) fn group(&mut self, section: &mut Section<'a>) -> Option<()> {
        self.copy(section, "instance_id", "group.instance.id");
        let field = section.required("consumer_group", "NAME")?;
        self.set(&field, "group.id", &field.name()?);
        Some(())
    }

    /// Reads the shared keys, `properties` aside.
    pub(crate) fn begin(section: &mut Section<'a>, role: Role, delivery: Delivery) -> Self {
        let mut client = Self::new(section.field.clone(), role, delivery);
        let addresses = match section.unlisted("seed_brokers") {
            Some(field) if section.optional("addresses").is_some() => {
                field.reject("means the same as `addresses`", "keep one of the two")
            }
            Some(field) => Some(field),
            None => section.required("addresses", "[HOST:PORT]"),
        };
        if let Some(field) = addresses {
            let addresses: Vec<String> = field.items().iter().filter_map(Field::name).collect();
            client.set(&field, "bootstrap.servers", &addresses.join(","));
        }
        client.copy(section, "client_id", "client.id");
        let tls = section.optional("tls").map(|field| (field.map(|tls| client.tls(tls)), field));
        let sasl = section.optional("sasl").and_then(|field| first(&field, "SASL mechanism"));
        let sasl = sasl.map(|field| (field.map(|sasl| client.sasl(sasl)), field));
        let protocol = match (tls, sasl) {
            (Some((Some(true), field)), Some((Some(true), _))) => Some((field, "sasl_ssl")),
            (Some((Some(true), field)), _) => Some((field, "ssl")),
            (_, Some((Some(true), field))) => Some((field, "sasl_plaintext")),
            _ => None,
        };
        if let Some((field, protocol)) = protocol {
            client.set(&field, "security.protocol", protocol);
        }
        client
    }

    /// Sets `property` to the text of `key`, if that is given and not empty.
    pub(crate) fn copy(&mut self, section: &mut Section<'a>, key: &'static str, property: &str) {
        if let Some(field) = section.optional(key)
            && let Some(value) = field.text().filter(|value| !value.is_empty())
        {
            self.set(&field, property, &value);
        }
    }

    /// The same for a secret, which may be in a file.
    fn copy_secret(&mut self, section: &mut Section<'a>, keys: [&'static str; 2], property: &str) {
        if let Some(secret) = section.secret(keys[0], keys[1])
            && let Some(value) = secret.text.filter(|value| !value.is_empty())
        {
            self.set(&secret.field, property, &value);
        }
    }

    pub(crate) fn set(&mut self, field: &Field<'a>, property: &str, value: &str) {
        let mut changed = self.config.clone();
        if let Err(PropertyError { problem, hint, .. }) = changed.apply(property, value) {
            return field.refuse(problem, hint);
        }
        if self.config.is_set(property) {
            let problem = format!("another key of this block already sets {property}");
            return field.refuse(problem, "keep one of the two");
        }
        match guarantee::objection(&changed, self.role, self.delivery) {
            Some((problem, hint)) => field.refuse(problem, hint),
            None => self.config = changed,
        }
    }

    pub(crate) fn is_set(&self, property: &str) -> bool {
        self.config.is_set(property)
    }

    /// Reads `properties`, and checks the whole.
    pub(crate) fn finish(mut self, section: &mut Section<'a>) -> Option<Config> {
        let properties = section.optional("properties").and_then(|field| field.section());
        for (name, field) in properties.iter().flat_map(Section::all) {
            // The rest of a key with no space after its colon may be a secret.
            let name = name.split([':', '=']).next().unwrap_or_default();
            let field = Field { path: format!("{}.properties.{name}", self.block.path), ..field };
            let (name, value) = match name.strip_suffix("_file") {
                Some(name) => (name, field.secret_file()),
                None => (name, field.text()),
            };
            if let Some(value) = value {
                self.set(&field, name, &value);
            }
        }
        super::registry::from_properties(&self.block, &self.config);
        if self.role == Role::Output {
            guarantee::remarks(&self.config).iter().for_each(|remark| self.block.note(remark));
        }
        self.config = guarantee::complete(self.config, self.role, self.delivery);
        // After an error, a contradiction would only be its echo.
        let is_sound = self.block.reader.errors.borrow().len() == self.errors_before;
        if !is_sound || !self.config.is_set("bootstrap.servers") {
            return None;
        }
        match self.config.validate() {
            Ok(()) => Some(self.config),
            Err(error) => {
                let hint = "this block's keys set client properties, as `sasl.user` sets \
                            sasl.username; any other goes under `properties`";
                self.block.reject(error.to_string(), hint)
            }
        }
    }

    /// Returns whether TLS is on.
    fn tls(&mut self, section: &mut Section<'a>) -> Option<bool> {
        let off = self.config.clone();
        let enabled = section.optional("enabled").map_or(Some(true), |field| field.boolean());
        if let Some(field) = section.optional("skip_cert_verify")
            && field.boolean() == Some(true)
            && enabled != Some(false)
        {
            field.refuse(
                "certificates are always checked",
                "trust the broker's CA with `root_cas_file`",
            );
        }
        for &(key, property) in &TLS_KEYS[..2] {
            self.copy(section, key, property);
        }
        benthos::refuse_unless_empty(section, "enable_renegotiation");
        let certificates = section.optional("client_certs");
        if let Some(certificate) = certificates.and_then(|it| first(&it, "client certificate")) {
            certificate.map(|certificate| {
                for &(key, property) in &TLS_KEYS[2..] {
                    self.copy(certificate, key, property);
                }
                self.copy_secret(certificate, ["password", "password_file"], "ssl.key.password");
                Some(())
            });
        }
        if enabled == Some(false) {
            self.config = off;
        }
        enabled
    }

    /// Returns whether SASL is on.
    fn sasl(&mut self, section: &mut Section<'a>) -> Option<bool> {
        let off = self.config.clone();
        let mut enabled = section.optional("enabled").map_or(Some(true), |field| field.boolean());
        match section.optional("mechanism").and_then(|field| Some((field.name()?, field))) {
            Some((name, _)) if name.eq_ignore_ascii_case("none") => enabled = Some(false),
            Some((name, field)) => self.set(&field, "sasl.mechanisms", &name),
            None => self.set(&section.field, "sasl.mechanisms", "PLAIN"),
        }
        self.copy_secret(section, ["user", "user_file"], "sasl.username");
        self.copy_secret(section, ["password", "password_file"], "sasl.password");
        self.copy_secret(section, ["access_token", "access_token_file"], "sasl.oauthbearer.token");
        benthos::sasl(self, section);
        if enabled == Some(false) {
            self.config = off;
        }
        enabled
    }
}

/// The item of a list that may have only one.
fn first<'a>(list: &Field<'a>, what: &str) -> Option<Field<'a>> {
    let mut items = list.items().into_iter();
    let first = items.next();
    items.for_each(|it| it.refuse(format!("only one {what} can be used"), "remove this one"));
    first
}

/// The name of one topic.
pub(crate) fn topic(field: &Field<'_>) -> Option<String> {
    let name = field.name()?;
    if !is_topic_name(name.as_bytes()) {
        return field.reject(format!("{name:?} cannot name a topic"), TOPIC_NAME_RULE);
    }
    Some(name)
}
