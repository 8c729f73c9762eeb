//! Writes `.debug_line`, in DWARF 4, with one sequence for each run of code.

use super::{Address, Image, OutputId, TableFixup};
use crate::binary::LineRow;
use crate::{Context, Error, Field, FileId, LineFlags, Result};
use gimli::write::{self, DebugLine, EndianVec, LineProgram, LineString, RelocateWriter, RelocationTarget};
use gimli::{Encoding, LineEncoding, LittleEndian};
use terrace_support::{HashMap, Id};

const ENCODING: Encoding = Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };

pub(super) struct LineTable {
    program: LineProgram,
    /// Each with its number in the table.
    files: HashMap<FileId, (write::FileId, u32)>,
}

impl Default for LineTable {
    fn default() -> Self {
        // DWARF 4 keeps the compile unit's directory and name in `.debug_info` alone.
        let program = LineProgram::new(ENCODING, LineEncoding::default(), path(b"."), None, path(b"."), None);
        Self { program, files: HashMap::default() }
    }
}

impl LineTable {
    pub fn file(&mut self, context: &Context, file: FileId) -> (write::FileId, u32) {
        let number = self.files.len() as u32 + 1;
        *self.files.entry(file).or_insert_with(|| {
            (self.program.add_file(path(&context.files[file]), self.program.default_directory(), None), number)
        })
    }

    pub fn add(&mut self, context: &Context, (section, start): (OutputId, u64), size: u64, rows: &[LineRow]) {
        self.program.begin_sequence(Some(write::Address::Symbol { symbol: section.index(), addend: start as i64 }));
        for &LineRow { offset, line, .. } in rows {
            let file = self.file(context, line.file).0;
            let row = self.program.row();
            row.address_offset = offset.into();
            row.file = file;
            row.line = line.line.into();
            row.column = line.column.into();
            row.is_statement = line.flags.contains(LineFlags::STATEMENT);
            row.prologue_end = line.flags.contains(LineFlags::PROLOGUE_END);
            row.epilogue_begin = line.flags.contains(LineFlags::EPILOGUE_BEGIN);
            self.program.generate_row();
        }
        self.program.end_sequence(size);
    }

    pub fn add_to(self, image: &mut Image) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let mut out = DebugLine(Writer { bytes: EndianVec::new(LittleEndian), fixups: Vec::new() });
        self.program
            .write(&mut out, ENCODING, &write::DebugLineStrOffsets::none(), &write::DebugStrOffsets::none())
            .map_err(|error| Error(format!("cannot write the line table: {error}")))?;
        image.add_table(".debug_line", 1, out.0.bytes.slice(), std::mem::take(&mut out.0.fixups))
    }
}

fn path(bytes: &[u8]) -> LineString {
    LineString::String(bytes.into())
}

struct Writer {
    bytes: EndianVec<LittleEndian>,
    fixups: Vec<TableFixup>,
}

impl RelocateWriter for Writer {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        if let RelocationTarget::Symbol(section) = relocation.target {
            let address = Address::At(OutputId::new(section), relocation.addend as u64);
            self.fixups.push((relocation.offset, Field::data(relocation.size), address));
        }
    }
}
