//! Constants that a selector cannot take as they are, which become instructions.

use super::*;

impl Legalizer<'_> {
    /// Whether a selector can take the constant as it is: numbers, and one address with an offset.
    pub(super) fn is_plain_constant(&self, constant: Value) -> bool {
        let module = self.module;
        match module.constant_kind(constant) {
            None => constant.as_global().is_none_or(|global| module.global(global).thread_local.is_none()),
            Some(ConstantKind::Expr(_)) => {
                let (base, offset) = module.split_offset(constant);
                let fits = |global| offset == 0 || self.target.can_offset_symbol(module, global, offset);
                base.as_global().is_some_and(fits) && self.is_plain_constant(base)
            }
            Some(ConstantKind::Splat(_) | ConstantKind::Aggregate(_)) if module.type_of(constant).is_vector() => {
                let is_number =
                    |lane| module.is_zero(lane) || module.is_undef_or_poison(lane) || module.as_wide(lane).is_some();
                module.constant_operands(constant).all(is_number)
            }
            Some(ConstantKind::Aggregate(_)) => {
                module.constant_operands(constant).all(|part| self.is_plain_constant(part))
            }
            Some(_) => true,
        }
    }

    /// Builds the outermost operation of a constant that is not plain.
    pub(super) fn compute_constant(&mut self, constant: Value) -> Value {
        let (module, ty) = (self.module, self.module.type_of(constant));
        let (op, operands): (Op, Operands) = match module.as_expr(constant) {
            // Folding must not put the offset back, as it would after a `getelementptr` was expanded.
            Some(_)
                if let (base, offset) = module.split_offset(constant)
                    && base != constant =>
            {
                (
                    Op::new(Opcode::PtrAdd, ty),
                    [base, self.int(module.layout.index_int(ty), offset)].into_iter().collect(),
                )
            }
            Some(expr) => (expr.op, expr.operands.iter().copied().collect()),
            None if ty.is_vector() => {
                let mut vector = module.poison(ty);
                for lane in 0..ty.lanes() {
                    let value = module.element(constant, lane.into()).expect("a lane of a constant vector");
                    let operands = [vector, value, self.int(Type::I64, lane.into())];
                    vector = self.b.emit(Op::new(Opcode::InsertElement, ty), &operands).into();
                }
                return vector;
            }
            None if ty.is_aggregate() => (Low::Pack.op(ty, 0), module.constant_operands(constant).collect()),
            None => (Op::new_intrinsic(Intrinsic::ThreadLocalAddress, ty), [constant].into_iter().collect()),
        };
        self.b.emit(op, &operands).into()
    }
}
