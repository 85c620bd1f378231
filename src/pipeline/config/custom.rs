//! The kinds of processor and output that a program adds to the built-in ones.

use std::any::Any;
use std::sync::Arc;

use super::reader::Field;

/// Reads a block into a `T`, whose type says what it is a kind of.
pub(crate) type ReadCustom<T> = Box<dyn Fn(&Field<'_>) -> Option<T> + Send + Sync>;

pub(crate) enum Kind<'a, T, B> {
    Custom(&'a ReadCustom<T>),
    BuiltIn(B),
}

impl<T, B: Copy> Clone for Kind<'_, T, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, B: Copy> Copy for Kind<'_, T, B> {}

#[derive(Clone, Default)]
pub(crate) struct CustomKinds(Vec<(&'static str, Arc<dyn Any + Send + Sync>)>);

impl CustomKinds {
    pub(crate) fn add<T: 'static>(&mut self, name: &'static str, read: ReadCustom<T>) {
        self.0.push((name, Arc::new(read)));
    }

    /// The latest first, and then those of `built_in` that have other names.
    pub(crate) fn before<T: 'static, B>(
        &self,
        built_in: impl IntoIterator<Item = (&'static str, B)>,
    ) -> Vec<(&'static str, Kind<'_, T, B>)> {
        let own = self.0.iter().rev();
        let own = own.filter_map(|(name, read)| Some((*name, Kind::Custom(read.downcast_ref()?))));
        let mut kinds = Vec::from_iter(own);
        for (name, read) in built_in {
            if kinds.iter().all(|(taken, _)| *taken != name) {
                kinds.push((name, Kind::BuiltIn(read)));
            }
        }
        kinds
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|(name, _)| *name)
    }
}
