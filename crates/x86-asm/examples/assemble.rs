//! Assembles a file: `cargo run --example assemble -- input.s output.o`. An output that ends in `.s` gets text.

use terrace_mc::{Context, Format};
use terrace_x86_asm::{MACHINE, assemble_module};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output] = &arguments[..] else { return Err("usage: assemble INPUT OUTPUT".into()) };
    let context = Context::new(&MACHINE, if output.ends_with(".s") { Format::Assembly } else { Format::Object });
    let (piece, _) = assemble_module(&context, &std::fs::read(input)?)?;
    Ok(std::fs::write(output, context.write([piece])?)?)
}
