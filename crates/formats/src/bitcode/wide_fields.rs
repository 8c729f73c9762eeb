//! The integers of any width in a `DIEnumerator` or a `DIFixedPointType`, as their records hold them.

use super::encodings::{decode_wide, encode_wide};
use terrace_ir::{DiKind, Type};
use terrace_support::{SmallVec, WideInt};

fn integer(width: u64, words: &[u64]) -> WideInt {
    WideInt::from_words((width as u32).clamp(1, Type::MAX_INT_WIDTH), &decode_wide(words))
}

/// The node's wide fields, in the order of its schema.
pub(crate) fn decode(kind: DiKind, words: &[u64]) -> SmallVec<[WideInt; 1]> {
    let mut rest = &words[kind.schema().length.min(words.len())..];
    match kind {
        DiKind::Enumerator => [integer(words[1], rest)].into(),
        DiKind::FixedPointType => {
            let next = || {
                let header = *rest.split_off_first()?;
                Some(integer(header, rest.split_off(..(header >> 32) as usize)?))
            };
            std::iter::from_fn(next).take(2).collect()
        }
        _ => SmallVec::new(),
    }
}

/// Adds the wide fields to the words of a node that has all its others.
pub(crate) fn encode(kind: DiKind, values: &[WideInt], words: &mut Vec<u64>) {
    for value in values {
        let encoded = encode_wide(value.words());
        match kind {
            DiKind::Enumerator => words[1] = value.bits().into(),
            _ => words.push((encoded.len() as u64) << 32 | u64::from(value.bits())),
        }
        words.extend(encoded);
    }
}
