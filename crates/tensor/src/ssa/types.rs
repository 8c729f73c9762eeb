//! Types and constants.

use super::*;
use mlir::{Attr, AttrKind, Dense, TypeKind};

/// Larger constants are refused, rather than exhausting memory.
const MAX_CONSTANT_BYTES: usize = 1 << 31;

/// Refuses a type that has no counterpart.
pub fn check(op: OpRef, ty: mlir::Type) -> Result<()> {
    let is_supported = match ty.kind() {
        TypeKind::Int(width, _) => (1..=Type::MAX_INT_WIDTH).contains(width),
        TypeKind::Index | TypeKind::Float(_) | TypeKind::Pointer(0) => true,
        TypeKind::Function(..) => !ty.signature().0.iter().chain(ty.signature().1).any(|ty| ty.is_tensor()),
        TypeKind::Complex(inner) | TypeKind::Array(_, inner) => return check(op, *inner),
        TypeKind::Struct { fields, .. } => return fields.iter().try_for_each(|&field| check(op, field)),
        TypeKind::Shaped(_) => {
            check(op, ty.element())?;
            let has_lanes =
                (1..=Type::MAX_LANES.into()).contains(&ty.count()) && (1..=128).contains(&ty.element().width());
            ty.is_memref() && (!ty.is_ranked() || ty.strides().is_some()) || ty.is_vector() && has_lanes
        }
        _ => false,
    };
    if is_supported {
        Ok(())
    } else {
        Err(op.unsupported(format_args!("cannot be lowered, as it has the type `{ty}`")))
    }
}

/// The type in memory and in results. A float that SSA IR lacks is kept as its bits.
pub fn convert(module: &ir::Module, ty: mlir::Type) -> Type {
    match ty.kind() {
        TypeKind::Float(format) => match format.name {
            "f16" => Type::HALF,
            "bf16" => Type::BFLOAT,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "f80" => Type::X86_FP80,
            "f128" => Type::FP128,
            _ => Type::int(format.width),
        },
        TypeKind::Int(..) | TypeKind::Index => Type::int(ty.width()),
        TypeKind::Complex(part) => module.make_tuple(&[convert(module, *part); 2]),
        TypeKind::Array(count, element) => module.make_array(convert(module, *element), *count),
        TypeKind::Struct { packed, fields, .. } => {
            let fields = fields.iter().map(|&field| convert(module, field)).collect();
            module.make_struct(ir::StructType { fields, packed: *packed, name: None, opaque: false })
        }
        _ if ty.is_vector() => Type::vector(convert(module, ty.element()), ty.count() as u32),
        _ if ty.is_memref() && ty.is_ranked() => {
            let list = module.make_array(Type::I64, ty.rank() as u64);
            module.make_tuple(&[Type::PTR, Type::PTR, Type::I64, list, list][..if ty.rank() == 0 { 3 } else { 5 }])
        }
        _ if ty.is_memref() => module.make_tuple(&[Type::I64, Type::PTR]),
        _ => Type::PTR,
    }
}

pub fn part_count(ty: mlir::Type) -> usize {
    if ty.is_memref() && ty.is_ranked() {
        3 + 2 * ty.rank()
    } else {
        1 + usize::from(ty.is_memref() || ty.is_complex())
    }
}

pub fn part_types(module: &ir::Module, types: &[mlir::Type]) -> Vec<Type> {
    let part = |ty: mlir::Type, position: usize| match ty.is_memref() {
        true if if ty.is_ranked() { position < 2 } else { position == 1 } => Type::PTR,
        true => Type::I64,
        false => convert(module, ty.part()),
    };
    types.iter().flat_map(|&ty| (0..part_count(ty)).map(move |position| part(ty, position))).collect()
}

/// The bytes of all the elements of a constant, each number in whole bytes.
pub fn element_bytes(op: OpRef, attr: Attr) -> Result<Vec<u8>> {
    let ty = attr.ty().unwrap_or(mlir::Type::NONE);
    let (size, count) = (Dense::element_size(ty), ty.count() as usize);
    let bytes = match attr.kind() {
        _ if size.saturating_mul(count) > MAX_CONSTANT_BYTES => {
            return Err(op.unsupported("cannot be lowered, as its elements take more than 2 GiB"));
        }
        AttrKind::Dense(dense) => Some(dense.bytes.repeat(if dense.is_splat() { count } else { 1 })),
        AttrKind::Resource(key, _) => op.module.resource(key),
        AttrKind::SparseElements { indices, values, .. } => {
            let (mut bytes, strides) =
                (vec![0; size * count], mlir::Type::memref(ty.shape(), ty.element()).strides().unwrap_or_default().0);
            for (place, value) in indices.ints().chunks(ty.rank().max(1)).zip(element_bytes(op, *values)?.chunks(size))
            {
                let position: i64 = place.iter().zip(&strides).map(|(index, stride)| index * stride).sum();
                bytes[position as usize * size..][..size].copy_from_slice(value);
            }
            Some(bytes)
        }
        _ => None,
    };
    bytes
        .filter(|bytes| bytes.len() == size * count)
        .ok_or_else(|| op.unsupported("cannot be lowered, as its elements are missing"))
}

/// The numbers of a constant, as a vector or an array.
pub fn elements(module: &ir::Module, op: OpRef, attr: Attr, as_vector: bool) -> Result<Value> {
    let (bytes, ty) = (element_bytes(op, attr)?, attr.ty().unwrap_or(mlir::Type::NONE));
    let (size, number) = (Dense::part_size(ty), convert(module, ty.element().part()));
    let whole = if as_vector { convert(module, ty) } else { module.make_array(number, (bytes.len() / size) as u64) };
    if !bytes.is_empty() && module.data_element_size(whole) == Some(size) {
        return Ok(module.data(whole, bytes.into()));
    }
    let numbers = Dense { ty, bytes }.parts().map(|bits| scalar(module, number, &bits)).collect::<Vec<_>>();
    Ok(if numbers.is_empty() { module.zero(whole) } else { module.aggregate(whole, &numbers) })
}

pub fn scalar(module: &ir::Module, ty: Type, bits: &terrace_support::WideInt) -> Value {
    if ty.is_float() {
        module.float(ty, bits.low_u128())
    } else {
        module.int_from_words(ty, bits.zext(ty.width()).words(), false)
    }
}

impl Lowering<'_> {
    pub(super) fn ty(&self, ty: mlir::Type) -> Type {
        convert(self.b.module, ty)
    }

    pub(super) fn part_types(&self, types: &[mlir::Type]) -> Vec<Type> {
        part_types(self.b.module, types)
    }

    pub(super) fn constant(&self, op: OpRef, attr: Attr) -> Result<Value> {
        match (attr.bits(), attr.ty()) {
            (Some(bits), Some(ty)) => Ok(scalar(self.b.module, self.ty(ty), bits)),
            (_, Some(ty)) if ty.is_vector() => elements(self.b.module, op, attr, true),
            _ => not_lowered(op),
        }
    }

    /// The float `value` in each lane of the type of `like`.
    pub(super) fn float_like(&mut self, like: Value, value: f64) -> Value {
        let ty = self.b.type_of(like);
        let number = self.b.cast(
            if ty.scalar().width() < 64 { Opcode::FPTrunc } else { Opcode::FPExt },
            self.b.module.float(Type::F64, value.to_bits().into()),
            ty.scalar(),
        );
        self.b.splat(ty, number)
    }

    pub(super) fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        members
            .iter()
            .zip(0..)
            .fold(self.b.module.poison(ty), |whole, (&member, position)| self.b.insert_value(whole, member, position))
    }

    /// Joins a value's parts.
    pub(super) fn pack(&mut self, ty: mlir::Type, parts: &[Value]) -> Value {
        let mut members = parts[..parts.len().min(3)].to_vec();
        for list in parts[members.len()..].chunks(ty.rank().max(1)) {
            members.push(self.aggregate(self.b.module.make_array(Type::I64, ty.rank() as u64), list));
        }
        if let [only] = parts { *only } else { self.aggregate(self.ty(ty), &members) }
    }

    pub(super) fn unpack(&mut self, ty: mlir::Type, whole: Value) -> Parts {
        if part_count(ty) == 1 {
            return smallvec![whole];
        }
        let mut parts: Parts =
            (0..part_count(ty).min(3) as u32).map(|position| self.b.extract_value(whole, position)).collect();
        for position in (3..5).filter(|_| ty.rank() > 0) {
            let list = self.b.extract_value(whole, position);
            parts.extend((0..ty.rank() as u32).map(|dim| self.b.extract_value(list, dim)));
        }
        parts
    }

    /// A vector is aligned only as its lanes are.
    pub(super) fn align(&self, ty: Type) -> Align {
        self.b.module.abi_align(if ty.is_vector() { ty.scalar() } else { ty })
    }

    pub(super) fn load(&mut self, ty: mlir::Type, address: Value) -> Parts {
        let whole = self.b.load(self.ty(ty), address, self.align(self.ty(ty)));
        self.unpack(ty, whole)
    }

    pub(super) fn store(&mut self, value: mlir::Value, address: Value) {
        let whole = self.pack(self.source.ty(value), &self.all(&[value]));
        self.b.store(whole, address, self.align(self.b.type_of(whole)));
    }

    /// The address of a copy of `value` on the stack.
    pub(super) fn spill(&mut self, value: Value) -> Value {
        let ty = self.b.type_of(value);
        let slot = self.b.stack_slot(ty, self.b.module.abi_align(ty));
        self.b.store(value, slot, self.align(ty));
        slot
    }

    /// The address of a text that ends with a zero byte.
    pub(super) fn text(&mut self, attr: Option<Attr>) -> Value {
        let mut bytes =
            if let Some(AttrKind::String(bytes, _)) = attr.map(Attr::kind) { bytes.clone() } else { Vec::new() };
        bytes.push(0);
        let (module, name) = (self.b.module, format!(".text.{}", self.b.module.global_count()));
        let ty = module.make_array(Type::I8, bytes.len() as u64);
        let variable =
            ir::Variable { initializer: Some(module.data(ty, bytes.into())), constant: true, ..Default::default() };
        let global = |name| ir::Global {
            linkage: ir::Linkage::Private,
            ..ir::Global::new(name, ty, ir::GlobalKind::Variable(variable))
        };
        module.get_or_add_global(name.as_bytes(), global).into()
    }
}
