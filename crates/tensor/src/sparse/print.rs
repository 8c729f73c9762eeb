//! `sparse_tensor.print`, in upstream's layout.

use super::*;

fn text(c: &Code, text: &str) {
    c.with(|builder| builder.add("vector.print", &[], &[], &[("stringLiteral", Attr::string(text))]));
}

fn number(c: &Code, value: Value) {
    let ty = c.ty(value);
    if !ty.is_complex() {
        let quiet = [("punctuation", dialects::vector::PUNCTUATION.case("no_punctuation"))];
        c.with(|builder| builder.add("vector.print", &[&[value]], &[], &quiet));
        return;
    }
    for (before, part) in [("( ", "complex.re"), (", ", "complex.im")] {
        text(c, before);
        number(c, c.op(part, &[value], ty.part()));
    }
    text(c, " )");
}

/// The elements of an array from `start` on, in the shape `sizes`.
fn list(c: &Code, array: Value, start: Value, sizes: &[Value]) {
    if let [size, inner @ ..] = sizes
        && !inner.is_empty()
    {
        text(c, "( ");
        let step = c.product(inner);
        c.each(0, *size, |batch| list(c, array, c.inside(batch, step, start), inner));
        return text(c, " )");
    }
    c.outlined(("print_array", c.ty(array)), &[array, start, sizes[0]], |args| {
        text(c, "( ");
        c.each(0, args[2], |position| {
            c.when(c.ne(position, 0), || text(c, ", "));
            number(c, c.load(args[0], c.add(args[1], position)));
        });
        text(c, " )");
        Vec::new()
    });
}

pub fn print(c: &Code, format: &Format, buffer: Value) {
    c.outlined(("print", format.ty), &[buffer], |args| {
        let storage = Storage::open(c, args[0], format);
        text(c, "---- Sparse Tensor ----\nnse = ");
        number(c, storage.length_per_batch(c, ArrayKind::Values));
        for (title, sizes) in [("\ndim = ( ", &storage.sizes), (" )\nlvl = ( ", &storage.level_sizes)] {
            for (position, &size) in sizes.iter().enumerate() {
                text(c, if position == 0 { title } else { ", " });
                number(c, size);
            }
        }
        text(c, " )");
        for &kind in &format.arrays {
            match kind {
                ArrayKind::Positions(level) => text(c, &format!("\npos[{level}] : ")),
                ArrayKind::Coordinates(level) => text(c, &format!("\ncrd[{level}] : ")),
                ArrayKind::Values => text(c, "\nvalues : "),
            }
            let sizes = [&storage.level_sizes[..format.batch_levels()], &[storage.length_per_batch(c, kind)]].concat();
            list(c, storage.array(kind), c.get(0), &sizes);
        }
        text(c, "\n----\n");
        Vec::new()
    });
}
