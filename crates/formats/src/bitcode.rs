//! Bitcode: a container of blocks and records, and the module that is encoded in them.

mod bit_reader;
mod bit_writer;
mod codes;
mod encodings;
mod read;
pub(crate) mod wide_fields;
mod write;

pub(crate) use read::{inspect, read};
pub use write::write_bitcode;

const MAGIC: &[u8] = b"BC\xC0\xDE";
/// Starts the header that Apple's tools put around bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}
