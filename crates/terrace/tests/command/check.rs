//! `terrace check`, and the verifier's rarer rules.

use super::Folder;

/// The findings must be exactly those that comments such as `; error: TEXT` expect on their lines.
fn check(text: &str, status: i32) {
    let ended = Folder::with(text).run("check in.ll");
    let found: Vec<_> = ended.stderr.lines().filter(|line| line.starts_with("in.ll:")).collect();
    let expected: Vec<_> =
        (1..).zip(text.lines()).filter_map(|(line, code)| Some((line, code.split_once(" ; ")?.1))).collect();
    assert_eq!((found.len(), ended.status), (expected.len(), Some(status)), "{}", ended.stderr);
    for (found, (line, expected)) in found.into_iter().zip(expected) {
        let (kind, message) = expected.split_once(": ").unwrap();
        assert!(
            found.starts_with(&format!("in.ll:{line}:")) && found.contains(kind) && found.contains(message),
            "{found}\n{expected}"
        );
    }
}

#[test]
fn every_error_has_its_line() {
    check(include_str!("errors.ll"), 1);
}

#[test]
fn mistakes_are_warnings() {
    let text = include_str!("mistakes.ll");
    check(text, 0);
    let folder = Folder::with(text);
    assert_eq!(folder.run("check --deny-warnings in.ll").status, Some(1));
    folder.run("opt in.ll -o in.bc");
    assert_eq!(folder.run("check in.bc").stderr.lines().count(), text.matches("; warning").count());
}

#[test]
fn each_rule_refuses_its_module() {
    for case in include_str!("rules.txt").split("\n\n") {
        let (rule, module) = case.strip_prefix("; ").unwrap().split_once('\n').unwrap();
        let error = terrace::Module::parse(module).err().unwrap_or_else(|| panic!("accepted:\n{case}"));
        assert!(error.message().contains(rule), "{case}\n{error}");
        if cfg!(feature = "llvm-oracle") {
            let folder = Folder::with(module);
            let llvm =
                std::process::Command::new("opt-22").arg("-disable-output").arg(folder.path("in.ll")).output().unwrap();
            assert!(!llvm.status.success(), "LLVM accepts:\n{case}");
        }
    }
}

#[test]
fn every_error_in_mlir_has_its_line() {
    let syntax = "func.func @f(%a: i32) -> i32 {
  %b = arith.addi %a, %a : i64
  %c = arith.addi %b, %b : i32
  %d = arith.nonsense %c
  scf.execute_region {
    %e = arith.addi %a, %missing : i32
    scf.yield
  }
  return %d : i32
}
func.func @g(%a i32) {
  return
}
func.func @h() { arith.constant }";
    let rules = "func.func @f(%a: i32) -> i64 {
  call @missing() : () -> ()
  return %a : i32
}
func.func private @f()";
    for (text, lines) in [(syntax, &[2, 4, 6, 11, 14][..]), (rules, &[2, 3, 5])] {
        let ended = Folder::with(text).run("check --mlir in.ll");
        let found =
            ended.stderr.lines().filter_map(|line| line.strip_prefix("in.ll:")?.split(':').next()?.parse().ok());
        assert_eq!(found.collect::<Vec<u32>>(), lines, "{}", ended.stderr);
    }
}
