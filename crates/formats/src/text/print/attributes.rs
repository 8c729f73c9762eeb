//! Attributes and calling conventions.

use super::Printer;
use crate::text::keywords::*;
use terrace_ir::{Attr, AttrListId, AttrPlace, AttrSetId, Attribute, CallConv, Str};

impl Printer<'_> {
    pub(super) fn call_conv(&mut self, CallConv(number): CallConv) {
        match CallConv::KEYWORDS.iter().find(|entry| entry.1 == number) {
            Some(&(name, _)) => self.word_if(number != 0, name),
            None => self.framed(" cc ", number, ""),
        }
    }

    /// The attributes of a result or a parameter, each after a space.
    pub(super) fn attributes(&mut self, list: AttrListId, place: AttrPlace) {
        for attribute in self.module.attrs(list, place).all() {
            self.text(" ");
            self.attribute(attribute);
        }
    }

    /// The number of the group that holds the attributes of a function, call or variable.
    pub(super) fn attribute_group(&mut self, list: AttrListId) {
        let set = self.module.attr_list(list).function;
        if set != AttrSetId::EMPTY {
            let number = self.attr_groups.number(set);
            self.framed(" #", number, "");
        }
    }

    pub(super) fn attribute_groups(&mut self) {
        for (number, set) in std::mem::take(&mut self.attr_groups.members).into_iter().enumerate() {
            self.framed(if number == 0 { "\nattributes #" } else { "attributes #" }, number, " = {");
            for attribute in self.module.attr_set(set).all() {
                self.text(" ");
                match *attribute {
                    Attribute::Int(Attr::AlignStack, bytes) => self.framed("alignstack=", bytes, ""),
                    Attribute::Int(Attr::Alignment, bytes) => self.framed("align=", bytes, ""),
                    _ => self.attribute(attribute),
                }
            }
            self.text(" }\n");
        }
    }

    fn attribute(&mut self, attribute: &Attribute) {
        const ASYNCHRONOUS: u64 = 2;
        self.text(attribute.kind().map_or("", Attr::keyword));
        match *attribute {
            Attribute::Flag(_) | Attribute::Int(Attr::UwTable, ASYNCHRONOUS) => return,
            Attribute::Int(Attr::Alignment, bytes) => return self.framed(" ", bytes, ""),
            Attribute::Text(key, value) => {
                self.property("", Some(key));
                return self.property("=", Some(value).filter(|&value| value != Str::EMPTY));
            }
            _ => self.text("("),
        }
        match *attribute {
            Attribute::Int(kind, number) => self.encoded_number(kind, number),
            Attribute::Type(_, ty) => self.ty(ty),
            Attribute::Range(low, high) => {
                self.ty(self.module.type_of(low));
                self.text(" ");
                self.list([low, high], Self::integer);
            }
            Attribute::Ranges(ref ranges) => self.list(ranges, |printer, &(low, high)| {
                printer.framed("(", low, ", ");
                printer.framed("", high, ")");
            }),
            Attribute::Flag(_) | Attribute::Text(..) => {}
        }
        self.text(")");
    }

    fn encoded_number(&mut self, kind: Attr, number: u64) {
        let (high, low) = (number >> 32, number as u32);
        match kind {
            Attr::UwTable => self.text("sync"),
            Attr::AllocSize if low == u32::MAX => self.number(high),
            Attr::AllocSize | Attr::VScaleRange => self.list([high, low.into()], Self::number),
            Attr::AllocKind => self.quoted(names_of_bits(ALLOCATION_KINDS, number).join(",").as_bytes()),
            Attr::NoFPClass => self.text(&names_of_bits(FLOAT_CLASSES, number).join(" ")),
            Attr::Captures => {
                let names = |bits| if bits == 0 { "none".into() } else { names_of_bits(CAPTURES, bits).join(", ") };
                self.text(&match (number >> 4, number & 15) {
                    (other, returned) if other == returned => names(other),
                    (0, returned) => format!("ret: {}", names(returned)),
                    (other, returned) => format!("{}, ret: {}", names(other), names(returned)),
                });
            }
            Attr::Memory => {
                let access = |location: usize| MEMORY_ACCESSES[(number >> (2 * location) & 3) as usize];
                let usual = access(3);
                let exceptions = MEMORY_LOCATIONS.iter().enumerate().filter(|&(location, _)| access(location) != usual);
                let mut parts: Vec<_> =
                    exceptions.map(|(location, name)| format!("{name}: {}", access(location))).collect();
                if parts.is_empty() || usual != "none" {
                    parts.insert(0, usual.into());
                }
                self.text(&parts.join(", "));
            }
            _ => self.number(number),
        }
    }
}
