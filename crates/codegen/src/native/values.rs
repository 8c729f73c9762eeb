//! Values and their registers, constants and their recipes, and what is known of the upper bits of a register.
//!
//! An integer narrower than its register has unspecified bits above its own byte or bytes, and an `i1` is a byte that
//! is 0 or 1.

use super::{ArgPlace, Constant, pseudo};
use crate::Low;
use crate::select::Selection;
use std::ops::DerefMut;
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc::{Symbol, Target};
use terrace_support::{Diagnostic, SmallVec};

/// The operands of one machine instruction.
pub type List = SmallVec<[Operand; 12]>;

/// How many phis one question may look through.
const MAX_PHIS: usize = 6;

pub trait Values<'a>: DerefMut<Target = Selection<'a>> {
    /// Whether a comparison writes its whole register.
    const COMPARISONS_ARE_CLEAN: bool;

    /// Whether a caller extends a `zeroext` argument on the stack too.
    const EXTENDS_STACK_ARGUMENTS: bool;

    /// A register for a value of a legal type.
    fn register_for(module: &Module, ty: Type) -> VirtualReg;

    /// Whether each use should make the constant itself.
    fn is_cheap(constant: Constant, ty: Type) -> bool;

    /// How to make a float or vector other than zero without memory, if there is a way.
    fn made_in_register(&self, value: Value) -> Option<Constant>;

    /// The address of these bytes in the constant pool.
    fn pool(&mut self, bytes: &[u8]) -> Symbol;

    /// Writes `value`, extended to `size` bytes, to `result`.
    fn extend_into(&mut self, result: Reg, value: Value, is_signed: bool, size: u8);

    #[inline]
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    /// The bytes of a value in memory.
    #[inline]
    fn size_of(&self, value: Value) -> u8 {
        size_of(self.module, self.type_of(value))
    }

    #[inline]
    fn fresh(&mut self, ty: Type) -> Reg {
        let model = Self::register_for(self.module, ty);
        self.machine.regs.push(model)
    }

    /// The register that `inst` writes, or the first of several.
    #[inline(always)]
    fn result(&mut self, inst: Inst) -> Reg {
        self.regs[inst].some().unwrap_or_else(|| self.new_result(inst))
    }

    fn new_result(&mut self, inst: Inst) -> Reg {
        let (module, ty) = (self.module, self.function.ty(inst));
        self.regs[inst] = terrace_support::Id::new(self.machine.regs.len());
        match ty.is_struct() {
            true => module.struct_type(ty).fields.iter().for_each(|&field| _ = self.fresh(field)),
            false => _ = self.fresh(ty),
        }
        self.regs[inst]
    }

    /// The register of one of `inst`'s results, if anything reads it.
    fn wanted_result(&self, inst: Inst, index: u32) -> Option<Reg> {
        Some(Reg(self.regs[inst].some()?.0 + index)).filter(|&reg| self.demanded.contains(reg))
    }

    /// The value whose register `value` shares, past the conversions that need no code.
    #[inline]
    fn underlying(&self, mut value: Value) -> Value {
        while let Some(inst) = value.as_inst() {
            let (function, op) = (self.function, self.function.op(inst));
            let source = || function.operand(inst, 0);
            let is_free = match op.opcode {
                Opcode::Trunc => op.ty != Type::I1,
                Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::AddrSpaceCast => {
                    op.ty != Type::I1 && self.size_of(source()) >= self.size_of(value)
                }
                Opcode::ZExt => self.clean_bits(source()) >= op.ty.width(),
                Opcode::BitCast => is_general(op.ty) == is_general(self.type_of(source())),
                // What an undefined phi holds may differ from one copy of it to the next.
                Opcode::Freeze => function.defined_by(self.underlying(source()), Opcode::Phi).is_none(),
                _ => false,
            };
            if !is_free {
                break;
            }
            value = source();
        }
        value
    }

    /// Where a copy of `value` comes from.
    #[inline]
    fn source(&mut self, value: Value) -> Place {
        let value = self.underlying(value);
        let Some(inst) = value.as_inst() else { return Place::Recipe(self.constant(value)) };
        let reg = match self.function.opcode(inst) {
            Opcode::Alloca if let Some(slot) = self.objects.get_or_default(inst).some() => {
                return Place::Recipe(self.recipe(Constant::SlotAddress(slot, 0)));
            }
            Opcode::ExtractValue => {
                let [whole, index] = self.function.operand_array(inst);
                let first = self.result(whole.as_inst().expect("several results are an instruction's"));
                Reg(first.0 + index.as_small_int().unwrap_or(0) as u32)
            }
            _ => self.result(inst),
        };
        self.demanded.insert(reg);
        Place::Reg(reg)
    }

    /// A register that holds `value`, and that the caller must not change.
    #[inline]
    fn reg(&mut self, value: Value) -> Reg {
        match self.source(value) {
            Place::Recipe(recipe) => self.constant_reg(recipe, self.type_of(self.underlying(value))),
            place => place.reg().expect("a value is in a register or is a constant"),
        }
    }

    fn constant_reg(&mut self, recipe: Recipe, ty: Type) -> Reg {
        let model = VirtualReg { recipe, memory_only: false, ..Self::register_for(self.module, ty) };
        if self.optimize && !Self::is_cheap(self.tables.constants[recipe], ty) {
            return self.shared_constant(model);
        }
        let reg = self.machine.regs.push(model);
        self.copy(reg, Place::Recipe(recipe), model.size);
        reg
    }

    #[inline]
    fn read(&mut self, value: Value, size: u8) -> Operand {
        Operand::read(self.reg(value), size)
    }

    #[inline]
    fn move_into(&mut self, to: Reg, value: Value) {
        let (from, size) = (self.source(value), Self::register_for(self.module, self.type_of(value)).size);
        // A constant that is costly to make is better copied from a register that a loop keeps.
        let from = match from {
            Place::Recipe(recipe)
                if self.hoisting_place().is_some()
                    && self.tables.is_in_memory(recipe, size)
                    && !to.is_real()
                    && size < 16 =>
            {
                Place::Reg(self.reg(value))
            }
            _ => from,
        };
        self.copy(to, from, size);
    }

    /// A new register that starts with `value`.
    fn scratch_copy(&mut self, value: Value) -> Reg {
        let reg = self.fresh(self.type_of(value));
        self.move_into(reg, value);
        reg
    }

    #[inline]
    fn recipe(&mut self, constant: Constant) -> Recipe {
        self.tables.recipe(constant)
    }

    fn set_int(&mut self, to: Reg, value: i64) {
        let recipe = self.recipe(Constant::Int(value));
        self.copy(to, Place::Recipe(recipe), 8);
    }

    fn constant(&mut self, value: Value) -> Recipe {
        let (module, ty) = (self.module, self.module.type_of(value));
        let is_zero = module.is_zero(value) || module.is_undef_or_poison(value);
        let constant = match module.as_u64(value) {
            Some(number) => Constant::Int(number as i64),
            None if is_zero => {
                if is_general(ty) {
                    Constant::Int(0)
                } else {
                    Constant::Zeros
                }
            }
            None if is_general(ty) => match self.symbol_of(value) {
                (target, offset, true) => Constant::Address(target, offset),
                (Target::Symbol(symbol), 0, false) => Constant::Indirect(symbol),
                _ => unreachable!("lowering takes the offset off an address that is loaded"),
            },
            None if let Some(made) = self.made_in_register(value) => made,
            None => {
                let mut bytes = self.setup.emitter.constant_bytes(value).unwrap_or_default();
                bytes.resize(Self::register_for(module, ty).size.into(), 0);
                Constant::Pooled(self.pool(&bytes), bytes.len() as u8)
            }
        };
        self.recipe(constant)
    }

    /// A constant address as a symbol and an offset, and whether it can be reached without the global offset table.
    fn symbol_of(&mut self, address: Value) -> (Target, i32, bool) {
        let (module, emitter) = (self.module, self.setup.emitter);
        let (base, offset) = module.split_offset(address);
        let global = match (base.as_global(), module.constant_kind(base)) {
            (Some(global), _)
            | (_, Some(&(ConstantKind::NoCfi(global) | ConstantKind::DsoLocalEquivalent(global)))) => global,
            (_, Some(&ConstantKind::BlockAddress(function, tag))) => {
                return (emitter.block_symbol(function, tag).into(), 0, true);
            }
            _ => {
                self.error
                    .get_or_insert(Diagnostic::unsupported("`ptrauth` constants, and inline assembly as a value"));
                self.function.id
            }
        };
        (emitter.symbol(global).into(), offset as i32, is_near(module, global))
    }

    /// Marks the access or call among the instructions from `start` on, or else the last of them.
    fn mark(&mut self, start: usize, node: Md) {
        let machine = &self.machine;
        let is_main = |&inst: &MInst| {
            machine.insts[inst].opcode == pseudo::CALL
                || machine.operands_of(inst).iter().any(|operand| matches!(operand, Operand::Memory { size: 1.., .. }))
        };
        let mut own = (start as u32..machine.insts.len() as u32).map(MInst);
        if let Some(place) = own.clone().rfind(is_main).or(own.next_back()) {
            self.emit_with(pseudo::MARK, Traits::empty(), 0, &[Operand::Imm(node.0 as i32)]);
            self.machine.insts.raw[place.0 as usize..].rotate_right(1);
        }
    }

    /// Copies each result of `inst` that is wanted from its real register.
    fn take_results(&mut self, inst: Inst, from: &[Reg]) {
        for (index, &from) in (0..).zip(from) {
            if let Some(result) = self.wanted_result(inst, index) {
                self.copy(result, Place::Reg(from), 8);
            }
        }
    }

    /// A shift's amount without what the processor ignores: all but the low five or six bits.
    fn bare_amount(&self, mut amount: Value, size: u8) -> Value {
        let used = 8 * u64::from(size) - 1;
        while let Some(inst) = amount.as_inst() {
            amount = match (self.function.opcode(inst), self.function.raw_operands(inst)) {
                (Opcode::And, &[value, mask]) if self.module.as_u64(mask).is_some_and(|mask| mask & used == used) => {
                    value
                }
                (Opcode::ZExt | Opcode::SExt, &[value]) if self.type_of(value) != Type::I1 => value,
                (Opcode::Trunc, &[value]) => value,
                _ => break,
            };
            amount = self.function.resolve(amount);
        }
        amount
    }

    /// How many low bits of `value`'s register are sure to hold it zero-extended: 32, 64, or 0 for just its own.
    ///
    /// This relies on how each pattern ends: an instruction that writes 32 bits clears the upper 32.
    #[inline]
    fn clean_bits(&self, value: Value) -> u32 {
        self.clean_bits_within(value, &mut SmallVec::new())
    }

    fn clean_bits_within(&self, value: Value, phis: &mut SmallVec<[Inst; MAX_PHIS]>) -> u32 {
        let Some(inst) = value.as_inst() else { return if self.module.as_u64(value).is_some() { 64 } else { 0 } };
        let (function, op) = (self.function, self.function.op(inst));
        let is_clean = match op.opcode {
            Opcode::Load => true,
            // An extension that has no code is only as clean as its source.
            Opcode::ZExt => {
                return Some(self.clean_bits_within(function.operand(inst, 0), phis))
                    .filter(|&bits| bits >= op.ty.width())
                    .unwrap_or(64);
            }
            Opcode::And => op.ty == Type::I32 || self.module.as_u64(function.operand(inst, 1)).is_some(),
            Opcode::LShr => true,
            Opcode::ICmp | Opcode::FCmp => Self::COMPARISONS_ARE_CLEAN,
            Opcode::Arg => {
                let attrs = self.module.attrs(self.setup.signature.attrs, AttrPlace::Param(inst.0 as usize));
                let is_extended =
                    || Self::EXTENDS_STACK_ARGUMENTS || matches!(self.params.places[inst.0 as usize], ArgPlace::Reg(_));
                return if attrs.has(Attr::ZeroExt) && op.ty.width() < 32 && is_extended() { 32 } else { 0 };
            }
            Opcode::Trunc if op.ty == Type::I1 => true,
            Opcode::Trunc if self.optimize => {
                let source = function.operand(inst, 0);
                let width = self.type_of(source).width();
                let fits = op.flags.contains(Flags::NUW)
                    || terrace_analysis::known_bits(self.module, function, source).leading_zeros()
                        >= width - op.ty.width();
                return match () {
                    _ if !fits => 0,
                    _ if width == 64 => 64,
                    _ => self.clean_bits_within(source, phis).max(if width == 32 { 32 } else { 0 }),
                };
            }
            Opcode::Phi if phis.contains(&inst) => true,
            Opcode::Phi if phis.len() < MAX_PHIS && function.operand_count(inst) <= 16 => {
                phis.push(inst);
                return function
                    .pairs(inst)
                    .map(|(incoming, _)| self.clean_bits_within(incoming, phis))
                    .min()
                    .unwrap_or(0);
            }
            Opcode::SExt | Opcode::Select | Opcode::FPToSI | Opcode::Intrinsic => {
                op.ty == Type::I32 && op.intrinsic().is_none_or(|intrinsic| intrinsic.kind() == IntrinsicKind::Pure)
            }
            opcode => op.ty == Type::I32 && opcode.class() == Class::IntBinary,
        };
        if is_clean { 64 } else { 0 }
    }

    /// A register with `value` extended to at least 32 bits.
    fn extended(&mut self, value: Value, is_signed: bool) -> Reg {
        if self.size_of(value) >= 4 || !is_signed && self.clean_bits(value) >= 32 {
            return self.reg(value);
        }
        let result = self.fresh(Type::I32);
        self.extend_into(result, value, is_signed, 4);
        result
    }

    /// Whether a user of this `i1` should compare anew, and not keep it in a register.
    fn is_test(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| {
            let op = self.function.op(inst);
            let is_comparison = op.opcode.class() == Class::Compare || Low::of(op) == Some(Low::CompareWide);
            // A comparison from outside the loop is cheaper to keep than its operands are.
            is_comparison && (self.is_in_same_loop(inst) || self.function.operand(inst, 1).is_constant())
        })
    }

    /// The stack argument at `offset`.
    fn incoming_slot(&mut self, offset: i32) -> Slot {
        self.machine.slots.push(SlotData { size: 0, align: 8, incoming: Some(offset as u32) })
    }

    fn result_types(&self, call: Inst) -> SmallVec<[Type; 4]> {
        match self.function.ty(call) {
            Type::VOID => SmallVec::new(),
            ty if ty.is_struct() => self.module.struct_type(ty).fields.iter().copied().collect(),
            ty => SmallVec::from_buf_and_len([ty; 4], 1),
        }
    }
}

#[inline]
pub fn is_general(ty: Type) -> bool {
    ty.is_int() || ty.is_ptr()
}

/// The bytes of a legal value in memory. A token stands for a word in a register of the target's own kind.
#[inline(always)]
pub fn size_of(module: &Module, ty: Type) -> u8 {
    if ty.is_int() {
        ty.width().div_ceil(8) as u8
    } else if ty == Type::PTR || ty == Type::TOKEN {
        8
    } else {
        module.store_size(ty) as u8
    }
}

/// Whether the global is sure to be within reach of the instruction pointer. An undefined weak one is at address zero.
pub fn is_near(module: &Module, global: GlobalId) -> bool {
    let global = module.global(global);
    global.is_dso_local() && global.linkage != Linkage::ExternWeak
}

/// An access of `size` bytes at `offset` from a register or slot.
#[inline]
pub fn memory_at(base: Place, offset: i32, size: u8) -> [Operand; 2] {
    let base = match base {
        Place::Slot(slot) => Operand::Slot(slot),
        _ => Operand::Reg { reg: base.reg().expect("a base is a slot or a register"), role: Role::Base, size: 8 },
    };
    [Operand::Memory { size, scale: 1, segment: 0, offset }, base]
}
