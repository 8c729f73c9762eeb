//! The `terrace` command, as users run it.

mod check;
mod help;
mod interpret;
mod llvm_flags;
mod show;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

const MODULE: &str = "define i32 @answer() {\n  %unused = add i32 1, 2\n  ret i32 42\n}\n";

struct Ended {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

/// A folder that holds `in.ll`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(module: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("in.ll"), module).unwrap();
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    fn run_with_input(&self, line: &str, input: &[u8]) -> Ended {
        let mut command = Command::new(env!("CARGO_BIN_EXE_terrace"));
        command
            .args(line.split(' '))
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let ended = child.wait_with_output().unwrap();
        Ended { status: ended.status.code(), stdout: ended.stdout, stderr: String::from_utf8(ended.stderr).unwrap() }
    }

    fn run(&self, line: &str) -> Ended {
        self.run_with_input(line, &[])
    }
}

#[test]
fn opt_works_in_a_pipe() {
    let folder = Folder::with(MODULE);
    let bitcode = folder.run_with_input("opt -", MODULE.as_bytes()).stdout;
    assert!(bitcode.starts_with(b"BC\xC0\xDE"));
    assert_eq!(
        String::from_utf8(folder.run_with_input("opt - -S -o -", &bitcode).stdout).unwrap().trim_start(),
        MODULE
    );
}

#[test]
fn passes_run_only_when_asked_for() {
    let folder = Folder::with(MODULE);
    let keeps_the_sum = |options: &str| {
        String::from_utf8(folder.run(&format!("opt in.ll -S {options}")).stdout).unwrap().contains("add")
    };
    assert_eq!(["--passes=", "-O2 --bisect-limit=0"].map(keeps_the_sum), [true; 2]);
    assert_eq!(["--passes=dce", "-passes=dce", "-O2", "-O0 -Os -j2 --verify-each"].map(keeps_the_sum), [false; 4]);
}

#[test]
fn passes_can_be_watched() {
    let ended = Folder::with(MODULE).run("opt in.ll --passes=dce --print-after=dce --time-passes");
    assert!(ended.stderr.starts_with("; after dce\ndefine i32 @answer() {\n  ret i32 42\n}\n"), "{}", ended.stderr);
    assert!(ended.stderr.contains("  dce\n"));
}

#[test]
fn an_unknown_pass_gets_the_nearest_name() {
    let ended = Folder::with(MODULE).run("opt in.ll --passes=inlin");
    assert_eq!(ended.status, Some(2));
    assert!(ended.stderr.contains("the nearest is `inline`"), "{}", ended.stderr);
}

#[test]
fn compile_names_its_output_as_a_c_compiler_does() {
    let folder = Folder::with(MODULE);
    assert_eq!((folder.run("compile in.ll").status, folder.run("compile in.ll -S -O2").status), (Some(0), Some(0)));
    assert_eq!(folder.names(), ["in.ll", "in.o", "in.s"]);
    assert!(fs::read(folder.path("in.o")).unwrap().starts_with(b"\x7FELF"));
    assert!(fs::read_to_string(folder.path("in.s")).unwrap().contains("answer:"));

    fs::write(folder.path("in.o"), MODULE).unwrap();
    assert_eq!(folder.run("compile in.o").status, Some(1));
    assert_eq!(fs::read_to_string(folder.path("in.o")).unwrap(), MODULE);
}

#[test]
fn a_failure_names_the_place_and_keeps_an_earlier_output() {
    let folder = Folder::with("define i32 @f() {\n  ret i32 %x\n}\n");
    fs::write(folder.path("out.o"), "earlier").unwrap();
    let ended = folder.run("compile in.ll -o out.o");
    assert_eq!(ended.status, Some(1));
    assert_eq!(ended.stderr, "in.ll:2:11: error: `%x` is not defined\n    2 |   ret i32 %x\n      |           ^\n");
    assert_eq!(fs::read_to_string(folder.path("out.o")).unwrap(), "earlier");
    assert_eq!(folder.names(), ["in.ll", "out.o"]);
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let folder = Folder::with(MODULE);
    for (line, start) in
        [("opt gone.ll", "gone.ll: error: cannot read"), ("opt in.ll -o gone/x", "gone/x: error: cannot write")]
    {
        let ended = folder.run(line);
        assert!(ended.status == Some(1) && ended.stderr.starts_with(start), "{}", ended.stderr);
    }
}

#[cfg(unix)]
#[test]
fn links_and_devices_stay_what_they_are() {
    let folder = Folder::with(MODULE);
    fs::write(folder.path("real"), "earlier").unwrap();
    for (target, link) in [("real", "to-file"), ("/dev/null", "to-device")] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
        assert_eq!(folder.run(&format!("opt in.ll -S -o {link}")).status, Some(0));
        assert!(folder.path(link).is_symlink());
    }
    assert_eq!(fs::read_to_string(folder.path("real")).unwrap().trim_start(), MODULE);
}

const LOOP: &str = "
define internal i32 @one() {\n  ret i32 1\n}
define i32 @fixed() noinline {\n  ret i32 2\n}
define i32 @f(ptr %p, ptr %q, i8 %x) {
entry:
  %low = and i8 %x, 7
  %a = call i32 @one()
  %b = call i32 @fixed()
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = load i32, ptr %p
  %sum = add i32 %v, %a
  store i32 %sum, ptr %q
  %next = add i32 %i, 1
  %go = icmp slt i32 %next, 4
  br i1 %go, label %loop, label %done
done:
  ret i32 %b
}";

#[test]
fn remarks_give_reasons() {
    let remarks = Folder::with(LOOP).run("opt in.ll -O2 --remarks -o out.bc").stderr;
    for expected in [
        "in @f: inlined @one",
        "@fixed is not inlined: an attribute",
        "`load` is not hoisted: the loop may write",
        "unrolled all 4",
    ] {
        assert!(remarks.contains(expected), "{remarks}");
    }
}

#[test]
fn analyses_can_be_printed() {
    let folder = Folder::with(LOOP);
    for (analysis, expected) in [
        ("known-bits", "%low: bits 00000???, unsigned (0, 7)"),
        ("loops", "at most 4 iterations\n    %i: from 0 by 1"),
        ("block-freq", "%loop: 32.000, 96.9% to %loop"),
        ("memoryssa", "%v: reads m3\n  store %q: makes m4 from m3"),
        ("aliases", "%v, store %q: may alias"),
    ] {
        let printed = folder.run(&format!("opt in.ll --passes=print<{analysis}> -o out.bc")).stderr;
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn points_to_analyses_follow_pointers_through_memory() {
    let folder = Folder::with(
        "define void @f(i1 %c, ptr %outside) {
           %a = alloca i32\n %b = alloca i32\n %cell = alloca ptr
           store ptr %a, ptr %cell
           %p = load ptr, ptr %cell
           %either = select i1 %c, ptr %p, ptr %b
           %x = load i32, ptr %p
           store i32 0, ptr %a\n store i32 0, ptr %b\n store i32 0, ptr %outside
           ret void
         }",
    );
    for (option, apart) in [
        ("-j1", [false; 3]),
        ("--points-to=steensgaard", [false, false, true]),
        ("--points-to=andersen", [false, true, true]),
    ] {
        let printed = folder.run(&format!("opt in.ll --passes=print<aliases> {option} -o out.bc")).stderr;
        assert_eq!(
            ["a", "b", "outside"].map(|other| printed.contains(&format!("%x, store %{other}: no alias"))),
            apart,
            "{printed}"
        );
    }
}

#[test]
fn outsized_input_is_refused_under_a_memory_cap() {
    let folder =
        Folder::with(&(0..2000).map(|number| format!("@g{number} = global i8388608 {number}\n")).collect::<String>());
    fs::File::create(folder.path("huge.ll")).unwrap().set_len(5 << 30).unwrap();
    for (name, message) in
        [("huge.ll", "cannot read the file: it is larger than 2 GB"), ("in.ll", "there is not enough memory")]
    {
        let script =
            ["-c", "ulimit -v 300000 && exec \"$0\" opt \"$1\" -o out.bc", env!("CARGO_BIN_EXE_terrace"), name];
        let ended = Command::new("sh").args(script).current_dir(&folder.0).output().unwrap();
        assert_eq!(
            (ended.status.code(), &*String::from_utf8_lossy(&ended.stderr)),
            (Some(1), &*format!("{name}: error: {message}\n"))
        );
    }
}
