//! Random functions without undefined behavior, which read variables of their own and store what they compute.
//!
//! A value that may be poison is stored and never used, and a NaN's bits are never looked at.

use crate::types::*;
use fastrand::Rng;
use std::collections::BTreeSet;
use std::fmt::Write;

/// Bytes after each result that must stay zero.
const GAP: usize = 24;
pub const BIT: Ty = Ty { element: Element::Int(1), lanes: None };
pub const INDEX: Ty = Ty { element: Element::Int(32), lanes: None };

pub struct Output {
    pub name: String,
    pub ty: Ty,
    /// Where in `@out` it is stored.
    pub place: std::ops::Range<usize>,
}

pub struct Case {
    pub seed: u64,
    /// The function `@f.SEED`, with its variables and callees.
    pub text: String,
    pub declarations: BTreeSet<String>,
    pub outputs: Vec<Output>,
}

pub struct Generator {
    pub rng: Rng,
    pub case: Case,
    body: String,
    /// The values that dominate the current place, and whether each has been used.
    values: Vec<(String, Ty, bool)>,
    names: u32,
    block: String,
    /// Most of a function's values have one of a few types, so that they can feed each other.
    pub lanes: Option<u32>,
    pub ints: [Element; 2],
    pub float: Element,
    has_x87: bool,
    depth: u32,
}

pub fn generate(seed: u64, has_x87: bool) -> Case {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let lanes = (rng.u32(..10) < 7).then(|| random_lanes(&mut rng));
    let (ints, float) =
        ([(); 2].map(|()| Element::random_int(&mut rng, lanes)), Element::random_float(&mut rng, lanes, has_x87));
    let case = Case { seed, text: String::new(), declarations: BTreeSet::new(), outputs: Vec::new() };
    let (body, values, block) = (String::new(), Vec::new(), "entry".into());
    let mut generator = Generator { rng, case, body, values, names: 0, block, lanes, ints, float, has_x87, depth: 0 };
    // A few are long enough to run out of registers.
    let steps = if seed.is_multiple_of(16) { 50 } else { 8 };
    (0..steps).for_each(|_| generator.step());
    generator.leave_scope(0);
    let Generator { mut case, body, .. } = generator;
    _ = writeln!(case.text, "define void @f.{seed}() #0 {{\nentry:\n{body}  ret void\n}}");
    case
}

impl Case {
    pub fn size(&self) -> usize {
        self.outputs.last().map_or(0, |output| output.place.end)
    }
}

impl Generator {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}.{}", self.case.seed, self.names)
    }

    pub fn line(&mut self, text: String) {
        _ = writeln!(self.body, "  {text}");
    }

    /// Adds an instruction whose result only the caller knows of.
    pub fn emit(&mut self, text: String) -> String {
        let name = self.name("%v");
        self.line(format!("{name} = {text}"));
        name
    }

    /// Adds an instruction whose result later ones may use.
    pub fn define(&mut self, ty: Ty, text: String) {
        let name = self.emit(text);
        self.offer(ty, name);
    }

    fn offer(&mut self, ty: Ty, name: String) {
        let is_stored = self.one_in(3);
        if is_stored {
            self.observe(ty, &name);
        }
        self.values.push((name, ty, is_stored));
    }

    /// Adds an instruction whose result may be poison.
    pub fn define_last(&mut self, ty: Ty, text: String) {
        let name = self.emit(text);
        self.observe(ty, &name);
    }

    /// The address of a new result.
    pub fn output(&mut self, ty: Ty, name: &str) -> String {
        let start = self.case.size();
        let end = start + ty.bits().div_ceil(8) as usize + GAP;
        self.case.outputs.push(Output { name: name.into(), ty, place: start..end });
        format!("getelementptr (i8, ptr @out, i64 {start})")
    }

    fn observe(&mut self, ty: Ty, name: &str) {
        let place = self.output(ty, name);
        self.line(format!("store {ty} {name}, ptr {place}, align 1"));
    }

    /// Stores the values since `start` that nothing has used, and forgets them all.
    fn leave_scope(&mut self, start: usize) {
        for (name, ty, _) in self.values.split_off(start).into_iter().filter(|value| !value.2) {
            self.observe(ty, &name);
        }
    }

    pub fn constant(&mut self, ty: Ty) -> String {
        let (rng, element) = (&mut self.rng, ty.element);
        match rng.u32(..8) {
            0 => "zeroinitializer".into(),
            1..5 => ty.splat(element.constant(rng)),
            _ => ty.of_lanes(|_| element.constant(rng)),
        }
    }

    pub fn variable(&mut self, ty: Ty) -> String {
        let (name, value) = (self.name("@in"), ty.of_lanes(|_| ty.element.constant(&mut self.rng)));
        _ = writeln!(self.case.text, "{name} = global {ty} {value}, align 16");
        name
    }

    /// A value that the compiler cannot know.
    pub fn unknown(&mut self, ty: Ty) -> String {
        let known: Vec<usize> = (0..self.values.len()).filter(|&index| self.values[index].1 == ty).collect();
        if !known.is_empty() && !self.one_in(3) {
            let index = if self.rng.bool() { known[known.len() - 1] } else { self.pick(&known) };
            self.values[index].2 = true;
            return self.values[index].0.clone();
        }
        if ty.element == Element::Int(1) && !self.one_in(3) {
            let compared = ty.with(self.any_type().element);
            let compared = if compared.element == ty.element { ty.with(Element::Int(8)) } else { compared };
            let text = self.comparison(compared);
            return self.emit(text);
        }
        let (variable, align) = (self.variable(ty), self.pick(&[1, 16]));
        let name = self.emit(format!("load {ty}, ptr {variable}, align {align}"));
        self.values.push((name.clone(), ty, true));
        name
    }

    pub fn operand(&mut self, ty: Ty) -> String {
        match self.rng.u32(..12) {
            0..3 => self.constant(ty),
            3 if let Some(lanes) = ty.lanes => {
                let lane = self.unknown(ty.scalar());
                let first = self.emit(format!("insertelement {ty} poison, {} {lane}, i32 0", ty.scalar()));
                self.emit(format!("shufflevector {ty} {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
            }
            _ => self.unknown(ty),
        }
    }

    pub fn int_type(&mut self) -> Ty {
        let element = if self.one_in(8) {
            Element::random_int(&mut self.rng, self.lanes)
        } else {
            self.ints[self.rng.usize(..2)]
        };
        Ty { element, lanes: self.lanes }
    }

    pub fn float_type(&mut self) -> Ty {
        let element =
            if self.one_in(4) { Element::random_float(&mut self.rng, self.lanes, self.has_x87) } else { self.float };
        Ty { element, lanes: self.lanes }
    }

    pub fn any_type(&mut self) -> Ty {
        match self.rng.u32(..20) {
            0 => Ty { element: Element::Pointer, lanes: self.lanes },
            1 | 2 => Ty { element: Element::Int(1), lanes: self.lanes },
            3..9 => self.float_type(),
            _ => self.int_type(),
        }
    }

    /// The text of a call, whose callee is declared. The name ends with the suffix of each type in `overloads`.
    pub fn intrinsic(&mut self, name: &str, overloads: &[Ty], result: impl ToString, args: &[(Ty, String)]) -> String {
        let suffixes: String = overloads.iter().map(|ty| format!(".{}", ty.suffix())).collect();
        let callee = format!("{} @llvm.{name}{suffixes}", result.to_string());
        self.case.declarations.insert(format!("declare {callee}({})\n", list(args, |arg| arg.0.to_string())));
        format!("call {callee}({})", list(args, |(ty, value)| format!("{ty} {value}")))
    }

    fn step(&mut self) {
        match self.rng.u32(..40) {
            0 if self.depth < 2 => self.branch(),
            1 if self.depth < 2 => self.repeat(),
            2 => self.call(),
            3 => self.aggregate(),
            4..10 => self.idiom(),
            _ => self.operation(),
        }
    }

    fn start_block(&mut self, label: &str) {
        _ = writeln!(self.body, "{label}:");
        self.block = label.into();
    }

    /// Fills a block, and gives a value and the block that it leaves from.
    fn nested(&mut self, ty: Ty, start: usize) -> String {
        self.depth += 1;
        (0..self.rng.u32(..3)).for_each(|_| self.step());
        let value = self.operand(ty);
        self.leave_scope(start);
        self.depth -= 1;
        value
    }

    /// A conditional branch or a switch, whose arms meet in a phi.
    fn branch(&mut self) {
        let (ty, join) = (self.any_type(), self.name("join"));
        let arms: Vec<String> = (0..self.pick(&[2, 2, 3, 5])).map(|_| self.name("arm")).collect();
        if arms.len() == 2 {
            let condition = self.unknown(BIT);
            self.line(format!("br i1 {condition}, label %{}, label %{}", arms[0], arms[1]));
        } else {
            let tested = INDEX.with(Element::Int(self.pick(&[8, 13, 16, 32, 64, 128])));
            let (value, base, spread) = (self.unknown(tested), self.rng.i32(-40..20), self.pick(&[7, 15, 63]));
            let low = self.emit(format!("and {tested} {value}, {spread}"));
            let value = if self.one_in(4) { value } else { self.emit(format!("add {tested} {low}, {base}")) };
            let mut cases = String::new();
            for number in (base..=base + spread).filter(|number| number % 5 != 0) {
                if self.rng.bool() {
                    _ = write!(cases, " {tested} {number}, label %{}", arms[self.rng.usize(..arms.len())]);
                }
            }
            self.line(format!("switch {tested} {value}, label %{} [{cases} ]", arms[0]));
        }
        let mut incoming = Vec::new();
        for arm in arms {
            self.start_block(&arm);
            let value = self.nested(ty, self.values.len());
            self.line(format!("br label %{join}"));
            incoming.push(format!("[{value}, %{}]", self.block));
        }
        self.start_block(&join);
        self.define(ty, format!("phi {ty} {}", incoming.join(", ")));
    }

    /// A loop of three rounds that swaps two values.
    fn repeat(&mut self) {
        let ty = self.any_type();
        let starts = [self.operand(ty), self.operand(ty)];
        let [header, latch, exit] = ["header", "latch", "exit"].map(|prefix| self.name(prefix));
        let [next, count] = ["%next", "%count"].map(|prefix| self.name(prefix));
        let (before, scope) = (self.block.clone(), self.values.len());
        self.line(format!("br label %{header}"));
        self.start_block(&header);
        let round = self.emit(format!("phi i32 [0, %{before}], [{count}, %{latch}]"));
        let first = self.emit(format!("phi {ty} [{}, %{before}], [{next}, %{latch}]", starts[0]));
        let second = self.emit(format!("phi {ty} [{}, %{before}], [{first}, %{latch}]", starts[1]));
        self.values.push((second, ty, false));
        let value = self.nested(ty, scope);
        self.line(format!("br label %{latch}"));
        self.start_block(&latch);
        self.line(format!("{next} = freeze {ty} {value}\n  {count} = add i32 {round}, 1"));
        let again = self.emit(format!("icmp ult i32 {count}, 3"));
        self.line(format!("br i1 {again}, label %{header}, label %{exit}"));
        self.start_block(&exit);
        self.offer(ty, first);
    }

    fn arguments(&mut self, count: u32) -> Vec<(Ty, String)> {
        let argument = |_| {
            let ty = if self.one_in(3) { self.any_type().scalar() } else { self.any_type() };
            (ty, self.operand(ty))
        };
        (0..count).map(argument).collect()
    }

    /// Calls a function that gives back some of its arguments, in a struct.
    fn call(&mut self) {
        let count = self.pick(&[1, 2, 4, 12]);
        let (args, callee) = (self.arguments(count), self.name("@callee"));
        let chosen: Vec<usize> = (0..self.rng.u32(1..5)).map(|_| self.rng.usize(..args.len())).collect();
        let result = format!("{{{}}}", list(&chosen, |&index| args[index].0.to_string()));
        let params: Vec<_> = args.iter().enumerate().map(|(index, arg)| format!("{} %a{index}", arg.0)).collect();
        let convention = self.pick(&["", "", "fastcc"]);
        let mut text = format!("define {convention} {result} {callee}({}) noinline #0 {{\n", params.join(", "));
        let mut whole = "poison".to_string();
        for (field, &index) in chosen.iter().enumerate() {
            _ = writeln!(text, "  %r{field} = insertvalue {result} {whole}, {}, {field}", params[index]);
            whole = format!("%r{field}");
        }
        _ = writeln!(self.case.text, "{text}  ret {result} {whole}\n}}");
        let passed = list(&args, |(ty, value)| format!("{ty} {value}"));
        let promises = self.pick(&["", "nounwind willreturn memory(none)"]);
        let whole = self.emit(format!("call {convention} {result} {callee}({passed}) {promises}"));
        for (field, index) in chosen.into_iter().enumerate() {
            self.define(args[index].0, format!("extractvalue {result} {whole}, {field}"));
        }
    }

    /// Takes a nested aggregate through a select and through memory.
    fn aggregate(&mut self) {
        let parts = self.arguments(2);
        let ty = format!("{{{}, [2 x {}]}}", parts[0].0, parts[1].0);
        let whole = self.emit(format!("insertvalue {ty} zeroinitializer, {} {}, 0", parts[0].0, parts[0].1));
        let whole = self.emit(format!("insertvalue {ty} {whole}, {} {}, 1, 1", parts[1].0, parts[1].1));
        let (condition, slot) = (self.unknown(BIT), self.emit(format!("alloca {ty}")));
        let whole = self.emit(format!("select i1 {condition}, {ty} {whole}, {ty} zeroinitializer"));
        self.line(format!("store {ty} {whole}, ptr {slot}"));
        let whole = self.emit(format!("load {ty}, ptr {slot}"));
        self.define(parts[0].0, format!("extractvalue {ty} {whole}, 0"));
        self.define(parts[1].0, format!("extractvalue {ty} {whole}, 1, 1"));
    }
}

pub fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}
