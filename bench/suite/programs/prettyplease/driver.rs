//! Parses each Rust file in a folder with `syn`, and formats it with `prettyplease`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

const ROUNDS: usize = 40;

fn read_sources(folder: &Path, sources: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            read_sources(&path, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.push(fs::read_to_string(path)?);
        }
    }
    Ok(())
}

// SAFETY: the library is linked with nothing else that defines `main`.
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let folder = env::args_os().nth(1).expect("one folder of sources");
    let mut sources = Vec::new();
    read_sources(folder.as_ref(), &mut sources).expect("readable sources");
    sources.sort();
    let mut hasher = DefaultHasher::new();
    for _ in 0..ROUNDS {
        for source in &mut sources {
            *source = prettyplease::unparse(&syn::parse_file(source).expect("valid Rust"));
            source.hash(&mut hasher);
        }
    }
    println!("{} files, {:016x}", sources.len(), hasher.finish());
    0
}
