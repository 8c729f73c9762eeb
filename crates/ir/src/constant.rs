//! Constants. Each has one canonical form, which the constructors here produce.

use crate::{Flags, GlobalId, Module, Op, Opcode, Str, Type, Value, ValueKind, low_mask, sign_extend};
use terrace_support::SmallVec;

/// A constant that does not fit in a [`Value`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConstantKind {
    Undef,
    Poison,
    /// `null`, `none` or `zeroinitializer`; never a scalar number.
    Zero,
    /// Little-endian words, as many as the width needs, with the unused bits clear.
    Int(SmallVec<[u64; 2]>),
    /// The bits of the value's format.
    Float(u128),
    /// A vector whose lanes are all this, which is not zero, undef or poison.
    Splat(Value),
    /// A struct, array or vector that no other kind describes.
    Aggregate(Box<[Value]>),
    /// An array of 8-, 16-, 32- or 64-bit numbers, not all zero, each in little-endian bytes.
    Data(Box<[u8]>),
    Expr(Box<ConstantExpr>),
    /// The block is the one that has this tag in the function's [`addressed_blocks`](crate::Function::addressed_blocks).
    BlockAddress(GlobalId, u32),
    DsoLocalEquivalent(GlobalId),
    NoCfi(GlobalId),
    PtrAuth(Box<[Value]>),
    InlineAsm(Box<InlineAsm>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstantExpr {
    pub op: Op,
    pub operands: SmallVec<[Value; 4]>,
    /// A `getelementptr`'s `inrange` bounds.
    pub in_range: Option<(Value, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlineAsm {
    pub function_type: Type,
    pub text: Str,
    pub constraints: Str,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub may_unwind: bool,
}

/// Constructors.
impl Module {
    /// Interns a constant that is already in its canonical form.
    pub fn pool(&self, ty: Type, kind: ConstantKind) -> Value {
        self.constants.intern(Constant { ty, kind }).into()
    }

    /// An integer, or a splat of one. `value` is truncated or sign-extended to the width.
    #[inline]
    pub fn int(&self, ty: Type, value: i64) -> Value {
        let value = sign_extend(value as u64, ty.width());
        Value::small_int(ty, value).unwrap_or_else(|| self.int_from_words(ty, &[value as u64], value < 0))
    }

    /// An integer, or a splat of one, from little-endian words. Missing words are all ones if `negative`, else zero.
    pub fn int_from_words(&self, ty: Type, words: &[u64], negative: bool) -> Value {
        debug_assert!(ty.scalar().is_int());
        if ty.is_vector() {
            return self.splat(ty, self.int_from_words(ty.scalar(), words, negative));
        }
        let width = ty.width();
        let word = |words: &[u64], negative: bool, index: u32| {
            words.get(index as usize).map_or(if negative { u64::MAX } else { 0 }, |&word| word)
                & low_mask(width - index * 64)
        };
        let words: SmallVec<_> = (0..width.div_ceil(64)).map(|index| word(words, negative, index)).collect();
        let low = sign_extend(words[0], width);
        let is_low = (1..words.len()).all(|index| words[index] == word(&[], low < 0, index as u32));
        Value::small_int(ty, low).filter(|_| is_low).unwrap_or_else(|| self.pool(ty, ConstantKind::Int(words)))
    }

    /// An integer, or a splat of one. `value` is truncated or zero-extended to the width.
    pub fn uint(&self, ty: Type, value: u128) -> Value {
        match i64::try_from(value) {
            Ok(value) => self.int(ty, value),
            Err(_) => self.int_from_words(ty, &[value as u64, (value >> 64) as u64], false),
        }
    }

    /// A float, or a splat of one, from the bits of its format.
    pub fn float(&self, ty: Type, bits: u128) -> Value {
        self.splat(ty, self.pool(ty.scalar(), ConstantKind::Float(bits)))
    }

    pub fn undef(&self, ty: Type) -> Value {
        self.pool(ty, ConstantKind::Undef)
    }

    pub fn poison(&self, ty: Type) -> Value {
        self.pool(ty, ConstantKind::Poison)
    }

    /// The value of any type whose bits are all zero.
    #[inline]
    pub fn zero(&self, ty: Type) -> Value {
        match ty {
            _ if ty.is_int() => self.int(ty, 0),
            _ if ty.is_float() => self.float(ty, 0),
            _ => self.pool(ty, ConstantKind::Zero),
        }
    }

    /// A vector of type `ty` with `lane` in each lane, or `lane` itself if `ty` is a scalar.
    pub fn splat(&self, ty: Type, lane: Value) -> Value {
        if !ty.is_vector() {
            return lane;
        }
        self.pool(ty, self.uniform_kind(lane).unwrap_or(ConstantKind::Splat(lane)))
    }

    /// The kind of an aggregate that is made only of things like `element`, if there is one.
    fn uniform_kind(&self, element: Value) -> Option<ConstantKind> {
        match self.constant_kind(element) {
            Some(kind @ (ConstantKind::Undef | ConstantKind::Poison)) => Some(kind.clone()),
            _ => self.is_zero(element).then_some(ConstantKind::Zero),
        }
    }

    /// A struct, array or vector of constants.
    pub fn aggregate(&self, ty: Type, elements: &[Value]) -> Value {
        let Some((&first, rest)) = elements.split_first() else { return self.zero(ty) };
        if ty.is_vector() && rest.iter().all(|&lane| lane == first) {
            return self.splat(ty, first);
        }
        if let Some(kind) = self.uniform_kind(first)
            && rest.iter().all(|&element| self.uniform_kind(element).as_ref() == Some(&kind))
        {
            return self.pool(ty, kind);
        }
        if let Some(size) = self.data_element_size(ty)
            && let Some(numbers) = elements.iter().map(|&element| self.as_bits(element)).collect::<Option<Vec<_>>>()
        {
            return self.data(ty, numbers.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(size)).collect());
        }
        self.pool(ty, ConstantKind::Aggregate(elements.into()))
    }

    /// The bytes in each element, if `ty` is an array that [`ConstantKind::Data`] can hold.
    pub fn data_element_size(&self, ty: Type) -> Option<usize> {
        let element = ty.is_array().then(|| self.array_type(ty).element)?;
        (!element.is_vector() && matches!(element.width(), 8 | 16 | 32 | 64)).then(|| element.width() as usize / 8)
    }

    /// An array of numbers, each in little-endian bytes.
    pub fn data(&self, ty: Type, bytes: Box<[u8]>) -> Value {
        debug_assert!(self.data_element_size(ty).is_some());
        self.pool(ty, if bytes.iter().all(|&byte| byte == 0) { ConstantKind::Zero } else { ConstantKind::Data(bytes) })
    }

    /// An array of `i8`.
    pub fn byte_array(&self, bytes: impl Into<Box<[u8]>>) -> Value {
        let bytes = bytes.into();
        self.data(self.make_array(Type::I8, bytes.len() as u64), bytes)
    }

    /// An integer or float from its bits.
    pub fn number(&self, ty: Type, bits: u128) -> Value {
        if ty.scalar().is_float() { self.float(ty, bits) } else { self.uint(ty, bits) }
    }

    /// A constant expression, exactly as given.
    pub fn expr(&self, op: Op, operands: &[Value]) -> Value {
        self.pool(op.ty, ConstantKind::Expr(Box::new(ConstantExpr { op, operands: operands.into(), in_range: None })))
    }

    /// The constant pointer `offset` bytes past `base`.
    pub fn offset_pointer(&self, base: Value, offset: i64, flags: Flags) -> Value {
        if offset == 0 {
            return base;
        }
        let ty = self.type_of(base);
        self.expr(Op::new(Opcode::PtrAdd, ty).with_flags(flags), &[base, self.int(self.layout.index_int(ty), offset)])
    }
}

/// Queries. They take any value, and answer `None` or `false` for one that is not such a constant.
impl Module {
    /// The type of any value but an instruction, whose type its function knows.
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        match value.kind() {
            ValueKind::SmallInt(ty, _) => ty,
            ValueKind::Pooled(id) => self.constants[id].ty,
            ValueKind::Global(id) => Type::ptr(self.global(id).address_space),
            ValueKind::Block(_) => Type::LABEL,
            ValueKind::Metadata(_) => Type::METADATA,
            ValueKind::Inst(_) => unreachable!("an instruction's type is in its function"),
        }
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Constant> {
        value.as_pooled().map(|id| &self.constants[id])
    }

    #[inline]
    pub fn constant_kind(&self, value: Value) -> Option<&ConstantKind> {
        self.constant(value).map(|constant| &constant.kind)
    }

    /// A scalar integer whose signed value fits in 64 bits.
    #[inline]
    pub fn as_i64(&self, value: Value) -> Option<i64> {
        value.as_small_int().or_else(|| {
            let Constant { ty, kind: ConstantKind::Int(words) } = self.constant(value)? else { return None };
            let low = sign_extend(words[0], ty.width());
            let extends = |index: usize| words[index] == (low >> 63) as u64 & low_mask(ty.width() - index as u32 * 64);
            (1..words.len()).all(extends).then_some(low)
        })
    }

    /// A scalar integer whose unsigned value fits in 64 bits.
    #[inline]
    pub fn as_u64(&self, value: Value) -> Option<u64> {
        if let ValueKind::SmallInt(ty, value) = value.kind() {
            return (value >= 0 || ty.width() <= 64).then_some(value as u64 & low_mask(ty.width()));
        }
        let ConstantKind::Int(words) = self.constant_kind(value)? else { return None };
        words[1..].iter().all(|&word| word == 0).then_some(words[0])
    }

    /// A scalar integer's little-endian words, with the unused bits clear.
    pub fn int_words(&self, value: Value) -> Option<SmallVec<[u64; 2]>> {
        match (value.kind(), self.constant_kind(value)) {
            (ValueKind::SmallInt(ty, value), _) => {
                let words = [value as u64 & low_mask(ty.width()), (value >> 63) as u64];
                Some(words[..ty.width().div_ceil(64) as usize].into())
            }
            (_, Some(ConstantKind::Int(words))) => Some(words.clone()),
            _ => None,
        }
    }

    /// The bits of a float, or of a scalar integer of at most 128 bits.
    pub fn as_bits(&self, value: Value) -> Option<u128> {
        if let Some(&ConstantKind::Float(bits)) = self.constant_kind(value) {
            return Some(bits);
        }
        match *self.int_words(value)? {
            [low] => Some(low.into()),
            [low, high] => Some(u128::from(high) << 64 | u128::from(low)),
            _ => None,
        }
    }

    /// The lane of a constant vector whose lanes are all alike; any other value itself.
    #[inline]
    pub fn splat_lane(&self, value: Value) -> Value {
        match self.constant(value) {
            Some(Constant { kind: ConstantKind::Splat(lane), .. }) => *lane,
            Some(Constant { ty, kind: ConstantKind::Zero }) if ty.is_vector() => self.zero(ty.scalar()),
            _ => value,
        }
    }

    /// Whether every bit is zero.
    #[inline]
    pub fn is_zero(&self, value: Value) -> bool {
        match self.constant_kind(value) {
            None => value.as_small_int() == Some(0),
            Some(ConstantKind::Int(words)) => words.iter().all(|&word| word == 0),
            Some(kind) => matches!(kind, ConstantKind::Zero | ConstantKind::Float(0)),
        }
    }

    /// Whether this is an integer, or a vector of them, with every bit set.
    #[inline]
    pub fn is_all_ones(&self, value: Value) -> bool {
        self.as_i64(self.splat_lane(value)) == Some(-1)
    }

    #[inline]
    pub fn is_poison(&self, value: Value) -> bool {
        matches!(self.constant_kind(value), Some(ConstantKind::Poison))
    }

    #[inline]
    pub fn is_undef_or_poison(&self, value: Value) -> bool {
        matches!(self.constant_kind(value), Some(ConstantKind::Undef | ConstantKind::Poison))
    }

    #[inline]
    pub fn as_expr(&self, value: Value) -> Option<&ConstantExpr> {
        if let ConstantKind::Expr(expr) = self.constant_kind(value)? { Some(expr) } else { None }
    }

    #[inline]
    pub fn as_inline_asm(&self, value: Value) -> Option<&InlineAsm> {
        if let ConstantKind::InlineAsm(asm) = self.constant_kind(value)? { Some(asm) } else { None }
    }

    /// A field, element or lane of a constant.
    pub fn element(&self, value: Value, index: u64) -> Option<Value> {
        let Constant { ty, kind } = self.constant(value)?;
        let element = self.element_type(*ty, index).filter(|_| index < self.element_count(*ty))?;
        Some(match kind {
            ConstantKind::Undef => self.undef(element),
            ConstantKind::Poison => self.poison(element),
            ConstantKind::Zero => self.zero(element),
            ConstantKind::Splat(lane) => *lane,
            ConstantKind::Aggregate(elements) => elements[index as usize],
            ConstantKind::Data(bytes) => {
                let bytes = bytes.chunks(element.width() as usize / 8).nth(index as usize)?;
                self.number(element, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
            }
            _ => return None,
        })
    }

    /// The constants that `value` is directly made of, globals included.
    pub fn constant_operands(&self, value: Value) -> impl Iterator<Item = Value> {
        let (operands, global): (&[Value], _) = match self.constant_kind(value) {
            Some(ConstantKind::Splat(lane)) => (std::slice::from_ref(lane), None),
            Some(ConstantKind::Aggregate(parts) | ConstantKind::PtrAuth(parts)) => (parts, None),
            Some(ConstantKind::Expr(expr)) => (&expr.operands, None),
            Some(
                ConstantKind::BlockAddress(global, _)
                | ConstantKind::DsoLocalEquivalent(global)
                | ConstantKind::NoCfi(global),
            ) => (&[], Some(Value::from(*global))),
            _ => (&[], None),
        };
        operands.iter().copied().chain(global)
    }

    /// Splits a constant pointer into a base and the constant byte offset that its `getelementptr`s add.
    pub fn split_offset(&self, mut pointer: Value) -> (Value, i64) {
        let mut total = 0i64;
        while let Some(ConstantExpr { op, operands, .. }) = self.as_expr(pointer).filter(|expr| expr.op.ty.is_ptr()) {
            let offset = match op.opcode {
                Opcode::PtrAdd => self.as_i64(operands[1]),
                Opcode::Gep => self.gep_offset(op.extra_type(), operands[1..].iter().copied()),
                _ => None,
            };
            let Some(offset) = offset else { break };
            (pointer, total) = (operands[0], total.wrapping_add(offset));
        }
        (pointer, self.wrap_offset(total, || self.type_of(pointer)))
    }

    /// A sum of offsets as pointers of a type see it, which may have fewer than 64 bits for them.
    #[inline]
    pub fn wrap_offset(&self, offset: i64, pointer: impl FnOnce() -> Type) -> i64 {
        // Nearly all are too small to wrap in a pointer of 16 bits or more.
        if i16::try_from(offset).is_ok() {
            offset
        } else {
            sign_extend(offset as u64, self.layout.index_int(pointer().scalar()).width())
        }
    }

    /// What each index of a `getelementptr` over `source` adds to the address.
    pub fn gep_steps(&self, source: Type, indices: impl Iterator<Item = Value>) -> impl Iterator<Item = GepStep> {
        let mut container = None::<Type>;
        indices.map(move |index| {
            let constant = self.as_i64(self.splat_lane(index));
            let field = constant.unwrap_or(0) as u64;
            let element = container.map_or(source, |ty| self.element_type(ty, field).expect("a verified index"));
            match (container.replace(element), constant) {
                (Some(ty), _) if ty.is_struct() => GepStep::Bytes(self.element_offset(ty, field) as i64),
                (_, Some(index)) => GepStep::Bytes(index.wrapping_mul(self.alloc_size(element) as i64)),
                (_, None) => GepStep::Scaled { index, stride: self.alloc_size(element) },
            }
        })
    }

    /// The sum of those steps, if all are constant.
    pub fn gep_offset(&self, source: Type, indices: impl Iterator<Item = Value>) -> Option<i64> {
        self.gep_steps(source, indices).try_fold(0i64, |sum, step| {
            if let GepStep::Bytes(bytes) = step { Some(sum.wrapping_add(bytes)) } else { None }
        })
    }
}

/// One term of a `getelementptr`'s offset. Scalable types count at `vscale` 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GepStep {
    Bytes(i64),
    /// The index is signed, and may have any width.
    Scaled {
        index: Value,
        stride: u64,
    },
}
