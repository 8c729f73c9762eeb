//! Shuffles within 128 bits, which wider instructions repeat.

use super::*;

impl Lowering {
    /// `whole` does `shuffle` in each 128 bits.
    pub(super) fn shuffle_groups(&self, b: &mut Builder, shuffle: &Shuffle, whole: &Shuffle) -> Option<Value> {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        let (count, lanes) = (shuffle.count(), &shuffle.lanes);
        if bits >= 32 && shuffle.is_unary() {
            return Some(unary(M::PSHUFD).build_with(b, ty, &sources[..1], selectors(&shuffle.narrowed(32).lanes)));
        }
        if let Some(result) = self.interleave(b, shuffle) {
            return Some(result);
        }
        if bits >= 32 {
            return Some(shuffle_singles(b, &shuffle.narrowed(32)));
        }
        // A window that slides over two vectors; if one is zero or of no account, that is a shift.
        for (offset, [low, high]) in
            (1..count).filter_map(|offset| Some((offset, shuffle.operands_for(|index| index + offset)?)))
        {
            let bytes = offset * bits / 8;
            if b.module.is_zero(high)
                || shuffle.is_unary() && lanes[(count - offset) as usize..].iter().all(Option::is_none)
            {
                return Some(binary(M::PSRLDQ).build_with(b, ty, &[low], bytes));
            }
            if b.module.is_zero(low) {
                return Some(binary(M::PSLLDQ).build_with(b, ty, &[high], 16 - bytes));
            }
            if self.has(Features::SSSE3) {
                return Some(binary(M::PALIGNR).build_with(b, ty, &[high, low], bytes));
            }
        }
        let first = lanes.iter().flatten().next().copied().unwrap_or(0);
        if shuffle.is_unary() && self.has(Features::SSSE3) && !(bits == 16 && shuffle.fits(|_| first)) {
            return Some(shuffle_bytes(b, shuffle));
        }
        if let Some((operands, odd)) =
            [0, 1].into_iter().find_map(|odd| Some((shuffle.operands_for(|index| 2 * index + odd)?, odd)))
        {
            return Some(pack_alternate_lanes(b, shuffle, operands, odd == 1));
        }
        // Every fourth byte is every other one of every other one.
        if bits == 8
            && !self.has(Features::SSSE3)
            && !shuffle.fits(|_| first)
            && first < 4
            && shuffle.fits(|index| first + 4 * index)
        {
            let operands = if shuffle.is_unary() { [sources[0]; 2] } else { sources };
            let sources = [pack_alternate_lanes(b, shuffle, operands, first % 2 == 1); 2];
            return self.shuffle(
                b,
                Shuffle { sources, ..shuffle.with_lanes(|index| lanes[index as usize].map(|lane| lane / 2)) },
            );
        }
        if !shuffle.is_unary() {
            return self.blend_sides(b, whole);
        }
        if shuffle.fits(|_| first) {
            // Doubling the lanes leaves a splat of wider ones.
            let doubled = Shuffle {
                lanes: (0..count).map(|index| Some(first / (count / 2) * (count / 2) + index / 2)).collect(),
                ..*shuffle
            };
            let sources = [self.interleave(b, &doubled)?; 2];
            let splat =
                Shuffle { ty, sources, bits: 2 * bits, lanes: vec![Some(first % (count / 2)); count as usize / 2] };
            return self.shuffle_groups(b, &splat, &splat);
        }
        if bits == 16
            && let Some(result) = shuffle_words(b, shuffle)
        {
            return Some(result);
        }
        self.shuffle_without_table(b, shuffle)
    }

    /// The `punpck` family.
    fn interleave(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let count = shuffle.count();
        let low = [M::PUNPCKLBW, M::PUNPCKLWD, M::PUNPCKLDQ, M::PUNPCKLQDQ];
        let high = [M::PUNPCKHBW, M::PUNPCKHWD, M::PUNPCKHDQ, M::PUNPCKHQDQ];
        [(0, low), (count / 2, high)].into_iter().find_map(|(start, mnemonics)| {
            let operands = shuffle.operands_for(|index| start + index / 2 + index % 2 * count)?;
            Some(binary(mnemonics[lane_index(shuffle.bits)]).build(b, shuffle.ty, &operands))
        })
    }

    /// Any shuffle of one vector's bytes or 16-bit lanes, for processors without `pshufb`.
    fn shuffle_without_table(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        let distance = |index: u32| Some(shuffle.lanes[index as usize]? as i32 - index as i32);
        let mut distances: Vec<i32> = (0..shuffle.count()).filter_map(distance).collect();
        distances.sort_unstable();
        distances.dedup();
        if distances.len() <= MAX_DISTANCES {
            return join(b, ty, distances.iter().copied(), |b, own| {
                let moved = binary(if own > 0 { M::PSRLDQ } else { M::PSLLDQ }).build_with(
                    b,
                    ty,
                    &sources[..1],
                    own.unsigned_abs() * bits / 8,
                );
                let part = shuffle.with_lanes(|index| (distance(index) == Some(own)).then_some(index));
                Some(if distances.len() == 1 {
                    moved
                } else {
                    keep_filled(b, if own == 0 { sources[0] } else { moved }, &part)
                })
            });
        }
        if bits == 16 {
            return join(b, ty, 0..2, |b, half| {
                let part = shuffle.with_lanes(|index| shuffle.lanes[index as usize].filter(|lane| lane / 4 == half));
                let moved = shuffle_words(b, &part)?;
                Some(keep_filled(b, moved, &part))
            });
        }
        // Bytes move as 16-bit lanes, and are packed again.
        let zero = b.module.zero(ty);
        let sources = [M::PUNPCKLBW, M::PUNPCKHBW].map(|half| binary(half).build(b, ty, &[sources[0], zero]));
        let [low, high] = [0, 8].map(|start| match &shuffle.lanes[start..start + 8] {
            lanes if lanes.iter().all(Option::is_none) => Some(zero),
            lanes => self.shuffle(b, Shuffle { ty, sources, bits: 16, lanes: lanes.to_vec() }),
        });
        Some(binary(M::PACKUSWB).build(b, ty, &[low?, high?]))
    }
}

/// Up to this many distances, lanes move by one shift of the whole register for each.
const MAX_DISTANCES: usize = 4;

/// Clears the lanes of `value` that `part` does not fill.
fn keep_filled(b: &mut Builder, value: Value, part: &Shuffle) -> Value {
    commutative(M::PAND).build(b, part.ty, &[value, part.control(b.module, |lane| -i64::from(lane.is_some()))])
}

fn join<T>(
    b: &mut Builder,
    ty: Type,
    parts: impl Iterator<Item = T>,
    mut make: impl FnMut(&mut Builder, T) -> Option<Value>,
) -> Option<Value> {
    let parts = parts.map(|part| make(b, part)).collect::<Option<Operands>>()?;
    parts.into_iter().reduce(|first, second| commutative(M::POR).build(b, ty, &[first, second]))
}

/// `pshufb` on the first source, whose lanes must stay within their 128 bits.
pub(super) fn shuffle_bytes(b: &mut Builder, shuffle: &Shuffle) -> Value {
    let control = shuffle.narrowed(8).control(b.module, |lane| lane.map_or(-1, |lane| (lane % 16).into()));
    binary(M::PSHUFB).build(b, shuffle.ty, &[shuffle.sources[0], control])
}

/// Any shuffle of two vectors of four lanes. `shufps` takes its low half from one source and its high half from another,
/// so a half that needs both is gathered first.
pub(super) fn shuffle_singles(b: &mut Builder, shuffle: &Shuffle) -> Value {
    let Shuffle { ty, sources, .. } = *shuffle;
    if let Some(operands) =
        shuffle.operands_for(|index| if index == 0 { 4 } else { index }).filter(|_| b.module.size_in_bits(ty) == 128)
    {
        return Sse(M::MOVSS, Form::DESTRUCTIVE | Form::NO_FOLD).build(b, ty, &operands);
    }
    let mut lanes = shuffle.lanes.clone();
    let halves = [0, 2].map(|start| match lanes[start..start + 2] {
        [Some(first), Some(second)] if first / 4 != second / 4 => {
            let both = [first, second].map(|lane| sources[lane as usize / 4]);
            lanes[start..start + 2].copy_from_slice(&[Some(0), Some(2)]);
            binary(M::SHUFPS).build_with(b, ty, &both, selectors(&[Some(first), None, Some(second), None]))
        }
        ref half => sources[half.iter().flatten().next().map_or(0, |&lane| lane as usize / 4)],
    });
    binary(M::SHUFPS).build_with(b, ty, &halves, selectors(&lanes))
}

/// The even or the odd lanes of two vectors. Each pair is first made to fit a lane, since packing saturates.
fn pack_alternate_lanes(b: &mut Builder, shuffle: &Shuffle, operands: [Value; 2], is_odd: bool) -> Value {
    let pairs = with_lane_bits(b.module, shuffle.ty, 2 * shuffle.bits);
    let mut fit = |value| {
        let value = retype(b, value, pairs);
        match (shuffle.bits, is_odd) {
            (8, false) => b.binary_int(Opcode::And, value, 0xFF),
            (8, true) => b.binary_int(Opcode::LShr, value, 8),
            _ => {
                let raised = if is_odd { value } else { b.binary_int(Opcode::Shl, value, 16) };
                b.binary_int(Opcode::AShr, raised, 16)
            }
        }
    };
    let first = fit(operands[0]);
    let second = if operands[1] == operands[0] { first } else { fit(operands[1]) };
    binary(if shuffle.bits == 8 { M::PACKUSWB } else { M::PACKSSDW }).build(b, shuffle.ty, &[first, second])
}

/// A shuffle of 16-bit lanes, if each half of the result draws on no more than two of the source's 32-bit lanes.
fn shuffle_words(b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
    let (mut pairs, mut words) = (Vec::new(), Vec::new());
    for half in shuffle.lanes.chunks(4) {
        let mut needed: Vec<u32> = half.iter().flatten().map(|lane| lane / 2).collect();
        needed.sort_unstable();
        needed.dedup();
        if needed.len() > 2 {
            return None;
        }
        pairs.extend([0, 1].map(|index| needed.get(index).copied()));
        words.extend(half.iter().map(|lane| lane.map(|lane| 2 * u32::from(lane / 2 != needed[0]) + lane % 2)));
    }
    let steps = [(M::PSHUFD, &pairs[..]), (M::PSHUFLW, &words[..4]), (M::PSHUFHW, &words[4..])]
        .map(|(step, lanes)| (step, selectors(lanes)));
    let needed = steps.into_iter().filter(|step| step.1 != 0b11_10_01_00);
    Some(
        needed
            .fold(shuffle.sources[0], |vector, (step, order)| unary(step).build_with(b, shuffle.ty, &[vector], order)),
    )
}
