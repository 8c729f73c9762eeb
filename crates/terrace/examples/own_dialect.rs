//! A dialect from outside Terrace, with a verifier, a rewrite and a lowering: `cargo run --example own_dialect`.

use terrace::mlir::{self, Attr, Builder, Dialect, Dialects, Op, Value, ensure, pure};
use terrace::{PassTimer, jit, opt};

static POLY: Dialect = Dialect {
    name: "poly",
    enums: &[],
    directives: &[],
    ops: &[pure("evaluate", "x:int coefficients:#i64s -> result:=x", "$coefficients at $x @ : %x")
        .verify(|op| {
            ensure!(!op.ints("coefficients").is_empty(), "needs a coefficient");
            Ok(())
        })
        .canonicalize(drop_leading_zero)
        .lower(by_horner)],
};

fn drop_leading_zero(builder: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(op);
    let (x, ty) = (op.operand("x"), op.result_type());
    let [0, ref rest @ ..] = op.ints("coefficients")[..] else { return None };
    (!rest.is_empty())
        .then(|| vec![builder.value_with("poly.evaluate", &[&[x]], ty, &[("coefficients", Attr::i64s(rest))])])
}

fn by_horner(builder: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(op);
    let (x, ty, coefficients) = (op.operand("x"), op.result_type(), op.ints("coefficients"));
    let mut total = builder.constant(Attr::int(0, ty));
    for coefficient in coefficients {
        let terms = [builder.apply("arith.muli", &[total, x]), builder.constant(Attr::int(coefficient, ty))];
        total = builder.apply("arith.addi", &terms);
    }
    Some(vec![total])
}

const PROGRAM: &str = "
    func.func @main() -> i32 {
      %x = arith.constant 10 : i32
      %y = poly.evaluate [0, 1, 2, 3] at %x : i32
      return %y : i32
    }";

fn main() -> terrace::Result<()> {
    let mut source = mlir::read(PROGRAM.into(), Dialects::core_and(&[&POLY]))?;
    mlir::passes::canonicalize(&mut source);
    let text = mlir::print(&source, mlir::Form::Custom);
    assert!(text.contains("poly.evaluate [1, 2, 3]"));

    let timer = PassTimer::default();
    let mut module = terrace::lower(&mut source, Default::default(), &timer)?;
    let options = opt::Options::new(opt::Pipeline::Level(opt::Level::O2), &timer);
    let object = terrace::compile_for_jit(&mut module, &options, opt::Level::O2)?;
    // SAFETY: the program above only computes a number.
    let result = unsafe { jit::Program::load(&object, &[])?.run_main(Vec::new()) }?;
    assert_eq!(result, 123);
    println!("{text}gives {result}");
    Ok(())
}
