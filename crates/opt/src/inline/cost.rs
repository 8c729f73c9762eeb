//! Whether a call is worth inlining: the size of the callee as the call's arguments would leave it, against a
//! threshold. Sizes are in fifths of an instruction and the thresholds without a profile are LLVM's, to which programs
//! are tuned.

use super::Refusal;
use crate::Level;
use crate::edit::decided_successor;
use crate::profiled::Guidance;
use crate::program::Finished;
use crate::unit::Unit;
use terrace_analysis::{BlockFrequencies, alloca_size, constant_memory, is_static_alloca, split_pointer};
use terrace_ir::*;
use terrace_profile::Heat;
use terrace_profile::metadata::call_count;

const INSTRUCTION: i32 = 5;
const CALL_PENALTY: i32 = 25;
const COLD_THRESHOLD: i32 = 45;
/// For a call that a profile has found hot.
const HOT_THRESHOLD: i32 = 12_000;
/// Before counters are added or counts are read.
const EARLY_THRESHOLD: i32 = 75;
/// Inlining the only call of a local function adds no code.
const ONLY_CALL_BONUS: i32 = 15_000;
/// Moving a body into its only caller optimizes it again, so the length of such chains is limited.
const MAX_ONLY_CALL_NESTING: u32 = 24;
/// A call is cold if it runs less often than this for each call of its function.
const COLD_FREQUENCY: f32 = 0.02;
/// What a caller may grow to, as a multiple of its own size and on top of that. Past it only tiny callees go in.
const MAX_GROWTH: (usize, usize) = (6, 30_000);
/// The stack that a callee may add to a recursive caller, and to any caller.
const MAX_FRAME: (u64, u64) = (1024, 1 << 20);

/// What matters of a callee at every call.
pub struct Profile {
    size: i32,
    instructions: usize,
    /// How many of them make vectors.
    vectors: usize,
    frame: u64,
    pub nesting: u32,
    pub is_copyable: bool,
    pub has_pads: bool,
    /// It allocates on the stack as it runs, or relies on a tail call.
    pub needs_own_frame: bool,
}

/// Roughly what `inst` adds to the machine code.
pub fn size_of(module: &Module, function: &Function, inst: Inst) -> i32 {
    let op = function.op(inst);
    match op.opcode {
        Opcode::Phi | Opcode::Br | Opcode::Ret | Opcode::Unreachable | Opcode::Alloca | Opcode::Freeze => 0,
        Opcode::Trunc | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr | Opcode::ExtractValue => 0,
        Opcode::PtrAdd if function.operand(inst, 1).is_constant() => 0,
        Opcode::Gep if function.operands(inst).skip(1).all(Value::is_constant) => 0,
        // The scale of an index, and an extension of a load or from half a register, come with their neighbour.
        Opcode::Shl if op.ty == Type::I64 && matches!(function.operand(inst, 1).as_small_int(), Some(1..=3)) => 0,
        Opcode::ZExt | Opcode::SExt if function.defined_by(function.operand(inst, 0), Opcode::Load).is_some() => 0,
        Opcode::ZExt if function.type_of(module, function.operand(inst, 0)) == Type::I32 => 0,
        Opcode::Switch => {
            2 * INSTRUCTION * (function.pairs(inst).len() as i32).min(2 + function.pairs(inst).len() as i32 / 2)
        }
        Opcode::Call | Opcode::Invoke | Opcode::CallBr if module.as_inline_asm(function.operand(inst, 0)).is_none() => {
            call_size(module, function, inst)
        }
        Opcode::Intrinsic => match op.intrinsic().map(Intrinsic::kind) {
            // A test that is only assumed has been counted, and gets no code.
            _ if op.intrinsic() == Some(Intrinsic::Assume) => {
                let test = function.defined_by(function.operand(inst, 0), Opcode::ICmp);
                if test.is_some_and(|test| function.use_count(test) == 1) { -INSTRUCTION } else { 0 }
            }
            Some(IntrinsicKind::Hint | IntrinsicKind::Marker) => 0,
            Some(IntrinsicKind::Copy | IntrinsicKind::Fill) if !function.operand(inst, 2).is_constant() => CALL_PENALTY,
            _ => INSTRUCTION,
        },
        _ => INSTRUCTION,
    }
}

fn call_size(module: &Module, function: &Function, call: Inst) -> i32 {
    CALL_PENALTY + INSTRUCTION * (1 + function.call_arg_range(module, call).len() as i32)
}

impl Profile {
    pub fn of(module: &Module, function: &Function, nesting: u32) -> Self {
        let is_copyable =
            function.addressed_blocks.is_empty() && !function.attrs(module, AttrPlace::Function).has(Attr::Naked);
        let mut profile = Self {
            size: 0,
            instructions: function.inst_capacity(),
            vectors: 0,
            frame: 0,
            nesting,
            is_copyable,
            has_pads: false,
            needs_own_frame: false,
        };
        for inst in function.all_insts() {
            profile.size = profile.size.saturating_add(size_of(module, function, inst));
            let op = function.op(inst);
            profile.vectors += usize::from(op.ty.is_vector());
            match op.opcode {
                Opcode::Alloca if is_static_alloca(function, inst) => {
                    profile.frame = profile.frame.saturating_add(alloca_size(module, function, inst).unwrap_or(0))
                }
                Opcode::Alloca => profile.needs_own_frame = true,
                Opcode::LandingPad | Opcode::Resume => profile.has_pads = true,
                Opcode::IndirectBr | Opcode::CallBr | Opcode::CatchSwitch | Opcode::CleanupPad => {
                    profile.is_copyable = false
                }
                Opcode::Call | Opcode::Invoke => {
                    profile.needs_own_frame |= op.tail_kind() == TailKind::MustTail;
                    profile.is_copyable &=
                        function.direct_callee(inst) != Some(function.id) && !function.returns_twice(module, inst);
                }
                _ => {
                    profile.is_copyable &= !matches!(
                        op.intrinsic(),
                        Some(Intrinsic::VaStart | Intrinsic::EhSjljSetjmp | Intrinsic::EhUnwindInit)
                    )
                }
            }
        }
        profile
    }

    /// Code written with vectors is a kernel that its author expects to see in one piece, with its values in registers.
    fn vector_bonus(&self, threshold: i32) -> i32 {
        match self.vectors {
            vectors if 2 * vectors > self.instructions => 3 * threshold / 2,
            vectors if 10 * vectors > self.instructions => 3 * threshold / 4,
            _ => 0,
        }
    }
}

/// What the simulation knows of one of the callee's values.
#[derive(Clone, Copy, Default, PartialEq)]
enum Known {
    #[default]
    Nothing,
    Constant(Value),
    /// A fixed place in one of the caller's stack slots, which may then become a register.
    Slot,
}

/// Weighs the calls of one caller.
pub struct Judge {
    /// How many more instructions the caller may take in.
    room: usize,
    frequencies: Option<BlockFrequencies>,
    is_recursive: Option<bool>,
    known: Vec<Known>,
    /// For each of the callee's blocks: whether it runs, and its only successor if that is known.
    blocks: Vec<(bool, Block)>,
}

impl Judge {
    pub fn new(unit: &Unit<'_>) -> Self {
        let room = MAX_GROWTH.0 * unit.function.inst_capacity() + MAX_GROWTH.1;
        Self { room, frequencies: None, is_recursive: None, known: Vec::new(), blocks: Vec::new() }
    }

    pub fn weigh(&mut self, unit: &mut Unit<'_>, call: Inst, callee: &Finished) -> Result<(), Refusal> {
        let (module, profile) = (unit.module, &callee.profile);
        let saved = call_size(module, unit.function, call);
        let attrs = callee.function.attrs(module, AttrPlace::Function);
        let count = unit.guidance.heat().and_then(|_| call_count(module, unit.function, call));
        let seen = |test: fn(&Heat, u64) -> bool| {
            unit.guidance.heat().zip(count).is_some_and(|(heat, count)| test(heat, count))
        };
        let (is_hot, is_cold, is_early) =
            (seen(Heat::is_hot), seen(Heat::is_cold), matches!(unit.guidance, Guidance::Awaited));
        let mut threshold = match unit.level {
            _ if profile.instructions > self.room || unit.has_attr(Attr::MinSize) => INSTRUCTION,
            _ if is_hot && !unit.prefers_small_code() => HOT_THRESHOLD,
            _ if is_cold => COLD_THRESHOLD,
            _ if is_early && !unit.prefers_small_code() && !attrs.has(Attr::Cold) => EARLY_THRESHOLD,
            _ if attrs.has(Attr::Cold) => COLD_THRESHOLD,
            _ if attrs.has(Attr::InlineHint) => 325,
            _ if unit.prefers_small_code() => 50,
            Level::O3 => 250,
            _ => 225,
        };
        if !is_hot && threshold > EARLY_THRESHOLD && !unit.prefers_small_code() {
            threshold += profile.vector_bonus(threshold);
        }
        // A caller that is forced into each of its own callers would take its copy along every time.
        let is_copied = unit.has_attr(Attr::AlwaysInline) && !unit.callees.is_called_once(unit.function.id);
        // Cold code is better kept out of a hot function.
        let stays_apart = is_early || is_cold && unit.is_hot();
        let is_only_call = unit.callees.is_called_once(callee.function.id)
            && !is_copied
            && !stays_apart
            && profile.nesting < MAX_ONLY_CALL_NESTING;
        if is_only_call && profile.instructions <= self.room {
            threshold += ONLY_CALL_BONUS;
        }
        let size = self
            .size_at(module, unit.function, call, callee, threshold + threshold / 2 + saved)
            .ok_or(Refusal::TooLarge(threshold))?;
        let is_straight = self.blocks.iter().all(|&(runs, next)| !runs || next != Block::NONE);
        match size - saved {
            cost if cost >= threshold + if is_straight { threshold / 2 } else { 0 } => {
                return Err(Refusal::TooLarge(threshold));
            }
            1.. if !self.has_room_for_frame(unit.function, profile.frame) => return Err(Refusal::Frame),
            1.. if !is_only_call && !is_hot && leads_nowhere(unit.function, call) => return Err(Refusal::Cold),
            COLD_THRESHOLD.. if !is_only_call && count.is_none() && self.frequency(unit, call) < COLD_FREQUENCY => {
                return Err(Refusal::Cold);
            }
            _ => self.room = self.room.saturating_sub(profile.instructions),
        }
        Ok(())
    }

    fn has_room_for_frame(&mut self, caller: &Function, frame: u64) -> bool {
        let calls_itself = || caller.all_insts().any(|inst| caller.direct_callee(inst) == Some(caller.id));
        frame <= MAX_FRAME.0 || frame <= MAX_FRAME.1 && !*self.is_recursive.get_or_insert_with(calls_itself)
    }

    /// A call in a block that inlining has added since counts as ordinary.
    fn frequency(&mut self, unit: &mut Unit<'_>, call: Inst) -> f32 {
        let block = unit.function.block_of(call);
        if block == Function::ENTRY {
            return 1.0;
        }
        let frequencies = self.frequencies.get_or_insert_with(|| {
            let flow = unit.flow();
            BlockFrequencies::new(unit.module, unit.function, &flow.cfg, flow.loops())
        });
        Some(frequencies.frequency(block)).filter(|&frequency| frequency > 0.0).unwrap_or(1.0)
    }

    /// The size of what would be left of the callee, unless that is more than `limit`.
    fn size_at(
        &mut self,
        module: &Module,
        caller: &Function,
        call: Inst,
        finished: &Finished,
        limit: i32,
    ) -> Option<i32> {
        let callee = &finished.function;
        self.known.clear();
        self.known.extend(caller.call_args(module, call).take(callee.args().len()).map(|argument| match argument {
            _ if argument.is_constant() => Known::Constant(argument),
            _ if caller.defined_by(split_pointer(module, caller, argument).0, Opcode::Alloca).is_some() => Known::Slot,
            _ => Known::Nothing,
        }));
        self.blocks.clear();
        self.blocks.push((true, if callee.block_capacity() == 1 { Function::ENTRY } else { Block::NONE }));
        if finished.profile.size <= COLD_THRESHOLD.min(limit) || self.known.iter().all(|&known| known == Known::Nothing)
        {
            return (finished.profile.size <= limit).then_some(finished.profile.size);
        }
        let (mut size, mut steps) = (0, 0);
        // The callee is compact, so ids follow reverse postorder, and both tables grow only as far as the walk gets.
        let mut next_block = 0;
        while let Some(&(runs, _)) = self.blocks.get(next_block) {
            let block = Block(next_block as u32);
            next_block += 1;
            if !runs {
                continue;
            }
            for inst in callee.insts(block) {
                let known = self.simulate(module, callee, inst);
                self.known.resize(inst.0 as usize, Known::Nothing);
                self.known.push(known.unwrap_or_default());
                size += if known.is_some() { 0 } else { size_of(module, callee, inst) };
                steps += 1;
                if size > limit || steps > 4 * limit {
                    return None;
                }
            }
            let decided = self.decided(module, callee, callee.terminator(block));
            for successor in callee.successors(block).filter(|&successor| decided.is_none_or(|only| only == successor))
            {
                self.blocks.resize(self.blocks.len().max(successor.0 as usize + 1), (false, Block::NONE));
                self.blocks[successor.0 as usize].0 = true;
            }
            let mut successors = callee.successors(block);
            let only = Some(successors.next().unwrap_or(block)).filter(|_| successors.next().is_none());
            self.blocks[block.0 as usize].1 = decided.or(only).unwrap_or(Block::NONE);
        }
        Some(size)
    }

    fn known(&self, value: Value) -> Known {
        value
            .as_inst()
            .map_or(Known::Constant(value), |inst| self.known.get(inst.0 as usize).copied().unwrap_or_default())
    }

    fn decided(&self, module: &Module, callee: &Function, terminator: Inst) -> Option<Block> {
        let Known::Constant(condition) = self.known(callee.operands(terminator).next()?) else { return None };
        decided_successor(module, callee, terminator, condition)
    }

    /// What is known of the result, if the instruction would disappear.
    fn simulate(&self, module: &Module, callee: &Function, inst: Inst) -> Option<Known> {
        let op = callee.op(inst);
        let known = |index| self.known(callee.operand(inst, index));
        match op.opcode {
            Opcode::CondBr | Opcode::Switch => self.decided(module, callee, inst).map(|_| Known::Nothing),
            Opcode::Phi => {
                let block = callee.block_of(inst);
                let is_taken = |from: Block| {
                    from >= block
                        || matches!(self.blocks[from.0 as usize], (true, next) if next == block || next == Block::NONE)
                };
                let mut values =
                    callee.pairs(inst).filter(|&(_, from)| is_taken(from)).map(|(value, _)| self.known(value));
                values.next().filter(|&first| values.all(|other| other == first))
            }
            Opcode::Load => match known(0) {
                Known::Slot => Some(Known::Nothing),
                Known::Constant(pointer) => constant_memory(module, pointer)
                    .and_then(|(stored, offset)| fold::load(module, stored, offset, op.ty))
                    .map(Known::Constant),
                Known::Nothing => None,
            },
            Opcode::Store => (known(1) == Known::Slot).then_some(Known::Nothing),
            Opcode::PtrAdd if known(0) == Known::Slot => matches!(known(1), Known::Constant(_)).then_some(Known::Slot),
            Opcode::ICmp
                if known(0) == Known::Slot
                    && op.int_predicate().is_equality()
                    && module.is_zero(callee.operand(inst, 1)) =>
            {
                Some(Known::Constant(Value::bool(op.int_predicate() == IntPredicate::Ne)))
            }
            _ if op.opcode.has_callee()
                || !callee
                    .operands(inst)
                    .any(|operand| !operand.is_constant() && self.known(operand) != Known::Nothing) =>
            {
                None
            }
            Opcode::Intrinsic if op.intrinsic() == Some(Intrinsic::IsConstant) => Some(Known::Constant(Value::TRUE)),
            _ => {
                let constant = |operand| if let Known::Constant(value) = self.known(operand) { value } else { operand };
                fold::instruction(module, op, &callee.operands(inst).map(constant).collect::<Operands>())
                    .map(|value| self.known(value))
            }
        }
    }
}

/// Whether the program is on its way out after `call`.
fn leads_nowhere(function: &Function, call: Inst) -> bool {
    let block = function.block_of(call);
    let block =
        if function.opcode(call) == Opcode::Invoke { crate::edit::invoke_targets(function, call)[0] } else { block };
    function.opcode(function.terminator(block)) == Opcode::Unreachable
}
