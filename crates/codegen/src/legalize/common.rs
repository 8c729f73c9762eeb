//! Rewrites that several targets ask for.

use super::*;

impl Legalizer<'_> {
    /// Arithmetic on `i1`.
    pub fn lower_bits(&mut self, inst: Inst, op: Op) -> Action {
        let instead = |cx: &mut Legalizer, op: Op| Action::Replace(cx.b.build(op, &cx.operands::<2>(inst)));
        match op.opcode {
            Opcode::Add | Opcode::Sub => instead(self, Op::new(Opcode::Xor, op.ty)),
            Opcode::Mul => instead(self, Op::new(Opcode::And, op.ty)),
            Opcode::Shl | Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv => {
                Action::Replace(self.operand(inst, 0))
            }
            Opcode::URem | Opcode::SRem => Action::Replace(Value::FALSE),
            // Read as signed, `true` is the smaller.
            Opcode::ICmp if op.int_predicate().is_signed() => {
                instead(self, op.with_aux(op.int_predicate().unsigned().swapped() as u8))
            }
            _ => Action::Keep,
        }
    }

    /// A `select` on an `i1` that is an `and` or an `or`, now that poison no longer matters.
    pub fn select_as_logic(&mut self, select: Inst) -> Option<Value> {
        match self.operands(select) {
            [first, second, Value::FALSE] => Some(self.b.and(first, second)),
            [first, Value::TRUE, second] => Some(self.b.or(first, second)),
            _ => None,
        }
    }

    /// `None` for a division that takes an instruction of 32 or 64 bits.
    pub fn simplify_division(&mut self, inst: Inst, op: Op) -> Option<Action> {
        if op.ty.width() < 32 {
            return Some(Action::Replace(self.promote(inst, op, Type::I32)));
        }
        self.module.as_i64(self.operand(inst, 1)).filter(|&divisor| divisor != 0).map(|_| Action::Expand)
    }

    /// `ctpop`, `ctlz` or `cttz` of a narrow integer, as that of 32 bits.
    pub fn count_in_word(&mut self, intrinsic: Intrinsic, value: Value) -> Value {
        let (ty, wide) = (self.b.type_of(value), self.b.cast(Opcode::ZExt, value, Type::I32));
        let count = if intrinsic == Intrinsic::Ctpop {
            self.b.intrinsic(intrinsic, Type::I32, &[wide])
        } else {
            // A bit just past the value stops the count there.
            let width = ty.width();
            let (shift, stop) = if intrinsic == Intrinsic::Ctlz { (32 - width, 31 - width) } else { (0, width) };
            let placed = self.b.binary_int(Opcode::Shl, wide, shift.into());
            let stopped = self.b.binary_int(Opcode::Or, placed, 1 << stop);
            self.b.intrinsic(intrinsic, Type::I32, &[stopped, Value::TRUE])
        };
        self.b.cast(Opcode::Trunc, count, ty)
    }

    /// `va_copy` of a list of this many bytes.
    pub fn copy_argument_list(&mut self, inst: Inst, size: i64) -> Action {
        let [to, from] = self.operands(inst);
        self.b.intrinsic(Intrinsic::Memcpy, Type::VOID, &[to, from, self.int(Type::I64, size), Value::FALSE]);
        Action::Delete
    }

    /// Builds a call of inline assembly. Only what touches the stack pointer needs the frame.
    pub fn call_assembly(
        &mut self,
        text: &str,
        constraints: &str,
        needs_frame: bool,
        ty: Type,
        args: &[Value],
    ) -> Value {
        let module = self.module;
        let params: Vec<Type> = args.iter().map(|&arg| self.b.type_of(arg)).collect();
        let source = InlineAsm {
            function_type: module.make_function_type(ty, &params, false),
            text: module.intern(text.as_bytes()),
            constraints: module.intern(constraints.as_bytes()),
            side_effects: needs_frame,
            align_stack: false,
            intel_dialect: false,
            may_unwind: false,
        };
        self.b.call(module.pool(Type::PTR, ConstantKind::InlineAsm(Box::new(source))), ty, args).into()
    }
}
