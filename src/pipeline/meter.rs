//! What the metrics know of each processor.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

/// One item of a list of `processors`.
pub(crate) struct Meter {
    /// Where the configuration has it.
    pub(crate) path: String,
    /// Its `name` or `label`, or else its path.
    pub(crate) name: String,
    /// How many records it has been given.
    pub(crate) records: AtomicU64,
    /// That of its configuration, if it is stateless.
    address: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Meters(Vec<Arc<Meter>>);

impl Meters {
    pub(crate) fn add_stateless<T: ?Sized>(
        &mut self,
        config: &Arc<T>,
        path: &str,
        label: Option<String>,
    ) {
        self.add(path, label.as_deref().unwrap_or(path), Some(Arc::as_ptr(config).addr()));
    }

    pub(crate) fn add_stateful(&mut self, path: &str, name: &str) {
        self.add(path, name, None);
    }

    fn add(&mut self, path: &str, name: &str, address: Option<usize>) {
        let (path, name) = (path.to_owned(), name.to_owned());
        self.0.push(Arc::new(Meter { path, name, records: AtomicU64::new(0), address }));
    }

    pub(crate) fn of<T: ?Sized>(&self, config: &Arc<T>) -> Option<Arc<Meter>> {
        self.0.iter().rfind(|meter| meter.address == Some(Arc::as_ptr(config).addr())).cloned()
    }

    pub(crate) fn stateless(&self) -> impl Iterator<Item = &Meter> {
        self.0.iter().filter(|meter| meter.address.is_some()).map(|meter| &**meter)
    }

    /// The name of the processor that `place` is in, or else `place` itself.
    pub(crate) fn name_at<'a>(&'a self, place: &'a str) -> &'a str {
        let around = self.0.iter().filter(|meter| place.starts_with(&meter.path));
        around.max_by_key(|meter| meter.path.len()).map_or(place, |meter| &meter.name)
    }
}
