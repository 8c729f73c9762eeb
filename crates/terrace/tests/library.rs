//! The checked interface, used well and used badly.

use terrace::ir::Flags;
use terrace::{Block, Body, IntPredicate, Intrinsic, Level, Module, Opcode, Result, Signature, Type, Value};

fn attempt(build: impl FnOnce(&mut Body) -> Result<()>) -> String {
    Module::new().define("f", &Signature::new(Type::I32, &[Type::I32, Type::PTR]), build).unwrap_err().message().into()
}

#[test]
fn modules_and_their_code_can_change_threads() {
    let jit =
        std::thread::spawn(|| Module::parse("define i32 @f() { ret i32 7 }")?.jit(Level::O0)).join().unwrap().unwrap();
    // SAFETY: the function only returns.
    assert_eq!(unsafe { jit.function::<unsafe extern "C" fn() -> i32>("f").unwrap()() }, 7);
}

#[test]
fn a_module_goes_through_the_lower_layers_to_assembly() -> Result<()> {
    let ir = Module::parse("define i32 @f() { ret i32 7 }")?.into_ir();
    let text = Module::from_ir(ir)?.emit_assembly(Level::O2)?;
    assert!(text.contains("f:") && text.contains("$7, %eax"), "{text}");
    Ok(())
}

#[test]
fn misuse_is_an_error() {
    let mut other = Module::new();
    let (pair, mut stale) = (other.struct_type(&[Type::I8; 2]).unwrap(), None);
    let function = other.define("g", &Signature::new(Type::VOID, &[Type::I32]), |body| {
        stale = Some((body.param(0)?, body.current_block()));
        body.ret(None)
    });
    let (param, block) = stale.unwrap();
    assert!(attempt(|body| body.alloca(pair).map(drop)).contains("another module"));
    assert!(attempt(|body| body.call(function?, &[]).map(drop)).contains("no constant of this module"));
    assert!(attempt(|body| body.ret(Some(param))).contains("another function"));
    assert!(attempt(|body| body.br(block)).contains("another function"));
    assert!(attempt(|body| body.binary(Opcode::Add, body.param(0)?, body.param(1)?).map(drop)).contains("one type"));
    assert!(attempt(|body| body.param(2).map(drop)).contains("2 parameters"));
    assert!(attempt(|body| body.unreachable().and_then(|()| body.unreachable())).contains("terminator already"));
    assert!(attempt(|body| body.ret(None)).contains("result type"));
    let missing = Module::parse("declare void @nowhere()\ndefine void @f() { call void @nowhere() ret void }").unwrap();
    assert!(missing.jit(Level::O0).err().unwrap().message().contains("`nowhere` is not defined"));
}

#[test]
fn a_failed_pass_changes_nothing() {
    let mut module = Module::parse("define i32 @f(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}").unwrap();
    let before = module.to_text().unwrap();
    assert!(module.for_each_function(|body| body.remove(body.instructions()[1])).is_err());
    assert_eq!(module.to_text().unwrap(), before);
}

#[test]
fn code_reaches_the_host_and_earlier_modules() -> Result<()> {
    let first = Module::parse(
        "@n = global i32 0
        @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
        @get = ifunc i32 (), ptr @choose
        define internal void @start() { store i32 40, ptr @n  ret void }
        define internal i32 @read() { %n = load i32, ptr @n  ret i32 %n }
        define internal ptr @choose() { ret ptr @read }",
    )?;
    let (first, mut second) = (first.jit(Level::O2)?, Module::new());
    second.define("f", &Signature::new(Type::I32, &[]), |body| {
        let get = body.declare("get", &Signature::new(Type::I32, &[]))?;
        let atoi = body.declare("atoi", &Signature::new(Type::I32, &[Type::PTR]))?;
        let text = body.c_string("2")?;
        let (forty, two) = (body.call(get, &[])?, body.call(atoi, &[text])?);
        let sum = body.binary(Opcode::Add, forty, two)?;
        body.ret(Some(sum))
    })?;
    let f = second
        .jit_with(Level::O2, &[("get", first.address("get")?)])?
        .function::<unsafe extern "C" fn() -> i32>("f")?;
    // SAFETY: the code above only reads and writes its own variable.
    let result = unsafe {
        first.initialize();
        f()
    };
    assert_eq!(result, 42);
    Ok(())
}

/// One call with arguments that were picked without regard for sense.
fn random_step(
    body: &mut Body,
    random: &mut fastrand::Rng,
    types: &[Type],
    values: &[Value],
    blocks: &[Block],
) -> Result<Value> {
    let [x, y, z] = [(); 3].map(|()| *random.choice(values).unwrap());
    let [here, there] = [(); 2].map(|()| *random.choice(blocks).unwrap());
    let (ty, opcode) = (*random.choice(types).unwrap(), *random.choice(Opcode::ALL).unwrap());
    let args = &[x, y, z, x][..random.usize(..5)];
    match random.u8(..32) {
        0..3 => body.binary(opcode, x, y),
        3..5 => body.cast(opcode, x, ty),
        5 => body.icmp(IntPredicate::Ult, x, y),
        6 => body.select(x, y, z),
        7 => body.alloca(ty),
        8 => body.load(ty, x),
        9 => body.gep(ty, x, args),
        10 => body.extract_value(x, random.u32(..3)),
        11 => body.insert_value(x, y, random.u32(..3)),
        12 => body.extract_element(x, y),
        13 => body.insert_element(x, y, z),
        14 => body.shuffle(x, y, z),
        15 | 16 => body.intrinsic(*random.choice(Intrinsic::ALL).unwrap(), ty, args),
        17 => body.call(x, args),
        18 => body.phi(ty),
        19 => body.module().zero(ty),
        20 => body.module().float(ty, 1.5),
        21 => body.module().int(ty, random.i64(-1..40)),
        22 => body.module().aggregate(ty, args),
        23 => body.store(x, y).map(|()| x),
        24 => body.add_incoming(x, y, here).map(|()| x),
        25 => body.replace(x, y).map(|()| x),
        26 => body.remove(x).map(|()| x),
        27 => body.set_operand(x, random.usize(..3), y).map(|()| x),
        28 => body.move_before(x).map(|()| x),
        29 => body.set_flags(x, Flags::from_bits_retain(1 << random.u8(..16))).map(|()| x),
        30 => body.cond_br(x, here, there).map(|()| x),
        _ => body.move_to_end(here).map(|()| x),
    }
}

#[test]
fn no_sequence_of_calls_panics_or_spoils_a_module() -> Result<()> {
    let mut defined = 0;
    for seed in 0..3000 {
        let (mut module, mut random) = (Module::new(), fastrand::Rng::with_seed(seed));
        let (pair, lanes) = (module.struct_type(&[Type::I32, Type::I1])?, Type::vector(Type::I32, 2)?);
        let types = [Type::I32, Type::I1, Type::PTR, Type::F64, lanes, pair, Type::VOID];
        let outcome = module.define("f", &Signature::new(Type::VOID, &types[..6]), |body| {
            let mut values = (0..6).map(|index| body.param(index)).collect::<Result<Vec<_>>>()?;
            values.extend(body.module().find("f"));
            let blocks = [body.current_block(), body.add_block()];
            for _ in 0..40 {
                values.extend(random_step(body, &mut random, &types, &values, &blocks).ok());
            }
            blocks.into_iter().for_each(|block| _ = body.move_to_end(block).and_then(|()| body.ret(None)));
            Ok(())
        });
        defined += usize::from(outcome.is_ok());
        Module::parse(module.to_text()?).and(Module::parse(module.to_bitcode()?))?;
        if let Err(error) = module.emit_object([Level::O0, Level::O2][seed as usize % 2]) {
            assert_eq!(error.kind(), terrace::DiagnosticKind::Unsupported, "{error}");
        }
    }
    assert!(defined > 300, "{defined}");
    Ok(())
}

#[test]
fn an_internal_function_can_be_dropped() -> Result<()> {
    let mut module = Module::parse("declare void @other()\ndefine void @unused() {\n  ret void\n}")?;
    module.for_each_function(|body| {
        assert_eq!(body.instructions_of(body.current_block())?, body.instructions());
        Ok(())
    })?;
    assert!(module.make_internal(module.find("other").unwrap()).is_err());
    module.make_internal(module.find("unused").unwrap())?;
    module.optimize(Level::O2)?;
    assert!(!module.to_text()?.contains("unused"));
    Ok(())
}

#[test]
fn effects_of_mlir_can_be_narrowed_down() -> Result<()> {
    use terrace::mlir::{self, Resource};
    let text = "func.func @f() {\n  %slot = memref.alloca() : memref<f32>\n  return\n}";
    let module = mlir::read(text.into(), mlir::Dialects::core())?;
    let effects = module.op(module.root).body(0).next().unwrap().body(0).next().unwrap().effects();
    let resources = [Resource::AutomaticAllocationScope, Resource::Heap];
    assert_eq!(resources.map(|resource| effects.on_resource(resource).count()), [1, 0]);
    assert_eq!(effects.on_symbol("f").count(), 0);
    Ok(())
}
