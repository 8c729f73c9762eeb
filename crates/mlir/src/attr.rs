//! Attributes: the constant data of operations and types.

use crate::intern::interned;
use crate::*;
use terrace_support::WideInt;

interned!(Attr, AttrKind);

pub type NamedAttr = (&'static str, Attr);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AttrKind {
    Unit,
    /// The bits of an integer or a float. `true` and `false` are of type `i1`.
    Number(WideInt, Type),
    String(Vec<u8>, Option<Type>),
    Type(Type),
    Array(Vec<Attr>),
    Dictionary(Vec<NamedAttr>),
    /// A symbol's name, after those of the tables that it is nested in.
    Symbol(Vec<&'static str>),
    /// `array<i64: 1, 2>`. Integers are sign-extended, and floats are their bits.
    DenseArray(Type, Vec<i64>),
    Dense(Dense),
    DenseStrings(Vec<Attr>, Type),
    /// The elements at `indices` are `values`, and all others are zero.
    SparseElements {
        indices: Attr,
        values: Attr,
        ty: Type,
    },
    /// Elements whose bytes are in [`Module::resources`].
    Resource(&'static str, Type),
    Map(AffineMap),
    /// An integer set: each result is zero where its flag is set, and otherwise not negative.
    Set(AffineMap, Vec<bool>),
    Strided(Vec<i64>, i64),
    /// What stands inside `loc(...)`.
    Location(String),
    Enum(&'static Enum, u32),
    Encoding(Encoding),
    Distinct(u64, Attr),
    /// Any other dialect's attribute, as it is written.
    Opaque(String, Option<Type>),
}

/// The numbers of a tensor or vector, each in whole little-endian bytes. A splat holds one element.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dense {
    pub ty: Type,
    pub bytes: Vec<u8>,
}

impl Dense {
    /// The bytes of one number, or of one part of a complex number.
    pub fn part_size(ty: Type) -> usize {
        ty.element().part().width().div_ceil(8).max(1) as usize
    }

    pub fn element_size(ty: Type) -> usize {
        Self::part_size(ty) << usize::from(ty.element().is_complex())
    }

    pub fn is_splat(&self) -> bool {
        self.bytes.len() == Self::element_size(self.ty)
    }

    /// The stored numbers; a complex element gives two.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = WideInt> {
        let width = self.ty.element().part().width().max(1);
        self.bytes.chunks(Self::part_size(self.ty)).map(move |bytes| WideInt::from_le_bytes(width, bytes))
    }

    /// The element at a position in row-major order. It must be a number.
    pub fn get(&self, position: usize) -> Option<Attr> {
        let (size, element) = (Self::part_size(self.ty), self.ty.element());
        let bytes =
            self.bytes.chunks(size).nth(if self.is_splat() { 0 } else { position }).filter(|_| element.is_number())?;
        Some(Attr::number(WideInt::from_le_bytes(element.width().max(1), bytes), element))
    }
}

/// How the cases of an [`Enum`] are stored and written.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum EnumForm {
    /// As a plain integer of this width.
    Integer(u32),
    /// As a dialect's attribute that begins with this text, and ends with the case and `>`.
    Case(&'static str),
    /// Likewise, but any set of the cases, with a name for all of them.
    Flags(&'static str, &'static str),
}

/// A set of keywords that an attribute chooses from.
#[derive(PartialEq, Eq, Hash)]
pub struct Enum {
    /// What an op's signature calls it.
    pub name: &'static str,
    pub form: EnumForm,
    /// The keywords, with spaces between.
    pub cases: &'static str,
    /// Whether an op's own syntax puts `<` and `>` around it.
    pub bracketed: bool,
}

impl Enum {
    pub fn position(&self, case: &str) -> Option<u32> {
        self.cases.split(' ').position(|each| each == case).map(|position| position as u32)
    }

    pub fn attr(&'static self, value: u32) -> Attr {
        match self.form {
            EnumForm::Integer(width) => Attr::int(value.into(), Type::int(width)),
            _ => Attr::new(AttrKind::Enum(self, value)),
        }
    }

    /// The attribute for a keyword, which must be one of the cases.
    pub fn case(&'static self, case: &str) -> Attr {
        self.attr(self.position(case).expect("a case of the enum"))
    }

    /// The keyword that `attr` stands for.
    pub fn keyword(&self, attr: Attr) -> Option<&'static str> {
        self.cases.split(' ').nth(usize::try_from(attr.as_int()?).ok()?)
    }
}

impl Attr {
    pub const UNIT: Attr = {
        static KIND: AttrKind = AttrKind::Unit;
        Attr(&KIND)
    };

    pub fn new(kind: AttrKind) -> Self {
        if matches!(kind, AttrKind::Unit) { Self::UNIT } else { Self::intern(kind) }
    }

    pub fn number(bits: WideInt, ty: Type) -> Self {
        Self::new(AttrKind::Number(bits, ty))
    }

    pub fn int(value: i64, ty: Type) -> Self {
        Self::number(WideInt::from_i64(ty.width().max(1), value), ty)
    }

    pub fn bool(value: bool) -> Self {
        Self::int(value.into(), Type::I1)
    }

    /// The number of type `ty` that is nearest to `value`.
    pub fn float(value: f64, ty: Type) -> Self {
        match ty.kind() {
            TypeKind::Float(format) => Self::number(WideInt::from_u128(format.width, format.encode(value)), ty),
            _ => Self::int(value as i64, ty),
        }
    }

    pub fn string(text: &str) -> Self {
        Self::new(AttrKind::String(text.into(), None))
    }

    pub fn symbol(text: &str) -> Self {
        Self::new(AttrKind::Symbol(vec![name(text)]))
    }

    pub fn of_type(ty: Type) -> Self {
        Self::new(AttrKind::Type(ty))
    }

    pub fn array(items: impl IntoIterator<Item = Attr>) -> Self {
        Self::new(AttrKind::Array(items.into_iter().collect()))
    }

    pub fn i64s(values: impl Into<Vec<i64>>) -> Self {
        Self::new(AttrKind::DenseArray(Type::I64, values.into()))
    }

    pub fn i32s(values: impl Into<Vec<i64>>) -> Self {
        Self::new(AttrKind::DenseArray(Type::I32, values.into()))
    }

    pub fn of_map(map: AffineMap) -> Self {
        Self::new(AttrKind::Map(map))
    }

    /// Equal elements become a splat.
    pub fn dense(ty: Type, mut bytes: Vec<u8>) -> Self {
        let size = Dense::element_size(ty);
        if bytes.chunks(size).all(|element| element == &bytes[..size]) {
            bytes.truncate(size);
        }
        Self::new(AttrKind::Dense(Dense { ty, bytes }))
    }

    pub fn dense_of(ty: Type, parts: impl IntoIterator<Item = WideInt>) -> Self {
        let mut bytes = Vec::new();
        parts.into_iter().for_each(|part| bytes.extend(part.le_bytes().take(Dense::part_size(ty))));
        Self::dense(ty, bytes)
    }

    /// The type of a typed attribute.
    pub fn ty(self) -> Option<Type> {
        use AttrKind::*;
        match self.0 {
            Number(_, ty) | DenseStrings(_, ty) | SparseElements { ty, .. } | Resource(_, ty) => Some(*ty),
            Dense(dense) => Some(dense.ty),
            String(_, ty) | Opaque(_, ty) => *ty,
            _ => None,
        }
    }

    pub fn bits(self) -> Option<&'static WideInt> {
        if let AttrKind::Number(bits, _) = self.0 { Some(bits) } else { None }
    }

    /// An integer's value, with `true` as 1, or an enum's.
    pub fn as_int(self) -> Option<i64> {
        match self.0 {
            AttrKind::Number(bits, ty) if *ty == Type::I1 || ty.is_unsigned() => {
                bits.to_u64().map(|value| value as i64)
            }
            AttrKind::Number(bits, ty) if ty.is_int_or_index() => bits.to_i64(),
            AttrKind::Enum(_, value) => Some((*value).into()),
            _ => None,
        }
    }

    pub fn as_float(self) -> Option<f64> {
        let TypeKind::Float(format) = self.ty()?.kind() else { return None };
        Some(format.decode(self.bits()?.low_u128()))
    }

    /// A string, a symbol's name or an enum's case; empty for anything else.
    pub fn text(self) -> &'static str {
        match self.0 {
            AttrKind::String(bytes, _) => str::from_utf8(bytes).unwrap_or_default(),
            AttrKind::Symbol(path) => path.last().copied().unwrap_or_default(),
            AttrKind::Enum(cases, _) => cases.keyword(self).unwrap_or_default(),
            _ => "",
        }
    }

    pub fn as_type(self) -> Option<Type> {
        if let AttrKind::Type(ty) = self.0 { Some(*ty) } else { None }
    }

    pub fn as_dense(self) -> Option<&'static Dense> {
        if let AttrKind::Dense(dense) = self.0 { Some(dense) } else { None }
    }

    pub fn items(self) -> &'static [Attr] {
        if let AttrKind::Array(items) = self.0 { items } else { &[] }
    }

    pub fn entries(self) -> &'static [NamedAttr] {
        if let AttrKind::Dictionary(entries) = self.0 { entries } else { &[] }
    }

    /// The integers of any kind of list.
    pub fn ints(self) -> Vec<i64> {
        match self.0 {
            AttrKind::DenseArray(_, values) => values.clone(),
            AttrKind::Dense(dense) => {
                let count = dense.ty.count().clamp(0, 1 << 24) as usize;
                (0..count).map_while(|position| dense.get(position)?.as_int()).collect()
            }
            _ => self.items().iter().filter_map(|item| item.as_int()).collect(),
        }
    }

    /// The expressions of a map or a set.
    pub fn map(self) -> Option<&'static AffineMap> {
        if let AttrKind::Map(map) | AttrKind::Set(map, _) = self.0 { Some(map) } else { None }
    }

    pub fn encoding(self) -> Option<&'static Encoding> {
        if let AttrKind::Encoding(encoding) = self.0 { Some(encoding) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LevelFormat {
    Dense,
    Batch,
    Compressed,
    LooseCompressed,
    Singleton,
    /// `n` of each `m` elements.
    Structured(i64, i64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Level {
    pub format: LevelFormat,
    pub unique: bool,
    pub ordered: bool,
    pub soa: bool,
}

impl LevelFormat {
    pub const KEYWORDS: [(Self, &str); 5] = [
        (Self::Dense, "dense"),
        (Self::Batch, "batch"),
        (Self::Compressed, "compressed"),
        (Self::LooseCompressed, "loose_compressed"),
        (Self::Singleton, "singleton"),
    ];
}

/// `#sparse_tensor.encoding`: how a sparse tensor is stored.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub levels: Vec<Level>,
    pub dim_to_level: AffineMap,
    /// Only if it is spelled out.
    pub level_to_dim: Option<AffineMap>,
    /// The offset, size and stride in each dimension, if the tensor is a slice.
    pub slices: Vec<[i64; 3]>,
    /// 0 stands for `index`.
    pub position_width: u32,
    pub coordinate_width: u32,
    pub explicit_value: Option<Attr>,
    pub implicit_value: Option<Attr>,
}
