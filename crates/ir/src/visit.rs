//! A visitor whose methods fall back from an instruction to ever wider classes.
//!
//! A `memcpy` goes to [`visit_memory_intrinsic`](Visitor::visit_memory_intrinsic), whose default calls
//! `visit_intrinsic`, then `visit_call`, then `visit_inst`. A visitor overrides the narrowest ones that it cares about.

use crate::{Class, Function, Inst, IntrinsicKind, Opcode};

macro_rules! fallbacks {
    ($($(#[$doc:meta])* $method:ident => $wider:ident;)*) => {$(
        $(#[$doc])*
        fn $method(&mut self, function: &Function, inst: Inst) -> Self::Output {
            self.$wider(function, inst)
        }
    )*};
}

pub trait Visitor {
    type Output;

    /// Takes every instruction that no narrower method does.
    fn visit_inst(&mut self, function: &Function, inst: Inst) -> Self::Output;

    fallbacks! {
        visit_terminator => visit_inst;
        /// `br`, with or without a condition.
        visit_branch => visit_terminator;
        visit_switch => visit_terminator;
        visit_return => visit_terminator;
        visit_binary => visit_inst;
        visit_int_binary => visit_binary;
        visit_float_binary => visit_binary;
        visit_cast => visit_inst;
        visit_compare => visit_inst;
        /// Allocations, accesses, fences and `va_arg`.
        visit_memory => visit_inst;
        visit_alloca => visit_memory;
        visit_load => visit_memory;
        visit_store => visit_memory;
        /// `getelementptr`, in either form.
        visit_address => visit_inst;
        visit_phi => visit_inst;
        visit_select => visit_inst;
        visit_pad => visit_inst;
        /// `call`, `invoke` and `callbr`.
        visit_call => visit_inst;
        visit_intrinsic => visit_call;
        /// `memcpy`, `memmove` and `memset`.
        visit_memory_intrinsic => visit_intrinsic;
    }

    /// Hands `inst` to its narrowest method.
    fn visit(&mut self, function: &Function, inst: Inst) -> Self::Output {
        let opcode = function.opcode(inst);
        let method = match (opcode, opcode.class()) {
            (Opcode::Br | Opcode::CondBr, _) => Self::visit_branch,
            (Opcode::Switch, _) => Self::visit_switch,
            (Opcode::Ret, _) => Self::visit_return,
            (Opcode::Alloca, _) => Self::visit_alloca,
            (Opcode::Load, _) => Self::visit_load,
            (Opcode::Store, _) => Self::visit_store,
            (Opcode::Gep | Opcode::PtrAdd, _) => Self::visit_address,
            (Opcode::Phi, _) => Self::visit_phi,
            (Opcode::Select, _) => Self::visit_select,
            (Opcode::Call | Opcode::Invoke | Opcode::CallBr, _) => Self::visit_call,
            (_, Class::Call) => match function.intrinsic(inst).map(|intrinsic| intrinsic.kind()) {
                Some(IntrinsicKind::Copy | IntrinsicKind::Fill) => Self::visit_memory_intrinsic,
                _ => Self::visit_intrinsic,
            },
            (_, Class::Terminator) => Self::visit_terminator,
            (_, Class::IntBinary) => Self::visit_int_binary,
            (_, Class::FloatBinary) => Self::visit_float_binary,
            (_, Class::Cast) => Self::visit_cast,
            (_, Class::Compare) => Self::visit_compare,
            (_, Class::Memory) => Self::visit_memory,
            (_, Class::Pad) => Self::visit_pad,
            (_, Class::Pseudo | Class::Other) => Self::visit_inst,
        };
        method(self, function, inst)
    }

    /// Visits every instruction in layout order.
    fn visit_function(&mut self, function: &Function) {
        function.all_insts().for_each(|inst| _ = self.visit(function, inst));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{GlobalId, Intrinsic, Op, Type, Value};

    struct Classifier;

    impl Visitor for Classifier {
        type Output = &'static str;

        fn visit_inst(&mut self, _: &Function, _: Inst) -> &'static str {
            "other"
        }

        fn visit_call(&mut self, _: &Function, _: Inst) -> &'static str {
            "call"
        }

        fn visit_memory_intrinsic(&mut self, _: &Function, _: Inst) -> &'static str {
            "memory intrinsic"
        }
    }

    #[test]
    fn an_instruction_goes_to_the_narrowest_method_that_is_overridden() {
        let mut function = Function::new(GlobalId::NONE, &[]);
        let mut class_of = |op| {
            let inst = function.append(Function::ENTRY, op, &[Value::TRUE; 2]);
            Classifier.visit(&function, inst)
        };
        assert_eq!(class_of(Op::new_intrinsic(Intrinsic::Memcpy, Type::VOID)), "memory intrinsic");
        assert_eq!(class_of(Op::new_intrinsic(Intrinsic::UMax, Type::I1)), "call");
        assert_eq!(class_of(Op::new(Opcode::Add, Type::I1)), "other");
    }
}
