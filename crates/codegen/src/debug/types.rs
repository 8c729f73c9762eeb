//! The entries of types and of their members.

use super::expression::Expression;
use super::shared::Shared;
use super::tree::EntryId;
use gimli::constants::*;
use terrace_ir::{DebugNode, DiKind, Md};

/// The bits of a node's `flags`.
const ACCESS: u64 = 3;
const FORWARD: u64 = 1 << 2;
const VIRTUAL: u64 = 1 << 5;
pub(super) const ARTIFICIAL: u64 = 1 << 6;
const STATIC_MEMBER: u64 = 1 << 12;
const BIT_FIELD: u64 = 1 << 19;
const BY_VALUE: u64 = 1 << 22;
const BY_REFERENCE: u64 = 1 << 23;

/// The bits that are each an attribute.
const FLAGS: [(u64, DwAt); 9] = [
    (FORWARD, DW_AT_declaration),
    (ARTIFICIAL, DW_AT_artificial),
    (1 << 7, DW_AT_explicit),
    (1 << 8, DW_AT_prototyped),
    (1 << 11, DW_AT_GNU_vector),
    (1 << 13, DW_AT_reference),
    (1 << 14, DW_AT_rvalue_reference),
    (1 << 20, DW_AT_noreturn),
    (1 << 24, DW_AT_enum_class),
];

fn tag_of(node: &DebugNode) -> DwTag {
    DwTag(node.number("tag") as u16)
}

impl Shared<'_, '_> {
    /// Makes the entries of a type's members at once, so that they are in their order whichever is asked for first.
    pub fn add_members(&mut self, entry: EntryId, id: Md) {
        let module = self.module;
        let Some(node) = module.debug_node(id).filter(|node| node.kind == DiKind::CompositeType) else { return };
        for member in
            ["elements", "templateParams"].into_iter().flat_map(|field| module.md_operands(node.reference(field)))
        {
            match module.debug_node(*member) {
                Some(part) if part.kind == DiKind::CompositeType && tag_of(part) == DW_TAG_variant_part => {
                    self.add_variants(entry, *member, part)
                }
                // A nested type finds its own way here when something refers to it.
                Some(part) if part.kind == DiKind::CompositeType => {}
                Some(part) if part.kind != DiKind::ObjCProperty => _ = self.add_alone(entry, *member),
                _ => {}
            }
        }
    }

    /// The cases of one of Rust's enums.
    fn add_variants(&mut self, parent: EntryId, id: Md, part: &DebugNode) {
        let entry = self.add_alone(parent, id);
        part.reference("discriminator").some().map(|member| self.add_alone(entry, member));
        for &member in self.module.md_operands(part.reference("elements")) {
            let variant = self.tree.add(entry);
            self.others.push((Other::Variant(member), variant));
            self.add_alone(variant, member);
        }
    }

    /// `types` starts with the result, and a null at its end stands for any further parameters.
    pub fn add_parameters(&mut self, entry: EntryId, types: &[Md]) {
        for &ty in types.iter().skip(1) {
            self.others.push((Other::Parameter(ty), self.tree.add(entry)));
        }
    }

    pub fn fill_other(&mut self, other: Other) -> DwTag {
        match other {
            Other::Parameter(Md::NONE) => DW_TAG_unspecified_parameters,
            Other::Parameter(ty) => {
                self.refer(DW_AT_type, ty);
                self.tree.flag(DW_AT_artificial, self.module.debug_number(ty, "flags") & ARTIFICIAL != 0);
                DW_TAG_formal_parameter
            }
            Other::Variant(member) => {
                let discriminator =
                    self.module.debug_reference(self.module.debug_reference(member, "scope"), "discriminator");
                self.constant(DW_AT_discr_value, self.module.debug_reference(member, "extraData"), discriminator);
                DW_TAG_variant
            }
        }
    }

    pub fn flags(&mut self, flags: u64) {
        FLAGS.iter().for_each(|&(bit, name)| self.tree.flag(name, flags & bit != 0));
        // LLVM counts from private, and DWARF from public.
        self.tree.unless_zero(DW_AT_accessibility, (4 - (flags & ACCESS)) % 4);
    }

    fn integer(&self, node: Md) -> Option<i64> {
        self.module.as_i64(self.module.md_constant(node)?)
    }

    fn is_signed(&self, ty: Md) -> bool {
        let bases =
            std::iter::successors(self.module.debug_node(ty), |ty| self.module.debug_node(ty.reference("baseType")));
        let encoding = bases.take(32).last().map_or(0, |base| base.number("encoding"));
        [DW_ATE_signed, DW_ATE_signed_char].contains(&DwAte(encoding as u8))
    }

    /// A number of the type `ty`, if `node` is one.
    fn constant(&mut self, name: DwAt, node: Md, ty: Md) {
        let module = self.module;
        let Some((value, bits)) = module.md_constant(node).and_then(|value| Some((value, module.as_bits(value)?)))
        else {
            return;
        };
        match (module.as_i64(value).filter(|_| self.is_signed(ty)), module.as_u64(value)) {
            (Some(number), _) => self.tree.signed(name, number),
            (None, Some(number)) => self.tree.number(name, number),
            _ => {
                self.tree.block(name, &bits.to_le_bytes()[..module.alloc_size(module.type_of(value)).min(16) as usize])
            }
        }
    }

    pub fn part_of_type(&mut self, id: Md, node: &DebugNode, entry: EntryId) -> DwTag {
        if node.kind != DiKind::Subrange {
            self.name(node);
        }
        match node.kind {
            DiKind::BasicType | DiKind::FixedPointType | DiKind::StringType => {
                if tag_of(node) != DW_TAG_unspecified_type {
                    self.tree.unless_zero(DW_AT_encoding, node.number("encoding"));
                    self.tree.number(DW_AT_byte_size, self.bits(node, "size").div_ceil(8));
                }
                tag_of(node)
            }
            DiKind::DerivedType if [DW_TAG_member, DW_TAG_inheritance, DW_TAG_variable].contains(&tag_of(node)) => {
                self.member(id, node)
            }
            DiKind::DerivedType => {
                self.refer(
                    if tag_of(node) == DW_TAG_friend { DW_AT_friend } else { DW_AT_type },
                    node.reference("baseType"),
                );
                self.source_place(id, node);
                if tag_of(node) == DW_TAG_ptr_to_member_type {
                    self.refer(DW_AT_containing_type, node.reference("extraData"));
                }
                tag_of(node)
            }
            DiKind::CompositeType => self.composite(id, node),
            DiKind::SubroutineType => {
                let types = self.module.md_operands(node.reference("types"));
                self.refer(DW_AT_type, types.first().copied().unwrap_or(Md::NONE));
                // One null alone stands for C's list that says nothing.
                self.tree.flag(DW_AT_prototyped, !matches!(types, [_, Md::NONE]));
                self.flags(node.number("flags"));
                self.add_parameters(entry, types);
                DW_TAG_subroutine_type
            }
            DiKind::Subrange | DiKind::SubrangeType => {
                self.refer(DW_AT_type, node.reference("baseType"));
                for (name, field) in
                    [(DW_AT_count, "count"), (DW_AT_lower_bound, "lowerBound"), (DW_AT_upper_bound, "upperBound")]
                {
                    // A count of -1 is unknown.
                    if let Some(number) =
                        self.integer(node.reference(field)).filter(|&number| name != DW_AT_count || number >= 0)
                    {
                        self.tree.signed(name, number);
                    }
                }
                DW_TAG_subrange_type
            }
            DiKind::Enumerator => {
                let (number, bits) = (node.enumerator_value(), node.words[1].clamp(1, 64) as u32);
                match node.number("isUnsigned") {
                    0 => self.tree.signed(DW_AT_const_value, (number as i64) << (64 - bits) >> (64 - bits)),
                    _ => self.tree.number(DW_AT_const_value, number),
                }
                DW_TAG_enumerator
            }
            DiKind::TemplateTypeParameter => {
                self.refer(DW_AT_type, node.reference("type"));
                DW_TAG_template_type_parameter
            }
            DiKind::TemplateValueParameter => {
                self.refer(DW_AT_type, node.reference("type"));
                self.constant(DW_AT_const_value, node.reference("value"), node.reference("type"));
                if tag_of(node) == DW_TAG_GNU_template_parameter_pack {
                    let parts = self.module.md_operands(node.reference("value")).iter();
                    let is_plain =
                        |part: &&Md| self.module.md_operands(self.module.debug_reference(**part, "value")).is_empty();
                    parts
                        .filter(is_plain)
                        .collect::<Vec<_>>()
                        .into_iter()
                        .for_each(|&part| _ = self.add_alone(entry, part));
                }
                tag_of(node)
            }
            _ => DW_TAG_unspecified_type,
        }
    }

    fn bits(&self, node: &DebugNode, field: &str) -> u64 {
        self.integer(node.reference(field)).unwrap_or(0) as u64
    }

    fn composite(&mut self, id: Md, node: &DebugNode) -> DwTag {
        let (tag, flags) = (tag_of(node), node.number("flags"));
        self.refer(DW_AT_type, node.reference("baseType"));
        self.refer(DW_AT_containing_type, node.reference("vtableHolder"));
        self.refer(DW_AT_discr, node.reference("discriminator"));
        self.source_place(id, node);
        self.flags(flags);
        if flags & FORWARD == 0 && tag != DW_TAG_array_type && tag != DW_TAG_variant_part {
            self.tree.number(DW_AT_byte_size, self.bits(node, "size") / 8);
            self.tree.unless_zero(DW_AT_alignment, node.number("align") / 8);
        }
        for (bit, convention) in [(BY_VALUE, DW_CC_pass_by_value), (BY_REFERENCE, DW_CC_pass_by_reference)] {
            if flags & (BY_VALUE | BY_REFERENCE) == bit {
                self.tree.number(DW_AT_calling_convention, convention.0.into());
            }
        }
        tag
    }

    fn member(&mut self, id: Md, node: &DebugNode) -> DwTag {
        let (flags, offset) = (node.number("flags"), self.bits(node, "offset"));
        self.refer(DW_AT_type, node.reference("baseType"));
        self.source_place(id, node);
        self.flags(flags & !FORWARD);
        if flags & STATIC_MEMBER != 0 {
            self.tree.flag(DW_AT_external, true);
            self.tree.flag(DW_AT_declaration, true);
            self.constant(DW_AT_const_value, node.reference("extraData"), node.reference("baseType"));
            return DW_TAG_member;
        } else if flags & VIRTUAL != 0 {
            // The offset of a virtual base is this many bytes before where the object's table pointer points.
            let mut place = Expression::default();
            [DW_OP_dup, DW_OP_deref].into_iter().for_each(|op| place.op(op));
            place.op_with(DW_OP_constu, offset);
            [DW_OP_minus, DW_OP_deref, DW_OP_plus].into_iter().for_each(|op| place.op(op));
            self.tree.expression(DW_AT_data_member_location, &place);
            self.tree.number(DW_AT_virtuality, DW_VIRTUALITY_virtual.0.into());
        } else if flags & BIT_FIELD != 0 {
            self.tree.number(DW_AT_bit_size, self.bits(node, "size"));
            self.tree.number(DW_AT_data_bit_offset, offset);
        } else {
            self.tree.number(DW_AT_data_member_location, offset / 8);
        }
        tag_of(node)
    }
}

/// An entry that has no node of its own.
#[derive(Clone, Copy)]
pub enum Other {
    /// Of this type.
    Parameter(Md),
    /// Around this member.
    Variant(Md),
}
