//! The flags and tools that LLVM's users know.

use super::{Folder, MODULE};

fn output(module: &str, line: &str) -> String {
    let ended = Folder::with(module).run(line);
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    String::from_utf8_lossy(&ended.stdout).into()
}

#[test]
fn pipelines_have_llvms_syntax() {
    for passes in ["default<O2>", "module(function(loop-simplify,adce)),verify", "lto<O3>"] {
        assert!(!output(MODULE, &format!("opt -passes={passes} -S in.ll")).contains("add"), "{passes}");
    }
    assert!(output(MODULE, "opt -passes verify -S in.ll").contains("add"));
    assert_eq!(output(MODULE, "opt -O2 -disable-output in.ll"), "");
}

#[test]
fn the_target_can_be_chosen() {
    let text = output(MODULE, "opt in.ll -S -mtriple=aarch64-linux-gnu -mcpu=cortex-a76 -mattr=+sve,-neon");
    for part in
        ["triple = \"aarch64-linux-gnu\"", "\"target-cpu\"=\"cortex-a76\"", "\"target-features\"=\"+sve,-neon\""]
    {
        assert!(text.contains(part), "{text}");
    }
    let sum = "target triple = \"aarch64\"\ndefine float @f(float %x) {\n  %y = fadd float %x, %x\n  ret float %y\n}";
    let assembly = |flags| {
        output(sum, &format!("compile in.ll -mtriple=x86_64-linux -filetype=asm -relocation-model=pic -o - {flags}"))
    };
    assert!(assembly("-mcpu=x86-64").contains("\taddss"));
    assert!(assembly("-mattr=+avx").contains("\tvaddss"));
    assert!(assembly("-mcpu=x86-64-v3 -mattr -avx").contains("\taddss"));
}

#[test]
fn the_file_type_decides_the_output() {
    for (kind, names) in [("obj", &["in.ll", "in.o"][..]), ("asm", &["in.ll", "in.s"]), ("null", &["in.ll"])] {
        let folder = Folder::with(MODULE);
        assert_eq!(folder.run(&format!("compile in.ll -filetype={kind}")).status, Some(0));
        assert_eq!(folder.names(), names);
    }
}

#[test]
fn linked_modules_run() {
    let folder = Folder::with(MODULE);
    let caller = "declare i32 @answer()\ndefine i32 @main() {\n  %x = call i32 @answer()\n  ret i32 %x\n}";
    assert_eq!(folder.run_with_input("link in.ll - -o all.bc", caller.as_bytes()).status, Some(0));
    assert_eq!(folder.run("run all.bc").status, Some(42));
    let twice = folder.run("link in.ll all.bc -o none.bc");
    assert_eq!((twice.status, twice.stderr.as_str()), (Some(1), "all.bc: error: `@answer` is also defined in in.ll\n"));
    assert!(!folder.path("none.bc").exists());
}

#[test]
fn no_flag_is_passed_over() {
    let folder = Folder::with(MODULE);
    let shown = folder.run("opt in.ll -passes=instcombine -print-after=instcombine -disable-output");
    assert!(shown.stderr.contains("; after simplify"), "{}", shown.stderr);
    for (line, message) in [
        ("opt in.ll -filetype=obj", "-filetype is for `terrace compile`"),
        ("run in.ll -o out", "takes neither -o nor -S"),
        ("compile in.ll -o ./in.ll", "the output would replace the input"),
        ("show counts in.ll -o in.ll", "the output would replace the input"),
        ("compile in.c", "compile it with `terrace cc`"),
        ("compile --mlir --target=nvptx64 -O0", "MLIR for `nvptx64`"),
        ("opt in.ll -passes=licm<no-allowspeculation>", "`licm` has no parameter"),
        ("compile in.ll -mattr=+avx2,+awx", "no feature `awx`"),
        ("compile in.ll --target=wasm32 -mattr=+simd", "wasm32 has no feature `simd`"),
        ("compile in.ll --target=nvptx64 -mattr=+ptx80,+pxt", "no feature `pxt`"),
        ("compile in.ll --sanitize=address --track-origins", "--track-origins is for --sanitize=memory"),
        ("opt --mlir --emit=ptx --cpu=sm_90", "--cpu does not go with --emit=ptx"),
        ("opt in.ll --sanitize-recover", "--sanitize-recover is for --sanitize=address or memory"),
        ("opt in.ll --passes=msan --track-origins --abi-list=in.ll", "--abi-list is for --sanitize=dataflow"),
    ] {
        let ended = folder.run(line);
        assert!(ended.status != Some(0) && ended.stderr.contains(message), "{line}: {}", ended.stderr);
    }
}

#[test]
fn another_target_drops_the_old_processor() {
    let folder = Folder::with("define void @f() \"target-cpu\"=\"x86-64\" \"target-features\"=\"+sse2\" { ret void }");
    for target in ["aarch64", "wasm32", "nvptx64"] {
        let ended = folder.run(&format!("compile in.ll --target={target}"));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    }
}

#[test]
fn another_target_is_named_as_what_cannot_run() {
    for triple in ["wasm32-unknown-wasi", "aarch64-unknown-linux-gnu", "nvptx64-nvidia-cuda"] {
        let ended = Folder::with(&format!("target triple = \"{triple}\"\n{MODULE}")).run("run in.ll");
        assert!(ended.stderr.contains(&format!("running code for the target `{triple}`")), "{}", ended.stderr);
    }
}
