//! The parts of a text that its reader looks at. The steps validate the rest, and leave it off the tape.

use std::collections::BTreeMap;

/// Of any value that is wanted, the tape has its type, and all of a scalar.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Wanted {
    #[default]
    All,
    Parts {
        fields: BTreeMap<Box<str>, Wanted>,
        /// Of every element of an array. An object is then wanted whole.
        each: Option<Box<Wanted>>,
    },
}

impl Wanted {
    /// Nothing within an array or object.
    pub(crate) const TYPE: Self = Self::Parts { fields: BTreeMap::new(), each: None };

    /// What is wanted of an object, if this is wanted of its field `name`.
    pub(crate) fn in_field(self, name: &str) -> Self {
        Self::Parts { fields: [(name.into(), self)].into(), each: None }
    }

    /// What is wanted of a container, if this is wanted of each child.
    pub(crate) fn in_each(self) -> Self {
        Self::Parts { fields: BTreeMap::new(), each: Some(Box::new(self)) }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        let (Self::Parts { mut fields, each }, Self::Parts { fields: more, each: other }) =
            (self, other)
        else {
            return Self::All;
        };
        for (name, wanted) in more {
            let own = fields.remove(&name).unwrap_or(Self::TYPE);
            fields.insert(name, own.and(wanted));
        }
        let each = each.into_iter().chain(other).map(|wanted| *wanted).reduce(Self::and);
        Self::Parts { fields, each: each.map(Box::new) }
    }

    /// How many places it names.
    pub(crate) fn size(&self) -> usize {
        let Self::Parts { fields, each } = self else { return 1 };
        1 + fields.values().chain(each.as_deref()).map(Self::size).sum::<usize>()
    }

    /// What is wanted of the field `name` or, with no name, of an element. `None` if nothing is.
    pub(super) fn child(&self, name: Option<&str>) -> Option<&Self> {
        static ALL: Wanted = Wanted::All;
        match (self, name) {
            (Self::All, _) | (Self::Parts { each: Some(_), .. }, Some(_)) => Some(&ALL),
            (Self::Parts { fields, .. }, Some(name)) => fields.get(name),
            (Self::Parts { each, .. }, None) => each.as_deref(),
        }
    }
}
