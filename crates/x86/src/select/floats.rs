//! SSE and AVX instructions, for scalars and vectors.

use super::*;
use crate::instructions::variant;
use crate::sse::{self, Form, Sse};
use terrace_mc::Modifier;
use terrace_x86_asm as asm;

impl Selector<'_, '_, '_> {
    #[inline]
    pub(super) fn vex(&self, mnemonic: M) -> M {
        crate::instructions::vex(self.features, mnemonic)
    }

    pub(super) fn select_float(&mut self, inst: Inst, op: Op) {
        let value = self.function.operand(inst, 0);
        if let Some(instruction) = sse::arithmetic(op.opcode, op.ty) {
            return self.select_sse(inst, instruction, &self.function.operand_array::<2>(inst));
        }
        let pick = |ty: Type, single, double| if ty == Type::F32 { single } else { double };
        // A conversion keeps the other lanes of its destination, which would make it wait for whatever wrote them.
        let (instruction, start) = match op.opcode {
            Opcode::FPToSI => {
                return self.select_sse(
                    inst,
                    sse::unary(pick(self.type_of(value), M::CVTTSS2SI, M::CVTTSD2SI)),
                    &[value],
                );
            }
            Opcode::SIToFP => (pick(op.ty, M::CVTSI2SS, M::CVTSI2SD), self.module.zero(op.ty)),
            _ if self.foldable_load(value).is_some() => {
                (pick(op.ty, M::CVTSD2SS, M::CVTSS2SD), self.module.zero(op.ty))
            }
            _ => (pick(op.ty, M::CVTSD2SS, M::CVTSS2SD), value),
        };
        self.select_sse(inst, sse::binary(instruction), &[start, value]);
    }

    pub(super) fn select_vector_move(&mut self, result: Reg, value: Value) {
        let size = self.size_of(value).max(16);
        let source = self.read(value, size);
        self.emit(self.vex(M::MOVAPS), &[Operand::def(result, size), source]);
    }

    /// Appends the memory that holds `value`, if it is a load to fold or a constant that no loop keeps in a register.
    /// The instruction reads `size` bytes, which must be aligned to `align`.
    pub(super) fn push_float_memory(&mut self, out: &mut List, value: Value, size: u8, align: u8) -> bool {
        if let Some(load) = self.foldable_load_of(value) {
            let fits = self.size_of(load.into()) >= size && self.function.op(load).align().bytes() >= align.into();
            return fits.then(|| self.push_address(out, self.function.operand(load, 0), size)).is_some();
        }
        if !value.is_constant() || is_general(self.type_of(value)) || self.hoisting_place().is_some() {
            return false;
        }
        let recipe = self.constant(value);
        let Constant::Pooled(symbol, whole) = self.tables.constants[recipe] else { return false };
        let memory = Operand::Memory { size, scale: 1, segment: 0, offset: 0 };
        (size <= whole).then(|| out.extend([memory, self.tables.reference(symbol, Modifier::None)])).is_some()
    }

    /// A load to fold, seen through bit casts within the vector registers.
    fn foldable_load_of(&self, value: Value) -> Option<Inst> {
        let mut source = value;
        while let Some(cast) = self.function.defined_by(source, Opcode::BitCast)
            && self.function.use_count(cast) == 1
            && ![source, self.function.operand(cast, 0)].into_iter().any(|each| is_general(self.type_of(each)))
        {
            source = self.function.operand(cast, 0);
        }
        self.foldable_load(source)
    }

    pub(super) fn select_sse(&mut self, inst: Inst, Sse(legacy, form): Sse, operands: &[Value]) {
        let (mnemonic, result, mut values) = (self.vex(legacy), self.result(inst), Operands::from(operands));
        let immediate =
            form.contains(Form::IMMEDIATE).then(|| values.pop()).flatten().and_then(|value| self.immediate(value));
        let write_mask = form.contains(Form::MASKED).then(|| values.pop()).flatten();
        let mnemonic = if form.contains(Form::FUSED) { self.order_fused(mnemonic, &mut values) } else { mnemonic };
        if form.contains(Form::COMMUTATIVE) {
            let [left, right] = self.best_order([values[0], values[1]]);
            // A loop keeps its constants in registers.
            let is_memory = |value: Value| {
                value.is_constant() && self.hoisting_place().is_none() || self.foldable_load_of(value).is_some()
            };
            let swap = if mnemonic == legacy {
                left.is_constant() && self.foldable_load_of(right).is_some()
            } else {
                is_memory(left) && !is_memory(right)
            };
            values.copy_from_slice(&if swap { [right, left] } else { [left, right] });
        }
        let size_of = |selector: &Self, value: Value| match selector.size_of(value) {
            size if form.contains(Form::WHOLE) && !is_general(selector.type_of(value)) => size.max(16),
            size => size.max(4),
        };
        let is_tied = form.contains(Form::TIED)
            || form.contains(Form::DESTRUCTIVE) && mnemonic == legacy && !self.has(Features::AVX);
        let role = if is_tied { Role::Tied } else { Role::Def };
        let mut list: List =
            [Operand::Reg { reg: result, role, size: size_of(self, inst.into()) }].into_iter().collect();
        let sources = &values[usize::from(is_tied)..];
        // A blend's mask comes after the operand that may be in memory.
        let foldable = (!form.contains(Form::NO_FOLD)).then(|| sources.len().min(2).wrapping_sub(1));
        for (index, &value) in sources.iter().enumerate() {
            let size = size_of(self, value);
            let is_candidate =
                Some(index) == foldable && (value.is_constant() || self.foldable_load_of(value).is_some());
            let rest = sources[index + 1..].iter().map(|&value| Operand::read(xmm(0), size_of(self, value)));
            let rest: List = rest.chain(immediate.map(Operand::Imm)).collect();
            let needs = is_candidate
                .then(|| self.memory_form(mnemonic, &list, if form.contains(Form::PARTIAL) { 0 } else { size }, &rest));
            if !needs.flatten().is_some_and(|(size, align)| self.push_float_memory(&mut list, value, size, align)) {
                // `op x, x` reads the copy that it overwrites, so that the original need not outlive it.
                list.push(if is_tied && value == values[0] {
                    Operand::read(result, size)
                } else {
                    self.read(value, size)
                });
            }
        }
        list.extend(immediate.map(Operand::Imm));
        list.extend(write_mask.map(|mask| self.read(mask, 0)));
        if is_tied {
            self.move_into(result, values[0]);
        }
        let zeroing = if form.contains(Form::ZEROING) { variant::ZEROING } else { 0 };
        self.emit_with(
            mnemonic.0,
            Traits::empty(),
            zeroing | if foldable.is_none() { variant::NO_FOLD } else { 0 },
            &list,
        );
    }

    /// Takes `[addend, factor, factor]` for a `231` form, and picks the form that overwrites a value that ends here
    /// and has last the one that may be in memory.
    fn order_fused(&self, mnemonic: M, values: &mut [Value]) -> M {
        let is_memory = |value: Value| value.is_constant() || self.foldable_load_of(value).is_some();
        let is_free = |value| self.dies_here(value) && !is_memory(value);
        let [addend, mut left, mut right] = [values[0], values[1], values[2]];
        if is_memory(left) || !is_free(left) && is_free(right) {
            (left, right) = (right, left);
        }
        let (digits, order) = match () {
            _ if is_free(addend) => {
                values.copy_from_slice(&[addend, left, right]);
                return mnemonic;
            }
            _ if is_memory(right) && !is_memory(addend) => ("132", [left, addend, right]),
            _ => ("213", [left, right, addend]),
        };
        values.copy_from_slice(&order);
        M::named(&mnemonic.name().replace("231", digits)).expect("each fused operation has three forms")
    }

    /// The size and alignment of the memory operand between `before` and `after`, if the instruction has such a form.
    fn memory_form(&self, mnemonic: M, before: &[Operand], size: u8, after: &[Operand]) -> Option<(u8, u8)> {
        let operands = [before, &[Operand::Spilled { slot: Slot(0), size }], after].concat();
        let inst = crate::instructions::convert(&self.tables, self.features, &self.machine, None, mnemonic, &operands);
        let size = asm::memory_size(&inst).filter(|_| asm::can_encode(&inst))?;
        Some((size, if asm::needs_alignment(&inst) { size } else { 1 }))
    }
}
