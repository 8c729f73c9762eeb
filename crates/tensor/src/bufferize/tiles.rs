//! Lets a slice be changed in place when it only goes back to where it came from, as in a tiled loop.

use super::*;
use terrace_mlir::dialects::linalg::is_structured;
use terrace_mlir::dialects::shaped::slice_of;

/// The tensor that `op` changes into its one result.
fn changed_tensor(op: OpRef) -> Option<Value> {
    let group = match op.name() {
        "tensor.insert" => "dest",
        "vector.transfer_write" => "base",
        _ if is_structured(op) => "outputs",
        _ => return None,
    };
    op.optional(group).filter(|_| op.results().len() == 1)
}

impl Bufferizer {
    /// Finds the chains `extract_slice`, writes, `insert_slice` in which nothing else sees the tile or the whole.
    pub(super) fn find_tiles(&mut self, module: &Module) {
        let uses = module.use_counts();
        for insertion in
            module.all_ops().into_iter().map(|op| module.op(op)).filter(|op| op.name() == "tensor.insert_slice")
        {
            let (whole, block) = (insertion.operand("dest"), insertion.data().parent);
            let only_here =
                |value: Value| module.definition(value).filter(|op| uses[value] == 1 && op.data().parent == block);
            let chain: Vec<OpRef> =
                std::iter::successors(only_here(insertion.operand("source")), |&op| only_here(changed_tensor(op)?))
                    .collect();
            let Some(&extraction) = chain.last().filter(|op| op.name() == "tensor.extract_slice") else { continue };
            // A slice of a sparse tensor is a copy.
            let is_view = [whole, extraction.result()].iter().all(|&value| module.ty(value).encoding().is_none());
            let is_same = extraction.operand("source") == whole && slice_of(extraction) == slice_of(insertion);
            if is_view && is_same && uses[whole] == 2 {
                self.tiles.extend(chain.iter().map(|op| op.result()));
                self.tile_wholes.insert(whole);
            }
        }
    }
}
