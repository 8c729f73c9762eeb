//! A small compiler on the library, which `bench commands` times: `convert FORM INPUT OUTPUT` reads LLVM IR and writes
//! it as `text`, as `bitcode`, or as an object file at `O0` or `O2`.

use std::error::Error;
use terrace::{Level, Module};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, form, input, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected FORM INPUT OUTPUT".into());
    };
    let module = Module::parse(std::fs::read(input)?)?;
    let bytes = match form.as_str() {
        "text" => module.to_text()?.into_bytes(),
        "bitcode" => module.to_bitcode()?,
        "O0" => module.emit_object(Level::O0)?,
        "O2" => module.emit_object(Level::O2)?,
        _ => return Err("expected text, bitcode, O0 or O2".into()),
    };
    Ok(std::fs::write(output, bytes)?)
}
