//! Types, and the shapes and layouts of those that hold elements.

use crate::intern::interned;
use crate::*;

/// A size, stride or offset that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;

interned!(Type, TypeKind);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Container {
    Vector,
    Tensor,
    MemRef,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shaped {
    pub container: Container,
    pub ranked: bool,
    pub shape: Vec<i64>,
    /// A bit for each scalable dimension of a vector.
    pub scalable: u64,
    pub element: Type,
    /// A memref's layout, or a tensor's encoding.
    pub layout: Option<Attr>,
    pub space: Option<Attr>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Int(u32, Signedness),
    Index,
    Float(&'static FloatFormat),
    None,
    Complex(Type),
    Tuple(Vec<Type>),
    Function(Vec<Type>, Vec<Type>),
    Shaped(Shaped),
    /// `!llvm.ptr`, in an address space.
    Pointer(u32),
    Struct {
        name: Option<Attr>,
        packed: bool,
        fields: Vec<Type>,
    },
    Array(u64, Type),
    LlvmFunction {
        result: Option<Type>,
        params: Vec<Type>,
        variadic: bool,
    },
    /// A `storage_specifier`, `iter_space` or `iterator` of a sparse encoding. The last two cover a range of levels.
    Sparse {
        name: &'static str,
        encoding: Attr,
        levels: Option<(i64, i64)>,
    },
    /// Any other dialect's type, as it is written.
    Opaque(String),
}

macro_rules! common_types {
    ($($name:ident = $kind:expr;)*) => {
        impl Type {
            $(pub const $name: Type = { static KIND: TypeKind = $kind; Type(&KIND) };)*

            pub fn new(kind: TypeKind) -> Self {
                [$(Self::$name),*].into_iter().find(|common| *common.0 == kind).unwrap_or_else(|| Self::intern(kind))
            }
        }
    };
}

common_types! {
    INDEX = TypeKind::Index;
    I1 = TypeKind::Int(1, Signedness::Signless);
    I8 = TypeKind::Int(8, Signedness::Signless);
    I32 = TypeKind::Int(32, Signedness::Signless);
    I64 = TypeKind::Int(64, Signedness::Signless);
    F32 = TypeKind::Float(&FloatFormat::ALL[0]);
    F64 = TypeKind::Float(&FloatFormat::ALL[1]);
    NONE = TypeKind::None;
    POINTER = TypeKind::Pointer(0);
}

impl Type {
    pub fn int(width: u32) -> Self {
        Self::new(TypeKind::Int(width, Signedness::Signless))
    }

    pub fn function(inputs: Vec<Type>, results: Vec<Type>) -> Self {
        Self::new(TypeKind::Function(inputs, results))
    }

    pub fn of_shape(container: Container, shape: &[i64], element: Type) -> Self {
        let shape = shape.to_vec();
        Self::new(TypeKind::Shaped(Shaped {
            container,
            ranked: true,
            shape,
            scalable: 0,
            element,
            layout: None,
            space: None,
        }))
    }

    pub fn vector(shape: &[i64], element: Type) -> Self {
        Self::of_shape(Container::Vector, shape, element)
    }

    pub fn tensor(shape: &[i64], element: Type) -> Self {
        Self::of_shape(Container::Tensor, shape, element)
    }

    pub fn memref(shape: &[i64], element: Type) -> Self {
        Self::of_shape(Container::MemRef, shape, element)
    }

    /// A vector of the given sizes, each with whether it is scalable.
    pub fn vector_of(dims: impl IntoIterator<Item = (i64, bool)>, element: Type) -> Self {
        let (shape, flags): (Vec<i64>, Vec<bool>) = dims.into_iter().unzip();
        let scalable = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
        Self::vector(&shape, element).edit(|shaped| shaped.scalable = scalable)
    }

    pub fn shaped(self) -> Option<&'static Shaped> {
        if let TypeKind::Shaped(shaped) = self.0 { Some(shaped) } else { None }
    }

    /// Changes a shaped type, and leaves any other as it is.
    pub fn edit(self, change: impl FnOnce(&mut Shaped)) -> Self {
        let Some(mut shaped) = self.shaped().cloned() else { return self };
        change(&mut shaped);
        Self::new(TypeKind::Shaped(shaped))
    }

    fn is_in(self, container: Container) -> bool {
        self.shaped().is_some_and(|shaped| shaped.container == container)
    }

    pub fn is_vector(self) -> bool {
        self.is_in(Container::Vector)
    }

    pub fn is_tensor(self) -> bool {
        self.is_in(Container::Tensor)
    }

    pub fn is_memref(self) -> bool {
        self.is_in(Container::MemRef)
    }

    pub fn is_ranked(self) -> bool {
        self.shaped().is_some_and(|shaped| shaped.ranked)
    }

    pub fn is_static(self) -> bool {
        self.is_ranked() && !self.shape().contains(&DYNAMIC)
    }

    pub fn is_scalable(self) -> bool {
        self.shaped().is_some_and(|shaped| shaped.scalable != 0)
    }

    pub fn is_float(self) -> bool {
        matches!(self.0, TypeKind::Float(_))
    }

    pub fn is_int(self) -> bool {
        matches!(self.0, TypeKind::Int(..))
    }

    pub fn is_signless(self) -> bool {
        matches!(self.0, TypeKind::Int(_, Signedness::Signless))
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self.0, TypeKind::Int(_, Signedness::Unsigned))
    }

    pub fn is_int_or_index(self) -> bool {
        matches!(self.0, TypeKind::Int(..) | TypeKind::Index)
    }

    pub fn is_number(self) -> bool {
        self.is_int_or_index() || self.is_float()
    }

    pub fn is_complex(self) -> bool {
        matches!(self.0, TypeKind::Complex(_))
    }

    /// The bits of a number, and 0 for any other type.
    pub fn width(self) -> u32 {
        match self.0 {
            TypeKind::Int(width, _) => *width,
            TypeKind::Index => 64,
            TypeKind::Float(format) => format.width,
            _ => 0,
        }
    }

    /// Empty for a type without a shape.
    pub fn shape(self) -> &'static [i64] {
        self.shaped().map_or(&[], |shaped| &shaped.shape)
    }

    /// Each size, with whether it is scalable.
    pub fn dims(self) -> Vec<(i64, bool)> {
        let scalable = self.shaped().map_or(0, |shaped| shaped.scalable);
        self.shape().iter().enumerate().map(|(dim, &size)| (size, dim < 64 && scalable >> dim & 1 != 0)).collect()
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    pub fn dynamic_count(self) -> usize {
        self.shape().iter().filter(|&&size| size == DYNAMIC).count()
    }

    /// The number of elements, or [`DYNAMIC`].
    pub fn count(self) -> i64 {
        product(self.shape())
    }

    /// The element of a shaped type, and any other type itself.
    pub fn element(self) -> Type {
        self.shaped().map_or(self, |shaped| shaped.element)
    }

    /// The type of a complex number's parts, and any other type itself.
    pub fn part(self) -> Type {
        if let TypeKind::Complex(part) = self.0 { *part } else { self }
    }

    pub fn with_element(self, element: Type) -> Type {
        if self.shaped().is_some() { self.edit(|shaped| shaped.element = element) } else { element }
    }

    pub fn layout(self) -> Option<Attr> {
        self.shaped()?.layout
    }

    pub fn space(self) -> Option<Attr> {
        self.shaped()?.space
    }

    pub fn encoding(self) -> Option<&'static Encoding> {
        match self.0 {
            TypeKind::Sparse { encoding, .. } => encoding.encoding(),
            _ => self.layout()?.encoding(),
        }
    }

    /// The inputs and results of either kind of function type.
    pub fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self.0 {
            TypeKind::Function(inputs, results) => (inputs, results),
            TypeKind::LlvmFunction { result, params, .. } => (params, result.as_slice()),
            _ => (&[], &[]),
        }
    }

    /// Whether the two could have the same shape at run time.
    pub fn may_have_shape_of(self, other: Type) -> bool {
        let both_ranked = self.is_ranked() && other.is_ranked();
        self.shaped().is_some() == other.shaped().is_some()
            && (!both_ranked || may_be_equal(self.shape(), other.shape()))
    }

    /// The strides and the offset of a ranked memref, if its layout has such.
    pub fn strides(self) -> Option<(Vec<i64>, i64)> {
        match self.layout().map(Attr::kind) {
            None => Some(((1..=self.rank()).map(|dim| product(&self.shape()[dim..])).collect(), 0)),
            Some(AttrKind::Strided(strides, offset)) => Some((strides.clone(), *offset)),
            Some(AttrKind::Map(map)) if map.results.len() == 1 => map.results[0].strides(self.rank()),
            _ => None,
        }
    }

    pub fn with_strides(self, strides: Vec<i64>, offset: i64) -> Type {
        self.edit(|shaped| shaped.layout = Some(Attr::new(AttrKind::Strided(strides, offset))))
    }
}

/// A product that is [`DYNAMIC`] if a factor is, or if it overflows.
pub fn product(factors: &[i64]) -> i64 {
    factors
        .iter()
        .try_fold(1i64, |total, &factor| total.checked_mul(factor).filter(|_| factor != DYNAMIC))
        .unwrap_or(DYNAMIC)
}

/// A sum that is [`DYNAMIC`] if a term is, or if it overflows.
pub fn sum(terms: &[i64]) -> i64 {
    terms.iter().try_fold(0i64, |total, &term| total.checked_add(term).filter(|_| term != DYNAMIC)).unwrap_or(DYNAMIC)
}

pub fn may_be_equal(left: &[i64], right: &[i64]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}
