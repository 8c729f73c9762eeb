//! Frees the buffers that `bufferization.to_buffer` makes, unless the program frees them or passes them on.

use super::*;

/// Such a buffer lives until the end of its block.
pub(super) fn free_local_buffers(module: &mut Module) {
    let all = module.all_ops();
    let ops = || all.iter().map(|&op| module.op(op));
    let exposes = |op: &OpRef| op.name() == "bufferization.to_buffer" && op.operand_type(0).encoding().is_none();
    let buffers: Vec<Value> = ops().filter(exposes).map(OpRef::result).collect();
    if buffers.is_empty() {
        return;
    }
    let mut users = HashMap::<Value, Vec<OpRef>>::default();
    ops().for_each(|op| op.operands().iter().for_each(|&value| users.entry(value).or_default().push(op)));
    let users_of = |value: Value| users.get(&value).into_iter().flatten().copied();
    let functions: HashMap<_, _> =
        ops().filter(|op| op.name() == "func.func").map(|op| (op.text("sym_name"), op)).collect();
    let stays_local = |&buffer: &Value| {
        let (mut views, mut seen) = (vec![(buffer, Some(module.block_of(buffer)))], HashSet::default());
        while let Some((view, home)) = views.pop() {
            if !seen.insert(view) {
                continue;
            }
            for user in users_of(view) {
                let is_inside = |block| [user].into_iter().chain(user.ancestors()).any(|op| op.data().parent == block);
                if !home.is_none_or(is_inside) || !only_borrows(user, view) {
                    return false;
                }
                views.extend(
                    user.results().into_iter().filter(|&each| module.ty(each).is_memref()).map(|each| (each, home)),
                );
                // By upstream's convention, a function that is defined elsewhere borrows its arguments.
                let callee = (user.name() == "func.call").then(|| functions.get(user.text("callee"))).flatten();
                if let Some(callee) = callee.filter(|callee| !callee.blocks(0).is_empty()) {
                    let passed = user.operands().iter().zip(callee.args(0)).filter(|pair| *pair.0 == view);
                    views.extend(passed.map(|(_, &parameter)| (parameter, None)));
                }
            }
        }
        true
    };
    let local: Vec<Value> = buffers.into_iter().filter(stays_local).collect();
    for buffer in local {
        let block = module.block_of(buffer);
        let Some(last) = module.terminator(block).map(|last| last.id) else { continue };
        module.blocks[block].ops.pop();
        let builder = &mut Builder::new(module, block, module.ops[last].offset);
        builder.effect("memref.dealloc", &[buffer]);
        builder.keep(last);
    }
}

/// Whether `user` neither frees `view` nor lets it out, except as a memref among its results.
fn only_borrows(user: OpRef, view: Value) -> bool {
    match user.name() {
        "memref.dealloc" | "memref.realloc" | "memref.extract_aligned_pointer_as_index" => false,
        "memref.store" | "affine.store" => user.operands()[0] != view,
        "func.call" | "bufferization.to_tensor" | "affine.load" => true,
        name => {
            ["memref.", "vector.", "linalg."].iter().any(|dialect| name.starts_with(dialect))
                && !user.is(Traits::TERMINATOR)
        }
    }
}
