//! `--help` and `terrace completions`.

use super::Folder;
use std::process::Command;

#[test]
fn the_examples_work() {
    let folder = Folder::with("");
    for (name, text) in [
        ("app.ll", "define i32 @main() {\n  ret i32 0\n}"),
        ("lib.ll", "@count = global i32 1"),
        ("model.mlir", "func.func @main() {\n  return\n}"),
    ] {
        std::fs::write(folder.path(name), text).unwrap();
    }
    for command in ["compile", "opt", "run", "link", "check", "show"] {
        let help = String::from_utf8(folder.run(&format!("{command} --help")).stdout).unwrap();
        let examples = help.split_once("Examples:\n").expect(command).1;
        for line in examples.lines().map(|line| line.split('#').next().unwrap().trim()) {
            let ended = folder.run(line.strip_prefix("terrace ").unwrap());
            assert_eq!(ended.status, Some(0), "{line}: {}", ended.stderr);
        }
    }
}

#[test]
fn the_drivers_have_help_too() {
    for (driver, example) in [("cc", "terrace cc -O2"), ("c++", "terrace c++ -O1"), ("cargo", "cargo terrace build")] {
        let ended = Folder::with("").run(&format!("help {driver}"));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        assert!(String::from_utf8(ended.stdout).unwrap().contains(example), "{driver}");
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let script = String::from_utf8(Folder::with("").run("completions bash").stdout).unwrap();
    for (words, expected) in [
        ("c+", "c++"),
        ("compile --sanitize-r", "--sanitize-recover"),
        ("show unif", "uniformity"),
        ("compile --sanitize me", "memory"),
        ("compile --target a", "aarch64"),
        ("compile -O ''", "0 1 2 3 s z"),
        ("opt --passes sro", "sroa"),
        ("compile --output Cargo.t", "Cargo.toml"),
        ("compile --cpu Cargo.t", "Cargo.t"),
    ] {
        let ask = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _terrace terrace "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let line = format!("{script}\nCOMP_WORDS=(terrace {words}); {ask}");
        let offered = Command::new("bash").args(["-c", &line]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&offered.stdout).trim(), expected);
    }
}
