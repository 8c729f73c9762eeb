//! The floats and vectors that one instruction makes.

use terrace_aarch64_asm::immediates::{byte_mask, float, split};
use terrace_aarch64_asm::op::{self, Q};
use terrace_ir::Type;

/// The instruction that leaves `bytes` in the lowest bytes of register 0.
pub fn single_instruction(ty: Type, bytes: &[u8]) -> Option<u32> {
    let repeats = |size: usize| bytes.iter().zip(bytes.iter().skip(size)).all(|(first, second)| first == second);
    let word = u64::from_le_bytes(std::array::from_fn(|index| bytes[index % bytes.len()]));
    let as_float =
        |is_double: bool| float(if is_double { f64::from_bits(word) } else { f32::from_bits(word as u32).into() });
    if matches!(ty, Type::F32 | Type::F64)
        && let Some(short) = as_float(ty == Type::F64)
    {
        return Some(op::float_immediate::FMOV | u32::from(ty == Type::F64) << 22 | short << 13);
    }
    // A byte at any place in a lane of 16 or 32 bits, over zeros or over ones.
    let shifted = |size: u32| {
        let lanes = [(op::shifted_byte::MOVI, word), (op::shifted_byte::MVNI, !word)];
        lanes.into_iter().filter(|_| repeats(size as usize)).find_map(|(base, word)| {
            let lane = word & (u64::MAX >> (64 - 8 * size));
            let place = lane.trailing_zeros() % 64 / 8;
            (lane >> (8 * place) <= 0xFF)
                .then(|| base | u32::from(size == 2) << 15 | place << 13 | split((lane >> (8 * place)) as u32))
        })
    };
    let word = repeats(8).then_some(word)?;
    let found = byte_mask(word).map(|mask| op::byte_mask::MOVI | split(mask));
    let found = found.or(repeats(1).then(|| op::each_byte_is::MOVI | split(word as u32 & 0xFF)));
    let found = found.or_else(|| shifted(4)).or_else(|| shifted(2));
    let floats =
        |is_double: bool| Some(op::each_float_is::FMOV | u32::from(is_double) << 29 | split(as_float(is_double)?));
    found.or_else(|| floats(false).filter(|_| repeats(4))).or_else(|| floats(true)).map(|word| word | Q)
}
