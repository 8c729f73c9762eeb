//! The fields of an op, from a text such as `memref:memref indices:*index nontemporal:?#bool -> result:=elem(memref)`.

use crate::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Operand,
    Result,
    Region,
    Successor,
    Attribute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    One,
    Optional,
    Any,
}

/// A name for a signature, what a message calls it, and its test.
type Class<T> = (&'static str, &'static str, fn(T) -> bool);

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Class(&'static Class<Type>),
    Exactly(Type),
    /// The type follows from that of another field.
    Derived(usize, fn(Type) -> Type),
    Attribute(&'static Class<Attr>),
    Enum(&'static Enum),
    /// The least and the most blocks of a region.
    Blocks(usize, usize),
    Successor,
}

pub struct Field {
    pub name: &'static str,
    pub role: Role,
    pub count: Count,
    pub(crate) rule: Rule,
    /// Its place among all fields, and among those of its role.
    pub(crate) index: usize,
    pub(crate) position: usize,
    pub(crate) variable_before: usize,
}

pub(crate) struct Signature {
    pub fields: Vec<Field>,
    /// For each role, how many fields have one member and how many have any number.
    pub counts: [[usize; 2]; 5],
    pub segmented: bool,
}

/// The element of a vector or tensor; a memref stays as it is.
fn lane(ty: Type) -> Type {
    if ty.is_memref() { ty } else { ty.element() }
}

fn is_index_or_signless(ty: Type) -> bool {
    ty.is_signless() || ty == Type::INDEX
}

const TYPES: &[Class<Type>] = &[
    ("any", "of any type", |_| true),
    ("int", "a signless integer or an index", is_index_or_signless),
    ("ints", "made of signless integers or indices", |ty| is_index_or_signless(lane(ty))),
    ("fixed", "made of signless integers", |ty| lane(ty).is_signless()),
    ("floats", "made of floats", |ty| lane(ty).is_float()),
    ("bools", "made of `i1`", |ty| lane(ty) == Type::I1),
    ("number", "an integer, index or float", Type::is_number),
    ("complex", "a complex number of floats", |ty| ty.is_complex() && ty.part().is_float()),
    ("memref", "a ranked memref", |ty| ty.is_memref() && ty.is_ranked()),
    ("strided", "a memref with strides", |ty| ty.is_memref() && ty.is_ranked() && ty.strides().is_some()),
    ("memref1", "a memref of rank 1", |ty| ty.is_memref() && ty.rank() == 1),
    ("anymemref", "a memref", Type::is_memref),
    ("tensor", "a ranked tensor", |ty| ty.is_tensor() && ty.is_ranked()),
    ("anytensor", "a tensor", Type::is_tensor),
    ("sparse", "a sparse tensor", |ty| ty.is_tensor() && ty.encoding().is_some()),
    ("buffer", "a ranked tensor or memref", |ty| ty.is_ranked() && !ty.is_vector()),
    ("shaped", "a tensor, memref or vector", |ty| ty.shaped().is_some()),
    ("vector", "a vector with a dimension", |ty| ty.is_vector() && ty.rank() > 0),
    ("anyvector", "a vector", Type::is_vector),
    ("mask", "a vector of `i1`", |ty| ty.is_vector() && ty.element() == Type::I1),
    ("function", "a function", |ty| matches!(ty.kind(), TypeKind::Function(..))),
    ("pointer", "an `!llvm.ptr`", |ty| matches!(ty.kind(), TypeKind::Pointer(_))),
    ("specifier", "a storage specifier", |ty| matches!(ty.kind(), TypeKind::Sparse { name: "storage_specifier", .. })),
    ("space", "an iteration space", |ty| matches!(ty.kind(), TypeKind::Sparse { name: "iter_space", .. })),
    ("iterator", "a sparse iterator", |ty| matches!(ty.kind(), TypeKind::Sparse { name: "iterator", .. })),
];

fn is_int_of(attr: Attr, ty: Type) -> bool {
    attr.bits().is_some() && attr.ty() == Some(ty)
}

fn is_array_of(attr: Attr, test: fn(Attr) -> bool) -> bool {
    matches!(attr.kind(), AttrKind::Array(items) if items.iter().copied().all(test))
}

fn is_int_list(attr: Attr) -> bool {
    is_array_of(attr, |item| is_int_of(item, Type::I64))
}

fn is_map(attr: Attr) -> bool {
    matches!(attr.kind(), AttrKind::Map(_))
}

fn is_string(attr: Attr) -> bool {
    matches!(attr.kind(), AttrKind::String(..))
}

const ATTRIBUTES: &[Class<Attr>] = &[
    ("any", "an attribute", |_| true),
    ("typed", "an attribute with a type", |attr| attr.ty().is_some()),
    ("unit", "a unit", |attr| attr == Attr::UNIT),
    ("bool", "`true` or `false`", |attr| is_int_of(attr, Type::I1)),
    ("i32", "an `i32`", |attr| is_int_of(attr, Type::I32)),
    ("i64", "an `i64`", |attr| is_int_of(attr, Type::I64)),
    ("index", "an `index`", |attr| is_int_of(attr, Type::INDEX)),
    ("align", "a power of two", |attr| {
        is_int_of(attr, Type::I64) && attr.as_int().is_some_and(|n| n > 0 && n.count_ones() == 1)
    }),
    ("string", "a string", is_string),
    ("name", "a string", is_string),
    ("symbol", "a symbol", |attr| matches!(attr.kind(), AttrKind::Symbol(path) if path.len() == 1)),
    ("type", "a type", |attr| attr.as_type().is_some()),
    ("array", "an array", |attr| is_array_of(attr, |_| true)),
    ("dictionaries", "an array of dictionaries", |attr| {
        is_array_of(attr, |item| matches!(item.kind(), AttrKind::Dictionary(_)))
    }),
    ("bools", "an array of booleans", |attr| is_array_of(attr, |item| is_int_of(item, Type::I1))),
    ("list", "an array of `i64`", is_int_list),
    ("lists", "an array of arrays of `i64`", |attr| is_array_of(attr, is_int_list)),
    ("i32s", "an `array<i32>`", |attr| matches!(attr.kind(), AttrKind::DenseArray(ty, _) if *ty == Type::I32)),
    ("i64s", "an `array<i64>`", |attr| matches!(attr.kind(), AttrKind::DenseArray(ty, _) if *ty == Type::I64)),
    ("elements", "dense integers", |attr| attr.as_dense().is_some_and(|dense| dense.ty.element().is_int_or_index())),
    ("map", "an affine map", is_map),
    ("maps", "an array of affine maps", |attr| is_array_of(attr, is_map)),
    ("set", "an integer set", |attr| matches!(attr.kind(), AttrKind::Set(..))),
    ("encoding", "a sparse encoding", |attr| attr.encoding().is_some()),
];

impl Rule {
    fn new(text: &str, names: &[&str], dialects: &[&'static Dialect]) -> Option<Self> {
        if let Some(class) = text.strip_prefix('#') {
            let mut enums = dialects.iter().flat_map(|dialect| dialect.enums);
            let plain = ATTRIBUTES.iter().find(|each| each.0 == class).map(Self::Attribute);
            return plain.or_else(|| enums.find(|each| each.name == class).map(|&each| Self::Enum(each)));
        }
        if let Some(source) = text.strip_prefix('=') {
            let (function, source) = source.trim_end_matches(')').split_once('(').unwrap_or(("", source));
            let derive: fn(Type) -> Type = match function {
                "" => |ty| ty,
                "elem" => Type::element,
                "part" => Type::part,
                "bool" => |ty| {
                    ty.with_element(Type::I1).edit(|shaped| shaped.layout = shaped.layout.filter(|_| shaped.ranked))
                },
                _ => return None,
            };
            return Some(Self::Derived(names.iter().position(|name| *name == source)?, derive));
        }
        Some(match text {
            "index" => Self::Exactly(Type::INDEX),
            "i1" => Self::Exactly(Type::I1),
            "{}" => Self::Blocks(0, usize::MAX),
            "{?}" => Self::Blocks(0, 1),
            "{1}" => Self::Blocks(1, 1),
            "^" => Self::Successor,
            _ => Self::Class(TYPES.iter().find(|each| each.0 == text)?),
        })
    }
}

impl Signature {
    /// Panics if the text is wrong, which is a fault of the dialect and not of its input.
    pub fn new(text: &'static str, dialects: &[&'static Dialect]) -> Self {
        let names: Vec<&str> = text.split_whitespace().filter_map(|word| Some(word.split_once(':')?.0)).collect();
        let mut signature = Self { fields: Vec::new(), counts: [[0; 2]; 5], segmented: false };
        let mut value_role = Role::Operand;
        for word in text.split_whitespace() {
            let Some((name, rule)) = word.split_once(':') else {
                match word {
                    "->" => value_role = Role::Result,
                    "segmented" => signature.segmented = true,
                    _ => panic!("`{word}` has no meaning in `{text}`"),
                }
                continue;
            };
            let (count, rule) = match rule.split_at(1) {
                ("*", rest) => (Count::Any, rest),
                ("?", rest) => (Count::Optional, rest),
                _ => (Count::One, rule),
            };
            let rule =
                Rule::new(rule, &names, dialects).unwrap_or_else(|| panic!("`{word}` has no meaning in `{text}`"));
            let role = match rule {
                Rule::Attribute(_) | Rule::Enum(_) => Role::Attribute,
                Rule::Blocks(..) => Role::Region,
                Rule::Successor => Role::Successor,
                _ => value_role,
            };
            let counts = &mut signature.counts[role as usize];
            let (index, position) = (signature.fields.len(), counts[0] + counts[1]);
            signature.fields.push(Field { name, role, count, rule, index, position, variable_before: counts[1] });
            counts[usize::from(count != Count::One)] += 1;
        }
        signature
    }

    /// Whether the attribute belongs to the op itself, and so is a property in the generic form.
    pub fn is_property(&self, name: &str) -> bool {
        self.segmented && name == SEGMENTS
            || self.fields.iter().any(|field| field.role == Role::Attribute && field.name == name)
    }
}

impl Field {
    /// The name of an attribute's class.
    pub(crate) fn class(&self) -> &'static str {
        if let Rule::Attribute(class) = self.rule { class.0 } else { "" }
    }
}
