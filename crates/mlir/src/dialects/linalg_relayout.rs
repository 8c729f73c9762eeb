//! The shapes of the `linalg` ops that rearrange a tensor.

use super::prelude::*;
use super::shaped::same_elements;
use super::vector_checks::permutation;

pub fn check_packing(op: OpRef, plain: Type, packed: Type) -> Check {
    let (dims, tiles, rank) = (op.ints("inner_dims_pos"), op.ints("static_inner_tiles"), plain.rank());
    check_mixed(op, "tiles", "static_inner_tiles").and(same_elements(plain, packed))?;
    ensure!(
        op.types("padding").iter().all(|&ty| ty == plain.element()),
        "needs a padding value of type `{}`",
        plain.element()
    );
    ensure!(tiles.iter().all(|&tile| tile > 0 || tile == DYNAMIC), "needs positive tile sizes");
    let is_new_dim = |position: usize| (dims[position] as usize) < rank && !dims[..position].contains(&dims[position]);
    ensure!(
        dims.len() == tiles.len() && (0..dims.len()).all(is_new_dim),
        "needs a different dimension for each tile size"
    );
    ensure!(packed.rank() == rank + tiles.len(), "needs `{packed}` to have a dimension more for each tile size");
    let mut outer = plain.shape().to_vec();
    for (&dim, &tile) in dims.iter().zip(&tiles) {
        let size = &mut outer[dim as usize];
        let is_known = *size != DYNAMIC && tile != DYNAMIC;
        ensure!(
            !is_known || *size % tile == 0 || op.mnemonic() == "unpack" || op.optional("padding").is_some(),
            "needs a padding value, as a tile does not divide its dimension"
        );
        *size = AffineOp::CeilDiv.apply(*size, tile).filter(|_| is_known).unwrap_or(DYNAMIC);
    }
    if !op.ints("outer_dims_perm").is_empty() {
        outer = permutation(op, "outer_dims_perm", rank)?.into_iter().map(|dim| outer[dim]).collect();
    }
    let expected = Type::tensor(&[outer, tiles].concat(), plain.element());
    ensure!(expected.may_have_shape_of(packed), "needs `{expected}` for `{packed}`");
    Ok(())
}

/// F(m, r) makes m outputs with a filter of r, from tiles of m + r - 1. A dimension of size 1 is not transformed.
pub fn check_winograd(op: OpRef) -> Check {
    let (m, r) = [(2, 3), (4, 3), (2, 5)][op.int("fmr") as usize];
    let tile = |size: i64| if size == 1 { 1 } else { m + r - 1 };
    let tiles = |size: i64| if size == 1 || size == DYNAMIC { size } else { (size - (r - 1)) / m };
    let expected = match (op.mnemonic(), op.ty("input").shape()) {
        ("winograd_filter_transform", &[f, h, w, c]) if [h, w].iter().all(|size| [1, r].contains(size)) => {
            vec![tile(h), tile(w), c, f]
        }
        ("winograd_input_transform", &[n, h, w, c]) => vec![tile(h), tile(w), tiles(h), tiles(w), n, c],
        ("winograd_output_transform", &[h, w, rows, columns, n, f]) => {
            let size = |tile: i64, count| product(&[if tile == 1 { 1 } else { m }, count]);
            vec![n, size(h, rows), size(w, columns), f]
        }
        _ => return Err("has an input of the wrong shape".into()),
    };
    require(
        may_be_equal(&expected, op.ty("output").shape()),
        "has an output whose shape does not follow from its input's",
    )
}
