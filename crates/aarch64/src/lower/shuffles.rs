//! Shuffles, matched byte by byte, so that lanes which move together count as one wider lane.

use super::vectors::integers;
use super::*;
use crate::instructions::lane_bits;

/// Moves the upper half of its operands, which are the same, to the lower.
pub const UPPER_HALF: u32 = op::window::EXT | Q | 8 << 11;

/// For each byte of the result, its place among the 32 bytes of the operands; `None` if any will do.
type Bytes = [Option<u32>; 16];

pub fn lower(cx: &mut Legalizer, ty: Type, operands: &[Value]) -> Value {
    let (size, lanes) = (16 / ty.lanes(), cx.shuffle_mask(operands[2]));
    let is_defined = |&byte: &u32| !cx.module.is_undef_or_poison(operands[byte as usize / 16]);
    let same = if operands[0] == operands[1] { 15 } else { 31 };
    let bytes: Bytes = std::array::from_fn(|index| {
        lanes[index / size as usize].map(|lane| (lane * size + index as u32 % size) & same).filter(is_defined)
    });
    let Some((place, first)) = (0..).zip(bytes).find_map(|(place, byte)| Some((place, byte?))) else {
        return cx.module.undef(ty);
    };
    let b = &mut cx.b;
    // `pattern` gives the byte that an instruction takes for each place, from its own two operands.
    let fits = |order: [u32; 2], pattern: &dyn Fn(u32) -> u32| {
        (0..).zip(bytes).all(|(place, byte)| {
            byte.is_none_or(|byte| byte == 16 * order[pattern(place) as usize / 16] + pattern(place) % 16)
        })
    };
    let (own, source) = ([first / 16; 2], operands[first as usize / 16]);
    if fits(own, &|place| place) {
        return source;
    }
    if fits(own, &|place| (place + 8) % 16) {
        return build(b, UPPER_HALF, ty, &[source, source]);
    }
    let sizes = || [8, 4, 2, 1].into_iter().filter(|&each| each >= size);
    if let Some(size) = sizes().find(|&size| fits(own, &|place| first % 16 / size * size + place % size)) {
        return splat(b, ty, source, size, first % 16 / size);
    }
    for (word, group) in [(op::each_short::REV64, 8), (op::in_words::REV32, 4), (op::each_byte::REV16, 2)] {
        if let Some(size) = sizes().find(|&size| size < group && fits(own, &|place| place ^ (group - size))) {
            return build(b, word | Q | lane_size_bits(8 * size), ty, &[source]);
        }
    }
    for order in [own, [0, 1], [1, 0]] {
        let pair = order.map(|index| operands[index as usize]);
        let start = (first + 16 - place) % 16;
        if fits(order, &|place| place + start) {
            return build(b, op::window::EXT | Q | start << 11, ty, &pair);
        }
        for (size, second) in sizes().flat_map(|size| [(size, 0), (size, 1)]) {
            let count = 16 / size;
            let patterns: [(u32, &dyn Fn(u32) -> u32); 3] = [
                (op::permute::ZIP1, &|lane| lane % 2 * count + lane / 2 + second * count / 2),
                (op::permute::UZP1, &|lane| 2 * lane + second),
                (op::permute::TRN1, &|lane| lane % 2 * count + lane / 2 * 2 + second),
            ];
            if let Some((word, _)) =
                patterns.iter().find(|(_, lane)| fits(order, &|place| lane(place / size) * size + place % size))
            {
                return build(b, word | Q | second << 14 | lane_size_bits(8 * size), ty, &pair);
            }
        }
    }
    // All but one lane may stay where it is.
    for (base, size) in sizes().flat_map(|size| [(0, size), (1, size)]) {
        let moved =
            (0..).zip(bytes).find_map(|(place, byte)| Some((place, byte.filter(|&byte| byte != 16 * base + place)?)));
        let Some((to, from)) = moved.map(|(place, byte)| (place / size, byte / size * size)) else { continue };
        if fits([0, 1], &|place| if place / size == to { from + place % size } else { 16 * base + place }) {
            let word = op::between_lanes::INS | lane_bits(size, to) | (from % 16) << 11;
            return build_tied(b, word, ty, &[operands[base as usize], operands[from as usize / 16]]);
        }
    }
    // A table of two registers would need them to be neighbours, so a second lookup fills in what the first left out.
    let indices = |side: u32| {
        let index = |byte: Option<u32>| byte.filter(|byte| byte / 16 == side).map_or(-1, |byte| i64::from(byte % 16));
        cx.module.aggregate(integers(8), &bytes.map(|byte| cx.module.int(Type::I8, index(byte))))
    };
    let (other, looked_up) = (1 - first / 16, build(b, op::lookup::TBL | Q, ty, &[source, indices(first / 16)]));
    match bytes.iter().flatten().any(|byte| byte / 16 == other) {
        true => build_tied(b, op::lookup::TBX | Q, ty, &[looked_up, operands[other as usize], indices(other)]),
        false => looked_up,
    }
}

/// Takes a lane straight from the scalar that was inserted there, if there is one.
fn splat(b: &mut Builder, ty: Type, vector: Value, size: u32, lane: u32) -> Value {
    let inserted = b.function.defined_by(vector, Opcode::InsertElement).map(|insert| b.function.operand_array(insert));
    let word = op::splat::DUP | Q;
    match inserted.filter(|&[_, _, index]| size == 16 / ty.lanes() && b.module.as_u64(index) == Some(lane.into())) {
        Some([_, scalar, _]) => {
            build(b, word | lane_bits(size, 0) | u32::from(!ty.scalar().is_float()) << 11, ty, &[scalar])
        }
        None => build(b, word | lane_bits(size, lane), ty, &[vector]),
    }
}
