//! What a commit says about the state that goes with its offset.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::topology::Node;
use crate::state::{Malformed, Position, Put, Reader};

/// It is the last word of the metadata, and the version follows it.
const PREFIX: &str = "kajaq.state.";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Metadata {
    /// Whether windows have closed whose results are not in this commit yet.
    pub(crate) is_due: bool,
    pub(crate) operators: Vec<OperatorMetadata>,
}

/// For an operator whose state the stage holds, or that it sends to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OperatorMetadata {
    pub(crate) name: String,
    /// Empty until it has had a row.
    pub(crate) signature: Vec<u8>,
    /// Where its changelog ends, if it has written any.
    pub(crate) position: Option<Position>,
    /// The id and the time of each source whose timestamps are measured here.
    pub(crate) times: Vec<(u64, i64)>,
}

impl Metadata {
    pub(crate) fn of(&self, name: &str) -> Option<&OperatorMetadata> {
        self.operators.iter().find(|operator| operator.name == name)
    }

    pub(crate) fn encode(&self) -> String {
        let mut bytes = vec![u8::from(self.is_due)];
        for OperatorMetadata { name, signature, position, times } in &self.operators {
            bytes.put_bytes(name.as_bytes());
            bytes.put_bytes(signature);
            bytes.push(position.is_some().into());
            position.iter().for_each(|position| position.write(&mut bytes));
            bytes.put_unsigned(times.len() as u64);
            for (id, time) in times {
                bytes.put_unsigned(*id);
                bytes.put_signed(*time);
            }
        }
        format!("{PREFIX}1:{}", STANDARD_NO_PAD.encode(bytes))
    }

    /// Empty for a commit that no stateful pipeline made, such as a reset.
    pub(crate) fn decode(text: &str) -> Result<Self, Error> {
        let Some(own) = text.rsplit(' ').next().and_then(|word| word.strip_prefix(PREFIX)) else {
            return Ok(Self::default());
        };
        let bytes = own.strip_prefix("1:").and_then(|text| STANDARD_NO_PAD.decode(text).ok());
        bytes.ok_or(Malformed).and_then(|bytes| Self::read(Reader(&bytes))).map_err(|_| {
            Error::new(ErrorKind::State, "the group's commits come from a later release of kajaq")
        })
    }

    fn read(mut reader: Reader<'_>) -> Result<Self, Malformed> {
        let mut metadata = Self { is_due: reader.byte()? != 0, operators: Vec::new() };
        while !reader.is_empty() {
            let (name, signature) = (reader.text()?.to_owned(), reader.bytes()?.to_vec());
            let position =
                (reader.byte()? != 0).then(|| Position::read(&mut reader)).transpose()?;
            let times = (0..reader.unsigned()?).map(|_| Ok((reader.unsigned()?, reader.signed()?)));
            let times = times.collect::<Result<_, _>>()?;
            metadata.operators.push(OperatorMetadata { name, signature, position, times });
        }
        Ok(metadata)
    }

    /// Refuses a node whose settings differ from those that this commit was made with.
    pub(crate) fn check(&self, node: &Node) -> Result<(), Error> {
        self.of(node.name()).map_or(Ok(()), |operator| check_signature(node, &operator.signature))
    }
}

pub(super) fn check_signature(node: &Node, stored: &[u8]) -> Result<(), Error> {
    let Some(changes) = node.signature.changes_since(stored) else { return Ok(()) };
    let message = format_args!(
        "{} has state that was made with other settings: {changes}\n  \
         hint: undo the change; or give it a new `name`, to go on from here with empty state; \
         or take a new consumer_group, to process the input again",
        node.name()
    );
    Err(Error::new(ErrorKind::State, message))
}
