//! Attribute groups, each a set with its place, and the lists that are made of them.

use super::constants::read_range;
use super::{BlockReader, BlockSpan, Fields, ModuleReader, Record, bytes_of, corrupt, pick};
use crate::bitcode::codes::attribute as code;
use crate::bitcode::encodings::{MEMORY_VERSION, decode_signed};
use crate::construct;
use terrace_ir::{Align, Attr, AttrList, AttrPlace, AttrShape, Attribute, Str};
use terrace_support::Result;

/// Lists are dense, so a parameter's number must not be able to ask for any amount of memory.
const MAX_PARAMETERS: u64 = 1 << 16;

impl ModuleReader<'_> {
    pub(super) fn read_attributes(&mut self, span: BlockSpan) -> Result<()> {
        let (mut reader, mut record) = (BlockReader::open(self.data, &self.tables.info, span), Record::default());
        while let Some(code) = reader.next_record(&mut record)? {
            if code == code::GROUP {
                let mut fields = Fields(&record);
                let number = fields.next()?;
                let place = match fields.next()? {
                    0 => AttrPlace::Result,
                    index @ 1..=MAX_PARAMETERS => AttrPlace::Param(index as usize - 1),
                    0xFFFF_FFFF => AttrPlace::Function,
                    _ => return Err(corrupt("attributes stand on a parameter past the 65536th")),
                };
                let mut attributes = Vec::new();
                while !fields.is_empty() {
                    attributes.push(self.attribute(&mut fields)?);
                }
                self.attr_groups.insert(number, (place, self.module.make_attr_set(attributes)));
            } else if code == code::LIST {
                let mut list = AttrList::default();
                for number in &*record {
                    let group = self.attr_groups.get(number).ok_or_else(|| corrupt("an attribute group is missing"))?;
                    list.set(group.0, group.1);
                }
                // Each parameter of a list is also in some function or call, and takes at least a bit there.
                self.parameter_budget = self
                    .parameter_budget
                    .checked_sub(list.params.len())
                    .ok_or_else(|| corrupt("attributes stand on more parameters than there can be"))?;
                self.tables.attr_lists.push(self.module.make_attr_list(list));
            }
        }
        Ok(())
    }

    fn attribute(&self, fields: &mut Fields) -> Result<Attribute> {
        const NO_CAPTURE: u64 = 11;
        let form = fields.next()?;
        if form == code::KEY || form == code::KEY_AND_VALUE {
            let key = self.terminated_text(fields)?;
            return Ok(Attribute::Text(
                key,
                if form == code::KEY { Str::EMPTY } else { self.terminated_text(fields)? },
            ));
        }
        let number = fields.next()?;
        let Some(&kind) = Attr::ALL.iter().find(|kind| u64::from(kind.code()) == number) else {
            return if number == NO_CAPTURE {
                Ok(construct::NO_CAPTURE)
            } else {
                Err(corrupt("an attribute is unknown"))
            };
        };
        Ok(match (form, kind.shape()) {
            (code::FLAG, AttrShape::Flag) => Attribute::Flag(kind),
            (code::INT, AttrShape::Int) => Attribute::Int(kind, decode_number(kind, fields.next()?)?),
            (code::TYPE, AttrShape::Type) => Attribute::Type(kind, pick(&self.tables.types, fields.next()?)?),
            (code::RANGE, AttrShape::Range) => {
                let (low, high) = read_range(&self.module, fields)?;
                Attribute::Range(low, high)
            }
            (code::RANGES, AttrShape::Ranges) => {
                let (count, _width) = (fields.next()?, fields.next()?);
                let (bounds, _) = fields.take(count.saturating_mul(2))?.as_chunks();
                Attribute::Ranges(bounds.iter().map(|&[low, high]| (decode_signed(low), decode_signed(high))).collect())
            }
            _ => return Err(corrupt("an attribute has the wrong form")),
        })
    }

    fn terminated_text(&self, fields: &mut Fields) -> Result<Str> {
        let length = fields.0.iter().take_while(|&&character| character as u8 != 0).count();
        let text = bytes_of(fields.take(length as u64)?);
        fields.next()?;
        Ok(self.module.intern(&text))
    }
}

fn decode_number(kind: Attr, number: u64) -> Result<u64> {
    match kind {
        Attr::Memory if number >= MEMORY_VERSION => Ok(number & 0xFFF),
        // Before LLVM 21, the third location stood for `errno` and everything else.
        Attr::Memory => Ok(number & 0xF | ((number >> 4 & 3) * 0x50)),
        Attr::Alignment | Attr::AlignStack if Align::of(number).bytes() != number => {
            Err(corrupt("an alignment is no power of two"))
        }
        Attr::Captures
            if number > 0xFF || [number >> 4, number & 15].iter().any(|bits| bits & 3 == 2 || bits & 12 == 8) =>
        {
            Err(corrupt("what is captured is unknown"))
        }
        Attr::AllocKind if number >= 1 << 6 => Err(corrupt("a kind of allocation is unknown")),
        _ => Ok(number),
    }
}
