//! The numbers that instructions can hold. Each function gives the bits to set in the word.

use crate::op::{self, X};

fn ones(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

/// The immediate of `add` or `sub`: 12 bits, which may be shifted by 12.
#[inline]
pub fn sum(value: u64) -> Option<u32> {
    match value {
        ..0x1000 => Some((value as u32) << 10),
        _ => (value & !0xFF_F000 == 0).then_some(1 << 22 | (value as u32) >> 2),
    }
}

/// The immediate of `and`, `orr` or `eor` on `bits` bits: a rotated run of ones, repeated.
pub fn logic(value: u64, bits: u32) -> Option<u32> {
    let value = if bits == 32 { (value & ones(32)) * 0x1_0000_0001 } else { value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Turned so that a run starts at bit 0, and a gap ends at the top.
    let turn = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let turned = value.rotate_right(turn);
    let run = turned.trailing_ones();
    let period = run + turned.leading_zeros();
    (period.is_power_of_two() && value.rotate_right(period) == value).then(|| {
        let (rotation, length) = (turn.wrapping_neg() & (period - 1), (period.wrapping_neg() << 1 | (run - 1)) & 63);
        u32::from(period == 64) << 22 | rotation << 16 | length << 10
    })
}

/// The inverse of [`logic`].
pub(crate) fn logic_value(word: u32, bits: u32) -> Option<u64> {
    let (rotation, length) = (word >> 16 & 63, word >> 10 & 63);
    let period = 1 << ((word >> 22 & 1) << 6 | !length & 63).checked_ilog2()?;
    let repeated = ones((length & (period - 1)) + 1).checked_mul(u64::MAX / ones(period))?;
    Some(repeated.rotate_right(rotation) & ones(bits))
}

/// The immediate of `movz`: 16 bits at a multiple of 16.
#[inline]
pub fn wide(value: u64) -> Option<u32> {
    let part = value.trailing_zeros() % 64 / 16;
    (value >> (16 * part) <= 0xFFFF).then(|| part << 21 | ((value >> (16 * part)) as u32) << 5)
}

/// The 8 bits of a float for `fmov`: a sign, 3 bits of exponent and 4 of fraction.
pub fn float(value: f64) -> Option<u32> {
    let bits = value.to_bits();
    let short = ((bits >> 63) << 7 | bits >> 48 & 0x7F) as u32;
    (float_value(short).to_bits() == bits).then_some(short)
}

pub(crate) fn float_value(short: u32) -> f64 {
    let exponent = if short & 0x40 == 0 { 0x4000 } else { 0x3FC0 };
    f64::from_bits(u64::from(short >> 7 << 15 | exponent | short & 0x3F) << 48)
}

/// The 8 bits of a `movi` of 64 bits, each of whose bytes is all ones or all zeros.
pub fn byte_mask(value: u64) -> Option<u32> {
    let bit = |mask: u32, byte: &u8| matches!(byte, 0 | 0xFF).then(|| mask << 1 | u32::from(byte & 1));
    value.to_be_bytes().iter().try_fold(0, bit)
}

/// Where a vector instruction keeps its 8 bits of immediate.
pub fn split(byte: u32) -> u32 {
    byte >> 5 << 16 | (byte & 31) << 5
}

/// Calls `put` with the fewest instructions that leave `value` in register 0.
#[inline]
pub fn load(value: u64, mut put: impl FnMut(u32)) {
    let (size, bits) = if value >> 32 == 0 { (0, 32) } else { (X, 64) };
    let single = |value: u64| {
        (wide(value).map(|field| op::wide::MOVZ | field))
            .or_else(|| wide(!value & ones(bits)).map(|field| op::wide::MOVN | field))
            .or_else(|| logic(value, bits).map(|field| op::logic_immediate::ORR | 31 << 5 | field))
    };
    if let Some(word) = single(value) {
        return put(word | size);
    }
    let part = |value: u64, index: u32| (value >> (16 * index)) as u16;
    let differences = |start: u64| (0..bits / 16).filter(move |&index| part(start, index) != part(value, index));
    // Start with one part over zeros or ones, or with a pattern that some part repeats in, and patch the rest.
    let starts = (0..bits / 16).flat_map(|index| {
        let place = 0xFFFF << (16 * index);
        let with_other_half = value & !place | value.rotate_left(32) & place;
        [value & place, (value | !place) & ones(bits), value & !place, value | place, with_other_half]
    });
    let starts = starts.chain([(value & 0xFFFF) * (ones(bits) / 0xFFFF)]);
    let best =
        starts.filter_map(|start| Some((start, single(start)?))).min_by_key(|start| differences(start.0).count());
    let (start, first) = best.expect("one part alone is an immediate");
    put(first | size);
    differences(start).for_each(|index| put(op::wide::MOVK | size | index << 21 | u32::from(part(value, index)) << 5));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_as_many_logical_immediates_as_the_manual_says() {
        for (bits, count) in [(32, 1302), (64, 5334)] {
            let words = (0..1 << 13).map(|field| field << 10);
            let is_canonical = |&word: &u32| logic_value(word, bits).and_then(|value| logic(value, bits)) == Some(word);
            assert_eq!(words.filter(is_canonical).count(), count);
        }
    }

    #[test]
    fn loading_gives_the_value() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let pool = [0, 0xFFFF, 0x00FF, random.u16(..), random.u16(..)];
            let value = (0..4).fold(0, |value, _| value << 16 | u64::from(pool[random.usize(..5)]));
            let (mut register, mut count) = (0u64, 0);
            load(value, |word| {
                let (bits, shift) = (if word & X == 0 { 32 } else { 64 }, 16 * (word >> 21 & 3));
                let part = u64::from(word >> 5 & 0xFFFF) << shift;
                register = match word & 0x7F80_0000 {
                    op::wide::MOVZ => part,
                    op::wide::MOVN => !part,
                    op::wide::MOVK => register & !(0xFFFF << shift) | part,
                    _ => logic_value(word, bits).unwrap(),
                } & ones(bits);
                count += 1;
            });
            assert!(register == value && count <= 4, "{value:#x}");
        }
    }
}
