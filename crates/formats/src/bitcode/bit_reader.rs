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

/// The operands of the latest record. The buffer never shrinks, so filling it needs no check for each operand.
#[derive(Default)]
pub(super) struct Record {
    buffer: Vec<u64>,
    len: usize,
}

impl Record {
    /// Makes the record `len` operands long, and keeps those that it has.
    #[inline(always)]
    fn resize(&mut self, len: usize) -> &mut [u64] {
        if len > self.buffer.len() {
            self.grow(len);
        }
        self.len = len;
        &mut self.buffer[..len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.buffer.resize(len.max(32), 0);
    }
}

impl std::ops::Deref for Record {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.buffer[..self.len]
    }
}

/// A position in a sequence of bits, with the next few of them at hand.
#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    data: &'a [u8],
    window: u64,
    /// How many bits of `window` are still to be read.
    available: usize,
    /// The position just past those.
    window_end: usize,
}

impl<'a> Bits<'a> {
    pub fn new(data: &'a [u8], position: usize) -> Self {
        Self { data, window: 0, available: 0, window_end: position }
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.window_end - self.available
    }

    /// Afterwards at least 57 bits are available.
    #[inline(always)]
    fn refill(&mut self) {
        let (byte, bit) = (self.position() / 8, self.position() % 8);
        let word = match self.data.get(byte..byte + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().unwrap_or_default()),
            None => last_word(self.data, byte),
        };
        (self.window, self.available, self.window_end) = (word >> bit, 64 - bit, byte * 8 + 64);
    }

    /// `mask` has the low `width` bits, which are at most 32.
    #[inline(always)]
    fn take(&mut self, width: u32, mask: u64) -> u64 {
        if self.available < width as usize {
            self.refill();
        }
        let value = self.window & mask;
        self.window >>= width;
        self.available -= width as usize;
        value
    }

    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        self.take(width, (1 << width) - 1)
    }

    /// A number in chunks of `width` bits, where each chunk's top bit says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        self.field(&Field::variable(width))
    }

    /// Characters of six bits are left as their codes.
    #[inline(always)]
    fn field(&mut self, field: &Field) -> u64 {
        let first = self.take(field.width, field.mask);
        if first & field.more == 0 {
            return first | field.literal;
        }
        let (mut value, mut shift) = (first ^ field.more, 0);
        loop {
            let chunk = self.take(field.width, field.mask);
            shift += field.width - 1;
            value |= (chunk & !field.more).wrapping_shl(shift);
            if chunk & field.more == 0 || shift >= 64 {
                return value;
            }
        }
    }

    /// Goes on `bytes` past the next boundary of 32 bits.
    fn align(&mut self, bytes: usize) {
        *self = Self::new(self.data, self.position().next_multiple_of(32) + bytes * 8);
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
    #[inline(always)]
    fn fixed(width: u32) -> Self {
        Self { mask: (1 << width) - 1, width, ..Self::default() }
    }

    #[inline(always)]
    fn variable(width: u32) -> Self {
        Self { more: 1 << (width - 1), ..Self::fixed(width) }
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
    /// Whether there is a blob or a character to decode, which no instruction has.
    has_text: bool,
}

/// The abbreviations that every block of a kind starts with, by block id.
#[derive(Default)]
pub(super) struct BlockInfo(Vec<Vec<Abbreviation>>);

impl BlockInfo {
    const SET_BLOCK_ID: u32 = 1;
    const MAX_BLOCK_ID: u64 = 255;

    pub fn read(data: &[u8], span: BlockSpan) -> Result<Self> {
        let (mut info, empty, mut record) = (Self::default(), Self::default(), Record::default());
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
        let bits = Bits::new(data, span.start);
        Self { bits, end: span.end, width: span.width, inherited, own: Vec::new(), blob: &[] }
    }

    /// The blocks at the top of a file, which follow its four bytes of magic.
    pub fn top_level(data: &'a [u8]) -> Result<Vec<BlockSpan>> {
        let bits = Bits::new(data, 32);
        let mut file = Self { bits, end: data.len() * 8, width: 2, inherited: &[], own: Vec::new(), blob: &[] };
        let mut blocks = Vec::new();
        // Archives and wrappers pad the data with bytes that start no block.
        while file.bits.position() < file.end && file.bits.fixed(2) == ENTER_BLOCK {
            blocks.push(file.step_over_block()?);
        }
        Ok(blocks)
    }

    /// The next record, with nested blocks ignored.
    #[inline(never)]
    pub fn next_record(&mut self, record: &mut Record) -> Result<Option<u32>> {
        loop {
            match self.next(record)? {
                Entry::Record(code) => return Ok(Some(code)),
                Entry::Block(_) => {}
                Entry::End => return Ok(None),
            }
        }
    }

    #[inline(always)]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            // A copy stays in registers while the record is filled.
            let mut bits = self.bits;
            bits.refill();
            let id = bits.fixed(self.width);
            let code = if id >= FIRST_ABBREVIATION {
                let index = (id - FIRST_ABBREVIATION) as usize;
                let abbreviation = (self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len())))
                    .ok_or_else(|| corrupt("a record uses an undefined abbreviation"))?;
                let (code, fixed) = (bits.field(&abbreviation.code), abbreviation.fields.len());
                for (slot, field) in record.resize(fixed).iter_mut().zip(&abbreviation.fields) {
                    *slot = bits.field(field);
                }
                if let Tail::Array(element) = abbreviation.tail {
                    let count = self.checked_count(bits.variable(6), bits.position())?;
                    for slot in &mut record.resize(fixed + count)[fixed..] {
                        *slot = bits.field(&element);
                    }
                }
                if abbreviation.has_text {
                    let (blob, end) = self.text(abbreviation, bits.position(), record)?;
                    (self.blob, bits) = (blob, Bits::new(bits.data, end));
                }
                code
            } else if id == UNABBREVIATED {
                let code = bits.variable(6);
                for slot in record.resize(self.checked_count(bits.variable(6), bits.position())?) {
                    *slot = bits.variable(6);
                }
                code
            } else {
                self.bits = bits;
                match self.structure(id)? {
                    Some(entry) => return Ok(entry),
                    None => continue,
                }
            };
            (self.bits.available, self.bits.window_end) = (0, bits.position());
            return if bits.position() <= self.end { Ok(Entry::Record(code as u32)) } else { Err(truncated()) };
        }
    }

    /// Decodes a record's characters, and reads its blob from `position`. Returns that, and where the record ends.
    #[inline(never)]
    fn text(&self, abbreviation: &Abbreviation, position: usize, record: &mut Record) -> Result<(&'a [u8], usize)> {
        let element = if let Tail::Array(element) = &abbreviation.tail { Some(element) } else { None };
        let fields = abbreviation.fields.iter().chain(element.into_iter().cycle());
        for (slot, _) in record.resize(record.len).iter_mut().zip(fields).filter(|entry| entry.1.is_char6) {
            *slot = CHAR6[*slot as usize % 64].into();
        }
        if !matches!(abbreviation.tail, Tail::Blob) {
            return Ok((&[], position));
        }
        let mut bits = Bits::new(self.bits.data, position);
        let length = self.checked_count(bits.variable(6), position)?;
        bits.align(length);
        let blob = bits.data.get(bits.position() / 8 - length..bits.position() / 8).ok_or_else(truncated)?;
        Ok((blob, bits.position().next_multiple_of(32)))
    }

    /// An entry that is no record; `None` for the definition of an abbreviation.
    #[inline(never)]
    fn structure(&mut self, id: u64) -> Result<Option<Entry>> {
        match id {
            END_BLOCK if self.bits.position().next_multiple_of(32) == self.end => Ok(Some(Entry::End)),
            END_BLOCK => Err(corrupt("a block does not end where its length says")),
            ENTER_BLOCK => Ok(Some(Entry::Block(self.step_over_block()?))),
            _ => self.define_abbreviation().map(|()| None),
        }
    }

    /// Every element takes at least a bit, which bounds what a count can make the reader allocate.
    #[inline(always)]
    fn checked_count(&self, count: u64, position: usize) -> Result<usize> {
        if count <= self.end.saturating_sub(position) as u64 { Ok(count as usize) } else { Err(truncated()) }
    }

    fn step_over_block(&mut self) -> Result<BlockSpan> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align(0);
        let words = self.bits.fixed(32) as usize;
        let (start, end) = (self.bits.position(), self.bits.position() + words * 32);
        if end > self.end {
            return Err(truncated());
        }
        if !(2..=32).contains(&width) {
            return Err(corrupt("a block has an impossible abbreviation width"));
        }
        self.bits = Bits::new(self.bits.data, end);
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
                    (2, width @ 2..=32) => Field::variable(width as u32),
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
        let has_text = matches!(tail, Tail::Blob | Tail::Array(Field { is_char6: true, .. }));
        let has_text = has_text || fields.iter().any(|field| field.is_char6);
        self.own.push(Abbreviation { code, fields: fields.into(), tail, has_text });
        if self.bits.position() <= self.end { Ok(()) } else { Err(truncated()) }
    }
}
