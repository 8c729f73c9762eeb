//! The tables of types and of attributes.

use super::Writer;
use crate::bitcode::codes::{attribute, block, ty as code};
use crate::bitcode::encodings::{MEMORY_VERSION, SIMPLE_TYPES, encode_signed};
use crate::output::Numbering;
use terrace_ir::*;

impl Writer<'_> {
    #[inline]
    pub(super) fn push_type(&mut self, ty: Type) {
        let number = self.type_number(ty);
        self.push(number);
    }

    /// A type's parts are numbered before it.
    #[inline]
    pub(super) fn type_number(&mut self, ty: Type) -> u32 {
        self.types.get(ty).unwrap_or_else(|| self.add_type(ty))
    }

    #[cold]
    fn add_type(&mut self, ty: Type) -> u32 {
        parts(self.module, ty).into_iter().for_each(|part| _ = self.type_number(part));
        self.types.number(ty)
    }

    pub(super) fn type_table(&mut self) {
        let module = self.module;
        self.out.record(code::COUNT, &[self.types.members.len() as u64]);
        for ty in self.types.members.clone() {
            let (mut name, mut last) = (Str::EMPTY, Vec::new());
            let (code, first) = if let Some(&(_, code)) = SIMPLE_TYPES.iter().find(|entry| entry.0 == ty) {
                (code, None)
            } else if ty.is_int() {
                (code::INTEGER, Some(ty.width().into()))
            } else if ty.is_ptr() {
                (code::POINTER, Some(ty.address_space().into()))
            } else if ty.is_array() || ty.is_vector() {
                last.extend(ty.is_scalable().then_some(1));
                (if ty.is_array() { code::ARRAY } else { code::VECTOR }, Some(module.element_count(ty)))
            } else if ty.is_function() {
                (code::FUNCTION, Some(module.function_type(ty).variadic.into()))
            } else if ty.is_struct() {
                let definition = module.struct_type(ty);
                name = definition.name.unwrap_or(Str::EMPTY);
                let code = if definition.opaque { code::OPAQUE } else { code::NAMED_STRUCT };
                (if definition.name.is_some() { code } else { code::LITERAL_STRUCT }, Some(definition.packed.into()))
            } else {
                let definition = module.target_type(ty);
                (name, last) = (definition.name, definition.ints.iter().map(|&int| int.into()).collect());
                (code::TARGET, Some(definition.types.len() as u64))
            };
            if name != Str::EMPTY {
                self.out.text_record(code::NAME, &[], module.str(name));
            }
            self.record.extend(first);
            parts(module, ty).into_iter().for_each(|part| self.push_type(part));
            self.record.extend(last);
            self.end_record(code);
        }
    }

    /// 0 for the empty list.
    pub(super) fn attr_list(&mut self, list: AttrListId) -> u64 {
        if list == AttrListId::EMPTY { 0 } else { u64::from(self.attr_lists.number(list)) + 1 }
    }

    pub(super) fn attribute_tables(&mut self) {
        let module = self.module;
        let mut groups = Numbering::default();
        let mut group_numbers = |&list: &AttrListId| -> Vec<u64> {
            let AttrList { function, result, params } = module.attr_list(list);
            let places = [(u32::MAX, *function), (0, *result)].into_iter().chain((1..).zip(params.iter().copied()));
            places
                .filter(|group| group.1 != AttrSetId::EMPTY)
                .map(|group| u64::from(groups.number(group)) + 1)
                .collect()
        };
        let lists: Vec<_> = self.attr_lists.members.iter().map(&mut group_numbers).collect();
        self.in_block(block::ATTRIBUTE_GROUPS, |writer| {
            for (number, &(place, set)) in (1..).zip(&groups.members) {
                writer.record.extend([number, place.into()]);
                module.attr_set(set).all().iter().for_each(|attribute| writer.push_attribute(attribute));
                writer.end_record(attribute::GROUP);
            }
        });
        self.in_block(block::ATTRIBUTE_LISTS, |writer| {
            lists.iter().for_each(|list| writer.out.record(attribute::LIST, list))
        });
    }

    fn push_attribute(&mut self, attribute: &Attribute) {
        let code = attribute.kind().map_or(0, |kind| kind.code().into());
        match *attribute {
            Attribute::Flag(_) => self.record.extend([attribute::FLAG, code]),
            Attribute::Int(kind, number) => {
                self.record.extend([
                    attribute::INT,
                    code,
                    number | if kind == Attr::Memory { MEMORY_VERSION } else { 0 },
                ]);
            }
            Attribute::Type(_, ty) => {
                self.record.extend([attribute::TYPE, code]);
                self.push_type(ty);
            }
            Attribute::Range(low, high) => {
                self.record.extend([attribute::RANGE, code]);
                self.push_range(low, high);
            }
            Attribute::Ranges(ref ranges) => {
                self.record.extend([attribute::RANGES, code, ranges.len() as u64, 64]);
                self.record.extend(ranges.iter().flat_map(|&(low, high)| [low, high]).map(encode_signed));
            }
            Attribute::Text(key, value) => {
                let texts: &[Str] = if value == Str::EMPTY { &[key] } else { &[key, value] };
                self.push(if value == Str::EMPTY { attribute::KEY } else { attribute::KEY_AND_VALUE });
                for &text in texts {
                    self.record.extend(self.module.str(text).iter().chain(&[0]).map(|&byte| u64::from(byte)));
                }
            }
        }
    }
}

/// The types that `ty` is made of, in the order of its record.
fn parts(module: &Module, ty: Type) -> Vec<Type> {
    match ty {
        _ if ty.is_struct() => module.struct_type(ty).fields.to_vec(),
        _ if ty.is_function() => [&[module.function_type(ty).result], &*module.function_type(ty).params].concat(),
        _ if ty.is_target() => module.target_type(ty).types.to_vec(),
        _ => module.element_type(ty, 0).into_iter().collect(),
    }
}
