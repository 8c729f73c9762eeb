//! Static libraries whose members may be bitcode.

use super::backend::Source;
use super::process::failed_on;
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use terrace::formats::is_bitcode;
use terrace::{Diagnostic, Result};

pub struct Member<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

pub struct Archive<'a> {
    path: &'a Path,
    pub members: Vec<Member<'a>>,
}

/// Gives an object for each source, in their order.
pub type CompileEach<'a> = &'a dyn Fn(Vec<Source>) -> Result<Vec<Vec<u8>>>;

/// A file's bytes, of which only those that are looked at are read.
pub fn map(path: &Path) -> Result<memmap2::Mmap> {
    let file = std::fs::File::open(path).map_err(failed_on(path))?;
    // SAFETY: a build does not change a file while a step that reads it runs; linkers rely on the same.
    unsafe { memmap2::Mmap::map(&file) }.map_err(failed_on(path))
}

pub fn is_archive(bytes: &[u8]) -> bool {
    [object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic))
}

impl<'a> Archive<'a> {
    pub fn parse(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let damaged = |error| failed_on(path)(std::io::Error::other(format!("the archive is damaged: {error}")));
        let mut members = Vec::new();
        for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
            let member = member.map_err(damaged)?;
            let bytes = if member.is_thin() {
                let file = path.with_file_name(OsStr::from_bytes(member.name()));
                std::fs::read(&file).map_err(failed_on(&file))?.into()
            } else {
                member.data(bytes).map_err(damaged)?.into()
            };
            members.push(Member { name: String::from_utf8_lossy(member.name()).into_owned(), bytes });
        }
        Ok(Self { path, members })
    }

    pub fn has_bitcode(&self) -> bool {
        self.members.iter().any(|member| is_bitcode(&member.bytes))
    }

    /// What the members that are objects need from others.
    pub fn undefined_symbols(&self) -> Vec<Vec<u8>> {
        let objects = self.members.iter().filter_map(|member| ElfFile64::<Endianness>::parse(&*member.bytes).ok());
        let mut names = Vec::new();
        for object in objects {
            let undefined = object.symbols().filter(ObjectSymbol::is_undefined);
            names.extend(undefined.filter_map(|symbol| Some(symbol.name_bytes().ok()?.to_vec())));
        }
        names
    }

    /// Puts an object in the place of each member that is bitcode.
    pub fn compile(&mut self, compile_each: CompileEach) -> Result<()> {
        let pending: Vec<_> = self.members.iter_mut().filter(|member| is_bitcode(&member.bytes)).collect();
        let source = |member: &&mut Member| Source {
            name: format!("{}({})", self.path.display(), member.name),
            bytes: member.bytes.to_vec(),
        };
        let objects = compile_each(pending.iter().map(source).collect())?;
        pending.into_iter().zip(objects).for_each(|(member, object)| member.bytes = object.into());
        Ok(())
    }

    /// The file, with a new index of symbols.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let members = self.members.iter();
        let members: Vec<_> = members
            .map(|member| NewArchiveMember::new(&member.bytes, &DEFAULT_OBJECT_READER, member.name.clone()))
            .collect();
        let mut file = std::io::Cursor::new(Vec::new());
        write_archive_to_stream(&mut file, &members, ArchiveKind::Gnu, false, None)
            .map_err(|error| Diagnostic::invalid(error.to_string()).in_file(self.path.display().to_string()))?;
        Ok(file.into_inner())
    }
}
