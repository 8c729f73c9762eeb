//! Lays out a coroutine's frame, and makes the body keep it up to date.

use super::continuation::is_fixed_slot;
use super::shape::after_definition;
use super::*;
use crate::edit::is_lifetime_marker;
use terrace_analysis::Flow;
use terrace_support::{BitSet, Diagnostic, HashMap, HashSet};

/// A value that is stored when it is computed, and loaded after each of some suspensions.
pub struct Saved {
    pub value: Inst,
    pub address: Value,
    pub suspensions: Vec<usize>,
}

pub struct Frame {
    /// Every address in the frame that the body uses. They are computed just after the frame's own.
    pub addresses: Vec<Inst>,
    /// The address of the number of the last suspension.
    pub index: Value,
    pub saved: Vec<Saved>,
}

impl Frame {
    pub fn build(module: &Module, ramp: &mut Function, shape: &Shape, parts: [GlobalId; 2]) -> Result<Self> {
        let sketch = Continuation::new(module, ramp, shape, &[], module.poison(Type::PTR));
        let slots = slots_to_move(module, ramp, shape, &sketch.used_slots())?;
        let (derived, live) = (pointers_made_early(ramp, shape, &slots), sketch.live_values());
        for &(value, _) in &live {
            let is_copied = ramp.opcode(value) == Opcode::Arg
                && ramp.attrs(module, AttrPlace::Param(value.0 as usize)).has(Attr::ByVal);
            if is_copied || !module.is_sized(ramp.ty(value)) || ramp.opcode(value) == Opcode::CallBr {
                return Err(Diagnostic::unsupported(
                    "a token, a `byval` argument or a result of `asm goto` across a suspension",
                ));
            }
        }

        let slot_size = |slot: Inst| {
            let count = module.as_u64(ramp.operand(slot, 0)).unwrap_or(1);
            (module.alloc_size(ramp.op(slot).extra_type()).saturating_mul(count), ramp.op(slot).align())
        };
        let value_size = |ty: Type| (module.alloc_size(ty), module.abi_align(ty));
        let sizes: Vec<_> = (slots.iter().map(|&slot| slot_size(slot)))
            .chain(live.iter().map(|live| value_size(ramp.ty(live.0))))
            .chain([value_size(Type::I32)])
            .collect();
        let (offsets, size, align) = lay_out(&sizes, shape.promise.is_some(), word(module));
        for (queries, answer) in [(&shape.sizes, size), (&shape.alignments, align.bytes())] {
            queries.iter().for_each(|&query| ramp.replace(query, module.uint(ramp.ty(query), answer.into())));
        }

        let start = ramp.next_inst(shape.begin).expect("a call is no terminator");
        let mut builder = Builder { loc: ramp.loc(shape.begin), ..Builder::before(module, ramp, start) };
        let address = |&offset: &u64| {
            let op = Op::new(Opcode::PtrAdd, Type::PTR).with_flags(Flags::INBOUNDS | Flags::NUSW);
            builder.emit(op, &[shape.begin.into(), module.int(module.layout.index_int(Type::PTR), offset as i64)])
        };
        let addresses: Vec<_> = offsets.iter().map(address).collect();
        for (part, index) in parts.into_iter().zip([RESUME_WORD, DESTROY_WORD]) {
            let place = builder.offset(shape.begin.into(), index * word(module).bytes());
            builder.store(part.into(), place, word(module));
        }
        // Marks where the frame is ready for use.
        let ready = builder.emit(Op::new(Opcode::Freeze, Type::I8), &[module.poison(Type::I8)]);
        let mut moved = move_slots(module, ramp, ready, (&slots, &addresses, &sizes), &derived);

        let flow = Flow::new(ramp);
        // A value and the frame both come before a suspension, so one of them comes before the other.
        let early: Vec<_> = live.iter().map(|live| !flow.is_available(ramp, ready.into(), live.0)).collect();
        let index = addresses[addresses.len() - 1].into();
        record_progress(module, ramp, shape, &flow, index);
        let mut saved = Vec::new();
        for (((value, suspensions), &address), is_early) in live.into_iter().zip(&addresses[slots.len()..]).zip(early) {
            let value = moved.remove(&value).unwrap_or(value);
            let position = if is_early { Position::Before(ready) } else { after_definition(ramp, value) };
            let align = module.abi_align(ramp.ty(value));
            Builder::at(module, ramp, position).store(value.into(), address.into(), align);
            saved.push(Saved { value, address: address.into(), suspensions });
        }
        ramp.delete(ready);
        Ok(Self { addresses, index, saved })
    }
}

/// The offsets of parts with these sizes and alignments, and the whole's size and alignment. A promise comes first.
fn lay_out(parts: &[(u64, Align)], has_promise: bool, word: Align) -> (Vec<u64>, u64, Align) {
    let mut order: Vec<_> = (0..parts.len()).collect();
    order[usize::from(has_promise)..].sort_by_key(|&part| std::cmp::Reverse(parts[part].1));
    let (mut offsets, mut end) = (vec![0; parts.len()], HEADER_WORDS * word.bytes());
    for part in order {
        offsets[part] = end.next_multiple_of(parts[part].1.bytes());
        end = offsets[part].saturating_add(parts[part].0).min(1 << 62);
    }
    let align = parts.iter().map(|part| part.1).fold(word, Align::max);
    (offsets, end.next_multiple_of(align.bytes()), align)
}

/// The promise, and then each slot that may hold something at a suspension.
fn slots_to_move(module: &Module, ramp: &Function, shape: &Shape, used_later: &BitSet<Inst>) -> Result<Vec<Inst>> {
    let (users, flow) = (Users::new(ramp), Flow::new(ramp));
    let mut suspends = BitSet::default();
    shape.suspensions.iter().for_each(|suspension| _ = suspends.insert(ramp.block_of(suspension.call)));
    let mut slots = Vec::from_iter(shape.promise);
    for slot in ramp.all_insts().filter(|&inst| ramp.opcode(inst) == Opcode::Alloca && Some(inst) != shape.promise) {
        // The ramp's result is read when the frame may be gone.
        let is_after_end = |&user: &Inst| {
            !is_lifetime_marker(ramp, user) && shape.ends.iter().any(|&end| flow.is_available(ramp, end.into(), user))
        };
        let is_for_ramp = ramp.attachment(module, slot, MdKind::CORO_OUTSIDE_FRAME).is_some()
            || !used_later.contains(slot) && users.of(slot).iter().any(is_after_end);
        slots.extend((!is_for_ramp && is_in_use_at(ramp, users.of(slot), &suspends)).then_some(slot));
    }
    match slots.iter().all(|&slot| is_fixed_slot(ramp, slot)) {
        true => Ok(slots),
        false => {
            Err(Diagnostic::unsupported("an `alloca` of variable size or outside the entry block, across a suspension"))
        }
    }
}

/// Whether a path leads from one of a slot's `users` to the end of one of `blocks`, with no end of its lifetime between.
fn is_in_use_at(function: &Function, users: &[Inst], blocks: &BitSet<Block>) -> bool {
    // The last user in a block decides what holds at its end.
    let is_in_use = |&user: &Inst| (function.block_of(user), function.intrinsic(user) != Some(Intrinsic::LifetimeEnd));
    let mut known: HashMap<Block, bool> = users.iter().map(is_in_use).collect();
    let mut pending: Vec<_> = known.iter().filter(|entry| *entry.1).map(|entry| *entry.0).collect();
    while let Some(block) = pending.pop() {
        if blocks.contains(block) {
            return true;
        }
        pending.extend(function.successors(block).filter(|&next| known.insert(next, true).is_none()));
    }
    false
}

/// The pointers into the moving slots that are computed before there is a frame.
fn pointers_made_early(ramp: &Function, shape: &Shape, slots: &[Inst]) -> Vec<Inst> {
    let (flow, mut bases) = (Flow::new(ramp), slots.iter().map(|&slot| slot.into()).collect::<HashSet<Value>>());
    let is_derived = |&inst: &Inst| {
        matches!(ramp.opcode(inst), Opcode::Gep | Opcode::PtrAdd)
            && bases.contains(&ramp.operand(inst, 0))
            && flow.is_available(ramp, inst.into(), shape.begin)
            && bases.insert(inst.into())
    };
    flow.cfg.order().iter().flat_map(|&block| ramp.insts(block)).filter(is_derived).collect()
}

/// Gives the uses that come after `ready` the slots' places in the frame. What was stored earlier is copied there.
/// Returns what has taken the place of each of `derived`.
fn move_slots(
    module: &Module,
    ramp: &mut Function,
    ready: Inst,
    (slots, addresses, sizes): (&[Inst], &[Inst], &[(u64, Align)]),
    derived: &[Inst],
) -> HashMap<Inst, Inst> {
    let (users, flow) = (Users::new(ramp), Flow::new(ramp));
    let is_late = |ramp: &Function, user: Inst| flow.is_available(ramp, ready.into(), user);
    let redirect = |ramp: &mut Function, old: Inst, new: Inst| {
        for &user in
            users.of(old).iter().filter(|&&user| ramp.has_inst(user) && is_late(ramp, user)).collect::<Vec<_>>()
        {
            ramp.map_operands(user, |operand| if operand == old.into() { new.into() } else { operand });
        }
    };
    let mut moved: HashMap<_, _> = slots.iter().copied().zip(addresses.iter().copied()).collect();
    for ((&slot, &address), &(size, _)) in slots.iter().zip(addresses).zip(sizes) {
        let (markers, others): (Vec<Inst>, Vec<Inst>) =
            users.of(slot).iter().partition(|&&user| is_lifetime_marker(ramp, user));
        markers.into_iter().for_each(|marker| ramp.delete(marker));
        if others.iter().all(|&user| is_late(ramp, user)) {
            ramp.replace(slot, address.into());
        } else {
            let args = [address.into(), slot.into(), module.int(Type::I64, size as i64), module.zero(Type::I1)];
            Builder::before(module, ramp, ready).intrinsic(Intrinsic::Memcpy, Type::VOID, &args);
            redirect(ramp, slot, address);
        }
    }
    for &pointer in derived {
        let mut operands: Operands = ramp.operands(pointer).collect();
        operands[0] = operands[0].as_inst().map_or(operands[0], |base| moved[&base].into());
        let twin = ramp.add(Position::Before(ready), ramp.op(pointer), &operands);
        redirect(ramp, pointer, twin);
        moved.insert(pointer, twin);
    }
    moved
}

/// Notes in the frame where the coroutine is about to stop, and whether it is done.
fn record_progress(module: &Module, ramp: &mut Function, shape: &Shape, flow: &Flow, index: Value) {
    let last = shape.suspensions.iter().position(|suspension| suspension.is_final);
    let stops = shape.suspensions.iter().enumerate().map(|(number, stop)| (stop.save, Some(number), stop.is_final));
    // After an exception has left it, a coroutine counts as stopped at its final suspension.
    let thrown = shape.unwinding_ends.iter().filter(|&&end| flow.is_available(ramp, shape.begin.into(), end));
    for (place, number, is_done) in stops.chain(thrown.map(|&end| (end, last, true))).collect::<Vec<_>>() {
        let mut builder = Builder::before(module, ramp, place);
        if let Some(number) = number {
            builder.store(module.int(Type::I32, number as i64), index, Align::of(4));
        }
        if is_done {
            builder.store(module.zero(Type::PTR), shape.begin.into(), word(module));
        }
    }
}
