//! Types. Scalars and vectors are encoded in the id itself, so that the common questions need no table.

use crate::{Module, Str};
use std::fmt;

/// Bits 29 to 31 hold the class. A scalar keeps its payload (width, format, address space or table index) in the low
/// 27 bits. A vector has `VECTOR` set, its lanes in bits 11 to 26, and its element's payload below.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

const CLASS: u32 = 7 << 29;
const SIMPLE: u32 = 0;
const INT: u32 = 1 << 29;
const FLOAT: u32 = 2 << 29;
const PTR: u32 = 3 << 29;
const STRUCT: u32 = 4 << 29;
const ARRAY: u32 = 5 << 29;
const FUNCTION: u32 = 6 << 29;
const TARGET: u32 = 7 << 29;
const VECTOR: u32 = 1 << 28;
const SCALABLE: u32 = 1 << 27;
const PAYLOAD: u32 = SCALABLE - 1;
const LANES_SHIFT: u32 = 11;
const ELEMENT_PAYLOAD: u32 = (1 << LANES_SHIFT) - 1;

impl Type {
    pub const VOID: Type = Type(SIMPLE);
    pub const LABEL: Type = Type(SIMPLE | 1);
    pub const METADATA: Type = Type(SIMPLE | 2);
    pub const TOKEN: Type = Type(SIMPLE | 3);
    pub const X86_AMX: Type = Type(SIMPLE | 4);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const HALF: Type = Type(FLOAT);
    pub const BFLOAT: Type = Type(FLOAT | 1);
    pub const F32: Type = Type(FLOAT | 2);
    pub const F64: Type = Type(FLOAT | 3);
    pub const X86_FP80: Type = Type(FLOAT | 4);
    pub const FP128: Type = Type(FLOAT | 5);
    pub const PPC_FP128: Type = Type(FLOAT | 6);
    pub const PTR: Type = Type::ptr(0);

    pub const MAX_INT_WIDTH: u32 = 1 << 23;
    pub const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;
    pub const MAX_LANES: u32 = u16::MAX as u32;
    /// The highest integer width or address space of a vector's element.
    pub const MAX_ELEMENT_WIDTH: u32 = ELEMENT_PAYLOAD;

    #[inline]
    pub const fn int(width: u32) -> Type {
        debug_assert!(width >= 1 && width <= Self::MAX_INT_WIDTH);
        Type(INT | width)
    }

    #[inline]
    pub const fn ptr(address_space: u32) -> Type {
        debug_assert!(address_space <= Self::MAX_ADDRESS_SPACE);
        Type(PTR | address_space)
    }

    /// `None` if `element` is no scalar, or the vector is past the limits above.
    #[inline]
    pub const fn try_vector(element: Type, lanes: u32, scalable: bool) -> Option<Type> {
        let is_scalar = element.is_int() || element.is_float() || element.is_ptr();
        if !is_scalar || element.0 & PAYLOAD > ELEMENT_PAYLOAD || lanes == 0 || lanes > Self::MAX_LANES {
            return None;
        }
        Some(Type(element.0 | VECTOR | if scalable { SCALABLE } else { 0 } | lanes << LANES_SHIFT))
    }

    #[inline]
    pub const fn vector(element: Type, lanes: u32) -> Type {
        Self::try_vector(element, lanes, false).expect("a vector type within the limits")
    }

    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn from_bits(bits: u32) -> Type {
        Type(bits)
    }

    #[inline]
    const fn is_scalar_of(self, class: u32) -> bool {
        self.0 & (CLASS | VECTOR) == class
    }

    #[inline]
    pub const fn is_void(self) -> bool {
        self.0 == Self::VOID.0
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        self.is_scalar_of(INT)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        self.is_scalar_of(FLOAT)
    }

    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.is_scalar_of(PTR)
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 & VECTOR != 0
    }

    #[inline]
    pub const fn is_scalable(self) -> bool {
        self.0 & SCALABLE != 0
    }

    #[inline]
    pub const fn is_struct(self) -> bool {
        self.is_scalar_of(STRUCT)
    }

    #[inline]
    pub const fn is_array(self) -> bool {
        self.is_scalar_of(ARRAY)
    }

    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.is_struct() || self.is_array()
    }

    #[inline]
    pub const fn is_function(self) -> bool {
        self.is_scalar_of(FUNCTION)
    }

    #[inline]
    pub const fn is_target(self) -> bool {
        self.is_scalar_of(TARGET)
    }

    /// A vector's element; any other type itself.
    #[inline]
    pub const fn scalar(self) -> Type {
        if self.is_vector() { Type(self.0 & (CLASS | ELEMENT_PAYLOAD)) } else { self }
    }

    /// A vector's (least) number of lanes; 1 for any other type.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 & PAYLOAD) >> LANES_SHIFT } else { 1 }
    }

    /// The type of this shape, scalar or vector, with another element.
    #[inline]
    pub const fn with_scalar(self, element: Type) -> Type {
        if !self.is_vector() {
            return element;
        }
        Self::try_vector(element, self.lanes(), self.is_scalable()).expect("a vector type within the limits")
    }

    /// The width of an integer or float, or of such a vector's element; 0 for other types, pointers too.
    #[inline]
    pub const fn width(self) -> u32 {
        let scalar = self.scalar().0;
        match scalar & CLASS {
            INT => scalar & PAYLOAD,
            FLOAT => (const { &[16, 16, 32, 64, 80, 128, 128] })[(scalar & PAYLOAD) as usize],
            _ => 0,
        }
    }

    /// The address space of a pointer or a vector of pointers.
    #[inline]
    pub const fn address_space(self) -> u32 {
        self.scalar().0 & PAYLOAD
    }

    /// The keyword of a type that has no parameters.
    pub fn keyword(self) -> Option<&'static str> {
        Self::KEYWORDS.iter().find(|entry| entry.0 == self).map(|entry| entry.1)
    }

    pub const KEYWORDS: [(Type, &'static str); 13] = [
        (Self::PTR, "ptr"),
        (Self::VOID, "void"),
        (Self::F64, "double"),
        (Self::F32, "float"),
        (Self::LABEL, "label"),
        (Self::METADATA, "metadata"),
        (Self::TOKEN, "token"),
        (Self::X86_AMX, "x86_amx"),
        (Self::HALF, "half"),
        (Self::BFLOAT, "bfloat"),
        (Self::X86_FP80, "x86_fp80"),
        (Self::FP128, "fp128"),
        (Self::PPC_FP128, "ppc_fp128"),
    ];
}

/// Scalars and vectors in LLVM's syntax; other types by class only, since their parts are in the module.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(keyword) = self.keyword() {
            return out.write_str(keyword);
        }
        if self.is_vector() {
            let scale = if self.is_scalable() { "vscale x " } else { "" };
            return write!(out, "<{scale}{} x {}>", self.lanes(), self.scalar());
        }
        match self.0 & CLASS {
            INT => write!(out, "i{}", self.width()),
            PTR => write!(out, "ptr addrspace({})", self.address_space()),
            STRUCT => out.write_str("struct"),
            ARRAY => out.write_str("array"),
            FUNCTION => out.write_str("function"),
            _ => out.write_str("target type"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    pub fields: Box<[Type]>,
    pub packed: bool,
    /// `None` for a literal struct. An identified struct that is only numbered has the empty name.
    pub name: Option<Str>,
    pub opaque: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    pub element: Type,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub params: Box<[Type]>,
    pub variadic: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetType {
    pub name: Str,
    pub types: Box<[Type]>,
    pub ints: Box<[u32]>,
}

/// The types whose parts do not fit in an id.
#[derive(Default)]
pub(crate) struct TypeTables {
    structs: terrace_support::Interner<u32, crate::layout::LaidOut<StructType>>,
    arrays: terrace_support::Interner<u32, crate::layout::LaidOut<ArrayType>>,
    functions: terrace_support::Interner<u32, FunctionType>,
    targets: terrace_support::Interner<u32, TargetType>,
}

impl TypeTables {
    pub(crate) fn settle(&mut self) {
        self.structs.settle();
        self.arrays.settle();
        self.functions.settle();
    }
}

impl Module {
    /// A literal struct is interned; an identified one is new each time. Fields come before their struct, since
    /// opaque pointers leave no way for a struct to contain itself.
    pub fn make_struct(&self, definition: StructType) -> Type {
        let (identified, structs) = (definition.name.is_some(), &self.types.structs);
        Type(
            STRUCT
                | if identified { structs.push_distinct(definition.into()) } else { structs.intern(definition.into()) },
        )
    }

    pub fn make_tuple(&self, fields: &[Type]) -> Type {
        self.make_struct(StructType { fields: fields.into(), packed: false, name: None, opaque: false })
    }

    pub fn make_array(&self, element: Type, count: u64) -> Type {
        Type(ARRAY | self.types.arrays.intern(ArrayType { element, count }.into()))
    }

    pub fn make_function_type(&self, result: Type, params: &[Type], variadic: bool) -> Type {
        Type(FUNCTION | self.types.functions.intern(FunctionType { result, params: params.into(), variadic }))
    }

    pub fn make_target_type(&self, definition: TargetType) -> Type {
        Type(TARGET | self.types.targets.intern(definition))
    }

    #[inline]
    pub(crate) fn laid_out_struct(&self, ty: Type) -> &crate::layout::LaidOut<StructType> {
        debug_assert!(ty.is_struct());
        &self.types.structs[ty.0 & PAYLOAD]
    }

    #[inline]
    pub(crate) fn laid_out_array(&self, ty: Type) -> &crate::layout::LaidOut<ArrayType> {
        debug_assert!(ty.is_array());
        &self.types.arrays[ty.0 & PAYLOAD]
    }

    #[inline]
    pub fn struct_type(&self, ty: Type) -> &StructType {
        &self.laid_out_struct(ty).definition
    }

    #[inline]
    pub fn array_type(&self, ty: Type) -> ArrayType {
        self.laid_out_array(ty).definition
    }

    #[inline]
    pub fn function_type(&self, ty: Type) -> &FunctionType {
        debug_assert!(ty.is_function());
        &self.types.functions[ty.0 & PAYLOAD]
    }

    pub fn target_type(&self, ty: Type) -> &TargetType {
        debug_assert!(ty.is_target());
        &self.types.targets[ty.0 & PAYLOAD]
    }

    /// How many fields, elements or lanes a type has; 0 for any other type.
    pub fn element_count(&self, ty: Type) -> u64 {
        match ty.0 & CLASS {
            STRUCT => self.struct_type(ty).fields.len() as u64,
            ARRAY => self.array_type(ty).count,
            _ if ty.is_vector() => ty.lanes().into(),
            _ => 0,
        }
    }

    /// The type of a struct's field, or of any element of an array or vector, in bounds or not.
    pub fn element_type(&self, ty: Type, index: u64) -> Option<Type> {
        match ty.0 & CLASS {
            STRUCT => self.struct_type(ty).fields.get(usize::try_from(index).ok()?).copied(),
            ARRAY => Some(self.array_type(ty).element),
            _ => ty.is_vector().then(|| ty.scalar()),
        }
    }
}
