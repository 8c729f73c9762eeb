//! Checks that every rule refines its source. Each left side is filled in at random, mostly at small widths; where the
//! rule then fires, the interpreter runs both functions on all inputs, poison included, or on a sample if they are many.

use super::ops::{self, Pattern};
use super::*;
use crate::unit::{Flow, Unit};
use fastrand::Rng;
use std::cell::RefCell;
use terrace_interp::{Datum, Interpreter, Pointer, Stop};
use terrace_rules::rules;
use terrace_support::{HashMap, WideInt};

thread_local! {
    pub static FIRED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

const INSTANCES: usize = 12;
const ATTEMPTS: usize = 60_000;
const MAX_INPUTS: usize = 300;
const ARGUMENTS: usize = 4;

/// Builds one function from a pattern.
struct Generator<'a> {
    random: &'a mut Rng,
    builder: Builder<'a>,
    /// Few widths, so that types often agree.
    widths: [u32; 2],
    names: HashMap<&'static str, Value>,
    leaves: Vec<Value>,
    parameters: Vec<Type>,
    /// The interpreter picks one value for `undef` in arithmetic, so it can judge only a select of it.
    allows_undef: bool,
}

/// Shapes that guards look for inside a variable.
const INNER_SHAPES: &[Pattern] = {
    use Pattern::*;
    const NONE: fn() -> Extras = Extras::default;
    const CONST: Pattern = Extractor("Const");
    const SHARED: Pattern = Named("shared", &Any);
    &[
        Operation(ops::and, NONE, &[SHARED, CONST]),
        Operation(ops::and, NONE, &[Operation(ops::sub, NONE, &[Integer(0), SHARED]), CONST]),
        Operation(ops::or, NONE, &[Any, CONST]),
        Operation(ops::add, NONE, &[SHARED, CONST]),
        Operation(ops::add, NONE, &[Operation(ops::zext, NONE, &[Any]), Any]),
        Operation(ops::lshr, NONE, &[Operation(ops::zext, NONE, &[Any]), CONST]),
        Operation(ops::ashr, NONE, &[Operation(ops::sext, NONE, &[Any]), CONST]),
        Operation(ops::icmp, NONE, &[SHARED, CONST]),
        Operation(ops::icmp, NONE, &[SHARED, Named("other", &Any)]),
        Operation(ops::icmp, NONE, &[Operation(ops::and, NONE, &[SHARED, CONST]), Integer(0)]),
        Operation(ops::icmp, NONE, &[Operation(ops::add, NONE, &[SHARED, CONST]), CONST]),
        Operation(ops::fpext, NONE, &[Any]),
        Operation(ops::freeze, NONE, &[Any]),
        Operation(ops::fcmp, NONE, &[SHARED, Named("other", &Any)]),
    ]
};

impl Generator<'_> {
    fn integer_type(&mut self) -> Type {
        Type::int(self.widths[self.random.usize(..2)])
    }

    fn any_type(&mut self) -> Type {
        match self.random.u8(..8) {
            0 => Type::I1,
            1 => Type::PTR,
            2 => [Type::F32, Type::F64][self.random.usize(..2)],
            _ => self.integer_type(),
        }
    }

    fn constant(&mut self, ty: Type) -> Value {
        let (module, width) = (self.builder.module, i64::from(ty.width()));
        if !ty.is_int() {
            return if ty.is_ptr() { module.zero(ty) } else { module.float(ty, float_bits(ty, self.random)) };
        }
        let bit = 1i64 << self.random.i64(..width).rem_euclid(width);
        let choices = [
            0,
            1,
            -1,
            bit,
            bit.wrapping_sub(1),
            bit.wrapping_neg(),
            width,
            width - 1,
            width / 2,
            self.random.i64(-4..5),
            self.random.i64(..),
        ];
        module.int(ty, choices[self.random.usize(..choices.len())])
    }

    fn leaf(&mut self, ty: Type, depth: u32) -> Option<Value> {
        match self.random.u8(..16) {
            0 => return Some(self.constant(ty)),
            1 if self.allows_undef && depth == 0 => return Some(self.builder.module.undef(ty)),
            1 | 2 if let Some(&earlier) = self.leaves.iter().find(|&&leaf| self.builder.type_of(leaf) == ty) => {
                return Some(earlier);
            }
            3..=7 if depth < 3 => {
                let shape = self.random.usize(..INNER_SHAPES.len());
                return self.value(&INNER_SHAPES[shape], ty, 3);
            }
            _ => {}
        }
        (self.parameters.len() < ARGUMENTS).then_some(())?;
        let argument = Inst(self.parameters.len() as u32);
        self.builder.function.set_op(argument, Op::new(Opcode::Arg, ty));
        self.parameters.push(ty);
        self.leaves.push(argument.into());
        Some(argument.into())
    }

    fn value(&mut self, pattern: &Pattern, ty: Type, depth: u32) -> Option<Value> {
        match *pattern {
            Pattern::Any => self.leaf(ty, depth),
            Pattern::Integer(number) => ty.is_int().then(|| self.builder.module.int(ty, number)),
            Pattern::Extractor(name) => {
                if name == "Const" { ty.is_int() } else { ty.is_float() }.then(|| self.constant(ty))
            }
            Pattern::Named(name, inner) => {
                let value = self.names.get(name).copied().or_else(|| self.value(inner, ty, depth))?;
                self.names.insert(name, value);
                (self.builder.type_of(value) == ty).then_some(value)
            }
            Pattern::Operation(key, extras, operands) => {
                let types = self.operand_types(key, ty)?;
                let mut extras = extras();
                extras.flags |= Flags::from_bits_retain(self.random.u16(..64) & self.random.u16(..64));
                let predicates = if key == ops::icmp {
                    10
                } else if key == ops::fcmp {
                    16
                } else {
                    1
                };
                extras.aux.get_or_insert(self.random.u8(..predicates));
                let values: Option<Operands> = (operands.iter().zip(types).enumerate())
                    .map(|(index, (operand, ty))| {
                        if key == ops::abs && index == 1 {
                            Some(Value::bool(self.random.bool()))
                        } else {
                            self.value(operand, ty, depth)
                        }
                    })
                    .collect();
                Some(self.builder.emit(extras.op(key, &types, ty), &values?).into())
            }
        }
    }

    fn operand_types(&mut self, key: Key, ty: Type) -> Option<[Type; 3]> {
        let (integer, any) = (if self.random.u8(..4) == 0 { Type::I1 } else { self.integer_type() }, self.any_type());
        let (is_valid, first) = match key {
            ops::zext | ops::sext => (ty.is_int() && integer.width() < ty.width(), integer),
            ops::trunc => (ty.is_int() && integer.width() > ty.width(), integer),
            ops::bitcast => (ty.width() != 0 && any.width() == ty.width(), any),
            ops::ptrtoint => (ty.is_int(), Type::PTR),
            ops::inttoptr => (ty.is_ptr(), integer),
            ops::sitofp => (ty.is_float(), integer),
            ops::fpext => (ty == Type::F64 || ty == Type::F32, if ty == Type::F64 { Type::F32 } else { Type::HALF }),
            ops::fptrunc => (ty == Type::F32, Type::F64),
            ops::icmp => (ty == Type::I1 && !any.is_float(), any),
            ops::fcmp => (ty == Type::I1, Type::F64),
            ops::select => return Some([Type::I1, ty, ty]),
            ops::ptradd => return ty.is_ptr().then_some([ty, Type::I64, ty]),
            ops::freeze => (true, ty),
            ops::bswap => (ty.is_int() && ty.width().is_multiple_of(16), ty),
            ops::fadd | ops::fsub | ops::fmul | ops::fdiv | ops::fneg | ops::fabs | ops::sqrt => (ty.is_float(), ty),
            _ => (ty.is_int(), ty),
        };
        is_valid.then_some([first; 3])
    }
}

fn float_bits(ty: Type, random: &mut Rng) -> u128 {
    let number = [0.0, -0.0, 1.0, -1.0, 2.0, 0.25, 3.0, 0.1, f64::INFINITY, f64::NAN, random.f64()][random.usize(..11)];
    match ty {
        Type::F64 => number.to_bits().into(),
        Type::F32 => (number as f32).to_bits().into(),
        _ => random.u16(..).into(),
    }
}

/// A function that returns an instance of `pattern`, and its type.
fn instantiate(module: &Module, scratch: GlobalId, pattern: &Pattern, random: &mut Rng) -> Option<(Function, Type)> {
    let mut function = Function::new(scratch, &[Type::I1; ARGUMENTS]);
    let widths = [[2, 4], [3, 4], [4, 4], [2, 3], [4, 8], [16, 32], [32, 64], [64, 64]][random.usize(..8)];
    let allows_undef = matches!(pattern, Pattern::Operation(ops::select, _, [Pattern::Any, ..]));
    let builder = Builder::at(module, &mut function, Position::End(Function::ENTRY));
    let mut generator = Generator {
        random,
        builder,
        widths,
        names: HashMap::default(),
        leaves: Vec::new(),
        parameters: Vec::new(),
        allows_undef,
    };
    let ty = generator.any_type();
    let result = generator.value(pattern, ty, 0)?;
    generator.builder.ret(Some(result));
    Some((function, ty))
}

fn inputs(types: &[Type], random: &mut Rng) -> Vec<Vec<Datum>> {
    let counts =
        || types.iter().map(|ty| if ty.is_int() && ty.width() <= 8 { (1 << ty.width()) + 1 } else { usize::MAX });
    let all = counts().try_fold(1usize, usize::checked_mul).filter(|&all| all <= MAX_INPUTS * 4);
    let input = |mut rest: usize| {
        let datum = |(&ty, count): (&Type, usize)| {
            let (choice, last) = if all.is_some() { (rest % count, count - 1) } else { (random.usize(..12), 11) };
            rest /= count;
            let number = if all.is_some() {
                choice as i64
            } else {
                [random.i64(-3..4), random.i64(..), i64::MAX >> random.u32(..64), -1 << random.u32(..64)][choice % 4]
            };
            match ty {
                _ if choice == last => Datum::Poison,
                _ if ty.is_ptr() => Datum::Pointer(Pointer::from_address(number as u64)),
                _ if ty.is_float() => Datum::Bits(WideInt::from_u128(ty.width(), float_bits(ty, random))),
                _ => Datum::int(ty.width(), number),
            }
        };
        types.iter().zip(counts()).map(datum).collect()
    };
    (0..all.unwrap_or(MAX_INPUTS)).map(input).collect()
}

/// Any NaN may stand for another, and with `nsz` either zero for the other.
fn canonical(datum: Datum, ty: Type, ignores_zero_sign: bool) -> Datum {
    let Datum::Bits(bits) = &datum else { return datum };
    let number = match ty {
        Type::F32 => f32::from_bits(bits.low_u64() as u32).into(),
        Type::F64 => f64::from_bits(bits.low_u64()),
        _ => return datum,
    };
    if number.is_nan() {
        Datum::int(64, -1)
    } else if number == 0.0 && ignores_zero_sign {
        Datum::int(64, 0)
    } else {
        datum
    }
}

fn check_refinement(
    before: &Function,
    after: &Function,
    module: &mut Module,
    ty: Type,
    random: &mut Rng,
) -> Result<(), String> {
    let types: Vec<Type> = before.args().map(|arg| before.ty(arg)).collect();
    let ids = [before, after].map(|body| {
        let kind = GlobalKind::Function(FunctionInfo { defined: true, ..FunctionInfo::default() });
        let id = module.add_global(Global::new(Str::EMPTY, module.make_function_type(ty, &types, false), kind));
        let mut body = body.clone();
        body.id = id;
        body.compact(module);
        module.set_body(id, body);
        id
    });
    // One run shows only one of the values that `freeze` may give for poison.
    let freezes = before.all_insts().any(|inst| before.opcode(inst) == Opcode::Freeze);
    let ignores_zero_sign = before.all_insts().any(|inst| before.flags(inst).contains(Flags::NO_SIGNED_ZEROS));
    let mut interpreter = Interpreter::new(module).map_err(|stop| stop.to_string())?;
    for input in inputs(&types, random)
        .into_iter()
        .filter(|input| !freezes || !input.iter().any(|datum| matches!(datum, Datum::Poison)))
    {
        match ids.map(|id| interpreter.call(id, &input).map(|datum| canonical(datum, ty, ignores_zero_sign))) {
            [Err(Stop::Undefined(_)) | Ok(Datum::Undef(_)), _] => {}
            [Ok(source), Ok(target)] if target.refines(&source) => {}
            results => {
                let show = |body: &Function| {
                    body.all_insts()
                        .map(|inst| {
                            format!("  {inst:?} = {:?} {:?}\n", body.op(inst), body.operands(inst).collect::<Vec<_>>())
                        })
                        .collect::<String>()
                };
                return Err(format!("{input:?} gives {results:?}\n{}became\n{}", show(before), show(after)));
            }
        }
    }
    Ok(())
}

fn check_rule(name: &str, pattern: &Pattern, rewrite: fn(&Module, &mut Function)) -> Result<(), String> {
    let mut module = Module::default();
    let scratch = module.declare_function("scratch", module.make_function_type(Type::VOID, &[], false));
    let (mut random, mut found) = (Rng::with_seed(7), 0);
    for attempt in 0..ATTEMPTS {
        let Some((before, ty)) = instantiate(&module, scratch, pattern, &mut random) else { continue };
        let mut after = before.clone();
        rewrite(&module, &mut after);
        if FIRED.take().contains(&name) {
            check_refinement(&before, &after, &mut module, ty, &mut random)
                .map_err(|report| format!("{name} is wrong: {report}"))?;
            found += 1;
        }
        if found == INSTANCES || found > 0 && attempt > ATTEMPTS / 20 {
            break;
        }
    }
    if found == 0 { Err(format!("{name} never fires")) } else { Ok(()) }
}

fn check_rules(sources: &[(&str, Pattern)]) {
    let simplify = |module: &Module, function: &mut Function| {
        _ = crate::simplify::run(&mut Unit::new(module, function, crate::Level::O2, Default::default()))
    };
    let failures: Vec<_> =
        sources.iter().filter_map(|(name, pattern)| check_rule(name, pattern, simplify).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! topics {
    ($($topic:ident)*) => {$(
        #[test]
        fn $topic() {
            check_rules($topic::SOURCES);
        }
    )*};
}

topics!(arithmetic bitwise casts compares floats selects shifts);

rules! {
    fn unsound(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources UNSOUND;
    forgets_overflow: lshr(shl(x, n), n) => x;
    spreads_poison: select(c, x, 0) if cx.same_type(c, root) => and(c, x);
    invents_flag: sub(x, Const(c)) => add.nsw(x, { -c });
}

#[test]
fn catches_wrong_rules() {
    let apply = |module: &Module, function: &mut Function| {
        let (flow, ret) = (Flow::new(function), function.terminator(Function::ENTRY));
        let (root, mut cx) = (function.operand(ret, 0), Rewriter::new(module, function, &flow));
        cx.root = Rewriter::inst(root);
        if let Some(value) = unsound(&mut cx, root) {
            function.set_operand(ret, 0, value);
        }
    };
    for (name, pattern) in UNSOUND {
        assert!(check_rule(name, pattern, apply).is_err_and(|report| report.contains("is wrong")), "{name}");
    }
}
