//! Instruction selection: values and their registers here, and the patterns by topic in the modules below.

mod address;
mod arithmetic;
mod calls;
mod conditions;
mod control;
mod debug;
mod extensions;
mod floats;
mod inline_asm;
mod intrinsics;
mod masked;
mod memory;
mod upper_registers;
mod x87;

pub use memory::vector_move;

use crate::abi::Arguments;
use crate::features::Features;
use crate::instructions::{Constant, Tables};
use crate::registers::*;
use std::ops::{Deref, DerefMut};
use terrace_codegen::Low;
use terrace_codegen::debug::Variables;
use terrace_codegen::legalize::Signature;
use terrace_codegen::module::FunctionEmitter;
use terrace_codegen::module::ModuleEmitter;
use terrace_codegen::select::{self as shared, Selection};
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc::{Stream, Target};
use terrace_support::{Diagnostic, HashMap, Result, SmallVec};
use terrace_x86_asm::Mnemonic as M;

pub use debug::describe_place;

/// The operands of one machine instruction.
type List = SmallVec<[Operand; 12]>;

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub emitter: ModuleEmitter<'a>,
    pub features: Features,
    pub signature: Signature,
    pub optimize: bool,
    pub canary: Option<Inst>,
    pub protection: crate::protection::Protection,
}

struct Selector<'a, 's, 'c> {
    selection: Selection<'a>,
    setup: Setup<'a>,
    stream: &'s mut Stream<'c>,
    tables: Tables,
    recipes: HashMap<Constant, Recipe>,
    params: Arguments,
    /// The call that the last `ret` has turned into a jump.
    tail_call: Inst,
    /// Where a variadic function saves its argument registers.
    saved_arguments: Slot,
    /// Real registers, and the virtual ones that hold what they had on entry.
    entry_values: Vec<(Reg, Reg)>,
    /// A slot for values on their way to or from the x87 stack.
    x87_scratch: Slot,
    /// A `musttail` call overwrites the stack arguments.
    overwrites_arguments: bool,
    /// A division, and the later one with the same operands whose result it gives too.
    division_twins: HashMap<Inst, Inst>,
    /// The first constant that could not be made. Keeping it here spares every pattern a `Result`.
    error: Option<Diagnostic>,
}

impl<'a> Deref for Selector<'a, '_, '_> {
    type Target = Selection<'a>;

    #[inline]
    fn deref(&self) -> &Selection<'a> {
        &self.selection
    }
}

impl DerefMut for Selector<'_, '_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.selection
    }
}

pub fn select<'a>(
    function: &'a Function,
    setup: Setup<'a>,
    out: &mut FunctionEmitter,
) -> Result<(MachineFunction, Tables, Variables)> {
    let module = setup.emitter.module();
    let mut selector = Selector {
        selection: Selection::new(module, function, setup.optimize),
        setup,
        stream: &mut out.stream,
        tables: Tables { features: setup.features, ..Tables::default() },
        recipes: HashMap::default(),
        params: calls::place_params(module, function, setup.signature)?,
        tail_call: Inst::NONE,
        saved_arguments: Slot::NONE,
        entry_values: Vec::new(),
        x87_scratch: Slot::NONE,
        overwrites_arguments: false,
        division_twins: HashMap::default(),
        error: None,
    };
    selector.read_frame_attributes();
    shared::select_all(&mut selector)?;
    selector.find_addressed_blocks();
    let Selector { mut selection, mut tables, mut recipes, params, error, .. } = selector;
    let anchors = std::mem::take(&mut selection.anchors);
    let mut places = debug::Places {
        selection: &selection,
        setup,
        constants: &mut tables.constants,
        recipes: &mut recipes,
        params: &params,
    };
    let variables = out.read_variables(function, &anchors, &mut places);
    let mut machine = selection.machine;
    tables.uses_wide_vectors = machine.regs.raw.iter().any(|reg| reg.size > 16);
    if setup.optimize && setup.features.contains(Features::AVX512) {
        upper_registers::allow(&mut machine, &tables);
    }
    machine.is_for_one_pass =
        !setup.optimize && tables.asm_calls.is_empty() && !machine.regs.raw.iter().any(|reg| reg.memory_only);
    if tables.frame.has_pointer {
        machine.regs.raw.iter_mut().for_each(|reg| reg.allowed = reg.allowed - RBP.into());
    }
    error.map_or(Ok((machine, tables, variables)), Err)
}

impl<'a> shared::Selector<'a> for Selector<'a, '_, '_> {
    fn select(&mut self, inst: Inst) -> Result<()> {
        let start = self.machine.insts.len();
        self.select_operation(inst)?;
        if self.function.attachments(inst) != Attachments::NONE
            && let Some(node) = self.function.attachment(self.module, inst, MdKind::PCSECTIONS)
        {
            self.mark(start, node);
        }
        Ok(())
    }

    fn select_entry(&mut self) -> Result<()> {
        self.receive_params();
        Ok(())
    }

    fn select_arrival(&mut self, call: Inst) -> Result<()> {
        // Inline assembly has taken its results before it ends its block.
        if self.module.as_inline_asm(self.function.operand(call, 0)).is_none() {
            self.receive_results(call);
        }
        Ok(())
    }

    fn phi_reg(&mut self, phi: Inst) -> Reg {
        self.result(phi)
    }

    fn phi_source(&mut self, value: Value) -> Result<Option<Place>> {
        // An `i1` must be 0 or 1 even when it is undefined.
        let is_free = self.module.is_undef_or_poison(value) && self.module.type_of(value) != Type::I1;
        Ok((!is_free).then(|| self.source(value)))
    }
}

impl Selector<'_, '_, '_> {
    #[inline]
    fn has(&self, features: Features) -> bool {
        self.setup.features.contains(features)
    }

    #[inline]
    fn emit(&mut self, mnemonic: M, operands: &[Operand]) {
        self.emit_with(
            mnemonic.0,
            if mnemonic.reads_flags() { Traits::READS_FLAGS } else { Traits::empty() },
            0,
            operands,
        );
    }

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
        let model = register_for(self.module, ty);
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
        let model = VirtualReg { recipe, memory_only: false, ..register_for(self.module, ty) };
        let is_cheap = match self.tables.constants[recipe] {
            Constant::Int(value) => value >> 32 == 0 || value >> 31 == -1,
            Constant::Zeros => !ty.is_vector(),
            constant => matches!(constant, Constant::SlotAddress(..)),
        };
        if self.optimize && !is_cheap {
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
    fn reg_or_immediate(&mut self, value: Value, size: u8) -> Operand {
        self.immediate(value).map_or_else(|| self.read(value, size), Operand::Imm)
    }

    #[inline]
    fn move_into(&mut self, to: Reg, value: Value) {
        let (from, size) = (self.source(value), register_for(self.module, self.type_of(value)).size);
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
        *self.recipes.entry(constant).or_insert_with(|| self.tables.constants.push(constant))
    }

    fn set_int(&mut self, to: Reg, value: i64) {
        let recipe = self.recipe(Constant::Int(value));
        self.copy(to, Place::Recipe(recipe), 8);
    }

    /// An integer that fits an instruction's 32 bits, which the processor sign-extends. `true` is 1.
    #[inline]
    fn immediate(&self, value: Value) -> Option<i32> {
        match value {
            Value::TRUE => Some(1),
            _ if !value.is_constant() => None,
            _ => match self.module.as_i64(value) {
                Some(number) => number.try_into().ok(),
                None => (is_general(self.type_of(value))
                    && (self.module.is_zero(value) || self.module.is_undef_or_poison(value)))
                .then_some(0),
            },
        }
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
            None if module.is_all_ones(value)
                && (size_of(module, ty) == 16 || size_of(module, ty) >= 32 && self.has(Features::AVX2)) =>
            {
                Constant::Ones(size_of(module, ty))
            }
            None => {
                let mut bytes = self.setup.emitter.constant_bytes(value).unwrap_or_default();
                bytes.resize(register_for(module, ty).size.into(), 0);
                Constant::Pooled(self.stream.constant(&bytes), bytes.len() as u8)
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

    fn select_operation(&mut self, inst: Inst) -> Result<()> {
        let op = self.function.op(inst);
        match op.opcode {
            Opcode::Load => self.select_load(inst, op),
            Opcode::Store => self.select_store(inst, op),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.select_call(inst, op),
            Opcode::Ret => return self.select_return(inst),
            Opcode::Br | Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr | Opcode::Unreachable => {
                self.select_jump(inst, op)
            }
            Opcode::LandingPad => self.select_landing_pad(inst),
            Opcode::Alloca => self.select_dynamic_alloca(inst),
            Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => self.select_atomic(inst, op),
            Opcode::ICmp | Opcode::FCmp => self.select_comparison(inst),
            Opcode::Select => self.select_select(inst, op),
            Opcode::Freeze | Opcode::BitCast => self.select_move(inst, op),
            _ if self.involves_x87(inst, op) => self.select_x87(inst, op),
            Opcode::Intrinsic => return self.select_intrinsic(inst, op),
            Opcode::Low => self.select_low(inst, op),
            Opcode::Trunc
            | Opcode::ZExt
            | Opcode::SExt
            | Opcode::PtrToInt
            | Opcode::PtrToAddr
            | Opcode::IntToPtr
            | Opcode::AddrSpaceCast => self.select_resize(inst, op),
            opcode if opcode == Opcode::PtrAdd || opcode.class() == Class::IntBinary => {
                self.select_arithmetic(inst, op)
            }
            _ => self.select_float(inst, op),
        }
        Ok(())
    }

    /// Marks the access or call among the instructions from `start` on, or else the last of them.
    fn mark(&mut self, start: usize, node: Md) {
        let machine = &self.machine;
        let is_main = |&inst: &MInst| {
            machine.insts[inst].opcode == crate::instructions::pseudo::CALL
                || machine.operands_of(inst).iter().any(|operand| matches!(operand, Operand::Memory { size: 1.., .. }))
        };
        let mut own = (start as u32..machine.insts.len() as u32).map(MInst);
        if let Some(place) = own.clone().rfind(is_main).or(own.next_back()) {
            self.emit_with(crate::instructions::pseudo::MARK, Traits::empty(), 0, &[Operand::Imm(node.0 as i32)]);
            self.machine.insts.raw[place.0 as usize..].rotate_right(1);
        }
    }

    fn select_move(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        let size = register_for(self.module, op.ty).size;
        if op.ty == Type::X86_FP80 {
            return self.move_into(result, value);
        }
        let mnemonic = match (op.opcode, size) {
            (Opcode::Freeze, _) if is_general(op.ty) => M::MOV,
            (Opcode::Freeze, _) => return self.select_vector_move(result, value),
            (_, 8) => self.vex(M::MOVQ),
            _ => self.vex(M::MOVD),
        };
        let source = self.read(value, size);
        self.emit(mnemonic, &[Operand::def(result, size), source]);
    }

    fn select_low(&mut self, inst: Inst, op: Op) {
        match Low::of(op) {
            Some(Low::CompareWide) => self.select_comparison(inst),
            Some(Low::CompareExchangeWide) => self.select_wide_compare_exchange(inst),
            Some(Low::AddWide | Low::SubWide | Low::MulWide) => self.select_wide_arithmetic(inst, op),
            Some(Low::Target) if crate::sse::Sse::of(op).1.intersects(crate::sse::Form::ACCESS) => {
                self.select_masked_access(inst, op)
            }
            Some(Low::Target) => {
                self.select_sse(inst, crate::sse::Sse::of(op), &self.function.operands(inst).collect::<Operands>())
            }
            other => unreachable!("{other:?} is left after legalizing"),
        }
    }
}

/// Whether the global is sure to be within reach of the instruction pointer. An undefined weak one is at address zero.
pub fn is_near(module: &Module, global: GlobalId) -> bool {
    let global = module.global(global);
    global.is_dso_local() && global.linkage != Linkage::ExternWeak
}
