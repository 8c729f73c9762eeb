//! Inputs of inline assembly that no register can hold.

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
        let params: Vec<Type> = operands[range].iter().map(|&arg| self.b.type_of(arg)).collect();
        let function_type = module.make_function_type(op.ty, &params, false);
        operands[0] = module.pool(
            Type::PTR,
            ConstantKind::InlineAsm(Box::new(InlineAsm { function_type, constraints, ..asm.clone() })),
        );
        let info = module.make_call_info(CallInfo { function_type, ..module.call_info(CallInfoId(op.extra)).clone() });
        let new = self.b.emit(op.with_extra(info.0), &operands);
        if op.ty.is_void() {
            self.b.function.delete(call)
        } else {
            self.b.function.replace(call, new.into())
        }
        Ok(true)
    }
}
