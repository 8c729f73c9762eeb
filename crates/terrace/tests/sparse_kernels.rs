//! Random expressions on tensors in random formats must give what a plain loop nest gives on dense ones.

use fastrand::Rng;
use std::fmt::Write;
use std::process::Command;

const LOOPS: [&str; 4] = ["i", "j", "k", "l"];

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// All the indices below `sizes`, in row-major order.
fn indices(sizes: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..sizes.iter().product()).map(move |place: usize| {
        (0..sizes.len()).map(|dim| place / sizes[dim + 1..].iter().product::<usize>() % sizes[dim]).collect()
    })
}

/// Any levels, in any order and perhaps in blocks.
fn encoding(random: &mut Rng, rank: usize) -> String {
    let mut cuts: Vec<String> = (0..rank).map(|dim| format!("d{dim}")).collect();
    if random.bool() {
        random.shuffle(&mut cuts);
    }
    if random.usize(..5) == 0 {
        for level in 0..rank {
            let (dim, block) = (cuts[level].clone(), pick(random, &[0, 2, 2, 3]));
            if block > 0 {
                cuts[level] = format!("{dim} floordiv {block}");
                cuts.push(format!("{dim} mod {block}"));
            }
        }
    }
    let mut levels: Vec<String> = Vec::new();
    while levels.len() < cuts.len() {
        let (left, kind) = (cuts.len() - levels.len(), pick(random, &["compressed", "compressed", "loose_compressed"]));
        let (order, soa) = (pick(random, &["", "", "", ", nonordered"]), pick(random, &["", ", soa"]));
        let with = |format: &str, properties: String| match properties.strip_prefix(", ") {
            Some(properties) => format!("{format}({properties})"),
            None => format.into(),
        };
        match random.usize(..12) {
            0 if left > 1 && levels.iter().all(|level| level == "batch") => levels.push("batch".into()),
            0..4 => levels.push("dense".into()),
            4..7 if left > 1 => {
                levels.push(with(kind, format!(", nonunique{order}")));
                levels.extend((2..left).map(|_| with("singleton", format!(", nonunique{order}{soa}"))));
                levels.push(with("singleton", format!("{order}{soa}")));
            }
            7 => levels.push(with(kind, format!("{}{order}", pick(random, &["", ", nonunique"])))),
            _ => levels.push(kind.into()),
        }
    }
    let levels: Vec<String> = cuts.iter().zip(levels).map(|(cut, level)| format!("{cut} : {level}")).collect();
    let dims: Vec<String> = (0..rank).map(|dim| format!("d{dim}")).collect();
    let widths = pick(random, &["", ", posWidth = 32, crdWidth = 32", ", posWidth = 16, crdWidth = 8"]);
    format!(", #sparse_tensor.encoding<{{ map = ({}) -> ({}){widths} }}>", dims.join(", "), levels.join(", "))
}

struct Tensor {
    /// For each dimension, the factor of each loop.
    subscripts: Vec<Vec<usize>>,
    sizes: Vec<usize>,
    elements: Vec<i64>,
    dense: String,
    ty: String,
}

impl Tensor {
    fn new(random: &mut Rng, subscripts: Vec<Vec<usize>>, loops: &[usize], element: &str, is_sparse: bool) -> Self {
        let size = |factors: &Vec<usize>| {
            1 + factors.iter().zip(loops).map(|(factor, size)| factor * (size - 1)).sum::<usize>()
        };
        let (sizes, density): (Vec<usize>, _) =
            (subscripts.iter().map(size).collect(), pick(random, &[0, 1, 3, 3, 5, 5, 10]));
        let elements =
            indices(&sizes).map(|_| if random.usize(..10) < density { random.i64(-3..4) } else { 0 }).collect();
        let shape: String = sizes.iter().map(|size| format!("{size}x")).collect();
        let format = if is_sparse && !sizes.is_empty() { encoding(random, sizes.len()) } else { String::new() };
        let known = if random.usize(..3) == 0 { "?x".repeat(sizes.len()) } else { shape.clone() };
        Self {
            subscripts,
            sizes,
            elements,
            dense: format!("tensor<{shape}{element}>"),
            ty: format!("tensor<{known}{element}{format}>"),
        }
    }

    fn place(&self, counters: &[usize]) -> usize {
        let index = |factors: &Vec<usize>| {
            factors.iter().zip(counters).map(|(factor, counter)| factor * counter).sum::<usize>()
        };
        self.subscripts.iter().zip(&self.sizes).fold(0, |place, (factors, size)| place * size + index(factors))
    }

    fn map(&self, loops: usize) -> String {
        let subscript = |factors: &Vec<usize>| {
            let terms =
                factors.iter().zip(LOOPS).filter(|term| *term.0 > 0).map(|(factor, name)| format!("{name} * {factor}"));
            terms.collect::<Vec<_>>().join(" + ")
        };
        format!(
            "affine_map<({}) -> ({})>",
            LOOPS[..loops].join(", "),
            self.subscripts.iter().map(subscript).collect::<Vec<_>>().join(", ")
        )
    }

    fn literal(&self, dim: usize, elements: &[i64], is_float: bool) -> String {
        let Some(&size) = self.sizes.get(dim) else {
            return format!("{}{}", elements[0], if is_float { ".0" } else { "" });
        };
        let parts: Vec<String> =
            elements.chunks(elements.len() / size).map(|part| self.literal(dim + 1, part, is_float)).collect();
        format!("[{}]", parts.join(", "))
    }
}

/// The semiring ops here give the same values whether or not zeros are stored.
enum Expr {
    Input(usize),
    Index(usize),
    Two,
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
}

impl Expr {
    fn random(random: &mut Rng, inputs: std::ops::Range<usize>, loops: usize) -> Self {
        let inner = if inputs.len() == 1 {
            Self::Input(inputs.start)
        } else {
            let middle = random.usize(inputs.start + 1..inputs.end);
            let sides = [inputs.start..middle, middle..inputs.end].map(|inputs| Self::random(random, inputs, loops));
            Self::Binary(
                pick(random, &["add", "add", "sub", "mul", "mul", "mul", "max", "union", "intersection"]),
                sides.into(),
            )
        };
        match random.usize(..24) {
            0 => Self::Binary(pick(random, &["add", "mul"]), [inner, Self::Index(random.usize(..loops))].into()),
            1 => Self::Binary(pick(random, &["sub", "mul"]), [Self::Two, inner].into()),
            2 => Self::Binary("add", [inner, Self::Input(0)].into()),
            3..6 => Self::Unary(pick(random, &["abs", "positive", "twice"]), inner.into()),
            _ => inner,
        }
    }

    fn evaluate(&self, inputs: &[i64], counters: &[usize]) -> i64 {
        match self {
            Self::Input(input) => inputs[*input],
            Self::Index(dim) => counters[*dim] as i64,
            Self::Two => 2,
            Self::Unary(name, inner) => match (*name, inner.evaluate(inputs, counters)) {
                ("abs", x) => x.abs(),
                ("positive", x) => x.max(0),
                (_, x) => 2 * x,
            },
            Self::Binary(name, sides) => match (*name, sides.each_ref().map(|side| side.evaluate(inputs, counters))) {
                ("add" | "union", [x, y]) => x + y,
                ("sub", [x, y]) => x - y,
                ("max", [x, y]) => x.max(y),
                (_, [x, y]) => x * y,
            },
        }
    }

    /// Adds the ops to `body`, and returns the name of the result.
    fn write(&self, body: &mut String, ty: &str) -> String {
        let by_kind = |float: &'static str, int: &'static str| if ty.starts_with('f') { float } else { int };
        let (suffix, name) = (by_kind("f", "i"), |body: &String| format!("%v{}", body.len()));
        let region = |args: &str, op: &str, result: &str| {
            format!("{{ ^bb({args}): %z = arith.{op} : {ty}\n sparse_tensor.yield %z : {result} }}")
        };
        let (one, two) = (format!("%x: {ty}"), format!("%x: {ty}, %y: {ty}"));
        let op = match self {
            Self::Input(input) => return format!("%a{input}"),
            Self::Two => return "%two".into(),
            Self::Index(dim) => {
                let index = name(body);
                writeln!(
                    body,
                    "{index} = linalg.index {dim} : index\n{index}_ = arith.index_cast {index} : index to i16"
                )
                .unwrap();
                format!("arith.{} {index}_ : i16 to {ty}", by_kind("sitofp", "extsi"))
            }
            Self::Unary(kind, inner) => match (*kind, inner.write(body, ty)) {
                ("abs", x) => format!("math.abs{suffix} {x} : {ty}"),
                ("positive", x) => format!(
                    "sparse_tensor.select {x} : {ty} {}",
                    region(&one, by_kind("cmpf ogt, %x, %zero", "cmpi sgt, %x, %zero"), "i1")
                ),
                (_, x) => format!(
                    "sparse_tensor.unary {x} : {ty} to {ty} present = {} absent = {{}}",
                    region(&one, &format!("add{suffix} %x, %x"), ty)
                ),
            },
            Self::Binary(kind, sides) => {
                let [x, y] = sides.each_ref().map(|side| side.write(body, ty));
                let semiring = |op: &str, side: &str| {
                    let overlap = region(&two, &format!("{op}{suffix} %x, %y"), ty);
                    format!(
                        "sparse_tensor.binary {x}, {y} : {ty}, {ty} to {ty} overlap = {overlap} left = {side} right = {side}"
                    )
                };
                match *kind {
                    "union" => semiring("add", "identity"),
                    "intersection" => semiring("mul", "{}"),
                    "max" => format!("arith.{} {x}, {y} : {ty}", by_kind("maximumf", "maxsi")),
                    _ => format!("arith.{kind}{suffix} {x}, {y} : {ty}"),
                }
            }
        };
        let result = name(body);
        writeln!(body, "{result} = {op}").unwrap();
        result
    }
}

/// A program, and the numbers that it must print.
fn generate(random: &mut Rng) -> (String, Vec<i64>) {
    let (element, count) = (pick(random, &["i32", "i64", "f32", "f64"]), pick(random, &[1, 2, 2, 3, 3, 3, 4]));
    let mut loops: Vec<usize> = (0..count).map(|_| pick(random, &[1, 2, 3, 4, 4, 5, 6, 6])).collect();
    if random.usize(..4) == 0 {
        loops[random.usize(..count.min(2))] = random.usize(7..if count < 4 { 90 } else { 20 });
    }
    let (suffix, is_float) = (&element[..1], element.starts_with('f'));
    let unit = |dim: usize| (0..count).map(|each| usize::from(each == dim)).collect::<Vec<_>>();
    let some_loops = |random: &mut Rng, rank: usize| {
        let mut dims: Vec<usize> = (0..count).collect();
        random.shuffle(&mut dims);
        dims.truncate(rank);
        if random.usize(..3) > 0 {
            dims.sort();
        }
        dims.into_iter().map(unit).collect::<Vec<_>>()
    };
    let rank = pick(random, &[count, count, count - 1, count - 1, count / 2]);
    let (subscripts, is_sparse) = (some_loops(random, rank), random.bool());
    let (mut output, mut inputs) = (Tensor::new(random, subscripts, &loops, element, is_sparse), Vec::<Tensor>::new());
    let is_sized = |dim: usize, inputs: &[Tensor]| {
        inputs.iter().chain([&output]).any(|tensor| tensor.subscripts.contains(&unit(dim)))
    };
    while inputs.len() < pick(random, &[1, 2, 3, 5]) || !(0..count).all(|dim| is_sized(dim, &inputs)) {
        let rank = random.usize(count.saturating_sub(2).max(1)..=count.min(3));
        let (mut subscripts, is_sparse) = (some_loops(random, rank), inputs.is_empty() || random.usize(..3) > 0);
        if random.usize(..8) == 0 {
            subscripts[random.usize(..rank)][random.usize(..count)] += random.usize(1..3);
        }
        inputs.push(Tensor::new(random, subscripts, &loops, element, is_sparse));
    }
    let (expr, reduces) = (Expr::random(random, 0..inputs.len(), count), rank < count);
    let (adds, is_blank) =
        (reduces || random.usize(..4) == 0, output.ty.contains('#') && !output.ty.contains('?') && random.bool());

    let mut text = format!(
        "%two = arith.constant 2{0} : {element}\n%zero = arith.constant 0{0} : {element}\n",
        if is_float { ".0" } else { "" }
    );
    for (number, tensor @ Tensor { dense, ty, .. }) in inputs.iter().chain([&output]).enumerate() {
        let op = if ty.contains('#') { "sparse_tensor.convert" } else { "tensor.cast" };
        writeln!(
            text,
            "%k{number} = arith.constant dense<{}> : {dense}",
            tensor.literal(0, &tensor.elements, is_float)
        )
        .unwrap();
        writeln!(text, "%t{number} = {op} %k{number} : {dense} to {ty}").unwrap();
    }
    let list = |item: &dyn Fn(usize, &Tensor) -> String| {
        inputs.iter().enumerate().map(|(at, input)| item(at, input)).collect::<Vec<_>>().join(", ")
    };
    let kinds: Vec<&str> =
        (0..count).map(|dim| if output.subscripts.contains(&unit(dim)) { "parallel" } else { "reduction" }).collect();
    let (mut body, Tensor { ty, dense, .. }) = (String::new(), &output);
    let (result, shape) = (expr.write(&mut body, element), format!("tensor<{}{element}>", "?x".repeat(rank)));
    let (maps, args) = (list(&|_, input| input.map(count)), list(&|at, _| format!("%a{at}: {element}")));
    let (names, types) = (list(&|at, _| format!("%t{at}")), list(&|_, input| input.ty.clone()));
    let start = if is_blank {
        format!("tensor.empty() : {ty}")
    } else {
        format!("tensor.cast %t{} : {ty} to {ty}", inputs.len())
    };
    let vector = dense.replace("tensor", "vector");
    let program = format!(
        "func.func @main() {{
        {text}
        %start = {start}
        %r = linalg.generic {{indexing_maps = [{maps}, {}], iterator_types = {kinds:?}}} ins({names} : {types}) outs(%start : {ty}) {{
        ^body({args}, %old: {element}):
          {body}
          %sum = arith.add{suffix} %old, {result} : {element}
          linalg.yield {} : {element}
        }} -> {ty}
        %dense = sparse_tensor.convert %r : {ty} to {shape}
        %c0 = arith.constant 0 : index
        %v = vector.transfer_read %dense[{}], %zero : {shape}, {vector}
        vector.print %v : {vector}
        return
        }}",
        output.map(count),
        if adds { "%sum" } else { &result },
        vec!["%c0"; rank].join(", "),
    );
    if is_blank {
        output.elements.fill(0);
    }
    for counters in indices(&loops) {
        let elements: Vec<i64> = inputs.iter().map(|input| input.elements[input.place(&counters)]).collect();
        let place = output.place(&counters);
        output.elements[place] = output.elements[place] * i64::from(adds) + expr.evaluate(&elements, &counters);
    }
    (program, output.elements)
}

#[test]
fn sparse_matches_dense() {
    let seeds = std::env::var("TERRACE_SEEDS").unwrap_or("0..120".into());
    let [first, end] = <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|seed| seed.parse::<u64>().unwrap());
    for seed in first..end {
        let (program, expected) = generate(&mut Rng::with_seed(seed));
        let path = format!("{}/sparse-{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, program).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_terrace"));
        command.args(["run", &path, ["-O0", "-O2"][seed as usize % 2], "--verify-each"]).env("MALLOC_PERTURB_", "165");
        let output = command.output().unwrap();
        let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let numbers: Vec<f64> =
            printed.split(['(', ')', ',', ' ', '\n']).filter_map(|word| word.parse().ok()).collect();
        // Floats are printed with six digits.
        let is_right =
            |(&number, &expected): (&f64, &i64)| (number - expected as f64).abs() <= expected.abs() as f64 * 1e-5;
        let agrees = numbers.len() == expected.len() && numbers.iter().zip(&expected).all(is_right);
        assert!(
            output.status.success() && agrees,
            "{path}: {}\n{said}{numbers:?}\nexpected {expected:?}",
            output.status
        );
        std::fs::remove_file(path).unwrap();
    }
}

/// The loops that `--emit=loops` shows for vectors that are each `d`ense or `s`parse, with a dense result.
fn loops_of(body: &str, kinds: &str) -> String {
    let sparse = ", #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>";
    let types: Vec<String> =
        kinds.chars().map(|kind| format!("tensor<100xf32{}>", if kind == 's' { sparse } else { "" })).collect();
    let list = |item: &dyn Fn(&str, &str) -> String| {
        ["a", "b", "c"].iter().zip(&types).map(|(name, ty)| item(name, ty)).collect::<Vec<_>>().join(", ")
    };
    let (out, subscript, kind) =
        if body.contains("%old") { ("tensor<f32>", "", "reduction") } else { ("tensor<100xf32>", "i", "parallel") };
    let program = format!(
        r#"func.func private @kernel({}, %out: {out}) -> {out} {{
          %r = linalg.generic {{indexing_maps = [{}, affine_map<(i) -> ({subscript})>], iterator_types = ["{kind}"]}}
              ins({} : {}) outs(%out : {out}) {{
          ^body({}, %old: f32):
            {body}
            linalg.yield %y : f32
          }} -> {out}
          return %r : {out}
        }}"#,
        list(&|name, ty| format!("%t{name}: {ty}")),
        list(&|_, _| "affine_map<(i) -> (i)>".into()),
        list(&|name, _| format!("%t{name}")),
        types.join(", "),
        list(&|name, _| format!("%{name}: f32")),
    );
    let file = tempfile::NamedTempFile::with_suffix(".mlir").unwrap();
    std::fs::write(&file, program).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_terrace")).args(["opt", "--emit=loops"]).arg(file.path()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<&str> = text.lines().collect();
    let size = lines.iter().find_map(|line| line.trim().strip_suffix(" = arith.constant 100 : index")).unwrap_or("");
    let kind = |pair: &[&str]| match pair {
        [line, _] if line.contains("scf.while") => Some("while"),
        [line, _] if !line.contains("scf.for") => None,
        [_, next] if next.contains("memref.store") => Some("clear"),
        [line, _] if line.contains(&format!("to {size} step")) => Some("indices"),
        _ => Some("positions"),
    };
    lines.windows(2).filter_map(kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn loops_follow_the_lattice() {
    let [add, multiply, sum] =
        ["%y = arith.addf %a, %b : f32", "%y = arith.mulf %a, %b : f32", "%y = arith.addf %old, %a : f32"];
    let both = "%x = arith.addf %a, %b : f32\n %y = arith.mulf %x, %c : f32";
    let dot = "%x = arith.mulf %a, %b : f32\n %y = arith.addf %old, %x : f32";
    let sum_of_two = "%x = arith.addf %a, %b : f32\n %y = arith.addf %old, %x : f32";
    let cases = [
        (add, "dd", "indices"),
        (add, "ds sd", "while indices"),
        (add, "ss", "clear while positions positions"),
        (multiply, "dd", "indices"),
        (multiply, "ds sd", "clear positions"),
        (multiply, "ss", "clear while"),
        (both, "ddd", "indices"),
        (both, "dsd sdd", "while indices"),
        (both, "dds", "clear positions"),
        (both, "ssd", "clear while positions positions"),
        (both, "dss sds", "clear while positions"),
        (both, "sss", "clear while while while"),
        (sum, "d", "indices"),
        (sum, "s", "positions"),
        (dot, "ds sd", "positions"),
        (dot, "ss", "while"),
        (sum_of_two, "ds sd", "while indices"),
        (sum_of_two, "ss", "while positions positions"),
    ];
    for (body, mixes, loops) in cases {
        mixes.split(' ').for_each(|kinds| assert_eq!(loops_of(body, kinds), loops, "{body} for {kinds}"));
    }
}
