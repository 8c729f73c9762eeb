//! Runs Terrace's assembler and another one on the same text.

use std::process::Command;
use terrace_mc::{Context, Format, Result};
use terrace_x86_asm::{MACHINE, assemble_module};

pub fn terrace(source: &[u8], format: Format) -> Result<Vec<u8>> {
    let context = Context::new(&MACHINE, format);
    context.write([assemble_module(&context, source)?.0])
}

/// The object that the C compiler's assembler makes. With `CC=clang` that is LLVM's rather than GNU as.
pub fn reference(source: &[u8]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in.s"), source).unwrap();
    let compiler = std::env::var("CC").unwrap_or("cc".into());
    let result = Command::new(compiler).args(["-c", "in.s", "-o", "out.o"]).current_dir(&directory).output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    std::fs::read(directory.path().join("out.o")).unwrap()
}
