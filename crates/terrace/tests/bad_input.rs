//! Damaged and outsized input is refused with a message, and never with a panic.

use std::path::Path;
use terrace::formats::{self, MAX_NESTING};
use terrace::{DiagnosticKind, Result};

fn samples() -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let entries =
        ["text", "interpreter", "programs"].into_iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    paths.into_iter().map(|path| std::fs::read(path).unwrap()).collect()
}

fn as_text(bytes: impl Into<Vec<u8>>) -> Result<Vec<u8>> {
    formats::print_module(&formats::read(bytes.into(), Default::default())?)
}

fn as_bitcode(bytes: impl Into<Vec<u8>>) -> Result<Vec<u8>> {
    formats::write_bitcode(&formats::read(bytes.into(), Default::default())?)
}

#[test]
fn truncated_bitcode_is_refused() {
    let bitcode = as_bitcode("define i32 @f() { ret i32 0 }").unwrap();
    for length in (4..bitcode.len()).step_by(3) {
        assert!(as_text(&bitcode[..length]).unwrap_err().message().contains("bitcode"));
    }
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    for sample in samples() {
        let from_windows = format!("\u{FEFF}{}", String::from_utf8_lossy(&sample).replace('\n', "\r\n"));
        assert_eq!(as_text(from_windows).unwrap(), as_text(sample).unwrap());
    }
}

/// Modules in which something lies `depth` deep within itself.
fn nestings(depth: usize) -> [String; 5] {
    let wrap = |open: &str, middle: &str, close: &str| [&open.repeat(depth), middle, &close.repeat(depth)].concat();
    let named = |level: usize| format!("%t{level} = type {{ %t{} }}\n", level + 1);
    let (downward, upward): (String, String) = ((0..depth).map(named).collect(), (0..depth).rev().map(named).collect());
    [
        format!("@g = global {} zeroinitializer", wrap("[1 x ", "i8", "]")),
        format!("@g = global {}", wrap("ptr getelementptr (i16, ", "ptr @g", ", i64 1)")),
        format!("!n = !{{{}}}", wrap("!{", "", "}")),
        format!("{downward}%t{depth} = type {{}}\n@g = global %t0 zeroinitializer"),
        format!("%t{depth} = type {{}}\n{upward}@g = global %t0 zeroinitializer"),
    ]
}

/// The deepest nesting must fit in the usual stack of a main thread, even in a build without optimization.
#[test]
fn nesting_has_a_limit() {
    let check = || {
        for text in nestings(MAX_NESTING as usize - 2) {
            assert_eq!(as_text(as_bitcode(&*text).unwrap()).unwrap(), as_text(text).unwrap());
        }
        for text in nestings(MAX_NESTING as usize + 1).into_iter().chain(nestings(20_000)) {
            assert_eq!(as_text(text).unwrap_err().kind(), DiagnosticKind::Unsupported);
        }
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_chain_of_numbered_nodes_has_no_limit() {
    let chain: String = (0..30_000).map(|number| format!("!{number} = !{{!{}}}\n", number + 1)).collect();
    let text = format!("\n!n = !{{!0}}\n\n{chain}!30000 = !{{}}\n");
    assert!(as_text(as_bitcode(&*text).unwrap()).unwrap() == text.as_bytes());
}
