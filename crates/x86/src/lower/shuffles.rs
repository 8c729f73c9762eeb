//! Shuffles. Most instructions work within each 128 bits, so wide vectors first try to repeat a short shuffle.

mod groups;

use super::Lowering;
use super::vectors::{lane_index, numbers, with_lane_bits};
use crate::features::Features;
use crate::sse::{Form, Sse, binary, commutative, made_by, retype, unary, untyped};
use groups::{shuffle_bytes, shuffle_singles};
use terrace_codegen::Low;
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// A shuffle within one type. Lanes are numbered through both sources; `None` is any.
#[derive(Clone)]
pub(super) struct Shuffle {
    pub ty: Type,
    pub sources: [Value; 2],
    bits: u32,
    pub lanes: Vec<Option<u32>>,
}

impl Shuffle {
    fn count(&self) -> u32 {
        self.lanes.len() as u32
    }

    pub fn fits(&self, pattern: impl Fn(u32) -> u32) -> bool {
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
        let lanes = self.lanes.chunks(2).map(pair).collect::<Option<_>>().filter(|_| self.count() > 1)?;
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

    /// A constant with a number for each lane, repeated to fill the type.
    fn control(&self, module: &Module, number: impl Fn(Option<u32>) -> i64) -> Value {
        numbers(module, with_lane_bits(module, self.ty, self.bits), |lane| {
            number(self.lanes[(lane % self.count()) as usize])
        })
    }

    /// This shuffle on the widest lanes, up to `most` bits, that it moves whole.
    fn coarsest(self, most: u32) -> Shuffle {
        match self.widened().filter(|wider| wider.bits <= most) {
            Some(wider) => wider.coarsest(most),
            None => self,
        }
    }

    fn with_lanes(&self, lane: impl FnMut(u32) -> Option<u32>) -> Shuffle {
        Shuffle { lanes: (0..self.count()).map(lane).collect(), ..*self }
    }

    /// Whether no lane leaves its 128 bits.
    fn stays_in_groups(&self) -> bool {
        let group = 128 / self.bits;
        self.lanes
            .iter()
            .zip(0..)
            .all(|(lane, index)| lane.is_none_or(|lane| lane % self.count() / group == index / group))
    }

    /// The shuffle of 128 bits that this one does in each such group. It keeps the whole type.
    fn repeated(&self) -> Option<Shuffle> {
        let (group, count) = (128 / self.bits, self.count());
        let mut lanes = vec![None; group as usize];
        for (lane, index) in self.lanes.iter().zip(0..).filter_map(|(&lane, index)| Some((lane?, index))) {
            let own = lane / count * group + lane % group;
            if *lanes[(index % group) as usize].get_or_insert(own) != own {
                return None;
            }
        }
        self.stays_in_groups().then_some(Shuffle { lanes, ..*self })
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
        if ty.lanes() < count
            && let Some(half) = known_half(b, &shuffle)
        {
            return Some(half);
        }
        if shuffle.fits(|index| index) && shuffle.lanes.iter().flatten().all(|&lane| lane < count) {
            return Some(retype(b, sources[0], ty));
        }
        if let Some(result) = self.shuffle_masks(b, &shuffle).or_else(|| load_part(b, &shuffle)) {
            return Some(result);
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
        if source == ty { self.shuffle(b, shuffle) } else { None }
    }

    fn shuffle(&self, b: &mut Builder, shuffle: Shuffle) -> Option<Value> {
        let shuffle = shuffle.coarsest(64);
        let Shuffle { ty, sources, bits, .. } = shuffle;
        let (count, lane_type) = (shuffle.count(), with_lane_bits(b.module, ty, bits));
        let (size, is_whole) = (count * bits, self.is_whole(b.module, lane_type));
        if shuffle.fits(|index| index) {
            return Some(sources[0]);
        }
        if !is_whole && (bits < 32 || size == 512) {
            return None;
        }
        if self.has(Features::AVX2) && shuffle.fits(|_| 0) {
            return Some(broadcast(b, sources[0], bits, ty));
        }
        if !shuffle.is_unary()
            && shuffle.lanes.iter().zip(0..).all(|(lane, index)| lane.is_none_or(|lane| lane % count == index))
            && (self.has(Features::SSE41) || bits < 32 || sources.iter().any(|&source| b.module.is_zero(source)))
        {
            return Some(self.blend_in_place(b, &shuffle));
        }
        match shuffle.repeated() {
            Some(repeated) if is_whole && (size < 512 || self.has(Features::AVX512BW) || bits >= 32) => {
                self.shuffle_groups(b, &repeated, &shuffle)
            }
            Some(repeated) if shuffle.is_unary() => {
                Some(unary(M::VPERMILPS).build_with(b, ty, &sources[..1], selectors(&repeated.narrowed(32).lanes)))
            }
            Some(repeated) => Some(shuffle_singles(b, &repeated.narrowed(32))),
            None => self.shuffle_across(b, &shuffle),
        }
    }

    /// Each lane stays where it is, and comes from either source.
    fn blend_in_place(&self, b: &mut Builder, shuffle: &Shuffle) -> Value {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        let second_lanes = |shuffle: &Shuffle| -> u32 {
            shuffle
                .lanes
                .iter()
                .zip(0..)
                .map(|(lane, index)| u32::from(lane.is_some_and(|lane| lane >= shuffle.count())) << index)
                .sum()
        };
        if self.has(Features::SSE41) && shuffle.count() * bits <= 256 {
            if bits >= 32 {
                let mnemonic =
                    if self.has(Features::AVX2) && !ty.scalar().is_float() { M::VPBLENDD } else { M::BLENDPS };
                return binary(mnemonic).build_with(b, ty, &sources, second_lanes(&shuffle.narrowed(32)));
            }
            if let Some(repeated) = shuffle.repeated().filter(|_| bits == 16) {
                return binary(M::PBLENDW).build_with(b, ty, &sources, second_lanes(&repeated));
            }
        }
        let mask = shuffle.control(b.module, |lane| -i64::from(lane.is_some_and(|lane| lane < shuffle.count())));
        let [first, second] = sources.map(|source| retype(b, source, b.type_of(mask)));
        let blended = Low::Blend.build(b, b.type_of(mask), 0, &[mask, first, second]);
        retype(b, blended, ty)
    }

    /// Whether one instruction does any shuffle of two vectors of `ty`.
    pub(super) fn has_permutes(&self, module: &Module, ty: Type) -> bool {
        self.has_evex(module, ty) && (module.scalar_bits(ty) > 8 || self.has(Features::AVX512VBMI))
    }

    /// A shuffle of a wide vector that is not the same in each 128 bits.
    fn shuffle_across(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let Shuffle { ty, sources, bits, .. } = *shuffle;
        let (module, count, is_unary) = (b.module, shuffle.count(), shuffle.is_unary());
        let (is_widest, half) = (count * bits == 512, count / 2);
        let indices = || shuffle.control(module, |lane| lane.unwrap_or(0).into());
        if let Shuffle { bits: 128, lanes, .. } = shuffle.clone().coarsest(128)
            && !is_widest
            && !(is_unary && self.has(Features::AVX2))
        {
            return Some(join_halves(b, ty, sources, [lanes[0].unwrap_or(0), lanes[1].unwrap_or(1)]));
        }
        let has_permutes = self.has_permutes(module, with_lane_bits(module, ty, bits));
        let permute = unary([M::VPERMB, M::VPERMW, M::VPERMD, M::VPERMQ][lane_index(bits)]);
        Some(match bits {
            _ if !self.has(Features::AVX2) => return None,
            64 if is_unary && !is_widest => permute.build_with(b, ty, &sources[..1], selectors(&shuffle.lanes)),
            ..32 if is_unary && shuffle.stays_in_groups() => shuffle_bytes(b, shuffle),
            _ if is_unary && (has_permutes || bits == 32) => permute.build(b, ty, &[indices(), sources[0]]),
            _ if has_permutes => Sse(
                [M::VPERMT2B, M::VPERMT2W, M::VPERMT2D, M::VPERMT2Q][lane_index(bits)],
                Form::TIED,
            )
            .build(b, ty, &[sources[0], indices(), sources[1]]),
            _ if shuffle.stays_in_groups() => self.blend_sides(b, shuffle)?,
            _ if is_widest => return None,
            // As in taking every other lane: within the halves first, then the middle quarters change places.
            _ if let inner = shuffle.with_lanes(|index| {
                shuffle.lanes[([0, 2, 1, 3][(2 * index / half) as usize] * half / 2 + index % (half / 2)) as usize]
            }) && inner.repeated().is_some() =>
            {
                let inner = self.shuffle(b, inner)?;
                unary(M::VPERMQ).build_with(b, ty, &[inner], 0b11_01_10_00)
            }
            // As in interleaving: each half of the result is made where its lanes are, and then moved.
            _ if let [Some(low), Some(high)] = [0, half].map(|start| source_half(shuffle, start)) => {
                let mut made = |start: u32, place: u32| {
                    self.shuffle(
                        b,
                        shuffle.with_lanes(|index| {
                            shuffle.lanes[(start + index % half) as usize].filter(|_| index / half == place)
                        }),
                    )
                };
                let parts = [made(0, low)?, made(half, high)?];
                join_halves(b, ty, parts, [low, 2 + high])
            }
            _ if bits >= 32
                && !is_unary
                && let Some(merged) = merged_in_place(shuffle) =>
            {
                let sources = [self.blend_in_place(b, &merged); 2];
                self.shuffle(
                    b,
                    Shuffle {
                        sources,
                        ..shuffle.with_lanes(|index| shuffle.lanes[index as usize].map(|lane| lane % count))
                    },
                )?
            }
            _ if is_unary => {
                let swapped = unary(M::VPERMQ).build_with(b, ty, &sources[..1], 0b01_00_11_10);
                let near = shuffle.with_lanes(|index| {
                    shuffle.lanes[index as usize]
                        .map(|lane| if lane / half == index / half { lane } else { count + (lane ^ half) })
                });
                self.blend_sides(b, &Shuffle { sources: [sources[0], swapped], ..near })?
            }
            _ => self.blend_sides(b, shuffle)?,
        })
    }

    /// Shuffles each source alone, and takes each lane from the right one.
    fn blend_sides(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let (ty, count) = (shuffle.ty, shuffle.count());
        let sides = [0, 1].map(|source| shuffle.side(source));
        // `pshufb` clears the lanes that it does not fill.
        if shuffle.bits < 32 && self.has(Features::SSSE3) && shuffle.stays_in_groups() {
            let moved: Operands = sides
                .iter()
                .filter(|side| !b.module.is_zero(side.sources[0]))
                .map(|side| shuffle_bytes(b, side))
                .collect();
            return Some(
                moved
                    .into_iter()
                    .reduce(|first, second| commutative(M::POR).build(b, ty, &[first, second]))
                    .unwrap_or(shuffle.sources[0]),
            );
        }
        let [first, second] = sides
            .map(|side| if b.module.is_zero(side.sources[0]) { Some(side.sources[0]) } else { self.shuffle(b, side) });
        let in_place =
            shuffle.with_lanes(|index| shuffle.lanes[index as usize].map(|lane| lane / count * count + index));
        Some(self.blend_in_place(b, &Shuffle { sources: [first?, second?], ..in_place }))
    }
}

/// The part that `shuffle` takes of a vector that was just joined from halves, or widened from one.
fn known_half(b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
    let (module, whole) = (b.module, shuffle.sources[0]);
    let (half, size) = (b.type_of(whole).lanes() / 2, module.size_in_bits(b.type_of(whole)));
    let is_upper = shuffle.fits(|index| half + index);
    (is_upper || shuffle.fits(|index| index)).then_some(())?;
    if is_upper && module.size_in_bits(b.type_of(untyped(b, whole))) <= size / 2 {
        return Some(module.poison(shuffle.ty));
    }
    let (_, halves) =
        made_by(b, whole).filter(|made| matches!(made.0, M::VINSERTF128 | M::VINSERTI128 | M::VINSERTI64X4))?;
    let part = untyped(b, halves[usize::from(is_upper)]);
    Some(retype(b, part, shuffle.ty))
}

/// A run of lanes that moves to the front of a vector that was just loaded is loaded by itself.
fn load_part(b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
    let load = b
        .function
        .defined_by(untyped(b, shuffle.sources[0]), Opcode::Load)
        .filter(|&load| b.function.op(load).is_simple_access())?;
    let (op, start, used) =
        (b.function.op(load), shuffle.lanes[0]?, shuffle.lanes.iter().rposition(Option::is_some)? as u32 + 1);
    let (offset, size) = (u64::from(start * shuffle.bits / 8), (used * shuffle.bits / 8).next_power_of_two().max(4));
    let is_within =
        offset + u64::from(size) <= b.module.store_size(op.ty).min(b.module.store_size(b.type_of(shuffle.sources[0])));
    // An offset from a constant address may be one that the selector cannot take.
    (is_within && !b.function.operand(load, 0).is_constant() && shuffle.fits(|index| start + index)).then_some(())?;
    let ty = match size {
        4 => Type::F32,
        8 => Type::F64,
        _ => Type::vector(Type::F64, size / 8),
    };
    let mut early = Builder::before(b.module, b.function, load);
    let pointer = early.offset(early.function.operand(load, 0), offset);
    let part = early.load(ty, pointer, op.align().at_offset(offset));
    Some(retype(b, part, shuffle.ty))
}

/// The lowest `bits` bits of `source` in each such lane. A scalar stays one, so that its load can be folded.
fn broadcast(b: &mut Builder, source: Value, bits: u32, ty: Type) -> Value {
    let low = match untyped(b, source) {
        scalar if b.type_of(scalar).is_float() => scalar,
        _ => retype(b, source, Type::vector(Type::I64, 2)),
    };
    Sse(
        [M::VPBROADCASTB, M::VPBROADCASTW, M::VPBROADCASTD, M::VPBROADCASTQ][lane_index(bits)],
        Form::PARTIAL | Form::WHOLE,
    )
    .build(b, ty, &[low])
}

/// Two of the four halves of two 256-bit vectors.
fn join_halves(b: &mut Builder, ty: Type, sources: [Value; 2], halves: [u32; 2]) -> Value {
    if halves[0].is_multiple_of(2) && halves[1].is_multiple_of(2) {
        let upper = retype(b, sources[halves[1] as usize / 2], Type::vector(Type::I64, 2));
        return unary(M::VINSERTF128).build_with(b, ty, &[sources[halves[0] as usize / 2], upper], 1);
    }
    let second = if halves.iter().all(|&half| half < 2) { sources[0] } else { sources[1] };
    unary(M::VPERM2F128).build_with(b, ty, &[sources[0], second], halves[0] | halves[1] << 4)
}

/// The half of the sources that the result's half from `start` on takes all its lanes from, if there is one.
fn source_half(shuffle: &Shuffle, start: u32) -> Option<u32> {
    let half = shuffle.count() / 2;
    let mut halves = shuffle.lanes[start as usize..][..half as usize].iter().flatten().map(|lane| lane / half % 2);
    let first = halves.next().unwrap_or(0);
    halves.all(|other| other == first).then_some(first)
}

/// The blend that holds every lane that `shuffle` takes, unless it takes the same one from both sources.
fn merged_in_place(shuffle: &Shuffle) -> Option<Shuffle> {
    let mut merged = shuffle.with_lanes(|_| None);
    let mut lanes = shuffle.lanes.iter().flatten();
    lanes.all(|&lane| *merged.lanes[(lane % shuffle.count()) as usize].get_or_insert(lane) == lane).then_some(merged)
}
