//! The objects of a crate's last build. An incremental rustc hands over every unit again, changed or not.

use super::{BUILD, digest};
use crate::command::files::Output;
use crate::drivers::backend::{Backend, Source};
use crate::drivers::process::failed_on;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use terrace::Result;

/// Like [`Backend::compile_each`]. Afterwards `folder` holds the objects of these sources and no others.
pub fn compile_each(backend: &Backend, sources: Vec<Source>, folder: Option<&Path>) -> Result<Vec<Vec<u8>>> {
    let Some(folder) = folder.filter(|_| !sources.is_empty()) else { return backend.compile_each(sources) };
    fs::create_dir_all(folder).map_err(failed_on(folder))?;
    let settings = (std::env::var_os(BUILD), backend.level, backend.sections, &backend.exported);
    let settings = digest(format!("{settings:?}").as_bytes());
    let paths: Vec<PathBuf> =
        sources.iter().map(|source| folder.join(format!("{}-{}.o", &settings[..16], digest(&source.bytes)))).collect();
    let known: Vec<_> = paths.iter().map(|path| fs::read(path).ok().filter(|object| !object.is_empty())).collect();

    let changed = sources.into_iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(source, _)| source);
    let mut fresh = backend.compile_each(changed.collect())?.into_iter();
    let mut objects = Vec::new();
    for (path, known) in paths.iter().zip(known) {
        let is_new = known.is_none();
        objects.extend(known.or_else(|| fresh.next()));
        if is_new {
            Output::new(path).write_product(&objects[objects.len() - 1])?;
        }
    }

    let wanted: HashSet<_> = paths.into_iter().collect();
    for entry in fs::read_dir(folder).map_err(failed_on(folder))? {
        let path = entry.map_err(failed_on(folder))?.path();
        if !wanted.contains(&path) {
            fs::remove_file(&path).map_err(failed_on(&path))?;
        }
    }
    Ok(objects)
}
