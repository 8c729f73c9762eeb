//! Rewrites a function until the target's selector can take every type and operation in it.
//!
//! One walk visits definitions before their uses. An instruction that is not legal is replaced by simpler ones, which
//! the walk then visits too, so each rewrite need only make progress. A value of an illegal type becomes a
//! [`Low::Pack`] of its parts, and its users take the parts from there.

mod atomics;
mod calls;
mod common;
mod constants;
mod control;
mod division;
mod floats;
mod inline_asm;
mod integers;
mod intrinsics;
mod masked_memory;
mod masks;
mod memory;
mod named;
mod parts;
mod switches;
mod vector_casts;
mod vectors;
mod wide_conversions;
mod word_pairs;

pub use calls::Signature;
pub use parts::{Shape, Types, leaf_types};
pub use vectors::Lane;

use crate::Low;
use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

/// What the legalizer asks of a target.
pub trait Lowering {
    fn peculiarities(&self) -> Peculiarities {
        Peculiarities::default()
    }

    /// Does a block copy or fill, too long for single accesses, without the C library. Returns whether it could.
    fn move_block(&self, _: &mut Legalizer, _: Intrinsic, _target_source_length: [Value; 3]) -> bool {
        false
    }

    /// A reduction of a legal vector of integers, if the target has something better than halving it.
    fn reduce(&self, _: &mut Legalizer, _: Intrinsic, _vector: Value) -> Option<Value> {
        None
    }

    /// The widest vector register, in bits, or 0 if there is none. Every power of two from 128 up to it is legal.
    fn vector_bits(&self) -> u32;

    /// The most bytes that one access of a block copy or fill should move.
    fn widest_copy(&self) -> u64;

    /// Whether a global's address with this offset is one constant to the selector.
    fn can_offset_symbol(&self, module: &Module, global: GlobalId, offset: i64) -> bool;

    /// Whether a function can return these legal values in registers.
    fn returns_in_registers(&self, parts: &[Type]) -> bool;

    /// Whether [`Low::CompareExchangeWide`] can be selected.
    fn has_wide_compare_exchange(&self) -> bool {
        false
    }

    /// Whether one instruction does any shuffle of two vectors of this legal type.
    fn permutes(&self, _: &Module, _register: Type) -> bool {
        false
    }

    /// Whether [`Low::MaskedAccess`] can be selected for this intrinsic and legal vector.
    fn has_masked_access(&self, _: &Module, _: Intrinsic, _register: Type) -> bool {
        false
    }

    /// What to do with an instruction whose types are all legal. The builder stands before it. It may not be asked about
    /// branches, nor about plain accesses, sums, `and`, comparisons and resizing of integers of 8 to 64 bits.
    fn lower(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Result<Action>;
}

/// The ways in which a target differs from the usual processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peculiarities {
    /// It computes on `x86_fp80`.
    pub has_x87: bool,
    /// An `fp128` is two words.
    pub quads_in_words: bool,
    /// The C library knows `fp128` as `long double`.
    pub quads_are_long_doubles: bool,
    /// Vectors of 64 bits have registers of their own: a `<1 x i64>` is in one, and a shorter result fills one.
    pub has_short_vectors: bool,
    /// Floats always round to nearest, so the C library needs no `roundeven`.
    pub one_rounding_mode: bool,
    /// Atomic operations are plain ones.
    pub single_thread: bool,
    /// Adding to a `float` or a `double` in memory is one atomic instruction.
    pub float_atomics: bool,
    /// A jump table tests its own range.
    pub checked_tables: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Keep,
    /// Leaves it to the shared expansions.
    Expand,
    /// The instruction's result is this value.
    Replace(Value),
    /// The instruction has no result, and new ones do its work.
    Delete,
}

pub struct Legalizer<'a> {
    pub b: Builder<'a>,
    pub module: &'a Module,
    target: &'a dyn Lowering,
    vector_bits: u32,
    peculiarities: Peculiarities,
    /// The blocks still to visit, the next one last.
    work: Vec<Block>,
    /// Phis whose operands wait until every block has been visited: each old phi, with those for its parts.
    open_phis: Vec<(Inst, Vec<Inst>)>,
    /// Where the result goes, if it is too large for registers.
    result_pointer: Option<Value>,
}

pub fn legalize(module: &Module, function: &mut Function, target: &dyn Lowering) -> Result<Signature> {
    let mut cx = Legalizer::new(module, function, target);
    let signature = cx.legalize_params()?;
    let size_before =
        if signature.attrs == module.global(cx.b.function.id).attrs { cx.b.function.inst_capacity() } else { 0 };
    cx.work = cx.b.function.dominators_first();
    cx.b.function.delete_blocks_outside(&cx.work);
    cx.work.reverse();
    while let Some(block) = cx.work.pop() {
        cx.walk(cx.b.function.first_inst(block), None)?;
    }
    cx.close_phis()?;
    if cx.b.function.inst_capacity() > size_before {
        remove_unused(module, cx.b.function, size_before);
    }
    Ok(signature)
}

/// Only the switches, for a generator that needs nothing else done. The rest can still follow.
pub fn expand_switches(module: &Module, function: &mut Function, target: &dyn Lowering) {
    let ends = function.blocks().map(|block| function.terminator(block));
    let switches: Vec<Inst> = ends.filter(|&end| function.opcode(end) == Opcode::Switch).collect();
    for switch in switches {
        let mut cx = Legalizer::new(module, function, target);
        cx.b.move_before(switch);
        if let Action::Delete = cx.expand_switch(switch) {
            function.delete(switch);
        }
    }
}

/// Deletes the packs and other unused instructions from `first` on, whose uses would keep a selector from folding.
fn remove_unused(module: &Module, function: &mut Function, first: usize) {
    for inst in (first as u32..function.inst_capacity() as u32).rev().map(Inst) {
        // A call that says it touches no memory may now give its result there.
        if function.is_dead(module, inst) && function.opcode(inst) != Opcode::Call {
            function.delete(inst);
        }
    }
}

impl<'a> Legalizer<'a> {
    fn new(module: &'a Module, function: &'a mut Function, target: &'a dyn Lowering) -> Self {
        Self {
            b: Builder::at(module, function, Position::End(Function::ENTRY)),
            module,
            target,
            vector_bits: target.vector_bits(),
            peculiarities: target.peculiarities(),
            work: Vec::new(),
            open_phis: Vec::new(),
            result_pointer: None,
        }
    }

    /// C's `size_t` and `long`.
    pub fn size_type(&self) -> Type {
        self.module.layout.index_int(Type::PTR)
    }

    /// Visits a block's instructions from `cursor` up to `end`.
    fn walk(&mut self, mut cursor: Option<Inst>, end: Option<Inst>) -> Result<()> {
        while let Some(inst) = cursor.filter(|_| cursor != end) {
            let function = &*self.b.function;
            if self.is_plainly_legal(inst) {
                cursor = function.next_inst(inst);
                continue;
            }
            let (block, previous, blocks) =
                (function.block_of(inst), function.previous_inst(inst), function.block_capacity());
            let (insts, attachments) = (function.inst_capacity(), function.attachments(inst));
            self.b.move_before(inst);
            match self.visit(inst)? {
                Action::Keep if self.b.function.inst_capacity() == insts => {
                    cursor = self.b.function.next_inst(inst);
                    continue;
                }
                Action::Keep | Action::Expand => {}
                Action::Replace(value) => self.b.function.replace(inst, value),
                Action::Delete => self.b.function.delete(inst),
            }
            if let Some(node) = self.module.attachment(attachments, MdKind::PCSECTIONS) {
                self.pass_on_pc_sections(node, insts);
            }
            // Rewrites add blocks in an order where definitions come first.
            self.work.extend((blocks as u32..self.b.function.block_capacity() as u32).rev().map(Block));
            cursor = previous.map_or(self.b.function.first_inst(block), |previous| self.b.function.next_inst(previous));
        }
        Ok(())
    }

    /// Most instructions of unoptimized code are among these, which every target can select.
    #[inline(always)]
    fn is_plainly_legal(&self, inst: Inst) -> bool {
        let (function, op) = (&*self.b.function, self.b.function.op(inst));
        let is_word =
            |ty: Type| (ty == Type::PTR) | (ty == Type::I64) | (ty == Type::I32) | (ty == Type::I16) | (ty == Type::I8);
        let is_plain = |index| {
            let operand = function.operand(inst, index);
            match operand.as_inst() {
                Some(definition) => is_word(function.ty(definition)),
                None => matches!(operand.kind(), ValueKind::SmallInt(ty, _) if is_word(ty)),
            }
        };
        match op.opcode {
            Opcode::Load => op.extra == 0 && is_word(op.ty) && is_plain(0),
            Opcode::Store => op.extra == 0 && is_plain(0) && is_plain(1),
            Opcode::PtrAdd | Opcode::ICmp | Opcode::Add | Opcode::Sub | Opcode::And => is_plain(0) && is_plain(1),
            Opcode::SExt | Opcode::ZExt | Opcode::Trunc => is_word(op.ty) && is_plain(0),
            Opcode::CondBr => !function.operand(inst, 0).is_constant(),
            opcode => opcode == Opcode::Br,
        }
    }

    /// Marks the accesses and calls among the instructions from `first` on.
    fn pass_on_pc_sections(&mut self, node: Md, first: usize) {
        let (module, function) = (self.module, &mut *self.b.function);
        for inst in (first as u32..function.inst_capacity() as u32).map(Inst) {
            if function.has_inst(inst)
                && (function.opcode(inst) == Opcode::Load
                    || !function.opcode(inst).is_terminator() && !function.effects(module, inst).is_removable())
            {
                function.set_attachments(
                    inst,
                    module.with_attachment(function.attachments(inst), MdKind::PCSECTIONS, Some(node)),
                );
            }
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst) -> Result<Action> {
        let op = self.b.function.op(inst);
        if op.opcode == Opcode::Phi {
            return self.open_phi(inst, op);
        }
        let mut is_legal = self.is_legal(op.ty);
        for index in 0..self.b.function.operand_count(inst) {
            let operand = self.b.function.operand(inst, index);
            match operand.kind() {
                ValueKind::Inst(def) => is_legal &= self.is_legal(self.b.function.ty(def)),
                ValueKind::SmallInt(ty, _) => is_legal &= self.is_legal(ty),
                ValueKind::Block(_) | ValueKind::Metadata(_) => {}
                // These name their constants, and do not compute with them.
                _ if op.opcode == Opcode::LandingPad || op.opcode == Opcode::ShuffleVector && index == 2 => {}
                _ if matches!(op.intrinsic(), Some(Intrinsic::ThreadLocalAddress | Intrinsic::EhTypeIdFor)) => {}
                _ if self.is_plain_constant(operand) => is_legal &= self.is_legal(self.module.type_of(operand)),
                _ => {
                    let computed = self.compute_constant(operand);
                    self.b.function.set_operand(inst, index, computed);
                    return Ok(Action::Keep);
                }
            }
        }
        if let Some(action) = self.rewrite_anywhere(inst, op)? {
            return Ok(action);
        }
        if !is_legal {
            return self.legalize_types(inst, op);
        }
        match self.target.lower(self, inst, op)? {
            Action::Expand => self.expand(inst, op),
            action => Ok(action),
        }
    }

    /// The rewrites that depend neither on the target nor on whether the types are legal.
    #[inline]
    fn rewrite_anywhere(&mut self, inst: Inst, op: Op) -> Result<Option<Action>> {
        Ok(Some(match op.opcode {
            Opcode::Low if Low::of(op) == Some(Low::Pack) => Action::Keep,
            Opcode::Gep => self.offset_in_place(inst, op).unwrap_or_else(|| Action::Replace(self.expand_gep(inst, op))),
            Opcode::PtrAdd if op.ty.is_vector() => Action::Replace(self.add_to_pointers(inst, op)),
            Opcode::Switch if op.aux == 0 => self.expand_switch(inst),
            Opcode::Alloca => return Ok(self.legalize_alloca(inst, op)),
            Opcode::Ret if self.result_pointer.is_some() => return Ok(self.return_through_memory(inst)),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.legalize_call(inst, op),
            // A filter's array lists types, and is no value to legalize.
            Opcode::LandingPad if self.is_flat(op.ty) => Action::Keep,
            Opcode::Resume => self.expand_resume(inst),
            Opcode::Load | Opcode::Store if op.extra == 0 => return Ok(None),
            Opcode::Load | Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw => {
                return Ok(self.legalize_atomic(inst, op));
            }
            Opcode::Intrinsic => return self.rewrite_intrinsic(inst, op),
            Opcode::VaArg => self.target.lower(self, inst, op)?,
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad | Opcode::CatchRet | Opcode::CleanupRet => {
                return Err(Diagnostic::unsupported(format!("funclet exception handling (`{}`)", op.opcode.keyword())));
            }
            _ => return Ok(None),
        }))
    }

    /// For an instruction with an illegal type among its result and operands.
    fn legalize_types(&mut self, inst: Inst, op: Op) -> Result<Action> {
        // A landing pad only names its clauses, of which a filter is an array.
        let computed = self.b.function.operands(inst).filter(|_| op.opcode != Opcode::LandingPad);
        let types = computed.map(|operand| self.b.type_of(operand)).chain([op.ty]);
        let (mut has_vector, mut has_aggregate, mut has_float, mut is_flat) = (false, false, false, true);
        for ty in types.filter(|&ty| !self.is_legal(ty)) {
            let is_foreign_float =
                ty.scalar() == Type::PPC_FP128 || ty.scalar() == Type::X86_FP80 && !self.peculiarities.has_x87;
            if ty.is_target() || ty == Type::X86_AMX || is_foreign_float {
                return Err(Diagnostic::unsupported(format!("code for the type `{ty}`")));
            }
            (has_vector, has_aggregate) = (has_vector || ty.is_vector(), has_aggregate || ty.is_aggregate());
            has_float |= ty.is_float();
            is_flat &= self.is_flat(ty);
        }
        match op.opcode {
            Opcode::Ret => self.legalize_return(inst, op),
            Opcode::ExtractValue | Opcode::InsertValue => Ok(self.legalize_field_access(inst, op)),
            Opcode::Load | Opcode::Store if op.extra == 0 => self.split_access(inst, op),
            Opcode::Freeze => self.map_parts(inst, op),
            Opcode::BitCast => Ok(Action::Replace(self.legalize_bitcast(self.operand(inst, 0), op.ty))),
            Opcode::Select if self.b.type_of(self.operand(inst, 0)) == Type::I1 => self.map_parts(inst, op),
            // Several results in registers.
            _ if is_flat => match self.target.lower(self, inst, op)? {
                Action::Expand => self.expand(inst, op),
                action => Ok(action),
            },
            _ if has_vector => self.legalize_vector(inst, op).map(Action::Replace),
            Opcode::Intrinsic if has_aggregate => self.expand(inst, op),
            _ if has_float => self.expand(inst, op),
            _ => self.legalize_integer(inst, op).map(Action::Replace),
        }
    }

    /// An operation that the target lacks, in terms of others.
    fn expand(&mut self, inst: Inst, op: Op) -> Result<Action> {
        let first = self.b.function.operands(inst).next().map_or(op.ty, |operand| self.b.type_of(operand));
        Ok(Action::Replace(match op.opcode {
            Opcode::Intrinsic => self.expand_intrinsic(inst, op)?,
            Opcode::AtomicRmw => self.expand_read_modify_write(inst, op),
            _ if op.ty.is_vector() || first.is_vector() => self.expand_vector(inst, op)?,
            _ if op.ty.is_float() || first.is_float() => self.expand_float(inst, op)?,
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => self.expand_division(inst, op),
            _ => return Err(self.unsupported(op)),
        }))
    }

    pub fn unsupported(&self, op: Op) -> Diagnostic {
        Diagnostic::unsupported(match op.intrinsic() {
            Some(intrinsic) => format!("`llvm.{}` of type `{}`", intrinsic.keyword(), op.ty),
            None => format!("`{}` of type `{}`", op.opcode.keyword(), op.ty),
        })
    }

    /// For a call of an intrinsic that has no opcode.
    pub fn unsupported_intrinsic(&self, call: Inst) -> Diagnostic {
        let name = self.b.function.callee_name(self.module, call);
        Diagnostic::unsupported(format!("the intrinsic `{}`", name.escape_ascii()))
    }

    #[inline]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.b.function.operand(inst, index)
    }

    #[inline]
    pub fn operands<const N: usize>(&self, inst: Inst) -> [Value; N] {
        self.b.function.operand_array(inst)
    }

    pub fn operand_list(&self, inst: Inst) -> Operands {
        self.b.function.operands(inst).collect()
    }

    pub fn int(&self, ty: Type, value: i64) -> Value {
        self.module.int(ty, value)
    }

    /// Builds a struct of two fields.
    pub fn pair(&mut self, ty: Type, first: Value, second: Value) -> Value {
        Low::Pack.build(&mut self.b, ty, 0, &[first, second])
    }
}
