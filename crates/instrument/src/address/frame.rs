//! Puts a function's variables into one frame with red zones, and gives each dynamic allocation its own.
//!
//! A frame starts with three words for the run-time library: a magic number, a text that lists the variables, and the
//! function. It lives on the library's *fake stack* where that has room, so that it can stay poisoned after the return.

use super::slots::{Slot, Slots};
use super::*;
use crate::UseAfterReturn;
use crate::shadow::{Mapping, address_of};

const LIVE_FRAME: i64 = 0x41B5_8AB3;
const RETIRED_FRAME: i64 = 0x45E0_360E;

const LEFT_ZONE: u8 = 0xF1;
const MIDDLE_ZONE: u8 = 0xF2;
const RIGHT_ZONE: u8 = 0xF3;
const AFTER_RETURN: u8 = 0xF5;
const OUT_OF_SCOPE: u8 = 0xF8;

/// Fake frames come in sizes of 64 bytes times a power of two, whose exponent is their class.
const SMALLEST_FAKE_FRAME: u64 = 64;
const LARGEST_CLASS: u32 = 10;
/// Frames up to this class are given back without a call.
const LARGEST_INLINE_CLASS: u32 = 4;
/// From this length on, a run of one shadow value is written by a call.
const LONG_RUN: usize = 64;
const WORD: Align = Align::of(8);

struct Layout<'a> {
    /// Each with its offset.
    variables: Vec<(&'a Slot, u64)>,
    align: Align,
    /// The frame's shadow while no variable is in scope.
    shadow: Vec<u8>,
}

/// The shadow of an object of this size.
fn usable(size: u64) -> Vec<u8> {
    let partial = (!size.is_multiple_of(GRANULE)).then_some((size % GRANULE) as u8);
    std::iter::repeat_n(0, (size / GRANULE) as usize).chain(partial).collect()
}

fn out_of_scope(size: u64) -> Vec<u8> {
    vec![OUT_OF_SCOPE; size.div_ceil(GRANULE) as usize]
}

impl<'a> Layout<'a> {
    fn new(function: &Function, mut slots: Vec<&'a Slot>) -> Self {
        let align_of = |slot: &Slot| function.op(slot.alloca).align().bytes().max(2 * GRANULE);
        slots.sort_by_key(|slot| std::cmp::Reverse(align_of(slot)));
        let align = Align::of(align_of(slots[0]).max(RED_ZONE));
        let (mut shadow, mut variables, mut end) = (Vec::new(), Vec::new(), RED_ZONE);
        for slot in slots {
            let offset = end.next_multiple_of(align_of(slot));
            shadow.resize((offset / GRANULE) as usize, if variables.is_empty() { LEFT_ZONE } else { MIDDLE_ZONE });
            shadow.extend(if slot.has_scope { out_of_scope(slot.size) } else { usable(slot.size) });
            variables.push((slot, offset));
            // Larger objects are missed by larger distances.
            end = offset
                + match slot.size {
                    ..=4 => 16,
                    5..=16 => 32,
                    size @ 17..=128 => size + 32,
                    size @ 129..=512 => size + 64,
                    size @ 513..=4096 => size + 128,
                    size => size + 256,
                };
        }
        shadow.resize((end.next_multiple_of(RED_ZONE) / GRANULE) as usize, RIGHT_ZONE);
        Self { variables, align, shadow }
    }

    fn size(&self) -> u64 {
        self.shadow.len() as u64 * GRANULE
    }

    /// The number of variables, and then the offset, size, length of the name, and name of each.
    fn description(&self, b: &Builder) -> Vec<u8> {
        let mut text = self.variables.len().to_string().into_bytes();
        for (slot, offset) in &self.variables {
            let mut name =
                b.function.names.get(&slot.alloca.into()).map_or(&[][..], |&name| b.module.str(name)).to_vec();
            if slot.line > 0 {
                name.extend(format!(":{}", slot.line).bytes());
            }
            text.extend(format!(" {offset} {} {} ", slot.size, name.len()).bytes().chain(name));
        }
        text
    }
}

/// Writes `wanted` to the shadow of the frame from `offset` on, but for the bytes that are `known` to have that value.
fn paint(b: &mut Builder, frame: Value, offset: u64, wanted: &[u8], known: impl Fn(usize) -> bool) {
    let (shadow, mut done) = (Mapping::GRANULES.apply(b, frame), 0);
    while let Some(start) = (done..wanted.len()).find(|&index| !known(index)) {
        let (place, rest) = (b.offset(shadow, offset / GRANULE + start as u64), &wanted[start..]);
        let run =
            rest.iter().enumerate().take_while(|&(index, &byte)| byte == rest[0] && !known(start + index)).count();
        if run >= LONG_RUN {
            let args = [address_of(b, place), b.module.int(Type::I64, run as i64)];
            runtime::call(b, &format!("__asan_set_shadow_{:02x}", rest[0]), &args);
            done = start + run;
        } else {
            let width = 1 << rest.len().min(8).ilog2();
            let bits = rest[..width].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            b.store(b.module.uint(Type::int(8 * width as u32), bits), place, Align::ONE);
            done = start + width;
        }
    }
}

pub fn guard(b: &mut Builder, slots: &Slots, mode: UseAfterReturn, branches: &mut Branches) {
    let ends = b.function.blocks().map(|block| b.function.terminator(block));
    let exits: Vec<Inst> = ends
        .filter(|&end| matches!(b.function.opcode(end), Opcode::Ret | Opcode::Resume))
        .map(|end| crate::tail_call_before(b.function, end).unwrap_or(end))
        .collect();
    if !slots.dynamic.is_empty() {
        guard_dynamic(b, slots, &exits);
    }
    let guarded: Vec<&Slot> = slots.fixed.iter().filter(|slot| slot.needs_guard).collect();
    if !guarded.is_empty() {
        guard_fixed(b, slots, &Layout::new(b.function, guarded), &exits, mode, branches);
    }
}

fn guard_fixed(
    b: &mut Builder,
    slots: &Slots,
    layout: &Layout,
    exits: &[Inst],
    mode: UseAfterReturn,
    branches: &mut Branches,
) {
    let (module, size) = (b.module, layout.size());
    let word = |value: u64| module.int(Type::I64, value as i64);
    // After a second return from `setjmp`, the register that held the frame's address is out of date.
    let returns_twice = |inst| b.function.returns_twice(module, inst);
    let class = size.div_ceil(SMALLEST_FAKE_FRAME).next_power_of_two().ilog2();
    let may_be_fake =
        mode != UseAfterReturn::Never && class <= LARGEST_CLASS && !b.function.all_insts().any(returns_twice);
    let mut frame = b.stack_slot(module.make_array(Type::I8, size), layout.align);
    crate::move_to_prologue(b);
    let fake = may_be_fake.then(|| {
        let name =
            format!("__asan_stack_malloc_{}{class}", if mode == UseAfterReturn::Always { "always_" } else { "" });
        let address = b.call_library(&name, Type::I64, &[word(size)]).into();
        let (is_fake, pointer) =
            (b.icmp_int(IntPredicate::Ne, address, 0), b.cast(Opcode::IntToPtr, address, Type::PTR));
        frame = b.select(is_fake, pointer, frame);
        address
    });
    let header = [word(LIVE_FRAME as u64), runtime::string(module, &layout.description(b)), b.function.id.into()];
    for (index, value) in (0..).zip(header) {
        let place = b.offset(frame, 8 * index);
        b.store(value, place, WORD);
    }
    paint(b, frame, 0, &layout.shadow, |index| layout.shadow[index] == 0);
    let places: Vec<Value> = layout.variables.iter().map(|&(_, offset)| b.offset(frame, offset)).collect();

    let variables: terrace_support::HashMap<Value, _> =
        layout.variables.iter().map(|each| (each.0.alloca.into(), each)).collect();
    for &marker in slots.markers.iter().filter(|&&marker| b.function.has_inst(marker)).collect::<Vec<_>>() {
        let Some(&&(slot, offset)) = variables.get(&b.function.operand(marker, 0)) else { continue };
        if slot.has_scope {
            let starts = b.function.intrinsic(marker) == Some(Intrinsic::LifetimeStart);
            b.move_before(marker);
            paint(b, frame, offset, &if starts { usable(slot.size) } else { out_of_scope(slot.size) }, |_| false);
        }
        b.function.delete(marker);
    }
    layout.variables.iter().zip(places).for_each(|((slot, _), place)| b.function.replace(slot.alloca, place));

    for &exit in exits {
        b.move_before(exit);
        b.store(word(RETIRED_FRAME as u64), frame, WORD);
        let is_fake = fake.map(|address| b.icmp_int(IntPredicate::Ne, address, 0));
        if let Some(is_fake) = is_fake.filter(|_| class <= LARGEST_INLINE_CLASS) {
            retire_small_frame(b, frame, size, class, is_fake, branches);
            continue;
        }
        paint(b, frame, 0, &vec![0; layout.shadow.len()], |index| layout.shadow[index] == 0);
        if let Some((address, is_fake)) = fake.zip(is_fake) {
            let args = [address, word(size)];
            branches.when(b, is_fake, move |b, next| {
                runtime::call(b, &format!("__asan_stack_free_{class}"), &args);
                b.br(next);
            });
        }
    }
}

/// Poisons a fake frame, or clears a real one. The last word of a fake one points to its flag for being in use.
fn retire_small_frame(b: &mut Builder, frame: Value, size: u64, class: u32, is_fake: Value, branches: &mut Branches) {
    let (shadow, length) = (Mapping::GRANULES.apply(b, frame), size / GRANULE);
    let pattern =
        b.select(is_fake, b.module.int(Type::I64, i64::from_le_bytes([AFTER_RETURN; 8])), b.module.zero(Type::I64));
    for start in (0..length).step_by(8) {
        let place = b.offset(shadow, start.min(length - 8));
        b.store(pattern, place, Align::ONE);
    }
    branches.when(b, is_fake, move |b, next| {
        let last = b.offset(frame, (SMALLEST_FAKE_FRAME << class) - 8);
        let flag = b.load(Type::PTR, last, WORD);
        b.store(b.module.zero(Type::I8), flag, Align::ONE);
        b.br(next);
    });
}

fn guard_dynamic(b: &mut Builder, slots: &Slots, exits: &[Inst]) {
    let (module, zero) = (b.module, b.module.zero(Type::I64));
    let allocate = |b: &mut Builder, size, align: Align| -> Value {
        b.emit(Op::new(Opcode::Alloca, Type::PTR).with_aux(align.0).with_extra(Type::I8.to_bits()), &[size]).into()
    };
    let lowest = b.stack_slot(Type::I64, WORD);
    crate::move_to_prologue(b);
    b.store(zero, lowest, WORD);
    // An empty allocation shows where they start, which is above the room for outgoing arguments.
    let nothing = b.emit(Op::new(Opcode::Freeze, Type::I64), &[zero]).into();
    let start = allocate(b, nothing, Align::ONE);
    let stack = b.intrinsic(Intrinsic::StackSave, Type::PTR, &[]);
    let [start, stack] = [start, stack].map(|pointer| address_of(b, pointer));
    let gap = b.binary(Opcode::Sub, start, stack);
    let unpoison_up_to = |b: &mut Builder, end| {
        let from = b.load(Type::I64, lowest, WORD);
        runtime::call(b, "__asan_allocas_unpoison", &[from, end]);
    };
    for &marker in &slots.markers {
        let operand = b.function.operand(marker, 0);
        if b.function.intrinsic(marker) == Some(Intrinsic::StackRestore) {
            b.move_before(marker);
            let saved = address_of(b, operand);
            let end = b.binary(Opcode::Add, saved, gap);
            unpoison_up_to(b, end);
        } else if operand.as_inst().is_some_and(|slot| !terrace_analysis::is_static_alloca(b.function, slot)) {
            b.function.delete(marker);
        }
    }
    for &exit in exits {
        b.move_before(exit);
        unpoison_up_to(b, start);
    }
    for &alloca in &slots.dynamic {
        let op = b.function.op(alloca);
        let align = Align::of(op.align().bytes().max(RED_ZONE));
        b.move_before(alloca);
        let count = b.resize(Opcode::ZExt, b.function.operand(alloca, 0), Type::I64);
        let size = b.binary_int(Opcode::Mul, count, module.alloc_size(op.extra_type()) as i64);
        // A red zone before it, the rest of its last 32 bytes, and a red zone after.
        let padded = b.binary_int(Opcode::Add, size, (align.bytes() + 2 * RED_ZONE - 1) as i64);
        let whole = b.binary_int(Opcode::And, padded, -(RED_ZONE as i64));
        let memory = allocate(b, whole, align);
        let object = b.offset(memory, align.bytes());
        let [low, address] = [memory, object].map(|pointer| address_of(b, pointer));
        runtime::call(b, "__asan_alloca_poison", &[address, size]);
        b.store(low, lowest, WORD);
        b.function.replace(alloca, object);
    }
}
