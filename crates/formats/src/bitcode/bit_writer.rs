//! Writes the bitstream container.

use super::bit_reader::{DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, FIRST_ABBREVIATION, UNABBREVIATED};

/// Room for the built-in abbreviation ids and for one abbreviation in a block, which its blob needs.
const BLOCK_WIDTH: u32 = 3;

#[derive(Default)]
pub(super) struct BitWriter {
    bytes: Vec<u8>,
    /// Fewer than 32 bits that wait for their word to fill.
    pending: u64,
    pending_width: u32,
    /// Where the contents of each open block start.
    open_blocks: Vec<usize>,
}

impl BitWriter {
    /// For a part of some block, to be [appended](Self::append) there.
    pub fn inside_block(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), open_blocks: vec![0], ..Self::default() }
    }

    /// Both must have just ended a block, so that they stand at the end of a word.
    pub fn append(&mut self, part: Self) {
        debug_assert!(self.pending_width == 0 && part.pending_width == 0);
        self.bytes.extend_from_slice(&part.bytes);
    }

    #[inline]
    pub fn fixed(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_width;
        self.pending_width += width;
        if self.pending_width >= 32 {
            self.bytes.extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_width -= 32;
        }
    }

    #[inline]
    pub fn variable(&mut self, mut value: u64, width: u32) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value & (more - 1) | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    fn align(&mut self) {
        self.fixed(0, self.pending_width.wrapping_neg() % 32);
    }

    pub fn enter_block(&mut self, id: u32) {
        self.fixed(ENTER_BLOCK, if self.open_blocks.is_empty() { 2 } else { BLOCK_WIDTH });
        self.variable(id.into(), 8);
        self.variable(BLOCK_WIDTH.into(), 4);
        self.align();
        self.fixed(0, 32);
        self.open_blocks.push(self.bytes.len());
    }

    pub fn end_block(&mut self) {
        self.fixed(END_BLOCK, BLOCK_WIDTH);
        self.align();
        let start = self.open_blocks.pop().expect("a block is open");
        let words = ((self.bytes.len() - start) / 4) as u32;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    #[inline]
    pub fn record(&mut self, code: u32, operands: &[u64]) {
        // The bits stay in registers. The current word is stored each time, and kept once it is full.
        const MOST_BYTES_EACH: usize = 10;
        let (mut pending, mut width, mut end) = (self.pending, self.pending_width, 0);
        let mut buffer = [0; 16 * MOST_BYTES_EACH];
        if operands.len() > 12 {
            return self.record_from(code, operands.len(), operands.iter().copied());
        }
        let mut put = |value: u64, bits: u32| {
            (pending, width) = (pending | value << width, width + bits);
            buffer[end..end + 4].copy_from_slice(&(pending as u32).to_le_bytes());
            (pending, end, width) = (pending >> (width & 32), end + (width & 32) as usize / 8, width & 31);
        };
        put(UNABBREVIATED, BLOCK_WIDTH);
        let mut variable = |mut value: u64| {
            while value >= 1 << 15 {
                put(value & 31 | 32, 6);
                value >>= 5;
            }
            // Up to three chunks at once, since a branch on their number cannot be predicted.
            let (second, third) = (u64::from(value >= 1 << 5), u64::from(value >= 1 << 10));
            put(
                value & 31 | second << 5 | (value >> 5 & 31) << 6 | third << 11 | value >> 10 << 12,
                6 * (1 + second + third) as u32,
            );
        };
        variable(code.into());
        variable(operands.len() as u64);
        operands.iter().for_each(|&operand| variable(operand));
        let length = self.bytes.len();
        // A copy of a fixed size needs no call.
        if end <= 16 {
            self.bytes.extend_from_slice(&buffer[..16]);
            self.bytes.truncate(length + end);
        } else {
            self.bytes.extend_from_slice(&buffer[..end]);
        }
        (self.pending, self.pending_width) = (pending, width);
    }

    /// A record of `operands` and then one operand for each byte of `text`.
    pub fn text_record(&mut self, code: u32, operands: &[u64], text: &[u8]) {
        let all = operands.iter().copied().chain(text.iter().map(|&byte| byte.into()));
        self.record_from(code, operands.len() + text.len(), all);
    }

    #[inline]
    fn record_from(&mut self, code: u32, count: usize, operands: impl Iterator<Item = u64>) {
        self.fixed(UNABBREVIATED, BLOCK_WIDTH);
        self.variable(code.into(), 6);
        self.variable(count as u64, 6);
        operands.for_each(|operand| self.variable(operand, 6));
    }

    /// Only an abbreviation can describe a blob, so this defines one. A block may hold one such record.
    pub fn blob_record(&mut self, code: u32, operands: &[u64], blob: &[u8]) {
        const BLOB_ENCODING: u64 = 5;
        self.fixed(DEFINE_ABBREVIATION, BLOCK_WIDTH);
        self.variable(operands.len() as u64 + 2, 5);
        for &literal in [code.into()].iter().chain(operands) {
            self.fixed(1, 1);
            self.variable(literal, 8);
        }
        self.fixed(BLOB_ENCODING << 1, 4);
        self.fixed(FIRST_ABBREVIATION, BLOCK_WIDTH);
        self.variable(blob.len() as u64, 6);
        self.align();
        self.bytes.extend_from_slice(blob);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::super::bit_reader::{BlockInfo, BlockReader, Record};
    use super::*;

    #[test]
    fn records_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let records: Vec<Vec<u64>> =
            (0..200).map(|_| (0..random.usize(..40)).map(|_| random.u64(..) >> random.u32(..64)).collect()).collect();
        let mut writer = BitWriter::default();
        writer.fixed(0, 32);
        writer.enter_block(9);
        for (code, operands) in (0..).zip(&records) {
            writer.record(code, operands);
        }
        writer.blob_record(7, &[300], b"hello");
        writer.end_block();
        let data = writer.finish();

        let (info, mut record) = (BlockInfo::default(), Record::default());
        let mut block = BlockReader::open(&data, &info, BlockReader::top_level(&data).unwrap()[0]);
        for (code, operands) in (0..).zip(&records) {
            assert_eq!(block.next_record(&mut record).unwrap(), Some(code));
            assert_eq!(&*record, operands);
        }
        assert_eq!(block.next_record(&mut record).unwrap(), Some(7));
        assert_eq!((&record[..], block.blob), (&[300][..], &b"hello"[..]));
        assert_eq!(block.next_record(&mut record).unwrap(), None);
    }
}
