//! A block of constants, of the module or of one function.

use super::{BlockReader, BlockSpan, Fields, Numbered, Record, Tables, bytes_of, corrupt, pick};
use crate::bitcode::codes::constant as code;
use crate::bitcode::encodings::{CASTS, INT_BINARIES, decode_flags, decode_signed, decode_wide};
use crate::construct::{self, MAX_NESTING};
use std::ops::Range;
use terrace_ir::*;
use terrace_support::{Result, SmallVec};

/// A constant that is made of others, which may come later in the block.
struct Compound {
    code: u32,
    /// Where its record is kept.
    fields: Range<usize>,
    depth: u32,
}

struct ConstantReader<'a, 'v> {
    tables: &'a Tables,
    module: &'a Module,
    values: &'a mut Numbered<'v, (Value, Type)>,
    /// The number of the block's first constant.
    first: usize,
    /// For each constant of the block up to the last compound one.
    compounds: Vec<Compound>,
    records: &'a [u64],
    addressed: Vec<(GlobalId, u32)>,
}

/// Appends the block's constants to `values`, and returns the blocks whose addresses they take.
pub(super) fn read(
    data: &[u8],
    tables: &Tables,
    module: &Module,
    span: BlockSpan,
    values: &mut Numbered<(Value, Type)>,
) -> Result<Vec<(GlobalId, u32)>> {
    let (mut reader, mut record) = (BlockReader::open(data, &tables.info, span), Record::default());
    let (first, mut ty, mut compounds, mut records) = (values.len(), Type::I32, Vec::new(), Vec::new());
    while let Some(code) = reader.next_record(&mut record)? {
        if code == code::SET_TYPE {
            ty = pick(&tables.types, Fields(&record).next()?)?;
            if ty.is_function() || [Type::VOID, Type::LABEL, Type::METADATA].contains(&ty) {
                return Err(corrupt("a constant's type has no values"));
            }
            continue;
        }
        let value = simple(tables, module, code, ty, Fields(&record))?;
        if value.is_none() {
            compounds.resize_with(values.len() - first, || Compound { code: 0, fields: 0..0, depth: 0 });
            compounds.push(Compound { code, fields: records.len()..records.len() + record.len(), depth: 0 });
            records.extend_from_slice(&record);
        }
        values.own.push((value.unwrap_or(Value::NONE), ty));
    }
    let mut reader =
        ConstantReader { tables, module, values, first, compounds, records: &records, addressed: Vec::new() };
    for index in 0..reader.compounds.len() {
        reader.resolve(first + index, 0)?;
    }
    Ok(reader.addressed)
}

/// A width, and then the lowest value and one past the highest.
pub(super) fn read_range(module: &Module, fields: &mut Fields) -> Result<(Value, Value)> {
    let ty = construct::int_type(fields.next()?)?;
    if ty.width() <= 64 {
        return Ok((module.int(ty, decode_signed(fields.next()?)), module.int(ty, decode_signed(fields.next()?))));
    }
    let lengths = fields.next()?;
    let mut bound = |length| fields.take(length).map(|words| module.int_from_words(ty, &decode_wide(words), false));
    Ok((bound(lengths & 0xFFFF_FFFF)?, bound(lengths >> 32)?))
}

/// `None` for a constant that is made of others.
#[inline]
fn simple(tables: &Tables, module: &Module, code: u32, ty: Type, mut fields: Fields) -> Result<Option<Value>> {
    let lane = ty.scalar();
    Ok(Some(match code {
        code::INTEGER if lane.is_int() => module.int(ty, decode_signed(fields.next()?)),
        code::NULL => construct::zero(module, ty)?,
        code::UNDEF => module.undef(ty),
        code::POISON => module.poison(ty),
        code::WIDE_INTEGER if lane.is_int() => module.int_from_words(ty, &decode_wide(fields.0), false),
        code::FLOAT if lane.is_float() => {
            let (first, second) = (u128::from(fields.next()?), u128::from(fields.next_or_zero()));
            let bits = if lane == Type::X86_FP80 { first << 16 | second & 0xFFFF } else { second << 64 | first };
            module.float(ty, bits & u128::MAX >> (128 - lane.width()))
        }
        code::STRING | code::C_STRING | code::DATA => numbers(module, ty, fields.0, code == code::C_STRING)?,
        code::INLINE_ASM if ty.is_ptr() => {
            let (function_type, markers) = (pick(&tables.types, fields.next()?)?, fields.next()?);
            let mut text =
                || fields.next().and_then(|length| fields.take(length)).map(|text| module.intern(&bytes_of(text)));
            let [side_effects, align_stack, intel_dialect, may_unwind] = [1, 2, 4, 8].map(|bit| markers & bit != 0);
            let (text, constraints) = (text()?, text()?);
            if !function_type.is_function() {
                return Err(corrupt("inline assembly has no function type"));
            }
            let asm =
                InlineAsm { function_type, text, constraints, side_effects, align_stack, intel_dialect, may_unwind };
            module.pool(ty, ConstantKind::InlineAsm(Box::new(asm)))
        }
        _ => return Ok(None),
    }))
}

/// An array or vector of numbers, whose last may be a zero that is left out.
fn numbers(module: &Module, ty: Type, numbers: &[u64], ends_in_zero: bool) -> Result<Value> {
    let count = numbers.len() + usize::from(ends_in_zero);
    let numbers = numbers.iter().copied().chain(ends_in_zero.then_some(0));
    let fits = module.element_count(ty) == count as u64;
    match module.data_element_size(ty) {
        Some(1) if fits => Ok(module.data(ty, numbers.map(|byte| byte as u8).collect())),
        Some(size) if fits => {
            let mut bytes = Vec::with_capacity(count * size);
            numbers.for_each(|number| bytes.extend_from_slice(&number.to_le_bytes()[..size]));
            Ok(module.data(ty, bytes.into()))
        }
        _ if ty.is_vector() && (1..=64).contains(&ty.width()) => {
            let lanes = numbers.map(|bits| module.number(ty.scalar(), (bits & low_mask(ty.width())).into()));
            construct::aggregate(module, ty, &lanes.collect::<Vec<_>>())
        }
        _ => Err(corrupt("a constant's data does not fit its type")),
    }
}

impl ConstantReader<'_, '_> {
    /// The constant with this number, and how deep it is. `level` counts the constants that wait for it, so that a
    /// cycle ends at the limit of nesting.
    fn resolve(&mut self, number: usize, level: u32) -> Result<(Value, u32)> {
        let (value, ty) = self.values.get(number).ok_or_else(|| corrupt("a constant's operand is missing"))?;
        let compound = number.checked_sub(self.first).and_then(|index| self.compounds.get(index));
        let (code, range) = match compound {
            Some(compound) if value == Value::NONE => (compound.code, compound.fields.clone()),
            _ if !value.is_constant() || level > 0 && self.module.as_inline_asm(value).is_some() => {
                return Err(corrupt("a constant's operand is no constant"));
            }
            _ => return Ok((value, compound.map_or(0, |compound| compound.depth))),
        };
        let record = &self.records[range];
        let (mut operands, mut depth) = (Vec::new(), 0);
        for &operand in operand_numbers(code, record)?.iter().filter(|_| level < MAX_NESTING) {
            let (value, below) = self.resolve(operand as usize, level + 1)?;
            operands.push(value);
            depth = depth.max(below + 1);
        }
        if level >= MAX_NESTING || depth > MAX_NESTING {
            return Err(construct::too_deep("constants"));
        }
        let value = self.compound(code, ty, Fields(record), &operands)?;
        if self.module.type_of(value) != ty {
            return Err(corrupt("a constant does not have its stated type"));
        }
        self.compounds[number - self.first].depth = depth;
        self.values.own[number - self.values.outer.len()].0 = value;
        Ok((value, depth))
    }

    #[inline(never)]
    fn compound(&mut self, code: u32, ty: Type, mut fields: Fields, operands: &[Value]) -> Result<Value> {
        let module = self.module;
        let types = || construct::constant_types(module, operands);
        let global = || {
            operands[0]
                .as_global()
                .filter(|_| module.type_of(operands[0]) == ty)
                .ok_or_else(|| corrupt("a constant needs a global of its type"))
        };
        let mut in_range = None;
        let op = match code {
            code::AGGREGATE => return construct::aggregate(module, ty, operands),
            code::POINTER_AUTH | code::POINTER_AUTH_DEACTIVATABLE => return construct::pointer_auth(module, operands),
            code::DSO_LOCAL_EQUIVALENT if ty.is_ptr() => {
                return Ok(module.pool(ty, ConstantKind::DsoLocalEquivalent(global()?)));
            }
            code::NO_CFI if ty.is_ptr() => return Ok(module.pool(ty, ConstantKind::NoCfi(global()?))),
            code::BLOCK_ADDRESS if ty.is_ptr() && self.tables.bodies.get_or_default(global()?).is_some() => {
                let block = pick(fields.0, 2)? as u32;
                self.addressed.push((global()?, block));
                return Ok(module.pool(ty, ConstantKind::BlockAddress(global()?, block)));
            }
            code::BINARY => {
                let opcode = pick(&INT_BINARIES, fields.next()?)?;
                Op::new(opcode, ty).with_flags(decode_flags(opcode, pick(fields.0, 2).unwrap_or(0)))
            }
            code::CAST => Op::new(pick(&CASTS, fields.next()?)?, ty),
            code::GEP | code::GEP_IN_RANGE => {
                let (source, flags) = (pick(&self.tables.types, fields.next()?)?, fields.next()?);
                in_range = (code == code::GEP_IN_RANGE).then(|| read_range(module, &mut fields)).transpose()?;
                construct::gep_op(module, source, decode_flags(Opcode::Gep, flags), operands, &types())?
            }
            code::EXTRACT_ELEMENT => Op::new(Opcode::ExtractElement, ty),
            code::INSERT_ELEMENT => Op::new(Opcode::InsertElement, ty),
            code::SHUFFLE_VECTOR | code::SHUFFLE_VECTOR_RESIZING => Op::new(Opcode::ShuffleVector, ty),
            _ => return Err(corrupt("a constant does not fit its type")),
        };
        construct::expression(module, op, operands, in_range)
    }
}

/// The fields of a compound constant's record that are the numbers of other constants.
fn operand_numbers(code: u32, record: &[u64]) -> Result<SmallVec<[u64; 4]>> {
    let slots: &[u64] = match code {
        code::AGGREGATE | code::POINTER_AUTH | code::POINTER_AUTH_DEACTIVATABLE => return Ok(record.into()),
        code::GEP | code::GEP_IN_RANGE => {
            let range_length = match (code, record) {
                (code::GEP, _) => 0,
                (_, &[_, _, width, lengths, ..]) if width > 64 => 2 + (lengths & 0xFFFF_FFFF) + (lengths >> 32),
                _ => 3,
            };
            return Ok(record.iter().skip(3 + range_length as usize).step_by(2).copied().collect());
        }
        code::BLOCK_ADDRESS | code::DSO_LOCAL_EQUIVALENT | code::NO_CFI => &[1],
        code::BINARY => &[1, 2],
        code::CAST => &[2],
        code::EXTRACT_ELEMENT => &[1, 3],
        code::INSERT_ELEMENT => &[0, 1, 3],
        code::SHUFFLE_VECTOR => &[0, 1, 2],
        code::SHUFFLE_VECTOR_RESIZING => &[1, 2, 3],
        _ => return Err(corrupt("a constant is unknown, or does not fit its type")),
    };
    slots.iter().map(|&slot| pick(record, slot)).collect()
}
