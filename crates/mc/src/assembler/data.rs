//! Directives for data and padding.

use super::expr::integer;
use super::{Cursor, Parser};
use crate::{BinaryOp, Error, Fill, Result, Value};
use std::str::FromStr;

/// The most bytes that `.fill` may make from a pattern of more than one byte.
const MAX_PATTERN_BYTES: i64 = 1 << 30;

impl Parser<'_, '_> {
    pub(super) fn data_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".byte" => self.values(cursor, |parser, value| parser.stream.value(value, 1))?,
            ".short" | ".word" | ".hword" | ".value" | ".2byte" => {
                self.values(cursor, |parser, value| parser.stream.value(value, 2))?
            }
            ".long" | ".int" | ".4byte" => self.values(cursor, |parser, value| parser.stream.value(value, 4))?,
            ".quad" | ".8byte" => self.values(cursor, |parser, value| parser.stream.value(value, 8))?,
            ".uleb128" => self.values(cursor, |parser, value| parser.stream.uleb128(value))?,
            ".sleb128" => self.values(cursor, |parser, value| parser.stream.sleb128(value))?,
            ".octa" => self.blobs(cursor, |cursor| {
                let sign = if cursor.eat(b'-') { u128::MAX } else { 1 };
                Ok(integer(cursor.word())?.wrapping_mul(sign).to_le_bytes().into())
            })?,
            ".float" | ".single" => self.blobs(cursor, |cursor| Ok(float::<f32>(cursor)?.to_le_bytes().into()))?,
            ".double" => self.blobs(cursor, |cursor| Ok(float::<f64>(cursor)?.to_le_bytes().into()))?,
            ".ascii" => self.blobs(cursor, joined_strings)?,
            ".asciz" | ".string" => self.blobs(cursor, |cursor| Ok([joined_strings(cursor)?, vec![0]].concat()))?,
            ".incbin" => self.include_bytes(cursor)?,
            ".zero" | ".skip" | ".space" | ".org" => {
                let mut count = self.expression(cursor)?;
                if name == ".org" {
                    if count.as_constant().is_some() {
                        return Err(Error("expected a position relative to a label, such as `1b + 16`".into()));
                    }
                    let here = Value::of(self.stream.here());
                    count = self.combine(BinaryOp::Subtract, count, here)?;
                }
                let byte = self.optional_number(cursor)?.unwrap_or(0);
                self.stream.fill(count, byte as u8);
            }
            ".fill" => self.fill(cursor)?,
            ".nops" => {
                let mut nops = Vec::new();
                let count: u16 = self.bounded(cursor, "`.nops`")?;
                (self.stream.context().machine.write_nops)(&mut nops, count.into());
                self.stream.bytes(&nops);
            }
            ".align" | ".balign" | ".p2align" => {
                let amount: u32 = self.bounded(cursor, "an alignment")?;
                let alignment = if name == ".p2align" { 1u64 << amount.min(63) } else { amount.max(1).into() };
                let fill = match self.optional_number(cursor)? {
                    None => Fill::Default,
                    Some(byte) => Fill::Byte(byte as u8),
                };
                let max_skip = self.optional_number(cursor)?.and_then(|limit| u32::try_from(limit).ok());
                self.stream.align_with(alignment, fill, max_skip.filter(|&limit| limit != 0));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn values(&mut self, cursor: &mut Cursor, emit: fn(&mut Self, Value)) -> Result<()> {
        self.list(cursor, |parser, cursor| parser.expression(cursor).map(|value| emit(parser, value)))
    }

    fn blobs(&mut self, cursor: &mut Cursor, read: fn(&mut Cursor) -> Result<Vec<u8>>) -> Result<()> {
        self.list(cursor, |parser, cursor| read(cursor).map(|bytes| parser.stream.bytes(&bytes)))
    }

    /// `.fill count, size, pattern`, where only the pattern's low four bytes count.
    fn fill(&mut self, cursor: &mut Cursor) -> Result<()> {
        let count = self.expression(cursor)?;
        let size = self.optional_number(cursor)?.unwrap_or(1).clamp(0, 8);
        let pattern = u64::from(self.optional_number(cursor)?.unwrap_or(0) as u32).to_le_bytes();
        let unit = &pattern[..size as usize];
        let total = self.combine(BinaryOp::Multiply, count, Value::constant(size))?;
        match (count.as_constant(), total.as_constant()) {
            (Some(..=0), _) => {}
            _ if unit.iter().all(|&byte| byte == pattern[0]) => self.stream.fill(total, pattern[0]),
            (Some(count @ ..=MAX_PATTERN_BYTES), Some(..=MAX_PATTERN_BYTES)) => {
                self.stream.bytes(&unit.repeat(count as usize))
            }
            _ => {
                return Err(Error(
                    "a pattern of several bytes needs a count that is known here, for up to 1 GiB".into(),
                ));
            }
        }
        Ok(())
    }

    fn include_bytes(&mut self, cursor: &mut Cursor) -> Result<()> {
        let bytes = read_file(cursor)?;
        let skip = self.optional_number(cursor)?.unwrap_or(0);
        let count = self.optional_number(cursor)?;
        let wanted =
            bytes.get(skip as usize..).and_then(|rest| count.map_or(Some(rest), |count| rest.get(..count as usize)));
        self.stream.bytes(wanted.ok_or_else(|| Error(format!("the file has only {} bytes", bytes.len())))?);
        Ok(())
    }
}

/// Reads the file whose quoted name is next.
pub(super) fn read_file(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let path = String::from_utf8_lossy(&cursor.string()?).into_owned();
    std::fs::read(&path).map_err(|error| Error(format!("cannot read `{path}`: {error}")))
}

fn joined_strings(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let mut bytes = cursor.string()?;
    while cursor.peek() == Some(b'"') {
        bytes.extend(cursor.string()?);
    }
    Ok(bytes)
}

fn float<T: FromStr>(cursor: &mut Cursor) -> Result<T> {
    let start = *cursor;
    let text = cursor.take_while(|byte| byte != b',').trim_ascii();
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| start.expected("a decimal number"))
}
