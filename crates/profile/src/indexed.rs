//! Reads the indexed format that `llvm-profdata merge` writes.
//!
//! A header and a summary are followed by a hash table from functions' names to their records. Only the records that are
//! asked for are read, so a large profile costs a small file nothing.

use crate::metadata::Values;
use terrace_support::{Diagnostic, Result};

const MAGIC: &[u8] = b"\xfflprofi\x81";
const RAW_MAGICS: [&[u8]; 2] = [b"\x81rforpl\xff", b"\x81Rforpl\xff"];
const VERSIONS: std::ops::RangeInclusive<u32> = 7..=13;
/// The versions that have each added to the header the offset of a section.
const SECTIONS_SINCE: [u32; 4] = [8, 9, 10, 12];
const BITMAPS_SINCE: u32 = 11;
/// A flag in the version: the profile has a second summary, of counts that were taken after inlining.
const CONTEXT_SENSITIVE: u64 = 1 << 57;

/// A profile in the indexed format.
pub struct Profile {
    name: String,
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    version: u32,
    /// The offset of the list of buckets, and their number.
    buckets: (u64, u64),
    pub(crate) summary: Summary,
}

#[derive(Default)]
pub(crate) struct Summary {
    /// The numbers of functions and of counters; the highest entry count, count and other count; and the sum.
    pub totals: [u64; 6],
    /// Each row has a share of the sum in millionths, the least count among the counters that make it up, and their number.
    pub cutoffs: Vec<[u64; 3]>,
}

/// The counts of one version of a function.
#[derive(Debug, Default)]
pub(crate) struct Record {
    pub hash: u64,
    pub counters: Vec<u64>,
    /// By [`Watched`](crate::metadata::Watched) and site.
    pub values: [Vec<Values>; 2],
}

/// Each method gives `None` past the end.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn at(bytes: &'a [u8], offset: u64) -> Option<Self> {
        bytes.get(usize::try_from(offset).ok()?..).map(Self)
    }

    fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N as u64)?.try_into().ok()
    }

    fn word(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn half_word(&mut self) -> Option<u64> {
        self.array().map(|bytes| u32::from_le_bytes(bytes).into())
    }

    fn words(&mut self, count: u64) -> Option<Vec<u64>> {
        Some(self.bytes(count.checked_mul(8)?)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    fn counted_words(&mut self) -> Option<Vec<u64>> {
        self.word().and_then(|count| self.words(count))
    }

    fn summary(&mut self) -> Option<Summary> {
        let (totals, cutoffs) = (self.word()?, self.word()?);
        let totals = *self.words(totals)?.first_chunk()?;
        Some(Summary { totals, cutoffs: self.words(cutoffs.checked_mul(3)?)?.as_chunks().0.into() })
    }

    fn record(&mut self, version: u32) -> Option<Record> {
        let mut record = Record { hash: self.word()?, counters: self.counted_words()?, values: Default::default() };
        if version >= BITMAPS_SINCE {
            self.counted_words()?;
        }
        let size = self.half_word()?;
        let mut rest = Reader(self.bytes(size.checked_sub(4)?)?);
        for _ in 0..rest.half_word()? {
            let (kind, sites) = (rest.half_word()?, rest.half_word()?);
            let lengths = &rest.bytes(sites.next_multiple_of(8))?[..sites as usize];
            let sites = lengths.iter().map(|&length| rest.values(length)).collect::<Option<_>>()?;
            // The third kind is of virtual tables.
            if let Some(known) = record.values.get_mut(kind as usize) {
                *known = sites;
            }
        }
        Some(record)
    }

    fn values(&mut self, length: u8) -> Option<Values> {
        let mut counts: Vec<(u64, u64)> =
            self.words(2 * u64::from(length))?.as_chunks().0.iter().map(|&pair| pair.into()).collect();
        counts.sort_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
        Some(Values { total: counts.iter().fold(0, |sum: u64, pair| sum.saturating_add(pair.1)), counts })
    }
}

fn corrupt(name: &str) -> Diagnostic {
    Diagnostic::invalid("the profile is truncated or corrupt").in_file(name)
}

impl Profile {
    /// Reads the header. `name` is what messages call the file.
    pub fn new(name: String, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let mut reader = Reader(bytes.as_ref());
        let magic = reader.bytes(8).unwrap_or_default();
        if magic != MAGIC {
            let what = if RAW_MAGICS.contains(&magic) { "a raw profile" } else { "not an indexed profile" };
            let advice = "`llvm-profdata merge -o NAME.profdata FILES` makes an indexed one";
            return Err(Diagnostic::invalid(format!("this is {what}; {advice}")).in_file(name));
        }
        let flags = reader.word().ok_or_else(|| corrupt(&name))?;
        let version = flags as u32;
        if !VERSIONS.contains(&version) {
            let problem = format!("version {version} of the profile format; merge it with llvm-profdata 22");
            return Err(Diagnostic::unsupported(problem).in_file(name));
        }
        let (buckets, summary) = Self::header(bytes.as_ref(), reader, flags).ok_or_else(|| corrupt(&name))?;
        Ok(Self { name, bytes: Box::new(bytes), version, buckets, summary })
    }

    fn header(bytes: &[u8], mut reader: Reader<'_>, flags: u64) -> Option<((u64, u64), Summary)> {
        // The names' digests are MD5, which has the number 0.
        let [_, 0, table] = reader.words(3)?[..] else { return None };
        for _ in SECTIONS_SINCE.iter().filter(|&&since| flags as u32 >= since) {
            Reader::at(bytes, reader.word()?)?.word()?;
        }
        let summary = reader.summary()?;
        if flags & CONTEXT_SENSITIVE != 0 {
            reader.summary()?;
        }
        let mut reader = Reader::at(bytes, table)?;
        let (count, _) = (reader.word().filter(|count| count.is_power_of_two())?, reader.word()?);
        reader.bytes(count.checked_mul(8)?)?;
        Some(((table + 16, count), summary))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// One for each version of the function that has run, or been linked into a program that has.
    pub(crate) fn records(&self, function: &[u8]) -> Result<Vec<Record>> {
        self.look_up(function).ok_or_else(|| corrupt(&self.name))
    }

    fn look_up(&self, function: &[u8]) -> Option<Vec<Record>> {
        let (bytes, mut records) = ((*self.bytes).as_ref(), Vec::new());
        let bucket = Reader::at(bytes, self.buckets.0 + 8 * (crate::digest(function) % self.buckets.1))?.word()?;
        if bucket == 0 {
            return Some(records);
        }
        let mut reader = Reader::at(bytes, bucket)?;
        for _ in 0..u16::from_le_bytes(reader.array()?) {
            let (_, name_length, length) = (reader.word()?, reader.word()?, reader.word()?);
            let (name, mut data) = (reader.bytes(name_length)?, Reader(reader.bytes(length)?));
            while name == function && !data.0.is_empty() {
                records.push(data.record(self.version)?);
            }
        }
        Some(records)
    }
}
