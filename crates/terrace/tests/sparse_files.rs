//! Matrix Market and FROSTT files, and the other errors that sparse code finds as it runs.

use std::process::Command;

const CSR: &str = "(i, j) -> (i : dense, j : compressed)";
const VECTOR: &str = "(i) -> (i : compressed)";
const CSF: &str = "(i, j, k) -> (i : compressed, j : compressed, k : compressed)";

/// Runs a body for `@main` on a file. Returns the file `out`, or standard output if that is empty, or the error.
fn run(ty: &str, map: &str, body: &str, (name, bytes): (&str, &[u8]), out: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let program = format!(
        "!T = tensor<{ty}, #sparse_tensor.encoding<{{ map = {map} }}>>
        func.func private @getTensorFilename(index) -> !llvm.ptr
        func.func @main() {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %in = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
          %out = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
          {body}
          sparse_tensor.out %t, %out : !T, !llvm.ptr
          return
        }}"
    );
    std::fs::write(folder.path().join("copy.mlir"), program).unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_terrace"));
    command.args(["run", "copy.mlir", ["-O0", "-O2"][bytes.len() % 2]]).envs([("TENSOR0", name), ("TENSOR1", out)]);
    let output = command.current_dir(&folder).output().unwrap();
    match output.status.code() {
        Some(0) if out.is_empty() => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(0) => Ok(std::fs::read_to_string(folder.path().join(out)).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{} for {}", output.status, String::from_utf8_lossy(bytes)),
    }
}

fn copy(ty: &str, map: &str, name: &str, text: impl AsRef<[u8]>, out: &str) -> Result<String, String> {
    run(ty, map, "%t = sparse_tensor.new %in : !llvm.ptr to !T", (name, text.as_ref()), out)
}

/// The rank, count, sizes and entries that a file gives, with `;` for line breaks.
fn contents(ty: &str, map: &str, name: &str, text: &str) -> String {
    copy(ty, map, name, text, "").unwrap().lines().skip(1).collect::<Vec<_>>().join("; ")
}

fn matrix(header: &str, rest: &str) -> String {
    format!("%%MatrixMarket matrix {header}\n{}\n", rest.replace("; ", "\n"))
}

#[test]
fn every_field_and_symmetry() {
    let cases = [
        ("f64", "coordinate real general", "2 3 3; 2 1 1.5D+1; 1 3 -.25; 2 1 1", "2 2; 2 3; 1 3 -0.25; 2 1 16"),
        ("f32", "coordinate integer symmetric", "2 2 2; 1 1 4; 2 1 5", "2 3; 2 2; 1 1 4; 1 2 5; 2 1 5"),
        ("i8", "coordinate integer skew-symmetric", "2 2 1; 2 1 -127", "2 2; 2 2; 1 2 127; 2 1 -127"),
        ("i64", "coordinate integer general", "1 1 1; 1 1 -9223372036854775808", "2 1; 1 1; 1 1 -9223372036854775808"),
        ("i32", "coordinate real general", "1 1 1; 1.0 1e0 3.000e+02", "2 1; 1 1; 1 1 300"),
        ("i1", "coordinate pattern symmetric", "2 2 1; 1 2", "2 2; 2 2; 1 2 1; 2 1 1"),
        ("f16", "coordinate real general", "5 4 0", "2 0; 5 4"),
        ("complex<f64>", "coordinate complex hermitian", "2 2 1; 2 1 1 2", "2 2; 2 2; 1 2 1 -2; 2 1 1 2"),
        ("complex<f32>", "coordinate real general", "1 1 1; 1 1 0.1", "2 1; 1 1; 1 1 0.1 0"),
        ("f64", "array real general", "2 2; 1; 0; 3; 4", "2 3; 2 2; 1 1 1; 1 2 3; 2 2 4"),
        ("f64", "array real symmetric", "2 2; 1; 2; 3", "2 4; 2 2; 1 1 1; 1 2 2; 2 1 2; 2 2 3"),
        ("i32", "array integer skew-symmetric", "3 3; 1; 0; 2", "2 4; 3 3; 1 2 -1; 2 1 1; 2 3 -2; 3 2 2"),
    ];
    for (element, header, rest, expected) in cases {
        assert_eq!(contents(&format!("?x?x{element}"), CSR, "m.mtx", &matrix(header, rest)), expected, "{header}");
    }
    assert_eq!(contents("?xf32", VECTOR, "v.mtx", &matrix("coordinate real general", "4 1 1; 3 1 7")), "1 1; 4; 3 7");
}

#[test]
fn files_as_people_save_them() {
    let clean = matrix("coordinate real general", "% A comment; 2 2 2; 1 2 3; 2 1 4");
    let forms = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n\t"),
        clean.replace(' ', " \t"),
        clean.replace("3\n", "3 % three\n% four\n"),
        clean.to_uppercase(),
        clean.to_lowercase(),
        clean.trim_end().into(),
        format!("\u{FEFF}{clean}"),
        clean.replace("comment", &"long ".repeat(100_000)),
    ];
    for text in forms {
        assert_eq!(contents("2x?xf64", CSR, "M.MTX", &text), "2 2; 2 2; 1 2 3; 2 1 4");
    }
}

#[test]
fn frostt_with_and_without_a_header() {
    let entries = "2 1 3 1.5\n1 4 1 -2\n";
    assert_eq!(
        contents("?x?x?xf64", CSF, "t.tns", &format!("# Sizes\n3 2\n5 6 7\n{entries}")),
        "3 2; 5 6 7; 1 4 1 -2; 2 1 3 1.5"
    );
    assert_eq!(contents("?x?x9xf64", CSF, "t.tns", entries), "3 2; 2 4 9; 1 4 1 -2; 2 1 3 1.5");
    assert_eq!(contents("?xi32", VECTOR, "v.tns", "1 1\n8\n2 5\n"), "1 1; 8; 2 5");
    assert_eq!(contents("?xi32", VECTOR, "v.tns", "1 1\n2 5\n"), "1 2; 2; 1 1; 2 5");
}

#[test]
fn what_is_saved_loads_the_same() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut entries: Vec<(usize, f64)> =
        (0..5000).map(|place| (place * 17, (random.f64() - 0.5) * 10f64.powi(random.i32(-300..300)))).collect();
    let line = |&(place, value): &(usize, f64)| format!("{} {} {value:e}\n", place / 300 + 1, place % 300 + 1);
    let expected: String = entries.iter().map(line).collect();
    random.shuffle(&mut entries);
    let mut saved = (entries.iter().map(line).collect::<String>(), "first.tns");
    for (map, name) in
        [("(i, j) -> (j : compressed, i : compressed)", "second.tns"), (CSR, "third.mtx"), (CSR, "fourth.tns")]
    {
        saved = (copy("?x?xf64", map, saved.1, &saved.0, name).unwrap(), name);
    }
    let respell = |line: &str| {
        line.rsplit_once(' ').map(|(place, value)| format!("{place} {:e}\n", value.parse::<f64>().unwrap()))
    };
    assert_eq!(saved.0.lines().skip(3).filter_map(respell).collect::<String>(), expected);
}

#[test]
fn errors_name_their_line() {
    let general = "coordinate real general";
    let cases = [
        ("f64", general, "2 2 1; 3 1 1", "3: error: the coordinate 3 is beyond the size 2"),
        ("f64", general, "2 2 1; ; 0 1 1", "4: error: a coordinate is 0"),
        ("f64", general, "2 2 2; 1 1 1; ", "3: error: the file ends after 1 of the 2 entries"),
        ("f64", general, "2 2 1; 1 1 1; 2 2 1", "4: error: more entries than the 1"),
        ("f64", general, "2 2 2; 1 1; 2 2 1", "3: error: expected a value"),
        ("f64", general, "2 2 1; 1 1 1,5", "3: error: expected a value"),
        ("f64", general, "2 2 1; 1 1 1e999", "3: error: a value is too large for `f64`"),
        ("f64", general, "2 2 1; 1 1 1 2", "3: error: expected the end of the line"),
        ("f64", general, "2 2 1; 1.5 1 1", "3: error: expected a coordinate"),
        ("f64", general, "2 -2 1", "2: error: expected the number of columns"),
        ("f64", general, "2 2 99999999999999999999", "2: error: expected the number of entries"),
        ("f64", general, "3 2 0", "2: error: the size of dimension 0 is 3, but the tensor's type says 2"),
        ("i8", general, "2 2 1; 1 1 256", "3: error: expected a value, as a whole number that fits in `i8`"),
        ("f64", "coordinate real", "2 2 0", "1: error: expected `general` or"),
        ("f64", "coordinate complex general", "2 2 0", "1: error: the file has complex values"),
        ("f64", "coordinate real symmetric", "2 3 0", "2: error: a matrix with a symmetry must be square"),
        (
            "f64",
            "coordinate real symmetric",
            "2 2 2; 1 2 1; 2 1 1",
            "4: error: a matrix with a symmetry has entries on both",
        ),
        ("f64", "coordinate real skew-symmetric", "2 2 1; 1 1 1", "3: error: a skew-symmetric matrix has only zeros"),
    ];
    for (element, header, rest, expected) in cases {
        let said =
            copy(&format!("2x?x{element}"), CSR, "m.mtx", matrix(header, rest).replace('\n', "\r\n"), "").unwrap_err();
        assert!(said.starts_with(&format!("m.mtx:{expected}")), "{said}");
    }
    let others: [(_, &[u8], _); 4] = [
        ("m.mtx", b"2 2 0\n", "m.mtx:1: error: expected a header that starts with `%%MatrixMarket`"),
        ("m.mtx", b"\xFF\xFE%\0%\0", "m.mtx:1: error: UTF-16"),
        ("t.tns", b"", "t.tns:1: error: expected a header or entries"),
        ("t.tns", b"#\n3 0\n1 1 1", "t.tns:2: error: the file's rank is 3, but the tensor's is 2"),
    ];
    for (name, bytes, expected) in others {
        let said = copy("?x?xf64", CSR, name, bytes, "").unwrap_err();
        assert!(said.starts_with(expected), "{said}");
    }
    let said = copy("?x?xf64", CSR, "t.tns", "1 1 1", "missing/t.tns").unwrap_err();
    assert!(said.starts_with("missing/t.tns: error: cannot open the file: No such file"), "{said}");
}

#[test]
fn what_a_format_cannot_hold_is_an_error() {
    let full: String = (1..=256).map(|column| format!("1 {column} 1\n")).collect();
    let cases = [
        (format!("{CSR}, crdWidth = 8"), "1 257 1", "a coordinate does not fit in `crdWidth = 8`"),
        (format!("{CSR}, posWidth = 8"), &full, "a position does not fit in `posWidth = 8`"),
        (
            "(i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4])".into(),
            &full,
            "more than 2 entries",
        ),
        ("(i, j) -> (i : dense, j : dense)".into(), "4294967296 4294967296 1", "more memory than there is"),
        (CSR.into(), "2305843009213693952 1 1", "more memory than there is"),
    ];
    for (map, text, expected) in cases {
        let said = copy("?x?xf64", &map, "t.tns", text, "").unwrap_err();
        assert!(said.contains(expected), "{said}");
    }
    let short = "%pos = arith.constant dense<[0, 3]> : tensor<2xindex>
        %values = arith.constant dense<1.0> : tensor<2xf32>
        %t = sparse_tensor.assemble (%pos, %pos), %values : (tensor<2xindex>, tensor<2xindex>), tensor<2xf32> to !T";
    assert!(run("9xf32", VECTOR, short, ("unused", b""), "").unwrap_err().contains("fewer than the 3 elements"));
}
