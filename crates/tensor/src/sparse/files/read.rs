//! `sparse_tensor.new`. A file's first line says whether it is Matrix Market; any other is FROSTT.

use super::scanner::Scanner;
use super::storage::Word;
use super::*;

/// The entries to make room for before any is read, whatever the header promises.
const MAX_FIRST_CAPACITY: i64 = 1 << 24;

/// What a file's header says.
struct Header {
    /// The largest coordinates so far, if the file does not give its sizes.
    sizes: Vec<Var>,
    has_sizes: Var,
    count: Var,
    is_matrix_market: Value,
    /// Whether all elements are there, by columns and without coordinates.
    is_array: Var,
    is_pattern: Var,
    is_complex: Var,
    /// Whether only one triangle is there, and how the other follows from it.
    is_mirrored: Var,
    is_skew: Var,
    is_hermitian: Var,
}

pub fn read(c: &Code, format: &Format, name: Value) -> Option<Value> {
    let results = c.outlined(("read", format.ty), &[file_name(c, format, name)?], |args| {
        let scanner = &Scanner::open(c, args[0]);
        scanner.skip_space();
        let is_matrix_market = c.or(scanner.eat("%%MatrixMarket"), scanner.eat("%MatrixMarket"));
        let [has_sizes, is_array, is_pattern, is_complex, is_mirrored, is_skew, is_hermitian] =
            [(); 7].map(|()| c.var(false));
        let (sizes, count) = (format.ty.shape().iter().map(|_| c.var(0)).collect(), c.var(0));
        let header = Header {
            sizes,
            has_sizes,
            count,
            is_matrix_market,
            is_array,
            is_pattern,
            is_complex,
            is_mirrored,
            is_skew,
            is_hermitian,
        };
        c.branch(is_matrix_market, |is_matrix_market| {
            if is_matrix_market {
                return header.read_matrix_market(c, scanner, format.ty);
            }
            scanner.require(
                c.not(has_mtx_suffix(c, args[0])),
                "expected a header that starts with `%%%%MatrixMarket`",
                &[],
            );
            header.read_frostt(c, scanner, format.ty);
        });
        let list = header.read_entries(c, scanner, format);
        scanner.free();
        vec![entries::sort_list(c, format, list, true)]
    });
    Some(results[0])
}

impl Header {
    fn set_size(&self, c: &Code, scanner: &Scanner, ty: Type, dim: usize, size: Value) {
        if ty.shape()[dim] != DYNAMIC {
            let message = format!("the size of dimension {dim} is %lu, but the tensor's type says {}", ty.shape()[dim]);
            scanner.require(c.eq(size, ty.shape()[dim]), &message, &[size]);
        }
        c.set(self.sizes[dim], size);
        c.set(self.has_sizes, true);
    }

    /// A vector is a matrix with one column.
    fn read_matrix_market(&self, c: &Code, scanner: &Scanner, ty: Type) {
        if ty.rank() > 2 {
            return scanner.require(
                c.get(false),
                &format!("the file holds a matrix, but the tensor has rank {}", ty.rank()),
                &[],
            );
        }
        scanner.choice(["matrix"]);
        let [_, is_array] = scanner.choice(["coordinate", "array"]);
        let [_, _, is_complex, is_pattern, ..] =
            scanner.choice(["real", "integer", "complex", "pattern", "double", "unsigned-integer"]);
        let [is_general, _, is_skew, is_hermitian] =
            scanner.choice(["general", "symmetric", "skew-symmetric", "hermitian"]);
        scanner.require(c.not(c.and(is_array, is_pattern)), "an `array` cannot be a `pattern`", &[]);
        scanner.require(
            c.or(c.not(is_complex), ty.element().is_complex()),
            "the file has complex values, but the tensor has not",
            &[],
        );
        scanner.end_line("the header");
        let [rows, columns] = ["the number of rows", "the number of columns"].map(|what| scanner.size(what));
        scanner.require(c.or(is_general, c.eq(rows, columns)), "a matrix with a symmetry must be square", &[]);
        scanner.require(
            c.or(ty.rank() == 2, c.eq(columns, 1)),
            "the matrix has %lu columns, but the tensor is a vector",
            &[columns],
        );
        [rows, columns]
            .into_iter()
            .enumerate()
            .take(ty.rank())
            .for_each(|(dim, size)| self.set_size(c, scanner, ty, dim, size));
        let all = c.bounded_product(rows, columns);
        c.set(self.count, c.select(is_general, all, c.shr(c.select(is_skew, c.sub(all, rows), c.add(all, rows)), 1)));
        c.when(c.not(is_array), || c.set(self.count, scanner.size("the number of entries")));
        scanner.end_line("the sizes");
        let flags =
            [self.is_array, self.is_pattern, self.is_complex, self.is_mirrored, self.is_skew, self.is_hermitian];
        flags
            .into_iter()
            .zip([is_array, is_pattern, is_complex, c.not(is_general), is_skew, is_hermitian])
            .for_each(|(flag, value)| c.set(flag, value));
    }

    /// Upstream's extended form starts with a line for the rank and the count, and a line of sizes. The plain one has only entries.
    fn read_frostt(&self, c: &Code, scanner: &Scanner, ty: Type) {
        scanner.skip_to_data();
        scanner.require(c.not(scanner.is_done()), "expected a header or entries", &[]);
        let (start, rank) = (c.get(scanner.at), ty.rank() as i64);
        let [first, second] = [(); 2].map(|()| {
            let words = scanner.count_words();
            scanner.skip_to_data();
            words
        });
        c.set(scanner.at, start);
        c.when(c.and(c.eq(first, 2), c.or(rank > 1, c.eq(second, 1))), || {
            let given = scanner.size("the rank");
            scanner.require(
                c.eq(given, rank),
                &format!("the file's rank is %lu, but the tensor's is {rank}"),
                &[given],
            );
            c.set(self.count, scanner.size("the number of entries"));
            scanner.end_line("the number of entries");
            (0..ty.rank())
                .for_each(|dim| self.set_size(c, scanner, ty, dim, scanner.size("the size of each dimension")));
            scanner.end_line("the sizes");
        });
        if ty.element().is_complex() {
            let start = c.get(scanner.at);
            c.set(self.is_complex, c.ne(scanner.count_words(), rank + 1));
            c.set(scanner.at, start);
        }
    }

    /// Returns the entries as a suspended list.
    fn read_entries(&self, c: &Code, scanner: &Scanner, format: &Format) -> Value {
        let (ty, list) = (format.ty, format.as_list());
        let sizes = || self.sizes.iter().map(|&size| c.get(size)).collect::<Vec<_>>();
        let unlimited = format.known_sizes(c, &vec![c.get(i64::MAX); ty.rank()]);
        let limits: Vec<Value> =
            sizes().into_iter().zip(unlimited).map(|(size, most)| c.select(self.has_sizes, size, most)).collect();
        let writer =
            Writer::new(c, &list, &sizes(), c.shl(c.min(self.count, MAX_FIRST_CAPACITY), c.to_index(self.is_mirrored)));
        let (count, place, sides) =
            (c.var(0), [c.var(c.to_index(self.is_skew)), c.var(0)], [c.var(false), c.var(false)]);
        c.repeat(
            || c.not(scanner.is_done()),
            || {
                let message = "more entries than the %lu that the header promises";
                scanner.require(c.or(c.not(self.has_sizes), c.lt(count, self.count)), message, &[c.get(self.count)]);
                c.advance(count, 1);
                let dims: Vec<Var> = (0..ty.rank()).map(|dim| c.var(place[dim.min(1)])).collect();
                c.branch(self.is_array, |is_array| match is_array {
                    true => self.step_in_array(c, place),
                    false => {
                        dims.iter().zip(&limits).for_each(|(&dim, &limit)| c.set(dim, coordinate(c, scanner, limit)))
                    }
                });
                c.when(c.all([c.get(ty.rank() == 1), self.is_matrix_market, c.not(self.is_array)]), || {
                    _ = coordinate(c, scanner, c.get(1))
                });
                let (dims, value) =
                    (dims.into_iter().map(|dim| c.get(dim)).collect::<Vec<_>>(), self.value(c, scanner, ty.element()));
                self.sizes.iter().zip(&dims).for_each(|(&size, &dim)| c.set(size, c.max(size, c.add(dim, 1))));
                c.when(c.or(c.not(self.is_array), c.is_nonzero(value)), || {
                    writer.insert(c, &format.to_levels(c, &dims), value);
                    let &[row, column] = &dims[..] else { return };
                    c.when(self.is_mirrored, || {
                        let is_allowed = c.any([c.not(self.is_skew), c.ne(row, column), c.not(c.is_nonzero(value))]);
                        scanner.require(is_allowed, "a skew-symmetric matrix has only zeros on its diagonal", &[]);
                        sides
                            .into_iter()
                            .zip([c.lt(row, column), c.lt(column, row)])
                            .for_each(|(side, is_there)| c.set(side, c.or(side, is_there)));
                        scanner.require(
                            c.not(c.and(sides[0], sides[1])),
                            "a matrix with a symmetry has entries on both sides of its diagonal",
                            &[],
                        );
                        c.when(c.ne(row, column), || {
                            writer.insert(c, &format.to_levels(c, &[column, row]), self.mirrored(c, value))
                        });
                    });
                });
                scanner.end_line("an entry");
            },
        );
        let message = "the file ends after %lu of the %lu entries that the header promises";
        scanner.require(c.le(self.count, count), message, &[c.get(count), c.get(self.count)]);
        let buffer = writer.suspend(c);
        list.write_all(c, buffer, Word::Size, &format.known_sizes(c, &sizes()));
        buffer
    }

    /// Goes down the column, and then to the top of the next one or to its diagonal.
    fn step_in_array(&self, c: &Code, [row, column]: [Var; 2]) {
        c.advance(row, 1);
        c.when(c.le(self.sizes[0], row), || {
            c.advance(column, 1);
            c.set(row, c.select(self.is_mirrored, c.add(column, c.to_index(self.is_skew)), 0));
        });
    }

    fn value(&self, c: &Code, scanner: &Scanner, element: Type) -> Value {
        let parts = [1.0, 0.0].map(|part| c.var(c.number(part, element.part())));
        c.when(c.not(self.is_pattern), || c.set(parts[0], number(c, scanner, element.part(), "a value")));
        if !element.is_complex() {
            return c.get(parts[0]);
        }
        c.when(self.is_complex, || c.set(parts[1], number(c, scanner, element.part(), "an imaginary part")));
        c.op("complex.create", &parts.map(|part| c.get(part)), element)
    }

    fn mirrored(&self, c: &Code, value: Value) -> Value {
        let ty = c.ty(value);
        let (opposite, conjugate) = match ty {
            _ if ty.is_complex() => (c.apply("complex.neg", &[value]), c.apply("complex.conj", &[value])),
            _ if ty.is_float() => (c.apply("arith.negf", &[value]), value),
            _ => (c.apply("arith.subi", &[c.number(0.0, ty), value]), value),
        };
        c.select(self.is_skew, opposite, c.select(self.is_hermitian, conjugate, value))
    }
}

/// Files count from 1.
fn coordinate(c: &Code, scanner: &Scanner, limit: Value) -> Value {
    let number = scanner.size("a coordinate");
    scanner.require(c.ne(number, 0), "a coordinate is 0, but coordinates start at 1", &[]);
    scanner.require(c.le(number, limit), "the coordinate %lu is beyond the size %lu", &[number, limit]);
    c.sub(number, 1)
}

/// An integer may be in the range of the signed or of the unsigned type.
fn number(c: &Code, scanner: &Scanner, ty: Type, what: &str) -> Value {
    if ty.is_float() {
        let is_named = scanner.starts_with_letter();
        let [number, is_number] = scanner.real(if ty == Type::F32 { ty } else { Type::F64 });
        scanner.require(is_number, &format!("expected {what}, as a number such as 1.5"), &[]);
        let number = c.cast(number, ty);
        let is_finite = c.compare_floats("one", c.apply("math.absf", &[number]), c.number(f64::INFINITY, ty));
        scanner.require(c.or(is_finite, is_named), &format!("{what} is too large for `{ty}`"), &[]);
        return number;
    }
    let ([magnitude, is_negative, fits], most) = (scanner.whole(), u64::MAX >> (64 - ty.width()));
    let limit = c.select(is_negative, (most / 2 + 1) as i64, most as i64);
    scanner.require(
        c.and(fits, c.le(magnitude, limit)),
        &format!("expected {what}, as a whole number that fits in `{ty}`"),
        &[],
    );
    c.convert(c.select(is_negative, c.sub(0, magnitude), magnitude), ty)
}
