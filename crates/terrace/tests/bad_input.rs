//! Damaged and outsized input is refused with a message, and never with a panic.

use std::path::Path;
use terrace::formats::{self, MAX_NESTING};
use terrace::{DiagnosticKind, Result};

/// `TERRACE_MUTATIONS` asks for a longer run.
fn rounds() -> u64 {
    std::env::var("TERRACE_MUTATIONS").map_or(150, |rounds| rounds.parse().expect("a number"))
}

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

/// Whatever is accepted must also be writable, and some mutants must be accepted and some refused.
fn survives(samples: &[Vec<u8>], mutate: impl Fn(&mut Vec<u8>, &mut fastrand::Rng)) {
    let mut accepted = 0;
    for (index, sample) in samples.iter().enumerate() {
        for seed in 0..rounds() {
            let (mut mutant, mut random) = (sample.clone(), fastrand::Rng::with_seed(seed));
            (0..=seed % 2).for_each(|_| mutate(&mut mutant, &mut random));
            let outcome = std::panic::catch_unwind(|| as_text(&*mutant).and_then(|_| as_bitcode(&*mutant)).is_ok());
            accepted += u64::from(outcome.unwrap_or_else(|_| panic!("sample {index}, seed {seed}")));
        }
    }
    assert!(0 < accepted && accepted < rounds() * samples.len() as u64);
}

#[test]
fn mutated_text() {
    let without_comments = |text: Vec<u8>| as_text(text).unwrap();
    survives(&samples().into_iter().map(without_comments).collect::<Vec<_>>(), |text, random| {
        // Whole words are moved about, so that many mutants get past the grammar to the verifier.
        let mut word = || {
            let is_part = |byte: &&u8| !b" ,()[]{}<>\n".contains(byte);
            let middle = random.usize(..text.len());
            middle - text[..middle].iter().rev().take_while(is_part).count()
                ..middle + text[middle..].iter().take_while(is_part).count()
        };
        let (target, source) = (word(), word());
        let replacement = match random.u8(..8) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => {
                random.choice(["0", "-1", "4294967296", "18446744073709551616", "i1", "label", "void"]).unwrap().into()
            }
            _ => text[source].to_vec(),
        };
        text.splice(target, replacement);
    });
}

fn flip_a_bit(bitcode: &mut [u8], random: &mut fastrand::Rng) {
    bitcode[random.usize(4..bitcode.len())] ^= 1 << random.u8(..8);
}

#[test]
fn mutated_bitcode() {
    let samples: Vec<_> = samples().into_iter().map(|text| as_bitcode(text).unwrap()).collect();
    survives(&samples, |bitcode, random| flip_a_bit(bitcode, random));
}

/// Unlike Terrace's bitcode, LLVM's is full of abbreviations.
#[cfg(feature = "llvm-oracle")]
#[test]
fn mutated_bitcode_from_llvm() {
    let assemble = |text: Vec<u8>| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        std::process::Command::new("opt-22").arg(file.path()).output().unwrap().stdout
    };
    let samples: Vec<_> = samples().into_iter().map(assemble).collect();
    samples.iter().for_each(|bitcode| _ = as_text(&**bitcode).unwrap());
    survives(&samples, |bitcode, random| flip_a_bit(bitcode, random));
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
