//! Builds a value where it is going: `fill(&temporary); target = temporary` becomes `fill(&target)`. Rust moves values
//! in this way at every level of a constructor.
//!
//! Sound: nothing keeps the temporary's address, and no path leads from a use of the target's bytes, the copy included,
//! to a use of the temporary, unless both have ended their lives on the way. So the two never hold values at once.
//! Cost: a walk over the blocks for each copy, within a budget for the function.
//! Leaves alone: targets other than stack slots and the function's own result.

use crate::edit::{is_lifetime_marker, remove_attachment};
use std::ops::Range;
use terrace_analysis::{alloca_size, is_dereferenceable, is_static_alloca, pointer_step, split_pointer};
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

/// How many blocks and uses the walks may visit for each instruction.
const VISITS_PER_INST: usize = 8;
const EVERYWHERE: Range<i64> = i64::MIN..i64::MAX;

/// All that is done with an object's address.
#[derive(Default)]
struct Uses {
    /// Each with the bytes that it may touch.
    accesses: Vec<(Inst, Range<i64>)>,
    markers: Vec<Inst>,
    /// Whether one of the accesses may keep the address.
    escapes: bool,
}

/// What happens at an instruction, in the order in which it counts if several do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    TargetUsed,
    SourceUsed,
    /// The copy itself writes the target after it has read the source.
    Copied,
    TargetMarked,
    SourceMarked,
}

/// The paths from a use of the target, by which of the two lives have not ended since.
const BOTH_LIVE: u8 = 1;
const SOURCE_LIVES: u8 = 2;
const TARGET_LIVES: u8 = 4;

struct Mover<'a> {
    module: &'a Module,
    function: &'a mut Function,
    /// From before the first change. An object that has taken in another has its entry in `known`.
    users: Option<Users>,
    known: HashMap<Inst, Uses>,
    budget: usize,
}

/// Returns whether any of `copies` is gone.
pub fn run(module: &Module, function: &mut Function, copies: &[Inst]) -> bool {
    let budget = 1000 + VISITS_PER_INST * function.inst_capacity();
    let mut mover = Mover { module, function, users: None, known: HashMap::default(), budget };
    copies.iter().filter(|&&copy| mover.build_in_place(copy).is_some()).count() > 0
}

impl Mover<'_> {
    fn build_in_place(&mut self, copy: Inst) -> Option<()> {
        let (module, function) = (self.module, &*self.function);
        let [to, from, length] = function.operand_array(copy);
        let source = from.as_inst().filter(|&slot| is_static_alloca(function, slot))?;
        let size = module.as_u64(length).filter(|&size| Some(size) == alloca_size(module, function, source))?;
        let (base, offset) = split_pointer(module, function, to);
        let target = base.as_inst().filter(|&target| target != source && function.ty(target) == function.ty(source))?;
        let is_result = || {
            let attrs = function.attrs(module, AttrPlace::Param(target.0 as usize));
            [Attr::StructRet, Attr::NoAlias, Attr::DeadOnUnwind, Attr::Writable].into_iter().all(|attr| attrs.has(attr))
                // The temporary may be read, which these would forbid.
                && !attrs.has(Attr::WriteOnly) && !function.attrs(module, AttrPlace::Function).has(Attr::Memory)
        };
        let is_slot = is_static_alloca(function, target);
        (is_slot || function.opcode(target) == Opcode::Arg && is_result()).then_some(())?;
        is_dereferenceable(module, function, to, size, function.op(source).align()).then_some(())?;

        let place = offset..offset.checked_add(size.try_into().ok()?)?;
        [source, target].into_iter().for_each(|object| self.survey(object));
        (!self.known[&source].escapes && self.are_apart(copy, source, target, &place)?).then_some(())?;

        let (moved, function) = (self.known.remove(&source)?, &mut *self.function);
        let kept = self.known.get_mut(&target)?;
        moved.markers.into_iter().chain(kept.markers.drain(..)).for_each(|marker| function.delete(marker));
        function.delete(copy);
        kept.accesses.retain(|access| access.0 != copy);
        for (inst, _) in moved.accesses.into_iter().filter(|access| access.0 != copy) {
            // The copy let the bytes be read as another type than they were written as.
            remove_attachment(module, function, inst, MdKind::TBAA);
            kept.accesses.push((inst, place.clone()));
        }
        let first = function.first_inst(Function::ENTRY)?;
        if is_slot && first != target {
            function.move_to(target, Position::Before(first));
        }
        let start = if is_slot { function.after(target) } else { Position::Before(first) };
        let address = Builder::at(module, function, start).offset(base, offset as u64);
        function.replace(source, address);
        Some(())
    }

    fn survey(&mut self, object: Inst) {
        let (module, function) = (self.module, &*self.function);
        let users = self.users.get_or_insert_with(|| Users::new(function));
        self.known.entry(object).or_insert_with(|| {
            let (mut uses, mut pointers) = (Uses::default(), vec![(object, Some(0i64))]);
            while let Some((pointer, offset)) = pointers.pop() {
                for &user in users.of(pointer).iter().filter(|&&user| function.has_inst(user)) {
                    if is_lifetime_marker(function, user) {
                        uses.markers.push(user);
                    } else if let Some((_, step)) =
                        pointer_step(module, function, user.into()).filter(|step| step.0 == pointer.into())
                    {
                        pointers.push((user, offset.zip(step).and_then(|(offset, step)| offset.checked_add(step))));
                    } else {
                        let (size, escapes) = describe_use(module, function, user, pointer.into());
                        let bytes = offset
                            .zip(size)
                            .and_then(|(offset, size)| Some(offset..offset.checked_add_unsigned(size)?));
                        uses.accesses.push((user, bytes.unwrap_or(EVERYWHERE)));
                        uses.escapes |= escapes;
                    }
                }
            }
            uses
        });
    }

    /// `None` if the budget is spent.
    fn are_apart(&mut self, copy: Inst, source: Inst, target: Inst, place: &Range<i64>) -> Option<bool> {
        let (function, ours, theirs) = (&*self.function, &self.known[&source], &self.known[&target]);
        self.budget = self.budget.checked_sub(ours.accesses.len() + theirs.accesses.len())?;
        let overlapping =
            theirs.accesses.iter().filter(|(_, bytes)| bytes.start < place.end && place.start < bytes.end);
        let all = (overlapping.map(|&(inst, _)| (inst, if inst == copy { Event::Copied } else { Event::TargetUsed })))
            .chain(ours.accesses.iter().map(|access| (access.0, Event::SourceUsed)))
            .chain(theirs.markers.iter().map(|&marker| (marker, Event::TargetMarked)))
            .chain(ours.markers.iter().map(|&marker| (marker, Event::SourceMarked)));
        let mut events: HashMap<Block, SmallVec<[(Inst, Event); 4]>> = HashMap::default();
        let mut pending = Vec::new();
        for (inst, event) in all.filter(|entry| function.has_inst(entry.0)) {
            events.entry(function.block_of(inst)).or_default().push((inst, event));
            pending.extend(matches!(event, Event::TargetUsed | Event::Copied).then_some(function.block_of(inst)));
        }
        let is_before = |first: Inst, second| function.comes_before(first, second);
        for list in events.values_mut() {
            list.sort_by(|a, b| is_before(b.0, a.0).cmp(&is_before(a.0, b.0)).then(a.1.cmp(&b.1)));
        }
        pending.dedup();

        let mut arrivals: HashMap<Block, u8> = HashMap::default();
        while let Some(block) = pending.pop() {
            let (mut paths, events) =
                (arrivals.get(&block).copied().unwrap_or(0), events.get(&block).map_or(&[][..], |list| list));
            self.budget = self.budget.checked_sub(1 + events.len())?;
            for (_, event) in events {
                let if_both = |rest: u8| if paths & BOTH_LIVE != 0 { rest } else { 0 };
                paths = match event {
                    Event::SourceUsed if paths != 0 => return Some(false),
                    Event::SourceUsed => 0,
                    Event::TargetUsed | Event::Copied => BOTH_LIVE,
                    Event::TargetMarked => paths & SOURCE_LIVES | if_both(SOURCE_LIVES),
                    Event::SourceMarked => paths & TARGET_LIVES | if_both(TARGET_LIVES),
                };
            }
            for next in function.successors(block).filter(|_| paths != 0) {
                let known = arrivals.entry(next).or_default();
                pending.extend((*known | paths != *known).then_some(next));
                *known |= paths;
            }
        }
        Some(true)
    }
}

/// How many bytes at `pointer` an instruction touches, if that is known, and whether it may keep the pointer.
fn describe_use(module: &Module, function: &Function, user: Inst, pointer: Value) -> (Option<u64>, bool) {
    let op = function.op(user);
    let size_of = |ty: Type| (!ty.is_scalable()).then(|| module.store_size(ty));
    match op.opcode {
        Opcode::Load if op.is_simple_access() => (size_of(op.ty), false),
        Opcode::Store if op.is_simple_access() && function.operand(user, 0) != pointer => {
            (size_of(function.type_of(module, function.operand(user, 0))), false)
        }
        Opcode::Intrinsic if crate::bytes::is_plain_transfer(function, user) => {
            (module.as_u64(function.operand(user, 2)), false)
        }
        Opcode::Call | Opcode::Invoke => {
            let is_borrowed = |index: usize| {
                let sets = function.call_attr_sets(module, user, AttrPlace::Param(index - 1));
                function.call_arg_range(module, user).contains(&index)
                    && sets.iter().any(|set| set.keeps_no_provenance())
            };
            (
                None,
                function
                    .operands(user)
                    .enumerate()
                    .any(|(index, operand)| operand == pointer && (index == 0 || !is_borrowed(index))),
            )
        }
        _ => (None, true),
    }
}
