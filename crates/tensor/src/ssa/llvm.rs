//! The `llvm` dialect.

use super::*;
use mlir::dialects::llvm::address_path;

impl Lowering<'_> {
    pub(super) fn llvm(&mut self, op: OpRef) -> Result<Parts> {
        let (args, module) = (self.all(op.operands()), self.b.module);
        let ty = op.result_types().first().map_or(Type::VOID, |&ty| self.ty(ty));
        let align = |ty| {
            if op.has("alignment") {
                Align::of((op.int("alignment") as u64).min(Align::MAX.bytes()))
            } else {
                module.abi_align(ty)
            }
        };
        let path = || op.ints("position").into_iter().map(|index| module.int(Type::I32, index));
        let volatile = if op.has("volatile_") { Flags::VOLATILE } else { Flags::empty() };
        if op.has("elem_type") {
            types::check(op, op.type_attr("elem_type"))?;
        }
        if op.int("ordering") != 0
            || op.operand_types().iter().chain(&op.result_types()).any(|&ty| types::part_count(ty) != 1)
        {
            return not_lowered(op);
        }
        Ok(smallvec![match op.mnemonic() {
            "call" => return self.func(op),
            "mlir.addressof" => functions::symbol(module, op.text("global_name")).into(),
            "mlir.undef" => module.undef(ty),
            "mlir.poison" => module.poison(ty),
            "mlir.zero" => module.zero(ty),
            "mlir.constant" => match op.attr("value").unwrap_or(mlir::Attr::UNIT) {
                value
                    if ty.is_int()
                        && let Some(number) = value.as_int() =>
                    module.int(ty, number),
                value if value.ty() == Some(op.result_type()) => self.constant(op, value)?,
                _ => return not_lowered(op),
            },
            "alloca" => {
                let element = self.ty(op.type_attr("elem_type"));
                self.b
                    .emit(
                        ir::Op::new(Opcode::Alloca, ty).with_aux(align(element).0).with_extra(element.to_bits()),
                        &args,
                    )
                    .into()
            }
            "load" =>
                self.b.emit(ir::Op::new(Opcode::Load, ty).with_aux(align(ty).0).with_flags(volatile), &args).into(),
            "store" => self
                .b
                .emit(
                    ir::Op::new(Opcode::Store, ty).with_aux(align(self.b.type_of(args[0])).0).with_flags(volatile),
                    &args
                )
                .into(),
            "getelementptr" => {
                let index = |entry| match entry {
                    Mixed::Static(index) => module.int(Type::I32, index),
                    Mixed::Dynamic(value) => self.one(value),
                };
                let operands: Parts = [args[0]].into_iter().chain(address_path(op).into_iter().map(index)).collect();
                self.b.build(
                    ir::Op::new(Opcode::Gep, ty).with_extra(self.ty(op.type_attr("elem_type")).to_bits()),
                    &operands,
                )
            }
            "extractvalue" => self
                .b
                .build(ir::Op::new(Opcode::ExtractValue, ty), &args.iter().copied().chain(path()).collect::<Parts>()),
            "insertvalue" => self
                .b
                .build(ir::Op::new(Opcode::InsertValue, ty), &args.iter().copied().chain(path()).collect::<Parts>()),
            _ if op.results().len() == 1 => return self.arith(op),
            _ => return not_lowered(op),
        }])
    }
}
