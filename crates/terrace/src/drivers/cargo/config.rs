//! The programs that Cargo's configuration names in its `build` table. Stable Cargo cannot be asked for them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

/// Cargo reports a cycle of `include`, as it does any other fault in these files.
const MAX_INCLUDES: u32 = 8;

/// From the last `--config` that sets `build.KEY`.
pub fn on_command_line(arguments: &[OsString], key: &str) -> Option<PathBuf> {
    let words: Vec<_> = arguments.iter().take_while(|word| *word != "--").map(|word| word.to_string_lossy()).collect();
    let here = std::env::current_dir().ok()?;
    (0..words.len()).rev().find_map(|index| {
        let is_value = index > 0 && words[index - 1] == "--config";
        let value = if is_value { &words[index] } else { words[index].strip_prefix("--config=")? };
        in_file(&here.join(value), key, 0).or_else(|| program(DeTable::parse(value).ok()?.get_ref(), key, &here))
    })
}

/// From the nearest file that sets `build.KEY`.
pub fn in_files(cargo_home: &Path, key: &str) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    here.ancestors().map(|folder| folder.join(".cargo")).chain([cargo_home.into()]).find_map(|folder| {
        let file = ["config", "config.toml"].into_iter().map(|name| folder.join(name)).find(|file| file.is_file())?;
        in_file(&file, key, 0)
    })
}

fn in_file(path: &Path, key: &str, depth: u32) -> Option<PathBuf> {
    let (text, folder) = (std::fs::read_to_string(path).ok()?, path.parent()?);
    let table = DeTable::parse(&text).ok()?.into_inner();
    program(&table, key, folder.parent()?).or_else(|| {
        let included = table.get("include").filter(|_| depth < MAX_INCLUDES)?.get_ref().as_array()?;
        included.iter().rev().find_map(|entry| {
            let name = entry.get_ref().get("path").unwrap_or(entry).get_ref().as_str()?;
            in_file(&folder.join(name), key, depth + 1)
        })
    })
}

/// A name without a slash is left for `PATH`.
fn program(table: &DeTable<'_>, key: &str, base: &Path) -> Option<PathBuf> {
    let DeValue::String(name) = table.get("build")?.get_ref().get(key)?.get_ref() else { return None };
    Some(if name.contains('/') { base.join(&**name) } else { PathBuf::from(&**name) })
}
