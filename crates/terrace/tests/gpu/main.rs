//! What can be checked of GPU code without a GPU: against LLVM's tools, in the interpreter, and on a stand-in driver.

mod amdgpu;
mod launching;
mod ptx;
mod uniformity;

use std::process::Command;
use terrace::interp::{Datum, Interpreter, Wave};
use terrace::ir::Module;

const AMD: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";

/// What a script prints, in a folder that has `input` as the file `name`. It must succeed.
#[track_caller]
fn shell(name: &str, input: &str, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), input).unwrap();
    let suite = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/suite/gpu");
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&folder).env("T", env!("CARGO_BIN_EXE_terrace")).env("SUITE", suite);
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{script}\n{text}\n{input}");
    text
}

/// Makes the stand-in driver, and has later commands use it.
const STAND_IN: &str = r#"cc -shared -fPIC -DTRANSLATOR="\"$SUITE/ptx_to_c.py\"" "$SUITE/driver.c" -o libcuda.so.1
    export LD_LIBRARY_PATH=. LAUNCH_LOG=launches"#;

fn read(text: &str) -> Module {
    terrace::formats::read(text.into(), Default::default()).unwrap()
}

/// Runs `@kernel` with an `i32`, and gives what `@result` then says of each number below `count`.
fn run_wave(text: &str, argument: i64, wave: Wave, count: i64) -> Vec<Datum> {
    let module = read(text);
    let [kernel, result] = [&b"kernel"[..], b"result"].map(|name| module.find_global(name).unwrap());
    let mut interpreter = Interpreter::new(&module).unwrap();
    interpreter.run_wave(kernel, &[Datum::int(32, argument)], wave).unwrap_or_else(|stop| panic!("{stop}\n{text}"));
    (0..count).map(|index| interpreter.call(result, &[Datum::int(32, index)]).unwrap()).collect()
}
