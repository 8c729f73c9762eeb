//! The table of types.

use super::{BlockReader, BlockSpan, Fields, ModuleReader, Record, bytes_of, checked_name, corrupt, pick};
use crate::bitcode::codes::ty as code;
use crate::construct;
use terrace_ir::{Str, StructType, TargetType, Type};
use terrace_support::Result;

impl ModuleReader<'_> {
    pub(super) fn read_types(&mut self, span: BlockSpan) -> Result<()> {
        let (mut reader, mut record) = (BlockReader::open(self.data, &self.tables.info, span), Record::default());
        let module = &self.module;
        // A name comes in a record of its own, before its type.
        let mut name = Str::EMPTY;
        while let Some(code) = reader.next_record(&mut record)? {
            let (mut fields, types) = (Fields(&record), &self.tables.types);
            let list =
                |numbers: &[u64]| numbers.iter().map(|&number| pick(types, number)).collect::<Result<Box<[Type]>>>();
            let ty = match code {
                code::COUNT => continue,
                code::NAME => {
                    name = checked_name(module, &bytes_of(&record))?;
                    continue;
                }
                code::TYPED_POINTER => return Err(construct::typed_pointers()),
                code::X86_MMX => Type::vector(Type::I64, 1),
                code::INTEGER => construct::int_type(fields.next()?)?,
                code::POINTER => Type::ptr(construct::address_space(fields.next()?)?),
                code::ARRAY => {
                    let count = fields.next()?;
                    construct::array_type(module, pick(types, fields.next()?)?, count)?
                }
                code::VECTOR => {
                    let lanes = fields.next()?;
                    construct::vector_type(pick(types, fields.next()?)?, lanes, fields.next_or_zero() != 0)?
                }
                code::FUNCTION => {
                    let (variadic, result) = (fields.next()? != 0, pick(types, fields.next()?)?);
                    construct::function_type(module, result, &list(fields.0)?, variadic)?
                }
                code::LITERAL_STRUCT | code::NAMED_STRUCT | code::OPAQUE => {
                    let name = (code != code::LITERAL_STRUCT).then(|| std::mem::replace(&mut name, Str::EMPTY));
                    let (packed, opaque) = (fields.next()? != 0, code == code::OPAQUE);
                    construct::struct_type(module, StructType { fields: list(fields.0)?, packed, name, opaque })?
                }
                code::TARGET => {
                    let count = fields.next()?;
                    let (name, types) = (std::mem::replace(&mut name, Str::EMPTY), list(fields.take(count)?)?);
                    let ints = fields.0.iter().map(|&int| int as u32).collect();
                    construct::target_type(module, TargetType { name, types, ints })?
                }
                _ => {
                    let simple = crate::bitcode::encodings::SIMPLE_TYPES.iter().find(|entry| entry.1 == code);
                    simple.ok_or_else(|| corrupt("a type's code is unknown"))?.0
                }
            };
            self.tables.types.push(ty);
        }
        Ok(())
    }
}
