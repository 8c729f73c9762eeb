//! A sparse tensor is one buffer of bytes, so it is owned, copied and freed like a dense one.
//!
//! The buffer starts with the size of each dimension, and the place and length of each array. The arrays are the
//! positions and the coordinates of each level, and then the values. Each has a spare element, which may be read.
//! A structured level is stored as a compressed one.

use super::*;

const ARRAY_ALIGNMENT: i64 = 16;

#[derive(Clone, Copy)]
pub struct Array {
    pub data: Value,
    pub length: Value,
}

#[derive(Clone)]
pub struct Storage {
    pub encoding: &'static Encoding,
    pub sizes: Vec<Value>,
    pub arrays: Vec<Array>,
}

pub fn buffer_type() -> Type {
    Type::memref(&[DYNAMIC], Type::I8)
}

/// The dimension that a level is cut from, and the factor and the modulus if it is cut into blocks.
fn cut(expr: &AffineExpr) -> Option<(usize, i64, Option<i64>)> {
    let AffineExpr::Binary(op, sides) = expr else { return Some((expr.as_dim()?, 1, None)) };
    match (op, &**sides) {
        (AffineOp::FloorDiv, &[AffineExpr::Dim(dim), AffineExpr::Constant(block @ 1..)]) => Some((dim, block, None)),
        (AffineOp::Mod, &[AffineExpr::Dim(dim), AffineExpr::Constant(block @ 1..)]) => Some((dim, 1, Some(block))),
        _ => None,
    }
}

pub fn is_supported(ty: Type, encoding: &Encoding) -> bool {
    let is_plain = |level: &Level| level.format != LevelFormat::Batch;
    let is_cut_once = |dim: usize| {
        let cuts: Vec<_> = encoding.dim_to_level.results.iter().filter(|expr| expr.uses_dim(dim)).map(cut).collect();
        match cuts[..] {
            [only] => only == Some((dim, 1, None)),
            [Some((_, block, None)), Some((_, 1, Some(modulus)))] => block == modulus,
            _ => false,
        }
    };
    let has_cuts =
        encoding.dim_to_level.results.iter().all(|expr| cut(expr).is_some()) && (0..ty.rank()).all(is_cut_once);
    has_cuts && ty.element().part().is_number() && encoding.levels.iter().all(is_plain) && encoding.slices.is_empty()
}

pub fn level_sizes(builder: &mut Builder, encoding: &Encoding, sizes: &[Value]) -> Vec<Value> {
    let size = |(dim, block, modulus): (usize, i64, Option<i64>)| match modulus {
        Some(modulus) => builder.index(modulus),
        None if block == 1 => sizes[dim],
        None => builder.affine(&AffineExpr::Dim(dim).binary(AffineOp::CeilDiv, AffineExpr::Constant(block)), sizes),
    };
    encoding.dim_to_level.results.iter().filter_map(cut).map(size).collect()
}

fn array_types(encoding: &Encoding, element: Type) -> Vec<Type> {
    let widths = [encoding.position_width, encoding.coordinate_width]
        .map(|width| if width == 0 { Type::INDEX } else { Type::int(width) });
    [widths.repeat(encoding.levels.len()), vec![element]].concat()
}

fn view(builder: &mut Builder, buffer: Value, start: Value, length: Value, element: Type) -> Value {
    builder.value("memref.view", &[buffer, start, length], Type::memref(&[DYNAMIC], element))
}

impl Storage {
    pub fn open(builder: &mut Builder, buffer: Value, ty: Type) -> Self {
        let encoding = ty.encoding().expect("a sparse tensor");
        let types = array_types(encoding, ty.element());
        let [zero, count] = [0, ty.rank() + 2 * types.len()].map(|number| builder.index(number as i64));
        let header = view(builder, buffer, zero, count, Type::INDEX);
        let word = |builder: &mut Builder, position: usize| {
            let position = builder.index(position as i64);
            builder.load(header, &[position])
        };
        let sizes = ty
            .shape()
            .iter()
            .enumerate()
            .map(|(dim, &size)| if size == DYNAMIC { word(builder, dim) } else { builder.index(size) })
            .collect();
        let array = |(number, element): (usize, Type)| {
            let [start, length] = [0, 1].map(|field| word(builder, ty.rank() + 2 * number + field));
            Array { data: view(builder, buffer, start, length, element), length }
        };
        Self { encoding, sizes, arrays: types.into_iter().enumerate().map(array).collect() }
    }

    /// Copies the arrays into a new buffer, with the widths that the encoding gives them.
    pub fn close(&self, builder: &mut Builder) -> Value {
        let types = array_types(self.encoding, builder.ty(self.values().data).element());
        let (mut words, zero) = (self.sizes.clone(), builder.index(0));
        let mut end = builder.index((words.len() + 2 * types.len()) as i64 * 8);
        for (array, element) in self.arrays.iter().zip(&types) {
            let start = builder.affine(
                &AffineExpr::Dim(0)
                    .binary(AffineOp::CeilDiv, AffineExpr::Constant(ARRAY_ALIGNMENT))
                    .times(ARRAY_ALIGNMENT),
                &[end],
            );
            let bytes = element.part().width().div_ceil(8).next_power_of_two() << u32::from(element.is_complex());
            let (count, bytes) = (builder.plus(array.length, 1), builder.index(bytes.into()));
            end = builder.inside(count, bytes, start);
            words.extend([start, array.length]);
        }
        let (buffer, count) =
            (builder.value_with("memref.alloc", &[&[end], &[]], buffer_type(), &[]), builder.index(words.len() as i64));
        let header = view(builder, buffer, zero, count, Type::INDEX);
        for (&word, position) in words.iter().zip(0..) {
            let position = builder.index(position);
            builder.store(word, header, &[position]);
        }
        for ((array, &element), place) in self.arrays.iter().zip(&types).zip(words[self.sizes.len()..].chunks(2)) {
            let (target, spare) =
                (view(builder, buffer, place[0], array.length, element), builder.number(0.0, element));
            builder.store(spare, target, &[array.length]);
            builder.each([zero, array.length], &mut |builder, position| {
                let value = builder.load(array.data, &[position]);
                let value = builder.convert(value, element);
                builder.store(value, target, &[position]);
            });
        }
        buffer
    }

    pub fn values(&self) -> Array {
        self.arrays[self.arrays.len() - 1]
    }

    pub fn coordinate(&self, builder: &mut Builder, level: usize, position: Value) -> Value {
        builder.index_at(self.arrays[2 * level + 1].data, position)
    }

    /// The positions in a level that is not dense, under one of the level before.
    pub fn children(&self, builder: &mut Builder, level: usize, parent: Value) -> [Value; 2] {
        let format = self.encoding.levels[level].format;
        let first = if format == LevelFormat::LooseCompressed {
            builder.apply("arith.addi", &[parent, parent])
        } else {
            parent
        };
        let bounds = [first, builder.plus(first, 1)];
        if format == LevelFormat::Singleton {
            bounds
        } else {
            bounds.map(|bound| builder.index_at(self.arrays[2 * level].data, bound))
        }
    }

    /// Visits the stored entries in the order of their storage.
    pub fn entries(&self, builder: &mut Builder, sink: Sink) {
        let (sizes, root) = (level_sizes(builder, self.encoding, &self.sizes), builder.index(0));
        self.entries_under(builder, &sizes, &[], root, sink);
    }

    fn entries_under(&self, builder: &mut Builder, sizes: &[Value], path: &[Value], parent: Value, sink: Sink) {
        let (level, zero) = (path.len(), builder.index(0));
        let Some(format) = self.encoding.levels.get(level).map(|level| level.format) else {
            let (mut dims, mut is_inside) = (vec![zero; self.sizes.len()], builder.constant(Attr::bool(true)));
            for ((dim, block, modulus), &coordinate) in
                self.encoding.dim_to_level.results.iter().filter_map(cut).zip(path)
            {
                let block = builder.index(block);
                dims[dim] = builder.inside(coordinate, block, dims[dim]);
                // The last block may stick out.
                if modulus.is_some() {
                    let is_below = builder.compare("ult", dims[dim], self.sizes[dim]);
                    is_inside = builder.apply("arith.andi", &[is_inside, is_below]);
                }
            }
            let value = builder.load(self.values().data, &[parent]);
            return builder.when(is_inside, &mut |builder| sink(builder, &dims, value));
        };
        let range =
            if format == LevelFormat::Dense { [zero, sizes[level]] } else { self.children(builder, level, parent) };
        builder.each(range, &mut |builder, counter| {
            let (coordinate, position) = match format {
                LevelFormat::Dense => (counter, builder.inside(parent, sizes[level], counter)),
                _ => (self.coordinate(builder, level, counter), counter),
            };
            self.entries_under(builder, sizes, &[path, &[coordinate]].concat(), position, sink);
        });
    }

    /// The levels whose coordinates upstream keeps interleaved with those of `level`, that one included.
    pub fn interleaved(encoding: &Encoding, level: usize) -> std::ops::Range<usize> {
        let is_joined = |level: &Level| level.format == LevelFormat::Singleton && !level.soa;
        let count = 1 + encoding.levels[level + 1..].iter().take_while(|level| is_joined(level)).count();
        level..level + if is_joined(&encoding.levels[level]) { 0 } else { count }
    }

    pub fn print(&self, builder: &mut Builder) {
        let text = |builder: &mut Builder, text: &str| {
            _ = builder.add("vector.print", &[], &[], &[("stringLiteral", Attr::string(text))])
        };
        let quiet = [("punctuation", dialects::vector::PUNCTUATION.case("no_punctuation"))];
        let number = |builder: &mut Builder, value: Value| {
            let ty = builder.ty(value);
            if !ty.is_complex() {
                builder.add("vector.print", &[&[value]], &[], &quiet);
                return;
            }
            for (before, part) in [("( ", "complex.re"), (", ", "complex.im")] {
                text(builder, before);
                let part = builder.value(part, &[value], ty.part());
                builder.add("vector.print", &[&[part]], &[], &quiet);
            }
            text(builder, " )");
        };
        let list = |builder: &mut Builder,
                    title: &str,
                    length: Value,
                    items: &mut dyn FnMut(&mut Builder, Value) -> Vec<Value>| {
            text(builder, &format!("{title} ( "));
            let zero = builder.index(0);
            builder.each([zero, length], &mut |builder, position| {
                let is_later = builder.compare("ne", position, zero);
                builder.when(is_later, &mut |builder| text(builder, ", "));
                for (place, item) in items(builder, position).into_iter().enumerate() {
                    text(builder, if place > 0 { ", " } else { "" });
                    number(builder, item);
                }
            });
            text(builder, " )\n");
        };
        text(builder, "---- Sparse Tensor ----\nnse = ");
        builder.effect("vector.print", &[self.values().length]);
        let (one, levels) = (builder.index(1), level_sizes(builder, self.encoding, &self.sizes));
        list(builder, "dim =", one, &mut |_, _| self.sizes.clone());
        list(builder, "lvl =", one, &mut |_, _| levels.clone());
        for (level, Level { format, .. }) in
            self.encoding.levels.iter().enumerate().filter(|level| level.1.format != LevelFormat::Dense)
        {
            let (positions, joined) = (self.arrays[2 * level], Self::interleaved(self.encoding, level));
            if *format != LevelFormat::Singleton {
                list(builder, &format!("pos[{level}] :"), positions.length, &mut |builder, position| {
                    vec![builder.index_at(positions.data, position)]
                });
            }
            if !joined.is_empty() {
                let coordinates = &mut |builder: &mut Builder, position| {
                    joined.clone().map(|level| self.coordinate(builder, level, position)).collect()
                };
                list(builder, &format!("crd[{level}] :"), self.arrays[2 * level + 1].length, coordinates);
            }
        }
        list(builder, "values :", self.values().length, &mut |builder, position| {
            vec![builder.load(self.values().data, &[position])]
        });
        text(builder, "----\n");
    }
}
