//! The data layout: sizes, alignments and field offsets.

use crate::{Module, Type};
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

/// A power of two, kept as its logarithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(pub u8);

impl Align {
    pub const ONE: Align = Align(0);
    pub const MAX: Align = Align(32);

    /// The largest alignment that divides `bytes`.
    #[inline]
    pub const fn of(bytes: u64) -> Align {
        Align((bytes | 1 << Self::MAX.0).trailing_zeros() as u8)
    }

    #[inline]
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is left of this alignment `offset` bytes further on.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }

    /// Saturates, so that the size of an absurd type stays absurd and can be refused.
    #[inline]
    pub const fn round_up(self, size: u64) -> u64 {
        size.saturating_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

/// The parts of a `target datalayout` string that decide sizes and offsets.
#[derive(Clone, Debug)]
pub struct DataLayout {
    pub big_endian: bool,
    pub alloca_address_space: u32,
    pub program_address_space: u32,
    pub global_address_space: u32,
    /// Address space 0 comes first.
    pointers: Vec<PointerLayout>,
    /// Each is (width in bits, alignment), sorted by width.
    ints: Vec<(u32, Align)>,
    floats: Vec<(u32, Align)>,
    vectors: Vec<(u32, Align)>,
    aggregate: Align,
    /// The preferred alignments that are given: each has the letter of its part, the number after that, and itself.
    preferred: Vec<(u8, u32, Align)>,
}

#[derive(Clone, Copy, Debug)]
struct PointerLayout {
    address_space: u32,
    width: u32,
    index_width: u32,
    align: Align,
}

impl Default for DataLayout {
    fn default() -> Self {
        let natural = |widths: &[u32]| widths.iter().map(|&width| (width, Align::of(u64::from(width / 8)))).collect();
        Self {
            big_endian: false,
            alloca_address_space: 0,
            program_address_space: 0,
            global_address_space: 0,
            pointers: vec![PointerLayout { address_space: 0, width: 64, index_width: 64, align: Align(3) }],
            ints: vec![(8, Align(0)), (16, Align(1)), (32, Align(2)), (64, Align(2))],
            floats: natural(&[16, 32, 64, 128]),
            vectors: natural(&[64, 128]),
            aggregate: Align::ONE,
            preferred: vec![(b'i', 64, Align(3)), (b'a', 0, Align(3))],
        }
    }
}

impl DataLayout {
    /// The error is the part of `text` that is malformed.
    pub fn parse(text: &str) -> Result<Self, &str> {
        let mut layout = Self::default();
        for part in text.split('-').filter(|_| !text.is_empty()) {
            layout.apply(part).ok_or(part)?;
        }
        Ok(layout)
    }

    fn apply(&mut self, part: &str) -> Option<()> {
        let (kind, rest) = part.split_at_checked(1)?;
        let rest = if kind == "p" { rest.trim_start_matches(['u', 'e']) } else { rest };
        let rest = rest.split_once('(').map_or(rest.into(), |(before, after)| {
            format!("{before}{}", after.split_once(')').map_or("", |(_, after)| after))
        });
        let number = |index: usize| {
            let text = rest.split(':').nth(index)?;
            text.parse::<u32>().ok().or((index == 0 && text.is_empty()).then_some(0)).filter(|&n| n < 1 << 24)
        };
        let align = |index| number(index).filter(|bits| bits % 8 == 0 && bits.is_power_of_two());
        let align = |index| align(index).map(|bits| Align::of(u64::from(bits / 8)));
        let set = |table: &mut Vec<(u32, Align)>| {
            let entry = (number(0).filter(|&width| width > 0)?, align(1)?);
            table.retain(|other| other.0 != entry.0);
            table.insert(table.partition_point(|other| other.0 < entry.0), entry);
            Some(())
        };
        if let [letter @ (b'i' | b'f' | b'v' | b'a' | b'p')] = *kind.as_bytes() {
            let (key, preferred) = (number(0)?, align(if letter == b'p' { 3 } else { 2 }));
            self.preferred.retain(|entry| (entry.0, entry.1) != (letter, key));
            self.preferred.extend(preferred.map(|preferred| (letter, key, preferred)));
        }
        match kind {
            "e" | "E" => self.big_endian = kind == "E",
            "A" => self.alloca_address_space = number(0)?,
            "P" => self.program_address_space = number(0)?,
            "G" => self.global_address_space = number(0)?,
            "i" => set(&mut self.ints)?,
            "f" => set(&mut self.floats)?,
            "v" => set(&mut self.vectors)?,
            "a" => self.aggregate = if number(1)? == 0 { Align::ONE } else { align(1)? },
            "p" => {
                let in_range = |&width: &u32| (1..=Type::MAX_ELEMENT_WIDTH).contains(&width);
                let (address_space, width) = (number(0)?, number(1).filter(in_range)?);
                let index_width = Some(number(4).unwrap_or(width)).filter(in_range)?;
                self.pointers.retain(|other| other.address_space != address_space);
                self.pointers.push(PointerLayout { address_space, width, index_width, align: align(2)? });
                self.pointers.sort_by_key(|pointer| pointer.address_space);
            }
            "m" | "n" | "S" | "F" | "s" => {}
            _ => return None,
        }
        Some(())
    }

    #[inline]
    fn pointer(&self, ty: Type) -> &PointerLayout {
        self.pointers.iter().find(|pointer| pointer.address_space == ty.address_space()).unwrap_or(&self.pointers[0])
    }

    /// The integer type as wide as a pointer of type `ty`.
    #[inline]
    pub fn pointer_int(&self, ty: Type) -> Type {
        ty.with_scalar(Type::int(self.pointer(ty).width))
    }

    /// The integer type of offsets from a pointer of type `ty`.
    #[inline]
    pub fn index_int(&self, ty: Type) -> Type {
        ty.with_scalar(Type::int(self.pointer(ty).index_width))
    }
}

/// An aggregate type with its layout, which is worked out on first use. Only the definition is compared and hashed.
pub(crate) struct LaidOut<T> {
    pub definition: T,
    pub facts: OnceLock<crate::TypeFacts>,
    layout: OnceLock<AggregateLayout>,
}

struct AggregateLayout {
    size: u64,
    align: Align,
    offsets: Box<[u64]>,
}

impl<T> From<T> for LaidOut<T> {
    fn from(definition: T) -> Self {
        Self { definition, facts: OnceLock::new(), layout: OnceLock::new() }
    }
}

impl<T: PartialEq> PartialEq for LaidOut<T> {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

impl<T: Eq> Eq for LaidOut<T> {}

impl<T: Hash> Hash for LaidOut<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.definition.hash(state);
    }
}

/// Sizes of scalable vectors are those at `vscale` 1. Types without a size, such as `void`, have size 0.
impl Module {
    /// The width of a scalar or of a vector's element, pointers included.
    #[inline]
    pub fn scalar_bits(&self, ty: Type) -> u32 {
        if ty.scalar().is_ptr() { self.layout.pointer(ty).width } else { ty.width() }
    }

    #[inline]
    pub fn size_in_bits(&self, ty: Type) -> u64 {
        match ty.is_aggregate() {
            true => self.aggregate_layout(ty).size.saturating_mul(8),
            false => u64::from(self.scalar_bits(ty)) * u64::from(ty.lanes()),
        }
    }

    /// The bytes that a store of this type writes.
    #[inline]
    pub fn store_size(&self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.aggregate_layout(ty).size } else { self.size_in_bits(ty).div_ceil(8) }
    }

    /// The distance between neighbours in an array of this type.
    #[inline]
    pub fn alloc_size(&self, ty: Type) -> u64 {
        self.abi_align(ty).round_up(self.store_size(ty))
    }

    pub fn abi_align(&self, ty: Type) -> Align {
        let layout = &self.layout;
        if ty.is_aggregate() {
            return self.aggregate_layout(ty).align;
        }
        if ty.is_ptr() {
            return layout.pointer(ty).align;
        }
        if ty.is_int() {
            let wide_enough = layout.ints.iter().find(|entry| entry.0 >= ty.width());
            return wide_enough.or(layout.ints.last()).map_or(Align::ONE, |entry| entry.1);
        }
        if ty.is_target() {
            // Those that can be in memory are handles, but for Arm's predicate counter.
            return if self.type_facts(ty).scalable { Align(1) } else { layout.pointers[0].align };
        }
        let table = if ty.is_vector() { &layout.vectors } else { &layout.floats };
        let listed = table.iter().find(|entry| u64::from(entry.0) == self.size_in_bits(ty));
        listed.map_or_else(|| Align::of(self.store_size(ty).next_power_of_two()), |entry| entry.1)
    }

    /// The alignment of an `alloca` or a variable that names none.
    pub fn preferred_align(&self, ty: Type) -> Align {
        let layout = &self.layout;
        let key = match ty {
            _ if ty.is_array() => return self.preferred_align(self.array_type(ty).element),
            _ if ty.is_struct() => (b'a', 0),
            _ if ty.is_ptr() => (b'p', layout.pointer(ty).address_space),
            _ if ty.is_int() => {
                let wide_enough = layout.ints.iter().find(|entry| entry.0 >= ty.width());
                (b'i', wide_enough.or(layout.ints.last()).map_or(0, |entry| entry.0))
            }
            _ => (if ty.is_vector() { b'v' } else { b'f' }, self.size_in_bits(ty) as u32),
        };
        let preferred = layout.preferred.iter().find(|entry| (entry.0, entry.1) == key);
        self.abi_align(ty).max(preferred.map_or(Align::ONE, |entry| entry.2))
    }

    /// The byte offset of each field of a struct.
    #[inline]
    pub fn field_offsets(&self, ty: Type) -> &[u64] {
        &self.aggregate_layout(ty).offsets
    }

    /// The byte offset of a struct's field or an array's element.
    pub fn element_offset(&self, ty: Type, index: u64) -> u64 {
        match ty.is_struct() {
            true => self.field_offsets(ty)[index as usize],
            false => self.element_type(ty, index).map_or(0, |element| self.alloc_size(element)).wrapping_mul(index),
        }
    }

    fn aggregate_layout(&self, ty: Type) -> &AggregateLayout {
        if ty.is_array() {
            let array = self.laid_out_array(ty);
            let crate::ArrayType { element, count } = array.definition;
            return array.layout.get_or_init(|| AggregateLayout {
                size: self.alloc_size(element).saturating_mul(count),
                align: self.abi_align(element),
                offsets: Box::default(),
            });
        }
        let LaidOut { definition, layout, .. } = self.laid_out_struct(ty);
        layout.get_or_init(|| {
            let (mut size, mut align) = (0, if definition.packed { Align::ONE } else { self.layout.aggregate });
            let place = |&field: &Type| {
                let field_align = if definition.packed { Align::ONE } else { self.abi_align(field) };
                let offset = field_align.round_up(size);
                (size, align) = (offset.saturating_add(self.alloc_size(field)), align.max(field_align));
                offset
            };
            let offsets = definition.fields.iter().map(place).collect();
            AggregateLayout { size: align.round_up(size), align, offsets }
        })
    }
}
