//! `terrace show`.

use super::Folder;

/// The function's name tries to break out of a label and out of a page.
const LOOP: &str = r#"
declare void @log(i128)
define i128 @"<b>\22\5C&lt;"(i128 %wide, i8 %n) {
entry:
  %slot = alloca i8
  store i8 %n, ptr %slot
  br label %"</div>"
"</div>":
  %i = phi i8 [ 0, %entry ], [ %next, %"</div>" ]
  call void @log(i128 %wide)
  %next = add i8 %i, 1
  %limit = load i8, ptr %slot
  %more = icmp ult i8 %next, %limit
  br i1 %more, label %"</div>", label %exit
exit:
  %sum = add i128 %wide, 1
  ret i128 %sum
}"#;

fn show(view: &str) -> String {
    let ended = Folder::with(LOOP).run(&format!("show {view} in.ll"));
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
fn counts_follow_the_passes() {
    assert!(
        show("counts").contains("2  18.2%  add\n")
            && show("counts").ends_with("11 instructions in 3 blocks of 1 functions\n")
    );
    assert!(!show("counts -O2").contains("alloca"));
}

#[test]
fn a_finding_stands_under_its_line() {
    assert!(show("loops").contains("%\"</div>\" ]\n    ; %i: from 0 by 1\n"));
    assert!(show("dominance").contains("exit:\n    ; %exit: dominated by %</div>\n"));
    for view in ["known-bits", "block-freq", "memoryssa", "aliases"] {
        assert!(show(view).contains("\n    ; "), "{view}");
    }
}

#[test]
fn graphs_have_the_edges_and_keep_names_as_text() {
    assert!(show("cfg").contains("b1 -> b1 [label=\"true\"]"));
    assert!(show("dominators").contains("b0 -> b1;") && show("dominators").contains("b1 -> b2;"));
    assert!(
        show("calls").contains(r#"f0 [label="@\"<b>\\22\\5C&amp;lt;\"", style=solid]"#)
            && show("calls").contains("f0 -> f1;")
    );
    assert!(show("dag").contains("add i128"));
    assert!(!show("legal-dag").contains("add i128") && show("legal-dag").contains("AddWide"));
}

#[cfg(feature = "llvm-oracle")]
#[test]
fn graphviz_draws_each_graph() {
    for view in ["cfg", "dominators", "calls", "dag", "legal-dag"] {
        let folder = Folder::with(&show(view));
        let drawn = std::process::Command::new("dot").arg("-Tsvg").arg(folder.path("in.ll")).output().unwrap();
        assert!(String::from_utf8_lossy(&drawn.stdout).contains(r"&lt;b&gt;\22\5C&amp;lt;"), "{view}");
    }
}

#[test]
fn the_page_marks_changes_and_ends_in_assembly() {
    let page = show("passes");
    assert!(page.contains("<del>  %slot = alloca i8, align 1</del>"));
    let steps = ["input <", "sroa <", "legalize <", "assembly <", "call\tlog"].map(|step| page.rfind(step).unwrap());
    assert!(steps.is_sorted());
    assert!(!page.contains("<b>") && !page.contains("\"</div>\""));
}

#[test]
fn a_missing_function_is_named() {
    let ended = Folder::with(LOOP).run("show cfg in.ll --function=log");
    assert!(ended.status == Some(1) && ended.stderr.contains("there is no function `log`; the module defines `<b>"));
}

#[test]
fn every_target_has_the_views() {
    for (target, last) in [("aarch64", "bl\tlog"), ("wasm32", "legalize"), ("nvptx64", ".visible .func")] {
        let folder = Folder::with(&LOOP.replace(r#""<b>\22\5C&lt;""#, "f"));
        let [page, graph] =
            ["passes", "legal-dag"].map(|view| folder.run(&format!("show {view} in.ll --target={target}")));
        assert!(String::from_utf8_lossy(&page.stdout).contains(last), "{target}: {}", page.stderr);
        assert!(graph.stdout.starts_with(b"digraph"), "{target}: {}", graph.stderr);
    }
}
