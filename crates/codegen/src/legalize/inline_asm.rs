//! Operands of inline assembly that no register can hold as they are.

use super::*;
use crate::inline_asm::{Code, Direction, parse_constraints};

impl Legalizer<'_> {
    /// Passes each such input by its address, where its constraint allows memory. Tells whether there was any.
    pub(super) fn pass_wide_inputs_in_memory(&mut self, call: Inst, op: Op, asm: &InlineAsm) -> Result<bool> {
        let module = self.module;
        let constraints = parse_constraints(module.str(asm.constraints))?;
        let has_argument =
            |&number: &usize| constraints[number].indirect || constraints[number].direction == Direction::Input;
        let range = self.b.function.call_arg_range(module, call);
        let positions: Vec<_> = (0..constraints.len()).filter(has_argument).zip(range.clone()).collect();
        let mut texts: Vec<String> = constraints.iter().map(|constraint| constraint.text.into()).collect();
        let mut operands = self.operand_list(call);
        for &(number, position) in &positions {
            let (value, constraint) = (operands[position], &constraints[number]);
            let ty = self.b.type_of(value);
            if self.leaf_types(ty)?.len() == 1 {
                continue;
            }
            let mut codes = (0..constraint.alternative_count()).flat_map(|alternative| constraint.codes(alternative));
            let address = codes.find_map(|code| match *code {
                Code::Class("m" | "o" | "g" | "X") => Some(self.b.stack_slot(ty, module.abi_align(ty))),
                Code::Tied(output) => positions.iter().find(|entry| entry.0 == output).map(|entry| operands[entry.1]),
                _ => None,
            });
            if let Some(address) = address {
                self.b.store(value, address, Align::ONE);
                operands[position] = address;
                texts[number].insert(0, '*');
            }
        }
        let constraints = module.intern(texts.join(",").as_bytes());
        if constraints == asm.constraints {
            return Ok(false);
        }
        let new = self.rebuild_assembly(op, InlineAsm { constraints, ..asm.clone() }, operands, range);
        self.replace_assembly(call, new.into());
        Ok(true)
    }

    /// Passes vectors of `i1`, which are meant for mask registers, as integers. Tells whether there was any.
    pub(super) fn pass_masks_as_integers(&mut self, call: Inst, op: Op, asm: &InlineAsm) -> bool {
        let (module, range, mut operands) =
            (self.module, self.b.function.call_arg_range(self.module, call), self.operand_list(call));
        let is_mask = |ty: &Type| ty.is_vector() && ty.scalar() == Type::I1;
        let results = if op.ty.is_struct() { &module.struct_type(op.ty).fields } else { &[op.ty][..] };
        let mut types = operands[range.clone()].iter().map(|&arg| self.b.type_of(arg)).chain(results.iter().copied());
        if op.opcode != Opcode::Call || !types.any(|ty| is_mask(&ty)) {
            return false;
        }
        let as_integer = |ty: Type| if is_mask(&ty) { Type::int(ty.lanes()) } else { ty };
        for arg in &mut operands[range.clone()] {
            *arg = self.b.bitcast(*arg, as_integer(self.b.type_of(*arg)));
        }
        let ty = if op.ty.is_struct() {
            module.make_tuple(&results.iter().copied().map(as_integer).collect::<Vec<_>>())
        } else {
            as_integer(op.ty)
        };
        let new = self.rebuild_assembly(op.with_type(ty), asm.clone(), operands, range).into();
        let result = |(&own, index): (&Type, u32)| {
            let bits = if ty.is_struct() { self.b.extract_value(new, index) } else { new };
            self.b.bitcast(bits, own)
        };
        let results: Operands = results.iter().zip(0..).map(result).collect();
        let whole = if ty.is_struct() { self.pack(op.ty, &results) } else { results[0] };
        self.replace_assembly(call, whole);
        true
    }

    /// A call of `asm` with the types that `op` and the arguments among `operands` now have.
    fn rebuild_assembly(
        &mut self,
        op: Op,
        asm: InlineAsm,
        mut operands: Operands,
        args: std::ops::Range<usize>,
    ) -> Inst {
        let (module, params): (_, Vec<Type>) =
            (self.module, operands[args].iter().map(|&arg| self.b.type_of(arg)).collect());
        let function_type = module.make_function_type(op.ty, &params, false);
        operands[0] = module.pool(Type::PTR, ConstantKind::InlineAsm(Box::new(InlineAsm { function_type, ..asm })));
        let info = module.make_call_info(CallInfo { function_type, ..module.call_info(CallInfoId(op.extra)).clone() });
        self.b.emit(op.with_extra(info.0), &operands)
    }

    fn replace_assembly(&mut self, call: Inst, result: Value) {
        if self.b.function.ty(call).is_void() {
            self.b.function.delete(call)
        } else {
            self.b.function.replace(call, result)
        }
    }
}
