//! `sparse_tensor.out`: Matrix Market if the name ends with `.mtx`, and otherwise upstream's extended FROSTT.

use super::*;

/// Room for any `f64` in `%.17g`.
const NUMBER_BYTES: i64 = 32;

/// An empty name stands for standard output.
pub fn write(c: &Code, format: &Format, buffer: Value, name: Value) -> Option<()> {
    c.outlined(("write", format.ty), &[buffer, file_name(c, format, name)?], |args| {
        let (storage, name, (rank, element)) =
            (Storage::open(c, args[0], format), args[1], (format.ty.rank(), format.ty.element()));
        let (is_matrix_market, file) = (has_mtx_suffix(c, name), c.var(name));
        c.when(c.and(rank > 2, is_matrix_market), || {
            c.exit_with(
                c.text(&format!("%s: error: a Matrix Market file cannot hold a tensor of rank {rank}\n")),
                &[name],
            );
        });
        c.branch(c.eq(length_of(c, name), 0), |is_standard| {
            if !is_standard {
                return c.set(file, c.call_c("fopen", Type::POINTER, &[name, c.text("w")]));
            }
            c.call_c("fflush", Type::I32, &[c.pointer(0)]);
            c.set(file, c.call_c("fdopen", Type::POINTER, &[c.call_c("dup", Type::I32, &[c.int32(1)]), c.text("w")]));
        });
        let (file, count) = (opened(c, c.get(file), name), c.var(0));
        let print = |format: Value, args: &[Value]| _ = c.call_printf("fprintf", &[file], format, args);
        let numbers = vec!["%lu"; rank].join(" ");
        storage.entries(c, None, &mut |_, _| c.advance(count, 1));
        let field = if element.is_complex() {
            "complex"
        } else if element.is_float() {
            "real"
        } else {
            "integer"
        };
        let column = if rank == 1 { " 1" } else { "" };
        c.branch(is_matrix_market, |is_matrix_market| match is_matrix_market {
            true => print(
                c.text(&format!("%%%%MatrixMarket matrix coordinate {field} general\n{numbers}{column} %lu\n")),
                &[&storage.sizes[..], &[c.get(count)]].concat(),
            ),
            false => print(
                c.text(&format!("# extended FROSTT format\n{rank} %lu\n{numbers}\n")),
                &[&[c.get(count)], &storage.sizes[..]].concat(),
            ),
        });
        let (parts, conversion) =
            (1 + usize::from(element.is_complex()), if element.part().is_float() { " %s" } else { " %ld" });
        let [with_column, plain] =
            [column, ""].map(|column| c.text(&format!("{numbers}{column}{}\n", conversion.repeat(parts))));
        let (line, digits) = (c.select(is_matrix_market, with_column, plain), c.array(2 * NUMBER_BYTES, Type::I8));
        storage.entries(c, None, &mut |dims, value| {
            let part = |part: usize| {
                let number = if element.is_complex() {
                    c.op(["complex.re", "complex.im"][part], &[value], element.part())
                } else {
                    value
                };
                let target = c.pointer(c.add(c.address(digits), part as i64 * NUMBER_BYTES));
                if element.part().is_float() { spell(c, number, target) } else { c.cast(number, Type::I64) }
            };
            print(line, &dims.iter().map(|&dim| c.add(dim, 1)).chain((0..parts).map(part)).collect::<Vec<_>>());
        });
        c.free(&[digits]);
        close(c, file, name, "write");
        Vec::new()
    });
    Some(())
}

/// Writes a float to `target` with as few digits as give it back, and returns `target`.
fn spell(c: &Code, number: Value, target: Value) -> Value {
    let ty = c.ty(number);
    c.outlined(("spell", ty), &[number, target], |args| {
        // `%g` drops trailing zeros, so fewer digits than the type always keeps need no try of their own.
        let (digits, most, function, parsed) = match ty {
            _ if ty == Type::F64 => (c.var(15), 17, "strtod", ty),
            _ if ty == Type::F32 => (c.var(6), 9, "strtof", ty),
            _ => (c.var(6), 6, "strtod", Type::F64),
        };
        let is_lossy = || {
            let precision = c.convert(digits, Type::I32);
            c.call_printf(
                "snprintf",
                &[args[1], c.get(NUMBER_BYTES)],
                c.text("%.*g"),
                &[precision, c.cast(args[0], Type::F64)],
            );
            let back = c.cast(c.call_c(function, parsed, &[args[1], c.pointer(0)]), ty);
            c.and(c.compare_floats("une", back, args[0]), c.lt(digits, most))
        };
        c.repeat(is_lossy, || c.advance(digits, 1));
        Vec::new()
    });
    target
}
