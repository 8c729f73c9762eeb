//! Shuffles, and the insertion and extraction of lanes.

use super::Lowering;
use super::vectors::{lane_index, with_lane_bits};
use crate::features::Features;
use crate::sse::{Form, Sse, binary, commutative, retype, unary};
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// A shuffle within one type. Lanes are numbered through both sources; `None` is any.
#[derive(Clone)]
struct Shuffle {
    ty: Type,
    sources: [Value; 2],
    bits: u32,
    lanes: Vec<Option<u32>>,
}

impl Shuffle {
    fn count(&self) -> u32 {
        self.lanes.len() as u32
    }

    fn fits(&self, pattern: impl Fn(u32) -> u32) -> bool {
        self.lanes.iter().zip(0..).all(|(lane, index)| lane.is_none_or(|lane| lane == pattern(index)))
    }

    /// The sources, in the order in which `pattern` numbers their lanes, if some order makes it fit.
    fn operands_for(&self, pattern: impl Fn(u32) -> u32) -> Option<[Value; 2]> {
        let count = self.count();
        let orders = [[0, 1], [1, 0], [0, 0]].into_iter();
        let mut fitting = orders.filter(|order| {
            self.fits(|index| order[(pattern(index) / count) as usize] * count + pattern(index) % count)
        });
        let order = if self.is_unary() { fitting.next_back() } else { fitting.next() }?;
        Some(order.map(|source| self.sources[source as usize]))
    }

    fn is_unary(&self) -> bool {
        self.lanes.iter().flatten().all(|&lane| lane < self.count())
    }

    /// The same shuffle on lanes twice as wide, if lanes move in pairs.
    fn widened(&self) -> Option<Shuffle> {
        let pair = |pair: &[Option<u32>]| match *pair {
            [Some(low), high] => (low % 2 == 0 && high.is_none_or(|high| high == low + 1)).then_some(Some(low / 2)),
            [None, Some(high)] => (high % 2 == 1).then_some(Some(high / 2)),
            _ => Some(None),
        };
        let lanes = self.lanes.chunks(2).map(pair).collect::<Option<_>>().filter(|_| self.bits < 64)?;
        Some(Shuffle { bits: 2 * self.bits, lanes, ..*self })
    }

    /// The same shuffle on lanes of `bits` bits, which are no wider.
    fn narrowed(&self, bits: u32) -> Shuffle {
        let ratio = self.bits / bits;
        let lanes =
            self.lanes.iter().flat_map(|&lane| (0..ratio).map(move |part| lane.map(|lane| lane * ratio + part)));
        Shuffle { bits, lanes: lanes.collect(), ..*self }
    }

    /// The part of this shuffle that reads one source, as a shuffle of that alone.
    fn side(&self, source: u32) -> Shuffle {
        let lanes = self
            .lanes
            .iter()
            .map(|lane| lane.filter(|lane| lane / self.count() == source).map(|lane| lane % self.count()));
        Shuffle { sources: [self.sources[source as usize]; 2], lanes: lanes.collect(), ..*self }
    }

    /// A constant with a number for each lane.
    fn control(&self, module: &Module, number: impl Fn(Option<u32>) -> i64) -> Value {
        let ty = with_lane_bits(module, self.ty, self.bits);
        module.aggregate(ty, &self.lanes.iter().map(|&lane| module.int(ty.scalar(), number(lane))).collect::<Vec<_>>())
    }
}

/// Two bits for each of four lanes.
fn selectors(lanes: &[Option<u32>]) -> u32 {
    lanes.iter().zip(0..).map(|(lane, index)| (lane.unwrap_or(index) % 4) << (2 * index)).sum()
}

impl Lowering {
    pub(super) fn lower_shuffle(&self, cx: &mut Legalizer, ty: Type, args: &[Value]) -> Option<Value> {
        let (module, source) = (cx.module, cx.b.type_of(args[0]));
        let (mut sources, mut lanes, count) = ([args[0], args[1]], cx.shuffle_mask(args[2]), source.lanes());
        for lane in &mut lanes {
            *lane = lane.filter(|lane| !module.is_poison(sources[(lane / count) as usize]));
            *lane = lane.map(|lane| if sources[0] == sources[1] { lane % count } else { lane });
        }
        if lanes.iter().flatten().next().is_some_and(|&first| first >= count) {
            sources.reverse();
            lanes.iter_mut().flatten().for_each(|lane| *lane ^= count);
        }
        let shuffle = Shuffle { ty, sources, bits: module.scalar_bits(ty), lanes };
        let b = &mut cx.b;
        if shuffle.fits(|index| index) && shuffle.lanes.iter().flatten().all(|&lane| lane < count) {
            return Some(retype(b, sources[0], ty));
        }
        let is_widest = module.size_in_bits(source).max(module.size_in_bits(ty)) > 256;
        let halves = match (is_widest, self.has(Features::AVX2) && !ty.scalar().is_float()) {
            (true, _) => [M::VEXTRACTI64X4, M::VINSERTI64X4],
            (false, true) => [M::VEXTRACTI128, M::VINSERTI128],
            (false, false) => [M::VEXTRACTF128, M::VINSERTF128],
        };
        if 2 * ty.lanes() == count && shuffle.fits(|index| index + ty.lanes()) {
            return Some(unary(halves[0]).build_with(b, ty, &sources[..1], 1));
        }
        if ty.lanes() == 2 * count {
            let is_doubled = shuffle.fits(|index| index % count);
            let [low, high] = if is_doubled {
                [sources[0]; 2]
            } else if shuffle.fits(|index| index) {
                sources
            } else {
                [sources[1], sources[0]]
            };
            if is_doubled || shuffle.fits(|index| index) || shuffle.fits(|index| index ^ count) {
                let low = retype(b, low, ty);
                return Some(unary(halves[1]).build_with(b, ty, &[low, high], 1));
            }
        }
        if source != ty || is_widest {
            return None;
        }
        let shuffle = std::iter::successors(Some(shuffle), Shuffle::widened).last()?;
        if self.has(Features::AVX2) && shuffle.fits(|_| 0) {
            let mnemonic =
                [M::VPBROADCASTB, M::VPBROADCASTW, M::VPBROADCASTD, M::VPBROADCASTQ][lane_index(shuffle.bits)];
            let low = retype(b, sources[0], Type::vector(Type::I64, 2));
            return Some(Sse(mnemonic, Form::PARTIAL).build(b, ty, &[low]));
        }
        if module.size_in_bits(ty) == 128 { self.shuffle_128(b, &shuffle) } else { self.shuffle_256(b, &shuffle) }
    }

    fn shuffle_256(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        if !self.has(Features::AVX2) {
            return None;
        }
        let half = shuffle.count() / 2;
        let stays_in_half =
            shuffle.lanes.iter().zip(0..).all(|(lane, index)| lane.is_none_or(|lane| lane / half % 2 == index / half));
        self.interleave(b, shuffle).or_else(|| match bits {
            _ if !stays_in_half && bits < 32 => None,
            _ if !shuffle.is_unary() => self.blend_sides(b, shuffle, Self::shuffle_256),
            _ if shuffle.fits(|index| index) => Some(sources[0]),
            64 => Some(unary(M::VPERMQ).build_with(b, ty, &sources[..1], selectors(&shuffle.lanes))),
            32 => Some(unary(M::VPERMD).build(
                b,
                ty,
                &[shuffle.control(b.module, |lane| lane.unwrap_or(0).into()), sources[0]],
            )),
            _ => Some(shuffle_bytes(b, shuffle)),
        })
    }

    fn shuffle_128(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        let (count, lanes) = (shuffle.count(), &shuffle.lanes);
        if shuffle.fits(|index| index) {
            return Some(sources[0]);
        }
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
        if shuffle.is_unary() && self.has(Features::SSSE3) {
            return Some(shuffle_bytes(b, shuffle));
        }
        if let Some(operands) = shuffle.operands_for(|index| 2 * index) {
            return Some(pack_even_lanes(b, shuffle, operands));
        }
        if !shuffle.is_unary() {
            return self.blend_sides(b, shuffle, Self::shuffle_128);
        }
        let first = lanes.iter().flatten().next().copied().unwrap_or(0);
        if shuffle.fits(|_| first) {
            // Doubling the lanes leaves a splat of wider ones.
            let doubled = Shuffle {
                lanes: (0..count).map(|index| Some(first / (count / 2) * (count / 2) + index / 2)).collect(),
                ..*shuffle
            };
            let sources = [self.interleave(b, &doubled)?; 2];
            return self.shuffle_128(
                b,
                &Shuffle { ty, sources, bits: 2 * bits, lanes: vec![Some(first % (count / 2)); count as usize / 2] },
            );
        }
        (bits == 16).then(|| shuffle_words(b, shuffle))?
    }

    /// The `punpck` family, which works within each 128 bits.
    fn interleave(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let (count, group) = (shuffle.count(), 128 / shuffle.bits);
        let low = [M::PUNPCKLBW, M::PUNPCKLWD, M::PUNPCKLDQ, M::PUNPCKLQDQ];
        let high = [M::PUNPCKHBW, M::PUNPCKHWD, M::PUNPCKHDQ, M::PUNPCKHQDQ];
        [(0, low), (group / 2, high)].into_iter().find_map(|(start, mnemonics)| {
            let operands =
                shuffle.operands_for(|index| index / group * group + start + index % group / 2 + index % 2 * count)?;
            Some(binary(mnemonics[lane_index(shuffle.bits)]).build(b, shuffle.ty, &operands))
        })
    }

    /// Shuffles each source alone with `single`, and takes each lane from the right one.
    fn blend_sides(
        &self,
        b: &mut Builder,
        shuffle: &Shuffle,
        single: fn(&Self, &mut Builder, &Shuffle) -> Option<Value>,
    ) -> Option<Value> {
        let (ty, count) = (shuffle.ty, shuffle.count());
        let mut sides = Operands::new();
        for source in [0, 1].into_iter().filter(|&source| !b.module.is_zero(shuffle.sources[source as usize])) {
            let moved = single(self, b, &shuffle.side(source))?;
            let mask = shuffle.control(b.module, |lane| -i64::from(lane.is_some_and(|lane| lane / count == source)));
            sides.push(commutative(M::PAND).build(b, ty, &[moved, mask]));
        }
        sides
            .into_iter()
            .reduce(|first, second| commutative(M::POR).build(b, ty, &[first, second]))
            .or(Some(b.module.zero(ty)))
    }

    pub(super) fn extract_lane(&self, cx: &mut Legalizer, vector: Value, index: Value) -> Option<Value> {
        let (module, ty, b) = (cx.module, cx.b.type_of(vector), &mut cx.b);
        let (element, bits) = (ty.scalar(), module.scalar_bits(ty));
        let lane = module.as_u64(index).filter(|&lane| lane < u64::from(128 / bits))? as u32;
        let low = retype(b, vector, Type::vector(element, 128 / bits));
        if bits >= 32 && (lane == 0 || element.is_float() || !self.has(Features::SSE41)) {
            let moved = b.shuffle(
                low,
                module.poison(b.type_of(low)),
                (0..128 / bits).map(|index| (index == 0).then_some(lane)),
            );
            let moved = if lane == 0 { low } else { moved };
            return Some(if element.is_float() {
                retype(b, moved, element)
            } else {
                unary(scalar_move(bits)).build(b, element, &[moved])
            });
        }
        if bits >= 32 {
            return Some(unary(if bits == 32 { M::PEXTRD } else { M::PEXTRQ }).build_with(b, element, &[low], lane));
        }
        let extract =
            |b: &mut Builder, mnemonic, lane| Sse(mnemonic, Form::NO_FOLD).build_with(b, Type::I32, &[low], lane);
        let wide = match bits {
            16 => extract(b, M::PEXTRW, lane),
            _ if self.has(Features::SSE41) => extract(b, M::PEXTRB, lane),
            _ => {
                let pair = extract(b, M::PEXTRW, lane / 2);
                b.binary_int(Opcode::LShr, pair, (lane % 2 * 8).into())
            }
        };
        let narrow = b.cast(Opcode::Trunc, wide, Type::int(bits));
        Some(b.bitcast(narrow, element))
    }

    pub(super) fn insert_lane(&self, cx: &mut Legalizer, vector: Value, value: Value, index: Value) -> Option<Value> {
        let (module, ty, b) = (cx.module, cx.b.type_of(vector), &mut cx.b);
        let (element, bits, count) = (ty.scalar(), module.scalar_bits(ty), ty.lanes());
        let lane = module.as_u64(index).filter(|&lane| lane < count.into())? as u32;
        let alone = |b: &mut Builder| match element.is_float() {
            true => retype(b, value, ty),
            false => {
                let wide = if bits < 32 { b.cast(Opcode::ZExt, value, Type::I32) } else { value };
                let low = unary(scalar_move(bits)).build(b, Type::vector(element, 128 / bits), &[wide]);
                retype(b, low, ty)
            }
        };
        if lane == 0 && module.is_undef_or_poison(vector) {
            return Some(alone(b));
        }
        if module.size_in_bits(ty) > 128 {
            return None;
        }
        if bits >= 32 && (element.is_float() || !self.has(Features::SSE41)) {
            let other = alone(b);
            return Some(b.shuffle(
                vector,
                other,
                (0..count).map(|index| Some(if index == lane { count } else { index })),
            ));
        }
        if bits >= 32 {
            return Some(binary(if bits == 32 { M::PINSRD } else { M::PINSRQ }).build_with(
                b,
                ty,
                &[vector, value],
                lane,
            ));
        }
        let narrow = b.bitcast(value, Type::int(bits));
        let mut wide = b.cast(Opcode::ZExt, narrow, Type::I32);
        let insert = |b: &mut Builder, mnemonic, wide, lane| {
            Sse(mnemonic, Form::DESTRUCTIVE | Form::NO_FOLD).build_with(b, ty, &[vector, wide], lane)
        };
        if bits == 16 || self.has(Features::SSE41) {
            return Some(insert(b, if bits == 16 { M::PINSRW } else { M::PINSRB }, wide, lane));
        }
        let pair = Sse(M::PEXTRW, Form::NO_FOLD).build_with(b, Type::I32, &[vector], lane / 2);
        let neighbour = b.binary_int(Opcode::And, pair, if lane.is_multiple_of(2) { 0xFF00 } else { 0xFF });
        wide = b.binary_int(Opcode::Shl, wide, (lane % 2 * 8).into());
        wide = b.or(wide, neighbour);
        Some(insert(b, M::PINSRW, wide, lane / 2))
    }
}

fn scalar_move(bits: u32) -> M {
    if bits == 64 { M::MOVQ } else { M::MOVD }
}

/// `pshufb` on the first source, whose lanes must stay within their 128 bits.
fn shuffle_bytes(b: &mut Builder, shuffle: &Shuffle) -> Value {
    let control = shuffle.narrowed(8).control(b.module, |lane| lane.map_or(-1, |lane| (lane % 16).into()));
    binary(M::PSHUFB).build(b, shuffle.ty, &[shuffle.sources[0], control])
}

/// Any shuffle of two vectors of four lanes. `shufps` takes its low half from one source and its high half from another,
/// so a half that needs both is gathered first.
fn shuffle_singles(b: &mut Builder, shuffle: &Shuffle) -> Value {
    let Shuffle { ty, sources, .. } = *shuffle;
    if let Some(operands) = shuffle.operands_for(|index| if index == 0 { 4 } else { index }) {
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

/// The even lanes of two vectors. Each pair is first made to fit a lane, since packing saturates.
fn pack_even_lanes(b: &mut Builder, shuffle: &Shuffle, operands: [Value; 2]) -> Value {
    let pairs = with_lane_bits(b.module, shuffle.ty, 2 * shuffle.bits);
    let mut fit = |value| {
        let value = retype(b, value, pairs);
        if shuffle.bits == 8 {
            return b.binary_int(Opcode::And, value, 0xFF);
        }
        let raised = b.binary_int(Opcode::Shl, value, 16);
        b.binary_int(Opcode::AShr, raised, 16)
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
