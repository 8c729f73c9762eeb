//! Reads the bitstream container: nested blocks of records, each a code and a list of integers.
//!
//! A nested block is always stepped over and handed back as a [`BlockSpan`], which any thread may open later.
//! Bits past the end of the data read as zero, so bounds are checked once for each record, not for each field.

use terrace_support::{Diagnostic, Result};

pub(super) const END_BLOCK: u64 = 0;
pub(super) const ENTER_BLOCK: u64 = 1;
pub(super) const DEFINE_ABBREVIATION: u64 = 2;
pub(super) const UNABBREVIATED: u64 = 3;
pub(super) const FIRST_ABBREVIATION: u64 = 4;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[cold]
pub(super) fn corrupt(what: &str) -> Diagnostic {
    Diagnostic::invalid(format!("corrupt bitcode: {what}"))
}

#[cold]
fn truncated() -> Diagnostic {
    Diagnostic::invalid("truncated or corrupt bitcode: the data ends in the middle of a block")
}

/// A position in a sequence of bits.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    data: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, position: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let byte = self.position / 8;
        let word = match self.data.get(byte..byte + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().unwrap_or_default()),
            None => last_word(self.data, byte),
        };
        word >> (self.position % 8)
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// A number in chunks of `width` bits, where each chunk's top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let first = self.fixed(width);
        if first >> (width - 1) == 0 { first } else { self.later_chunks(first, width) }
    }

    #[inline(always)]
    fn later_chunks(&mut self, first: u64, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let (mut value, mut shift) = (first ^ more, width - 1);
        loop {
            let chunk = self.fixed(width);
            value |= (chunk & (more - 1)).wrapping_shl(shift);
            shift += width - 1;
            if chunk & more == 0 || shift >= 64 {
                return value;
            }
        }
    }

    #[inline(always)]
    fn field(&mut self, field: &Field) -> u64 {
        let value = self.peek() & field.mask;
        self.position += field.width as usize;
        if value & field.more != 0 {
            self.later_chunks(value, field.width)
        } else if field.is_char6 {
            CHAR6[value as usize % 64].into()
        } else {
            value | field.literal
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }
}

#[cold]
fn last_word(data: &[u8], byte: usize) -> u64 {
    data.get(byte..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// One scalar of an abbreviation. Literals, fixed and variable widths share a form that decodes without a jump table.
#[derive(Clone, Copy, Default)]
struct Field {
    literal: u64,
    mask: u64,
    /// The bit that announces another chunk, or 0.
    more: u64,
    width: u32,
    is_char6: bool,
}

impl Field {
    fn fixed(width: u32) -> Self {
        Self { mask: (1 << width) - 1, width, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Field),
    Blob,
}

struct Abbreviation {
    code: Field,
    fields: Box<[Field]>,
    tail: Tail,
}

/// The abbreviations that every block of a kind starts with, by block id.
#[derive(Default)]
pub(super) struct BlockInfo(Vec<Vec<Abbreviation>>);

impl BlockInfo {
    const SET_BLOCK_ID: u32 = 1;
    const MAX_BLOCK_ID: u64 = 255;

    pub fn read(data: &[u8], span: BlockSpan) -> Result<Self> {
        let (mut info, empty, mut record) = (Self::default(), Self::default(), Vec::new());
        let mut block = BlockReader::open(data, &empty, span);
        let mut subject = None;
        loop {
            let entry = block.next(&mut record)?;
            if !block.own.is_empty() {
                let id: usize = subject.ok_or_else(|| corrupt("an abbreviation for no block"))?;
                info.0.resize_with(info.0.len().max(id + 1), Vec::new);
                info.0[id].append(&mut block.own);
            }
            match (entry, &record[..]) {
                (Entry::End, _) => return Ok(info),
                (Entry::Record(Self::SET_BLOCK_ID), &[id, ..]) => subject = Some(id.min(Self::MAX_BLOCK_ID) as usize),
                _ => {}
            }
        }
    }
}

/// Where a block lies, in bits.
#[derive(Clone, Copy)]
pub(super) struct BlockSpan {
    pub id: u32,
    width: u32,
    start: usize,
    end: usize,
}

impl BlockSpan {
    pub fn bits(&self) -> usize {
        self.end - self.start
    }
}

pub(super) enum Entry {
    /// A record's code. Its operands are in the caller's buffer.
    Record(u32),
    Block(BlockSpan),
    End,
}

/// Reads the entries of one block.
pub(super) struct BlockReader<'a> {
    bits: Bits<'a>,
    end: usize,
    width: u32,
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
    /// The bytes of the latest record that had any.
    pub blob: &'a [u8],
}

impl<'a> BlockReader<'a> {
    pub fn open(data: &'a [u8], info: &'a BlockInfo, span: BlockSpan) -> Self {
        let inherited = info.0.get(span.id as usize).map_or(&[][..], Vec::as_slice);
        let bits = Bits { data, position: span.start };
        Self { bits, end: span.end, width: span.width, inherited, own: Vec::new(), blob: &[] }
    }

    /// The blocks at the top of a file, which follow its four bytes of magic.
    pub fn top_level(data: &'a [u8]) -> Result<Vec<BlockSpan>> {
        let bits = Bits { data, position: 32 };
        let mut file = Self { bits, end: data.len() * 8, width: 2, inherited: &[], own: Vec::new(), blob: &[] };
        let mut blocks = Vec::new();
        // Archives and wrappers pad the data with bytes that start no block.
        while file.bits.position < file.end && file.bits.fixed(2) == ENTER_BLOCK {
            blocks.push(file.step_over_block()?);
        }
        Ok(blocks)
    }

    /// The next record, with nested blocks ignored.
    #[inline]
    pub fn next_record(&mut self, record: &mut Vec<u64>) -> Result<Option<u32>> {
        loop {
            match self.next(record)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    #[inline]
    pub fn next(&mut self, record: &mut Vec<u64>) -> Result<Entry> {
        record.clear();
        loop {
            // A copy stays in registers while the record is filled.
            let mut bits = self.bits;
            let id = bits.fixed(self.width);
            let code = if id >= FIRST_ABBREVIATION {
                let index = (id - FIRST_ABBREVIATION) as usize;
                let abbreviation = (self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len())))
                    .ok_or_else(|| corrupt("a record uses an undefined abbreviation"))?;
                let code = bits.field(&abbreviation.code);
                record.extend(abbreviation.fields.iter().map(|field| bits.field(field)));
                match &abbreviation.tail {
                    Tail::None => {}
                    Tail::Array(element) => {
                        let count = self.checked_count(bits.variable(6), &bits)?;
                        record.extend((0..count).map(|_| bits.field(element)));
                    }
                    Tail::Blob => {
                        let length = self.checked_count(bits.variable(6), &bits)?;
                        bits.align();
                        self.blob =
                            bits.data.get(bits.position / 8..bits.position / 8 + length).ok_or_else(truncated)?;
                        bits.position += length * 8;
                        bits.align();
                    }
                }
                code
            } else if id == UNABBREVIATED {
                let code = bits.variable(6);
                let count = self.checked_count(bits.variable(6), &bits)?;
                record.extend((0..count).map(|_| bits.variable(6)));
                code
            } else {
                self.bits = bits;
                match id {
                    END_BLOCK if bits.position.next_multiple_of(32) == self.end => return Ok(Entry::End),
                    END_BLOCK => return Err(corrupt("a block does not end where its length says")),
                    ENTER_BLOCK => return self.step_over_block().map(Entry::Block),
                    _ => self.define_abbreviation()?,
                }
                continue;
            };
            self.bits.position = bits.position;
            return if bits.position <= self.end { Ok(Entry::Record(code as u32)) } else { Err(truncated()) };
        }
    }

    /// Every element takes at least a bit, which bounds what a count can make the reader allocate.
    #[inline(always)]
    fn checked_count(&self, count: u64, bits: &Bits) -> Result<usize> {
        if count <= self.end.saturating_sub(bits.position) as u64 { Ok(count as usize) } else { Err(truncated()) }
    }

    fn step_over_block(&mut self) -> Result<BlockSpan> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align();
        let words = self.bits.fixed(32) as usize;
        let (start, end) = (self.bits.position, self.bits.position + words * 32);
        if end > self.end {
            return Err(truncated());
        }
        if !(2..=32).contains(&width) {
            return Err(corrupt("a block has an impossible abbreviation width"));
        }
        self.bits.position = end;
        Ok(BlockSpan { id: id.min(u32::MAX.into()) as u32, width: width as u32, start, end })
    }

    #[cold]
    fn define_abbreviation(&mut self) -> Result<()> {
        /// Literals take no bits, so without a limit a few bits of record could ask for any amount of work.
        const MAX_FIELDS: u64 = 64;
        let malformed = || corrupt("a malformed abbreviation");
        let count = self.bits.variable(5);
        if count > MAX_FIELDS {
            return Err(malformed());
        }
        let (mut fields, mut tail) = (Vec::with_capacity(count as usize), Tail::None);
        for remaining in (0..count).rev() {
            if self.bits.fixed(1) == 1 {
                fields.push(Field { literal: self.bits.variable(8), ..Field::default() });
                continue;
            }
            match self.bits.fixed(3) {
                encoding @ (1 | 2) => fields.push(match (encoding, self.bits.variable(5)) {
                    (_, 0) => Field::default(),
                    (1, width @ ..=32) => Field::fixed(width as u32),
                    (2, width @ 2..=32) => Field { more: 1 << (width - 1), ..Field::fixed(width as u32) },
                    _ => return Err(malformed()),
                }),
                3 if remaining == 1 => tail = Tail::Array(Field::default()),
                4 => fields.push(Field { is_char6: true, ..Field::fixed(6) }),
                5 if remaining == 0 && matches!(tail, Tail::None) => tail = Tail::Blob,
                _ => return Err(malformed()),
            }
        }
        if let Tail::Array(element) = &mut tail {
            *element = fields.pop().filter(|field| field.width > 0).ok_or_else(malformed)?;
        }
        let (&code, fields) = fields.split_first().ok_or_else(malformed)?;
        self.own.push(Abbreviation { code, fields: fields.into(), tail });
        if self.bits.position <= self.end { Ok(()) } else { Err(truncated()) }
    }
}
