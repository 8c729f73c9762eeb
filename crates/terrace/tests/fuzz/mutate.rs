//! Small, seeded changes to text and to bitcode.

use fastrand::Rng;
use std::ops::Range;

const EDGE_CASES: &str = "0 -1 1 64 65536 2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 \
    18446744073709551616 i0 i1 i8388608 label void token metadata index none ? * \"\" null undef poison 1.0e999";

/// A run of bytes that are none of `separators`, around a random place.
fn span(text: &[u8], separators: &[u8], random: &mut Rng) -> Range<usize> {
    let (is_part, middle) = (|byte: &&u8| !separators.contains(byte), random.usize(..=text.len()));
    middle - text[..middle].iter().rev().take_while(is_part).count()
        ..middle + text[middle..].iter().take_while(is_part).count()
}

/// Whole words and lines are moved about, so that many mutants get past the grammar to the verifier.
pub fn text(text: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let kinds: [&[u8]; 5] = [b" ,()[]{}<>\n", b" ,()[]{}<>\n", b" ,()[]{}<>\nx=:\"", b",()[]{}<>\n", b"\n"];
    let separators = kinds[random.usize(..kinds.len())];
    let mut target = span(text, separators, random);
    let replacement = match random.u8(..16) {
        0 | 1 => Vec::new(),
        2 => vec![random.u8(..)],
        3 | 4 => random.choice(EDGE_CASES.split(' ').collect::<Vec<_>>()).unwrap().into(),
        5 => [&text[target.clone()], &separators[..1], &text[target.clone()]].concat(),
        6 => other[span(other, separators, random)].to_vec(),
        7 => {
            target.end = text.len().min(target.end + random.usize(..64).pow(2) / 16);
            Vec::new()
        }
        // A word that starts alike is likely to be of the same kind.
        _ => {
            let mut candidates = (0..12).map(|_| &text[span(text, separators, random)]);
            let alike = candidates.find(|word| word.first() == text.get(target.start));
            alike.unwrap_or_else(|| &text[span(text, separators, random)]).to_vec()
        }
    };
    text.splice(target, replacement);
}

/// The magic number stays, or the file would be taken for text.
pub fn bitcode(bytes: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    if bytes.len() <= 4 {
        return;
    }
    let place = random.usize(4..bytes.len());
    let run = place..bytes.len().min(place + random.usize(1..12));
    match random.u8(..24) {
        0 => bytes.truncate(place),
        1 => bytes[run].fill(if random.bool() { 0 } else { 0xFF }),
        2 => {
            _ = bytes
                .splice(run.clone(), other.iter().copied().cycle().skip(random.usize(..other.len())).take(run.len()))
        }
        3..8 => bytes[place] = random.u8(..),
        _ => bytes[place] ^= 1 << random.u8(..8),
    }
}
