//! The delivery guarantee.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Delivery {
    #[default]
    AtLeastOnce,
    ExactlyOnce,
}
