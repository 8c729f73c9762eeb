//! Joining modules.

use terrace::{Result, formats, ir};

fn link(texts: &[&str]) -> Result<String> {
    let read =
        |(index, &text): (usize, &&str)| Ok((format!("{index}.ll"), formats::read(text.into(), Default::default())?));
    let module = terrace::link(texts.iter().enumerate().map(read).collect::<Result<_>>()?)?;
    ir::verify_module(&module)?;
    let text = formats::print_module(&module)?;
    formats::read(text.clone(), Default::default())?;
    Ok(String::from_utf8(text).unwrap())
}

#[track_caller]
fn check(texts: &[&str], present: &[&str], absent: &[&str]) {
    let text = link(texts).unwrap();
    present.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
    absent.iter().for_each(|part| assert!(!text.contains(part), "`{part}` in\n{text}"));
}

#[test]
fn the_strongest_definition_prevails() {
    let claims = [
        "@g = extern_weak global i8",
        "@g = external global i16",
        "@g = available_externally global i32 1",
        "@g = linkonce global i32 2",
        "@g = weak global i32 3",
        "@g = common global i32 0",
        "@g = common global i64 0",
        "@g = global i32 4",
    ];
    for (index, stronger) in claims.into_iter().enumerate() {
        for weaker in &claims[..index] {
            assert_eq!(link(&[weaker, stronger]).unwrap().trim(), stronger);
            assert_eq!(link(&[stronger, weaker]).unwrap().trim(), stronger);
        }
    }
}

#[test]
fn conflicts_name_both_files() {
    let error = link(&["@g = global i8 0", "@g = global i8 1"]).unwrap_err();
    assert_eq!(error.to_string(), "1.ll: error: `@g` is also defined in 0.ll");
    let error = link(&["target triple = \"x86_64-linux\"", "target triple = \"aarch64-linux\""]).unwrap_err();
    assert!(error.message().contains("target differs"));
}

#[test]
fn locals_and_structs_give_way() {
    let first = "%T = type { i8 }\n@x = internal global %T zeroinitializer\n@p = global ptr @x";
    let second = "%T = type { i16 }\n@x = global %T zeroinitializer";
    let third = "%T.7 = type { i8 }\n@y = global %T.7 zeroinitializer";
    check(&[first, second, third], &["@p = global ptr @x.1", "@x = global %T.2 ", "@y = global %T "], &["T.7"]);
}

#[test]
fn a_comdat_is_constructed_once() {
    let module = "$v = comdat any
        @v = linkonce_odr global i32 0, comdat
        @llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
          { i32, ptr, ptr } { i32 1, ptr @init, ptr @v }, { i32, ptr, ptr } { i32 2, ptr @own, ptr null }]
        define internal void @init() comdat($v) { ret void }
        define internal void @own() { ret void }";
    check(&[module, module], &["[3 x { i32, ptr, ptr }]", "@own.1()"], &["@init."]);
}

#[test]
fn an_alias_keeps_its_own_target() {
    check(
        &["@g = weak global i8 1\n@a = alias i8, ptr @g", "@g = global i8 2"],
        &["private global i8 1", "ptr @g.1"],
        &[],
    );
}

#[test]
fn flags_merge_by_their_behavior() {
    let flags = |error: u8, most: u8, extra: &str| {
        format!(
            "!llvm.module.flags = !{{!0, !1}}\n!0 = !{{i32 1, !\"e\", i32 {error}}}\n!1 = !{{i32 7, !\"m\", i32 {most}}}\n{extra}"
        )
    };
    let least = "!llvm.module.flags = !{!2}\n!2 = !{i32 8, !\"l\", i32 5}";
    check(&[&flags(1, 2, least), &flags(1, 3, "")], &["!\"m\", i32 3", "!\"l\", i32 0"], &[]);
    assert!(link(&[&flags(1, 2, ""), &flags(2, 2, "")]).unwrap_err().message().contains("\"e\" disagrees"));
}

#[test]
fn equal_metadata_is_shared_and_distinct_metadata_is_not() {
    let module = "!n = !{!0, !2}\n!0 = !{!1}\n!1 = !{!\"root\"}\n!2 = distinct !{!2, !0}";
    let text = link(&[module, module]).unwrap();
    assert_eq!((text.matches("root").count(), text.matches("distinct").count()), (1, 2), "{text}");
}

/// Each kind of thing that a module can hold must survive the copy.
#[test]
fn a_module_alone_keeps_its_instructions() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/text");
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let alone = formats::print_module(&formats::read(text.clone().into(), Default::default()).unwrap()).unwrap();
        // Numbers follow the order of the globals, which linking changes.
        let shape = |text: &str| {
            let body = text.lines().filter(|line| line.starts_with("  "));
            let mut lines: Vec<_> = body.map(|line| line.replace(|each: char| each.is_ascii_digit(), "")).collect();
            lines.sort();
            lines
        };
        assert_eq!(shape(&link(&[&text]).unwrap()), shape(str::from_utf8(&alone).unwrap()), "{}", path.display());
    }
}
