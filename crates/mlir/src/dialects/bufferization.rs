//! `bufferization`: between tensors and buffers.

use super::prelude::*;
use super::shaped::*;

pub static BUFFERIZATION: Dialect = Dialect {
    name: "bufferization",
    enums: &[],
    directives: &[],
    ops: &[
        op(
            "alloc_tensor",
            "sizes:*index copy:?=result size_hint:?index memory_space:?#any segmented -> result:anytensor",
            "( $sizes ) [[ copy ( $copy ) ]] [[ size_hint = $size_hint ]] @ : %result",
        )
        .effects("allocate memory")
        .verify(|op| match op.optional("copy") {
            Some(_) => require(op.group("sizes").is_empty(), "takes no sizes with `copy`"),
            None => one_size_per_dynamic_dimension(op),
        }),
        op("dealloc_tensor", "tensor:anytensor", "$tensor @ : %tensor").effects("free tensor"),
        op("clone", "in:anymemref -> out:anymemref", super::arith::CAST)
            .effects("read in, allocate out, write out")
            .verify(|op| compatible(op.operand_type(0), op.result_type())),
        op(
            "dealloc",
            "memrefs:*anymemref conditions:*i1 retained:*anymemref segmented -> results:*i1",
            "[[ _ ( $memrefs : %memrefs ) if _ ( $conditions ) ]] [[ retain _ ( $retained : %retained ) ]] @",
        )
        .effects("free memrefs")
        .complete(|_, state| Ok(state.add_types("results", vec![Type::I1; state.count("retained")])))
        .verify(|op| {
            ensure!(op.group("memrefs").len() == op.group("conditions").len(), "needs a condition for each memref");
            require(op.group("retained").len() == op.results().len(), "needs a result for each retained memref")
        }),
        op(
            "materialize_in_destination",
            "source:anytensor dest:shaped restrict:?#unit writable:?#unit -> result:?anytensor",
            "$source in [[ restrict $restrict ]] [[ writable $writable ]] $dest @ : ~signature",
        )
        .effects("write dest")
        .verify(|op| {
            let dest = op.ty("dest");
            ensure!(!dest.is_vector(), "needs `dest` to be a tensor or a memref");
            match_types("results", &op.result_types(), Some(dest).filter(|dest| dest.is_tensor()).as_slice())?;
            ensure!(
                op.has("writable") == dest.is_memref() && (dest.is_memref() || !op.has("restrict")),
                "must be `writable` for a memref, and only then"
            );
            require(op.ty("source").may_have_shape_of(dest), "needs `source` and `dest` to have compatible shapes")
        }),
        op(
            "to_buffer",
            "tensor:any read_only:?#unit -> buffer:any",
            "$tensor [[ read_only $read_only ]] @ : %tensor to %buffer",
        )
        .effects("allocate buffer")
        .verify(|op| check_conversion(op.operand_type(0), op.result_type())),
        op(
            "to_tensor",
            "buffer:any restrict:?#unit writable:?#unit -> tensor:any",
            "$buffer [[ restrict $restrict ]] [[ writable $writable ]] @ : %buffer to %tensor",
        )
        .effects("read buffer")
        .verify(|op| check_conversion(op.result_type(), op.operand_type(0))),
    ],
};

fn check_conversion(tensor: Type, buffer: Type) -> Check {
    if matches!((tensor.kind(), buffer.kind()), (TypeKind::Opaque(_), TypeKind::Opaque(_))) {
        return Ok(());
    }
    ensure!(tensor.is_tensor() && buffer.is_memref(), "must go between a tensor and a memref");
    compatible(tensor, buffer)
}
