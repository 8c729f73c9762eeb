//! Rows of the line table.

use crate::FileId;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct LineFlags: u8 {
        /// A good place for a breakpoint on this line.
        const STATEMENT = 1;
        const PROLOGUE_END = 2;
        const EPILOGUE_BEGIN = 4;
    }
}

/// A place in the source. Line 0 means that the code belongs to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub file: FileId,
    pub line: u32,
    pub column: u16,
    pub flags: LineFlags,
}
