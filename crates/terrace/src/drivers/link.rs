//! Runs a linker with no bitcode among its inputs. Left there, it would be compiled by the linker's own LLVM.

use super::archives::{self, Archive, CompileEach};
use super::backend::Source;
use super::process::{self, failed_on};
use super::response;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use terrace::Result;
use terrace::formats::is_bitcode;

/// A longer command line goes through a response file.
const MAX_LINE_BYTES: usize = 100_000;

/// Options whose value may be a file that is no input.
const NAMING_OTHER_FILES: [&str; 6] = ["-o", "-soname", "-h", "-Map", "-T", "-dynamic-linker"];

pub struct Link<'a> {
    /// `ld` itself, or a C compiler that starts it.
    pub program: &'a OsStr,
    pub scratch: &'a Path,
    /// For the members of an archive.
    pub compile_each: CompileEach<'a>,
    /// For the loose files. It may give fewer objects, if it joins them.
    pub compile_loose: CompileEach<'a>,
}

impl Link<'_> {
    pub fn run(&self, arguments: &[OsString]) -> Result<ExitCode> {
        let mut words = without_plugin(response::expand(arguments)?);
        let (mut places, mut sources) = (Vec::new(), Vec::new());
        for (place, path) in inputs(&words) {
            // The linker has its own message for an input that it cannot read.
            let Ok(bytes) = archives::map(&path) else { continue };
            if is_bitcode(&bytes) {
                places.push(place);
                sources.push(Source { name: path.display().to_string(), bytes: bytes.to_vec() });
            } else if archives::is_archive(&bytes) {
                let mut archive = Archive::parse(&path, &bytes)?;
                if archive.has_bitcode() {
                    archive.compile(self.compile_each)?;
                    words[place] = self.save(place, &path, &archive.to_bytes()?)?;
                }
            }
        }
        let objects = (self.compile_loose)(sources)?;
        for (&place, object) in places.iter().zip(&objects) {
            words[place] = self.save(place, Path::new(&words[place]), object)?;
        }
        places[objects.len()..].iter().rev().for_each(|&place| drop(words.remove(place)));

        if words.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_LINE_BYTES {
            let file = self.save(words.len(), Path::new("arguments"), &response::quote(&words))?;
            words = vec![["@".into(), file].into_iter().collect()];
        }
        process::status(Command::new(self.program).args(words))
    }

    /// Writes a stand-in for `original`. Its name stays the same, for messages and for `--exclude-libs`.
    fn save(&self, place: usize, original: &Path, bytes: &[u8]) -> Result<OsString> {
        let folder = self.scratch.join(format!("input-{place}"));
        let path = folder.join(original.file_name().unwrap_or_default());
        std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, bytes)).map_err(failed_on(&path))?;
        Ok(path.into())
    }
}

/// Drops what sets up LLVM in the linker, and joins `-l` and `-L` with their values.
fn without_plugin(arguments: Vec<OsString>) -> Vec<OsString> {
    let (mut words, mut rest) = (Vec::new(), arguments.into_iter().peekable());
    while let Some(mut word) = rest.next() {
        let option = word.as_bytes().strip_prefix(b"-Wl,").unwrap_or(word.as_bytes());
        let is_plugin = |path: &OsString| path.as_bytes().ends_with(b"LLVMgold.so");
        if option.starts_with(b"-plugin-opt=") || option == b"-plugin" && rest.next_if(is_plugin).is_some() {
            continue;
        }
        if word == "-l" || word == "-L" {
            word.extend(rest.next());
        }
        words.push(word);
    }
    words
}

/// The files that the linker will read, each with the index of the word that names it.
fn inputs(words: &[OsString]) -> Vec<(usize, PathBuf)> {
    let folders = words.iter().filter_map(|word| word.as_bytes().strip_prefix(b"-L"));
    let folders: Vec<_> = folders.map(|folder| Path::new(OsStr::from_bytes(folder))).collect();
    let (mut found, mut only_static) = (Vec::new(), false);
    for (place, word) in words.iter().enumerate() {
        let is_value = place > 0 && NAMING_OTHER_FILES.iter().any(|option| words[place - 1] == *option);
        match word.as_bytes().strip_prefix(b"-Wl,").unwrap_or(word.as_bytes()) {
            _ if is_value => {}
            b"-Bstatic" | b"-static" | b"-static-pie" => only_static = true,
            b"-Bdynamic" => only_static = false,
            [b'-', b'l', name @ ..] => {
                found.extend(find_library(&folders, name, only_static).map(|path| (place, path)))
            }
            [b'-', ..] => {}
            _ => found.push((place, word.into())),
        }
    }
    found
}

fn find_library(folders: &[&Path], name: &[u8], only_static: bool) -> Option<PathBuf> {
    let files = match name {
        [b':', exact @ ..] => vec![exact.to_vec()],
        _ => [".so", ".a"][usize::from(only_static)..]
            .iter()
            .map(|end| [b"lib", name, end.as_bytes()].concat())
            .collect(),
    };
    let mut paths = folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(OsStr::from_bytes(file))));
    paths.find(|path| path.is_file())
}
