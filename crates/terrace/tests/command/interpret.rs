//! `terrace run --interpret`, and the interpreter's quick loop against its reference semantics.

use super::Folder;
use terrace::interp::{Datum, Interpreter};

#[test]
fn programs_call_the_c_library_and_are_called_back() {
    let folder = Folder::with(include_str!("library_calls.ll"));
    for line in ["run --interpret in.ll word", "run --interpret -O2 in.ll word", "run in.ll word"] {
        let ended = folder.run(line);
        assert_eq!(String::from_utf8_lossy(&ended.stdout), "word 1 2 3 2.500 1.5\nbye\n", "{line}: {}", ended.stderr);
        assert_eq!(ended.status, Some(7));
    }
}

fn fault(body: &str) -> String {
    let declarations = "declare ptr @malloc(i64) declare void @free(ptr) declare i32 @puts(ptr) declare ptr @strdup(ptr) declare i64 @read(i32, ptr, i64)";
    let main = "define i32 @main() {\n  %block = call ptr @malloc(i64 8)\n  call void @f(ptr %block)\n  ret i32 0\n}";
    let ended = Folder::with(&format!("define void @f(ptr %p) {{\n{body}\n  ret void\n}}\n{main}\n{declarations}"))
        .run("run --interpret in.ll");
    assert_eq!(ended.status, Some(1), "{}", ended.stderr);
    ended.stderr
}

#[test]
fn undefined_behavior_is_reported_with_its_place_and_its_callers() {
    let expected =
        "in.ll:3:1: error: undefined behavior: a read of 4 bytes in memory that has been freed, at `%x = load` in `@f`
    3 | %x = load i32, ptr %p
      | ^
  called from `call` in `@main`, line 8\n";
    assert_eq!(fault("call void @free(ptr %p)\n%x = load i32, ptr %p"), expected);
    let cases = [
        ("store i16 97, ptr %p\n%copy = call ptr @strdup(ptr %p)\nstore i32 0, ptr %copy", "a write of 4 bytes"),
        (
            "%x = add nsw i8 127, 1\n%c = icmp eq i8 %x, 0\nbr i1 %c, label %a, label %a\na:",
            "`%x = add` in `@f`, line 2: its operands were 127 and 1",
        ),
        (
            "%q = getelementptr inbounds i8, ptr %p, i64 9\nstore i8 0, ptr %q",
            "offset 9 is out of bounds of an object of 8 bytes",
        ),
        ("%c = load i1, ptr %p\nbr i1 %c, label %a, label %a\na:", "the condition has undefined bits"),
        ("store i64 -1, ptr %p\ncall i32 @puts(ptr %p)", "at offset 8 of an object of 8 bytes"),
        ("call i64 @read(i32 0, ptr %p, i64 9)", "a write of 9 bytes"),
        ("call void @free(ptr %p)\ncall void @free(ptr %p)", "not the start of a live block"),
        ("store i8 0, ptr inttoptr (i64 65536 to ptr)", "in no object"),
        ("call void @f(ptr %p)", "deep"),
    ];
    for (body, message) in cases {
        assert!(fault(body).contains(message), "{}", fault(body));
    }
}

#[test]
fn the_quick_loop_agrees_with_the_reference() {
    let binaries = "add,add nsw,add nuw,sub nsw,sub nuw,mul,mul nsw,mul nuw,shl,shl nsw,shl nuw,lshr,lshr exact,ashr,ashr exact,udiv,\
        udiv exact,sdiv,sdiv exact,urem,srem,and,or disjoint,xor";
    let mut cases = Vec::new();
    for width in [1, 7, 8, 32, 33, 64] {
        let ty = format!("i{width}");
        cases.extend(binaries.split(',').map(|op| (ty.clone(), ty.clone(), format!("{op} {ty} %x, %y"))));
        cases.extend(
            terrace::IntPredicate::ALL
                .iter()
                .map(|each| (ty.clone(), "i1".into(), format!("icmp {} {ty} %x, %y", each.keyword()))),
        );
        for float in ["float", "double"] {
            cases.extend(
                ["sitofp", "uitofp", "uitofp nneg"]
                    .map(|op| (ty.clone(), float.into(), format!("{op} {ty} %x to {float}"))),
            );
            cases.extend(["fptosi", "fptoui"].map(|op| (float.into(), ty.clone(), format!("{op} {float} %x to {ty}"))));
        }
        if width < 64 {
            cases.extend(
                ["sext", "zext", "zext nneg"].map(|op| (ty.clone(), "i64".into(), format!("{op} {ty} %x to i64"))),
            );
            cases.extend(
                ["trunc", "trunc nsw", "trunc nuw"]
                    .map(|op| ("i64".into(), ty.clone(), format!("{op} i64 %x to {ty}"))),
            );
        }
    }
    for ty in ["float", "double"] {
        cases.extend(["fadd", "fsub", "fmul", "fdiv"].map(|op| (ty.into(), ty.into(), format!("{op} {ty} %x, %y"))));
        cases.extend(
            terrace::FloatPredicate::ALL
                .iter()
                .map(|each| (ty.into(), "i1".into(), format!("fcmp {} {ty} %x, %y", each.keyword()))),
        );
    }
    cases.push(("double".into(), "float".into(), "fptrunc double %x to float".into()));
    let mut random = fastrand::Rng::with_seed(1);
    for (operand, result, operation) in cases {
        let text = format!("define {result} @f({operand} %x, {operand} %y) {{\n%r = {operation}\nret {result} %r\n}}");
        let module = terrace::Module::parse(text).unwrap().into_ir();
        let function = module.find_global(b"f").unwrap();
        let ty = module.function_type(module.global(function).value_type).params[0];
        let [mut quick, mut reference] = [(); 2].map(|()| Interpreter::new(&module).unwrap());
        reference.is_reference_only = true;
        for _ in 0..200 {
            let args = [(); 2].map(|()| {
                let near_power =
                    (1i64 << random.u32(..64)).wrapping_add(random.i64(-1..2)).wrapping_mul(random.i64(-1..2));
                let bits = match (random.u8(..4), ty.width()) {
                    (0, _) => random.i64(..),
                    (1, _) => random.i64(-2..66),
                    (_, 32) if ty.is_float() => (near_power as f32 / 2.0).to_bits().into(),
                    (_, 64) if ty.is_float() => (near_power as f64 / 2.0).to_bits() as i64,
                    _ => near_power,
                };
                Datum::int(ty.width(), bits)
            });
            assert_eq!(
                quick.call(function, &args),
                reference.call(function, &args),
                "{operation} on {} and {}",
                args[0],
                args[1]
            );
        }
    }
}
