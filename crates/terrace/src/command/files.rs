//! Reading the input, and writing an output that appears whole or not at all.

use std::fs;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use terrace::{Diagnostic, Result, formats, ir};

const MAX_INPUT: u64 = (1 << 31) - 1;

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Standard,
    File(&'a Path),
}

impl<'a> Input<'a> {
    pub fn new(path: &'a Path) -> Self {
        if path == "-" { Self::Standard } else { Self::File(path) }
    }

    pub fn name(self) -> String {
        match self {
            Self::Standard => "<stdin>".into(),
            Self::File(path) => path.display().to_string(),
        }
    }

    pub fn read(self) -> Result<Vec<u8>> {
        // A pipe or a device does not say how much it holds.
        let read = |source: &mut dyn Read, size: u64| {
            let mut bytes = Vec::with_capacity(if size > MAX_INPUT { 0 } else { size as usize });
            let is_too_large =
                size > MAX_INPUT || source.take(MAX_INPUT + 1).read_to_end(&mut bytes)? as u64 > MAX_INPUT;
            if is_too_large { Err(io::Error::other("it is larger than 2 GB")) } else { Ok(bytes) }
        };
        let outcome = match self {
            Self::Standard => read(&mut io::stdin(), 0),
            Self::File(path) => fs::File::open(path).and_then(|file| read(&mut &file, file.metadata()?.len())),
        };
        outcome.map_err(|error| Diagnostic::invalid(format!("cannot read the file: {error}")))
    }

    /// Fails if `output` is this file. Only bitcode that is called `NAME.o` is meant to give way to its object.
    pub fn guard_against(self, output: &Output) -> Result<()> {
        let (Self::File(own), Output::File(other)) = (self, output) else { return Ok(()) };
        let identity =
            |path: &Path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
        let is_same = identity(other).is_some_and(|other| Some(other) == identity(own));
        match is_same && own.extension().is_none_or(|end| end != "o") {
            true => Err(Diagnostic::invalid("the output would replace the input; give -o another name")),
            false => Ok(()),
        }
    }

    /// The output that a C compiler would choose: the input's name with another extension, in the current folder.
    pub fn sibling_here(self, extension: &str) -> Result<Output> {
        let Self::File(path) = self else { return Ok(Output::Standard) };
        // Bitcode for link-time optimization is often called `NAME.o` itself.
        if path.extension().is_some_and(|own| own == extension) {
            return Err(Diagnostic::invalid("the output would get the input's name; name it with -o"));
        }
        Ok(Output::File(Path::new(path.file_name().unwrap_or_default()).with_extension(extension)))
    }
}

pub enum Output {
    Standard,
    File(PathBuf),
}

impl Output {
    pub fn new(path: &Path) -> Self {
        if path == "-" { Self::Standard } else { Self::File(path.into()) }
    }

    /// A terminal gets text in any case.
    pub fn write_module(&self, module: &ir::Module, as_text: bool) -> Result<()> {
        let as_text = as_text || matches!(self, Self::Standard) && io::stdout().is_terminal();
        self.write(&if as_text { formats::print_module(module) } else { formats::write_bitcode(module) }?)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_as(Worth::Document, bytes)
    }

    /// For what a compile makes: an object, a library, assembly or PTX.
    pub fn write_product(&self, bytes: &[u8]) -> Result<()> {
        self.write_as(Worth::Product, bytes)
    }

    fn write_as(&self, worth: Worth, bytes: &[u8]) -> Result<()> {
        let (outcome, name) = match self {
            Self::Standard => (io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()), "<stdout>".into()),
            Self::File(path) => (replace(path, worth, bytes), path.display().to_string()),
        };
        match outcome {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            _ => outcome.map_err(|error| Diagnostic::invalid(format!("cannot write the file: {error}")).in_file(name)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Worth {
    /// It may have replaced the only copy of its input.
    Document,
    /// It can be made again.
    Product,
}

fn replace(path: &Path, worth: Worth, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe must stay what it is.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if existing.is_some() && path.is_symlink() { fs::canonicalize(path)? } else { path.into() };
    let folder = target.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    // `create_new` gives the usual permissions, where a temporary file's own would be private.
    let mut file = tempfile::Builder::new().prefix(".terrace-").make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    // To rename over a file makes ext4 write the new one out at once, which takes longer than a small compile. That
    // guards against a power cut, which a product does not need.
    if worth == Worth::Product {
        _ = fs::remove_file(&target);
    }
    file.persist(target).map(drop).map_err(|failure| failure.error)
}
