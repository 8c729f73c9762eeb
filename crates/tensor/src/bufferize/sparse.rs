//! Which buffers an op with a sparse tensor reads, and which it takes over.

use super::*;
use crate::sparse::code::Code;
use crate::sparse::{Operation, kernel};
use terrace_mlir::dialects::linalg::is_structured;

impl Bufferizer {
    fn original_type(&self, module: &Module, value: Value) -> Type {
        self.tensors.get(&value).map_or(module.ty(value), |tensor| tensor.ty)
    }

    /// Whether the op works on a sparse tensor, rather than only passing it on.
    pub(super) fn is_sparse(&self, op: OpRef) -> bool {
        let is_sparse = |&value: &Value| self.original_type(op.module, value).encoding().is_some();
        let passes_on = ["scf.", "affine.", "func.", "arith.select", "bufferization.dealloc_tensor"];
        op.operands().iter().chain(&op.results()).any(is_sparse)
            && !passes_on.iter().any(|start| op.name().starts_with(start))
            || op.name().starts_with("sparse_tensor.") && op.def().field("x").is_none()
    }

    pub(super) fn sparse(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (operands, results, name, is_kernel) =
            (op.operands().to_vec(), op.results(), op.mnemonic(), is_structured(op));
        let types: Vec<Type> = operands.iter().map(|&value| self.original_type(op.module, value)).collect();
        let ty = op.result_types().first().copied().unwrap_or(Type::NONE);
        let keeps_format =
            types.first().is_some_and(|from| from.encoding() == ty.encoding() && from.element() == ty.element());
        // The operands whose buffers become results.
        let taken = match name {
            _ if is_kernel => operands.len() - usize::from(ty.encoding().is_none())..operands.len(),
            "load" | "reinterpret_map" => 0..1,
            "alloc_tensor" | "cast" | "convert" | "materialize_in_destination" if keeps_format => 0..1,
            "insert" => 1..2,
            "disassemble" => 1..operands.len(),
            _ => 0..0,
        };
        let (mut buffers, mut copies) = (Vec::new(), Vec::new());
        for (position, &value) in operands.iter().enumerate() {
            buffers.push(match self.tensors.get(&value) {
                _ if taken.contains(&position) => self.take(builder, value, true),
                Some(tensor) if name == "assemble" && !tensor.is_whole => {
                    *copies.push_mut(duplicate(builder, tensor.buffer, true))
                }
                _ => self.read(value),
            });
        }
        if is_kernel {
            self.regions(builder.module, id, &[])?;
        }
        let mut constants: Vec<Option<Attr>> = operands.iter().map(|&value| builder.module.constant(value)).collect();
        if let Some(value) = builder.module.op(id).attr("value").filter(|_| name == "constant") {
            buffers.push(self.constant(builder, value, Type::memref(ty.shape(), ty.element())));
            constants.push(Some(value));
        }
        let list = |constant: Option<Attr>| match constant?.kind() {
            &AttrKind::SparseElements { indices, values, ty } if !is_kernel => Some((
                ty,
                [indices, values].map(|list| self.constant(builder, list, buffer_type(list.ty().unwrap_or(ty)))),
            )),
            _ => None,
        };
        let lists: Vec<_> = constants.into_iter().map(list).collect();
        let is_blank =
            operands.last().and_then(|output| self.tensors.get(output)).is_some_and(|tensor| tensor.is_blank);
        let c = &Code::new(builder, &mut self.helpers);
        let values = if is_kernel {
            vec![kernel::lower(c, id, kernel::Operands { buffers: &buffers, types: &types, is_blank }, self.options)?]
        } else {
            let lowered =
                Operation { c, id, ty, types: &types, buffers: &buffers, lists: &lists }.lower(taken == (0..1));
            lowered.ok_or_else(|| {
                c.with(|builder| builder.module.op(id).unsupported("cannot be lowered on sparse tensors"))
            })?
        };
        c.free(&copies);
        for (result, value) in results.into_iter().zip(values) {
            if self.tensors.contains_key(&result) {
                self.define(result, value)
            } else {
                builder.module.replace(result, value)
            }
        }
        self.helpers.check()
    }
}
