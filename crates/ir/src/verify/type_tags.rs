//! The access tags of `!tbaa`, and the type nodes on their paths.

use super::{Checked, require};
use crate::{Md, Metadata, Module};

/// Longer paths are taken for cycles.
const MAX_PATH: usize = 10_000;

/// Checks an access tag. It follows the path to the accessed type, so a reader does it once for each tag.
pub fn check_type_tag(module: &Module, tag: Md) -> Checked {
    let is_node = |node: Md| matches!(module.metadata(node), Some(Metadata::Tuple { .. }));
    let number = |node: Md| module.md_constant(node).and_then(|value| module.as_u64(value));
    // A tag of the oldest form is a type node itself.
    let (base, access, offset, rest) = match *module.md_operands(tag) {
        [base, access, offset, ref rest @ ..] if is_node(base) => (base, access, offset, rest),
        [name, parent, ..] if module.md_string(name).is_some() && is_node(parent) => return Ok(()),
        _ => return Err("an access tag needs a base type, an access type and an offset"),
    };
    require(is_node(access), "an access tag needs a base type, an access type and an offset")?;
    let has_sizes = matches!(*module.md_operands(access), [parent, _, _, ..] if is_node(parent));
    let fits = match (has_sizes, rest) {
        (true, &[size, ref flag @ ..]) => number(size).is_some() && flag.len() <= 1,
        (true, []) => false,
        (false, flag) => flag.len() <= 1,
    };
    let flag = rest.get(usize::from(has_sizes));
    require(
        fits && flag.is_none_or(|&flag| matches!(number(flag), Some(0 | 1))),
        "an access tag has the wrong operands",
    )?;
    let mut offset = number(offset).ok_or("an access tag's offset must be a constant")?;
    let (header, stride) = if has_sizes { (3, 3) } else { (1, 2) };
    let (mut node, mut has_access) = (base, false);
    for _ in 0..MAX_PATH {
        let operands = module.md_operands(node);
        if operands.len() < 2 || has_sizes && has_access {
            return require(has_access, "the access type must lie in the base type");
        }
        has_access |= node == access;
        let is_scalar = operands.len() == if has_sizes { 3 } else { 2 };
        require(offset == 0 || node != access && !is_scalar, "the offset must lead to the start of the access type")?;
        require(has_sizes || module.md_string(operands[0]).is_some(), "a type node must start with its name")?;
        let fields = operands.get(header..).unwrap_or_default().chunks(stride);
        let is_field = |field: &[Md]| field.len() == stride && is_node(field[0]) && number(field[1]).is_some();
        let is_whole =
            is_scalar || fields.clone().all(is_field) && fields.clone().is_sorted_by_key(|field| number(field[1]));
        require(is_whole, "a type node needs a type and an ascending offset for each field")?;
        let is_plain =
            has_sizes || node != access || is_scalar || operands.len() == 3 && number(operands[2]) == Some(0);
        require(is_plain, "the access type must be a scalar type")?;
        (node, offset) = match is_scalar {
            true => (operands[usize::from(!has_sizes)], 0),
            false => {
                let field = fields.rev().find_map(|field| Some((field[0], offset.checked_sub(number(field[1])?)?)));
                field.ok_or("no field lies at the offset")?
            }
        };
        require(is_node(node), "a type's parent must be a node")?;
    }
    Err("type nodes cannot form a cycle")
}
