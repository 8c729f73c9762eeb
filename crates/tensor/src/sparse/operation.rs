//! What each op with a sparse tensor becomes, if it is no kernel.

use super::entries::Source;
use super::storage::Word;
use super::*;
use terrace_mlir::dialects::shaped;

pub struct Operation<'a, 'm> {
    pub c: &'a Code<'m>,
    pub id: Op,
    /// The type of the first result.
    pub ty: Type,
    pub types: &'a [Type],
    pub buffers: &'a [Value],
    /// The type, the coordinates and the values of each operand that is a `sparse<...>` constant.
    pub lists: &'a [Option<(Type, [Value; 2])>],
}

fn is_whole_number(ty: Type) -> bool {
    ty.is_signless() || ty == Type::INDEX
}

impl Operation<'_, '_> {
    /// Returns the op's results. `has_first` says that it owns the buffer of its first operand.
    pub fn lower(&self, has_first: bool) -> Option<Vec<Value>> {
        let Self { c, ty, buffers, .. } = *self;
        let (name, level) = self.op(|op| (op.mnemonic(), op.int("level") as usize));
        let result = ty.encoding().filter(|_| ty.is_tensor()).map(|_| Format::of(ty));
        if ty.is_tensor() && !ty.is_ranked() {
            return None;
        }
        Some(vec![match name {
            "print" => return self.format(0).map(|format| print::print(c, &format, buffers[0])).map(|()| Vec::new()),
            "out" => return files::write(c, &self.format(0)?, buffers[0], buffers[1]).map(|()| Vec::new()),
            "new" => files::read(c, &result?, buffers[0])?,
            "load" => entries::end_insertions(c, &result?, buffers[0]),
            "insert" => entries::insert(c, &result?, buffers[1], &buffers[2..], buffers[0]),
            "extract" => entries::extract(c, &self.storage(0)?, &buffers[1..]),
            "to_buffer" if ty == storage::buffer_type() => c.op("memref.cast", &buffers[..1], ty),
            "rank" => c.get(self.types[0].rank() as i64),
            "number_of_entries" => self.storage(0)?.length_per_batch(c, ArrayKind::Values),
            "dim" | "lvl" => {
                let format = self.format(0)?;
                let sizes = format.read_sizes(c, buffers[0]);
                let sizes = if name == "dim" { sizes } else { format.level_sizes(c, &sizes) };
                sizes
                    .iter()
                    .zip(0..)
                    .skip(1)
                    .fold(sizes[0], |found, (&size, dim)| c.select(c.eq(buffers[1], dim), size, found))
            }
            "slice.offset" | "slice.stride" => {
                let word = if name == "slice.offset" { Word::SliceOffset } else { Word::SliceStride };
                self.format(0)?.read(c, buffers[0], word(self.op(|op| op.int("dim")) as usize))
            }
            "values" | "positions" | "coordinates" | "coordinates_buffer" => {
                arrays::view(c, &self.storage(0)?, name, level, ty)?
            }
            "reinterpret_map" => {
                let from = self.format(0)?;
                let to = result.filter(|to| to.encoding.slices.len() == from.encoding.slices.len())?;
                let last: Vec<Value> = from
                    .level_sizes(c, &from.read_sizes(c, buffers[0]))
                    .into_iter()
                    .map(|size| c.sub(size, 1))
                    .collect();
                let sizes: Vec<Value> = to.to_dims(c, &last).into_iter().map(|last| c.add(last, 1)).collect();
                to.write_all(c, buffers[0], Word::Size, &sizes);
                buffers[0]
            }
            _ if has_first && result.is_some() => buffers[0],
            _ if has_first => c.op("memref.cast", &buffers[..1], Type::memref(ty.shape(), ty.element())),
            "empty" | "alloc_tensor" | "poison" => {
                Writer::new(c, &result?, &self.given_sizes()?, c.get(writer::SMALL_CAPACITY)).finish(c)
            }
            "convert" | "cast" | "reorder_coo" | "constant" => {
                let (from, to) = (self.types.first().unwrap_or(&ty).element(), ty.element());
                let source = self.source(0).filter(|_| from == to || from.is_number() && to.is_number())?;
                entries::convert(c, &source, ty, |value| c.cast(value, to))
            }
            "assemble" => {
                let format = result.filter(|format| ty.is_static() && self.are_arrays_of(format, 0))?;
                arrays::assemble(c, &format, &self.given_sizes()?, buffers)
            }
            "disassemble" => return self.disassemble(),
            "concatenate" | "concat" => {
                let sources: Vec<Source> =
                    (0..buffers.len()).map(|operand| self.source(operand)).collect::<Option<_>>()?;
                reshape::concatenate(c, &sources, self.op(|op| op.int("dimension") + op.int("dim")) as usize, ty)
            }
            "expand_shape" | "collapse_shape" | "reshape" => {
                let source = self.source(0)?;
                let (old, groups) = (source.sizes(c), self.op(shaped::reassociation));
                let sizes = match name {
                    "expand_shape" => self.mixed(self.op(|op| op.mixed("output_shape", "static_output_shape"))),
                    "collapse_shape" => groups
                        .iter()
                        .map(|group| c.product(&group.iter().map(|&dim| old[dim]).collect::<Vec<_>>()))
                        .collect(),
                    _ => (0..ty.rank() as i64).map(|dim| c.load_index(buffers[1], dim)).collect(),
                };
                reshape::reshape(c, &source, sizes, ty)
            }
            "pad" => {
                let (padding, is_zero) = self.op(|op| {
                    let value = op.module.resolve(op.yielded(0)[0]);
                    Some((
                        op.module.constant(value).filter(|attr| attr.bits().is_some()).ok_or(value),
                        kernel::is_zero(op.module, value),
                    ))
                    .filter(|(padding, is_zero)| padding.is_ok() || *is_zero || !op.holds(value))
                })?;
                let padding = (!is_zero).then(|| padding.map_or_else(|value| value, |attr| c.constant(attr)));
                let [low, high] = self
                    .op(|op| [op.mixed("low", "static_low"), op.mixed("high", "static_high")])
                    .map(|list| self.mixed(list));
                reshape::pad(c, &self.source(0)?, [&low, &high], padding, ty)
            }
            "extract_slice" | "insert_slice" => {
                let (slice, part) =
                    (self.op(shaped::slice_of), if name == "extract_slice" { ty } else { self.types[0] });
                let (kept, slice) = (
                    shaped::kept_dims(&Mixed::constants(&slice[1]), part.shape())?,
                    slice.map(|list| self.mixed(list)),
                );
                match name {
                    "extract_slice" => reshape::extract_slice(c, &self.source(0)?, &slice, &kept, ty),
                    _ => reshape::insert_slice(c, [&self.source(0)?, &self.source(1)?], &slice, &kept, ty),
                }
            }
            _ => return None,
        }])
    }

    fn op<T>(&self, ask: impl FnOnce(OpRef) -> T) -> T {
        self.c.with(|builder| ask(builder.module.op(self.id)))
    }

    fn format(&self, operand: usize) -> Option<Format> {
        self.types.get(operand).filter(|ty| ty.is_tensor() && ty.encoding().is_some()).map(|&ty| Format::of(ty))
    }

    fn storage(&self, operand: usize) -> Option<Storage> {
        Some(Storage::open(self.c, self.buffers[operand], &self.format(operand)?))
    }

    fn source(&self, operand: usize) -> Option<Source> {
        Some(match (self.storage(operand), self.lists[operand], self.buffers[operand]) {
            (Some(storage), ..) => Source::Sparse(storage),
            (_, Some((ty, [coordinates, values])), _) => Source::Listed { ty, coordinates, values },
            (.., buffer) => Source::Dense(Some(buffer).filter(|&buffer| self.c.ty(buffer).is_ranked())?),
        })
    }

    fn mixed(&self, list: Vec<Mixed>) -> Vec<Value> {
        list.into_iter().map(|entry| self.c.get(entry)).collect()
    }

    /// The result's sizes, where the first operands are the dynamic ones.
    fn given_sizes(&self) -> Option<Vec<Value>> {
        let mut dynamic = self.buffers.iter().copied();
        self.ty
            .shape()
            .iter()
            .map(|&size| if size == DYNAMIC { dynamic.next() } else { Some(self.c.get(size)) })
            .collect()
    }

    /// Whether the operands from `first` on are one for each array, and have its kind of elements.
    fn are_arrays_of(&self, format: &Format, first: usize) -> bool {
        let fits = |(ty, &kind): (&Type, _)| {
            let (given, wanted) = (ty.element(), format.element(kind));
            ty.is_ranked()
                && ty.encoding().is_none()
                && (given == wanted || is_whole_number(given) && is_whole_number(wanted))
        };
        self.types.len() == first + format.arrays.len() && self.types[first..].iter().zip(&format.arrays).all(fits)
    }

    fn disassemble(&self) -> Option<Vec<Value>> {
        let (c, targets, types) = (self.c, &self.buffers[1..], self.op(|op| op.result_types()));
        let storage = self.storage(0).filter(|storage| self.are_arrays_of(&storage.format, 1))?;
        let is_length =
            |ty: &Type| is_whole_number(ty.element()) && (ty.shaped().is_none() || ty.is_tensor() && ty.count() == 1);
        let length_types = types
            .strip_prefix(&self.types[1..])
            .filter(|types| types.len() == targets.len() && types.iter().all(is_length))?;
        let length = |(length, &ty): (Value, &Type)| {
            let length = c.convert(length, ty.element());
            if !ty.is_tensor() {
                return length;
            }
            let cell = c.with(|builder| crate::bufferize::allocate(builder, ty, &[]));
            c.store_at(length, cell, &vec![c.get(0); ty.rank()]);
            cell
        };
        let lengths = arrays::disassemble(c, &storage, targets);
        Some(targets.iter().copied().chain(lengths.into_iter().zip(length_types).map(length)).collect())
    }
}
