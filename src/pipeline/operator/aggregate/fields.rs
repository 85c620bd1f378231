//! A group's totals, and merging them.
//!
//! Totals are the number of records, their greatest timestamp, and each field in order of name, as
//! its [`Storage`] says. A contribution, which is what some records add, differs only in its bags:
//! it lists their elements, after their number.

use std::cmp::Ordering;

use super::decimal::Decimal;
use crate::jq;
use crate::pipeline::operator::Fault;
use crate::pipeline::operator::bag::{Bag, BagKind, Bags};
use crate::pipeline::processor::Filter;
use crate::state::{Malformed, Put, Reader, Store};

/// The bytes before a value of `first`, `last` or `list`: its timestamp, partition, offset and number.
pub(super) const ORDER_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
    List,
    Distinct,
    CountDistinct,
}

impl Function {
    /// Whether its elements begin with [`ORDER_BYTES`].
    pub(super) fn is_ordered(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::List)
    }

    /// Whether `element` takes the place of `best`, which is empty if there is none.
    #[inline]
    pub(super) fn prefers(self, element: &[u8], best: &[u8]) -> bool {
        if element.is_empty() || best.is_empty() {
            return best.is_empty();
        }
        // Of 1 and 1.0, the same one must win in any order.
        let by_value = || jq::compare(element, best).then_with(|| element.cmp(best));
        match self {
            Self::Min => by_value() == Ordering::Less,
            Self::Max => by_value() == Ordering::Greater,
            Self::First => element < best,
            _ => element > best,
        }
    }
}

/// A field as it is configured.
#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) function: Function,
    /// `None` for a count of records.
    pub(super) filter: Option<Filter>,
    pub(super) definition: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    /// Nothing: it is the number of records.
    Records,
    /// The number of values.
    Count,
    /// The number of values, and their sum.
    Sum,
    /// One element, or none.
    Best,
    Bag(BagKind),
    /// A counted bag, the best element that it has had, and whether that has been taken back.
    BestOfBag,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) named: Named,
    pub(super) storage: Storage,
    /// Its place in a result.
    pub(super) position: usize,
}

#[derive(Clone)]
pub(super) struct Fields {
    /// In order of name, so that the order in a configuration may change.
    pub(super) all: Vec<Field>,
    /// The totals of no records.
    pub(super) empty: Vec<u8>,
    retracts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merge {
    Add,
    Retract,
    /// The other side is totals too, whose bags are used up.
    Unite,
}

impl Fields {
    pub(super) fn new(named: Vec<Named>) -> Self {
        let mut all: Vec<_> = named.into_iter().enumerate().collect();
        all.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
        Self::build(all.into_iter(), false)
    }

    pub(super) fn with_retraction(&self) -> Self {
        Self::build(self.all.iter().map(|field| (field.position, field.named.clone())), true)
    }

    fn build(sorted: impl Iterator<Item = (usize, Named)>, retracts: bool) -> Self {
        use Function::*;
        let mut empty = vec![0];
        empty.put_signed(-1);
        let field = |(position, named): (usize, Named)| {
            let storage = match (named.function, retracts) {
                (Count, _) if named.filter.is_none() => Storage::Records,
                (Count, _) => Storage::Count,
                (Sum | Avg, _) => Storage::Sum,
                (Min | Max | First | Last, false) => Storage::Best,
                (Min | Max | First | Last, true) => Storage::BestOfBag,
                (List, false) => Storage::Bag(BagKind::List),
                (Distinct | CountDistinct, false) => Storage::Bag(BagKind::Set),
                (List | Distinct | CountDistinct, true) => Storage::Bag(BagKind::Counted),
            };
            match storage {
                Storage::Records => {}
                Storage::Count | Storage::Best => empty.push(0),
                Storage::Sum => {
                    empty.push(0);
                    Decimal::ZERO.write(&mut empty);
                }
                Storage::Bag(_) => empty.extend([0; 2]),
                Storage::BestOfBag => empty.extend([0; 4]),
            }
            Field { named, storage, position }
        };
        Self { all: sorted.map(field).collect(), empty, retracts }
    }

    pub(super) fn retracts(&self) -> bool {
        self.retracts
    }

    /// Whether contributions can be merged with no store.
    pub(super) fn can_combine(&self) -> bool {
        !self.retracts && self.all.iter().all(|field| !matches!(field.storage, Storage::Bag(_)))
    }

    /// Appends `totals` merged with `other`, and gives their number of records. `bags` may be left
    /// out if the fields [can combine](Self::can_combine).
    #[inline]
    pub(super) fn merge(
        &self,
        [totals, other]: [&[u8]; 2],
        how: Merge,
        mut bags: Option<(&mut Bags, &mut Store)>,
        merged: &mut Vec<u8>,
    ) -> Result<u64, Fault> {
        let (old, other) = (&mut Reader(totals), &mut Reader(other));
        let count = |old: &mut Reader<'_>, other: &mut Reader<'_>, merged: &mut Vec<u8>| {
            let (had, more) = (old.unsigned()?, other.unsigned()?);
            let count =
                if how == Merge::Retract { had.checked_sub(more) } else { had.checked_add(more) };
            count.inspect(|count| merged.put_unsigned(*count)).ok_or(Malformed)
        };
        let records = count(old, other, merged)?;
        merged.put_signed(old.signed()?.max(other.signed()?));
        for Field { named, storage, .. } in &self.all {
            match *storage {
                Storage::Records => {}
                Storage::Count => _ = count(old, other, merged)?,
                Storage::Sum => {
                    count(old, other, merged)?;
                    let (sum, more) = (Decimal::read(old)?, Decimal::read(other)?);
                    sum.plus(if how == Merge::Retract { more.negated() } else { more })
                        .write(merged);
                }
                Storage::Best => {
                    let (best, element) = (old.bytes()?, other.bytes()?);
                    merged.put_bytes(if named.function.prefers(element, best) {
                        element
                    } else {
                        best
                    });
                }
                Storage::Bag(kind) => {
                    let (bags, store) = bags.as_mut().ok_or(Malformed)?;
                    merge_bag([old, other], kind, how, bags, store)?.write(merged);
                }
                Storage::BestOfBag => {
                    let (bags, store) = bags.as_mut().ok_or(Malformed)?;
                    merge_best_of_bag([old, other], named.function, how, (bags, store), merged)?;
                }
            }
        }
        Ok(records)
    }

    /// Deletes the bags of `totals`.
    pub(super) fn release(
        &self,
        totals: &[u8],
        bags: &mut Bags,
        store: &mut Store,
    ) -> Result<(), Fault> {
        if self.can_combine() {
            return Ok(());
        }
        let (_, _, mut reader) = head(totals)?;
        for field in &self.all {
            match (Total::read(field.storage, &mut reader)?, field.storage) {
                (Total::Bag(bag), Storage::Bag(kind)) => bags.delete(store, bag, kind)?,
                (Total::BestOfBag { bag, .. }, _) => bags.delete(store, bag, BagKind::Counted)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// The number of records, their greatest timestamp, and the fields.
#[inline]
pub(super) fn head(totals: &[u8]) -> Result<(u64, i64, Reader<'_>), Malformed> {
    let mut reader = Reader(totals);
    Ok((reader.unsigned()?, reader.signed()?, reader))
}

/// One field of a group's totals.
pub(super) enum Total<'a> {
    Records,
    Count(u64),
    Sum(u64, Decimal),
    Best(&'a [u8]),
    Bag(Bag),
    BestOfBag { bag: Bag, best: &'a [u8], is_gone: bool },
}

impl<'a> Total<'a> {
    #[inline]
    pub(super) fn read(storage: Storage, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match storage {
            Storage::Records => Self::Records,
            Storage::Count => Self::Count(reader.unsigned()?),
            Storage::Sum => Self::Sum(reader.unsigned()?, Decimal::read(reader)?),
            Storage::Best => Self::Best(reader.bytes()?),
            Storage::Bag(_) => Self::Bag(Bag::read(reader)?),
            Storage::BestOfBag => Self::BestOfBag {
                bag: Bag::read(reader)?,
                best: reader.bytes()?,
                is_gone: reader.byte()? != 0,
            },
        })
    }
}

pub(super) fn write_best_of_bag(bag: Bag, best: &[u8], is_gone: bool, bytes: &mut Vec<u8>) {
    bag.write(bytes);
    bytes.put_bytes(best);
    bytes.push(is_gone.into());
}

fn merge_bag(
    [old, other]: [&mut Reader<'_>; 2],
    kind: BagKind,
    how: Merge,
    bags: &mut Bags,
    store: &mut Store,
) -> Result<Bag, Fault> {
    let mut bag = Bag::read(old)?;
    if how == Merge::Unite {
        return bags.unite(store, [bag, Bag::read(other)?], kind);
    }
    for _ in 0..other.unsigned()? {
        match how {
            Merge::Retract => _ = bags.remove(store, &mut bag, other.bytes()?)?,
            _ => bags.add(store, &mut bag, kind, other.bytes()?)?,
        }
    }
    Ok(bag)
}

/// An element that beats a best one which is gone also beats all that are left. So the bag is only
/// searched if none has come by the time of the next result.
fn merge_best_of_bag<'a>(
    [old, other]: [&mut Reader<'a>; 2],
    function: Function,
    how: Merge,
    (bags, store): (&mut Bags, &mut Store),
    merged: &mut Vec<u8>,
) -> Result<(), Fault> {
    let (mut bag, mut best, mut is_gone) = (Bag::read(old)?, old.bytes()?, old.byte()? != 0);
    for _ in 0..other.unsigned()? {
        let element = other.bytes()?;
        if how == Merge::Retract {
            is_gone |= bags.remove(store, &mut bag, element)? && element == best;
            continue;
        }
        if bag.len == 0 || element == best || function.prefers(element, best) {
            (best, is_gone) = (element, false);
        }
        bags.add(store, &mut bag, BagKind::Counted, element)?;
    }
    write_best_of_bag(bag, best, is_gone, merged);
    Ok(())
}
