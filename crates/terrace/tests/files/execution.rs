//! Runs a file's `run` lines or its `main`, in the interpreter and as native code.

use crate::directives::{Call, Case, Ending};
use crate::{Outcome, read, with_options};
use std::process::Command;
use terrace::interp::{Datum, Interpreter, Stop};
use terrace::ir::*;
use terrace::opt::{Level, Pipeline};
use terrace::{Artifact, formats};

/// Ends a run that a wrong pass has made endless.
const FUEL: u64 = 50_000_000;

/// A call whose constants are the initializers of variables.
struct Prepared<'a> {
    call: &'a Call,
    callee: GlobalId,
    args: Vec<GlobalId>,
    expected: Option<GlobalId>,
}

/// The module in `text`, with a variable for each constant of the `run` lines. The parser gives them their meaning.
fn prepare<'a>(case: &'a Case, text: &str) -> Outcome<(Module, Vec<Prepared<'a>>)> {
    let (plain, mut extended) = (read(text)?, format!("{text}\n"));
    for (index, call) in case.calls.iter().enumerate() {
        let callee = plain.find_global(call.function.as_bytes()).map(|id| plain.global(id));
        let callee =
            callee.filter(|global| global.as_function().is_some()).ok_or(format!("{}: no such function", call.text))?;
        let signature = plain.function_type(callee.value_type);
        let expected = if let Ending::Returns(value) = &call.ending { value.as_ref() } else { None };
        if call.args.len() != signature.params.len()
            || call.is_defined() && expected.is_none() != signature.result.is_void()
        {
            return Err(format!("{}: this does not fit the function's type", call.text).into());
        }
        let types = signature.params.iter().chain([&signature.result]);
        for (position, (&ty, value)) in types.zip(call.args.iter().chain(expected)).enumerate() {
            extended += &format!("@run.{index}.{position} = global {} {value}\n", formats::print_type(&plain, ty));
        }
    }
    let module = read(extended)?;
    let prepared = case.calls.iter().enumerate().filter_map(|(index, call)| {
        let variable = |position| module.find_global(format!("run.{index}.{position}").as_bytes());
        let (callee, args) =
            (module.find_global(call.function.as_bytes())?, (0..call.args.len()).filter_map(variable).collect());
        Some(Prepared { call, callee, args, expected: variable(call.args.len()) })
    });
    let prepared = prepared.collect();
    Ok((module, prepared))
}

fn initial_value(module: &Module, interpreter: &mut Interpreter, variable: Option<GlobalId>) -> Outcome<Datum> {
    let initializer = variable.and_then(|id| module.global(id).as_variable()?.initializer);
    Ok(initializer.map_or(Ok(Datum::VOID), |value| interpreter.constant(value))?)
}

fn check_program(case: &Case, status: Option<i32>, output: &[u8], how: &str) -> Outcome {
    let (output, expected) = (String::from_utf8_lossy(output), case.prints.as_deref().unwrap_or_default());
    if status == Some(0) && output == expected {
        return Ok(());
    }
    Err(format!("{how}, the program ends with status {status:?} and prints:\n{output}\ninstead of:\n{expected}").into())
}

/// Before the passes, a result must be just what the file says. After them it may be more defined.
pub fn interpreted(case: &Case, after: &str) -> Outcome {
    let stages = [(&*case.text, false, "before the passes"), (after, true, "after the passes")];
    for (text, may_refine, how) in stages.into_iter().filter(|_| case.runs_interpreted()) {
        let (module, calls) = prepare(case, text)?;
        let mut interpreter = Interpreter::new(&module)?;
        interpreter.fuel = FUEL;
        if case.prints.is_some() {
            let status = interpreter.run_main().map_err(|stop| format!("{how}: {stop}"))?;
            check_program(case, Some(status), &interpreter.output, how)?;
        }
        for Prepared { call, callee, args, expected } in
            calls.iter().filter(|each| each.call.is_defined() || !may_refine)
        {
            let args = args
                .iter()
                .map(|&arg| initial_value(&module, &mut interpreter, Some(arg)))
                .collect::<Outcome<Vec<_>>>()?;
            let expected = initial_value(&module, &mut interpreter, *expected)?;
            let problem = match (interpreter.call(*callee, &args), &call.ending) {
                (Ok(result), Ending::Returns(_))
                    if result.refines(&expected) && (may_refine || expected.refines(&result)) =>
                {
                    continue;
                }
                (Err(Stop::Undefined(what)), Ending::Undefined(message)) if what.contains(message) => continue,
                (Ok(result), _) => format!("the result is {result}"),
                (Err(stop), _) => stop.to_string(),
            };
            return Err(format!("{}: {how}, {problem}\n{text}", call.text).into());
        }
    }
    Ok(())
}

/// Adds a `main` that makes each call on arguments that the optimizer cannot see, and writes out the results' bytes.
fn add_main(module: &mut Module, calls: &[Prepared]) {
    let info = FunctionInfo { defined: true, ..FunctionInfo::default() };
    let (name, ty) = (module.intern(b"main"), module.make_function_type(Type::I32, &[], false));
    let main = module.add_global(Global::new(name, ty, GlobalKind::Function(info)));
    let mut function = Function::new(main, &[]);
    let mut builder = Builder::at(module, &mut function, Position::End(Function::ENTRY));
    for Prepared { callee, args, expected, .. } in calls {
        let mut operands = vec![Value::from(*callee)];
        for &arg in args {
            let load = Op::new(Opcode::Load, module.global(arg).value_type).with_flags(Flags::VOLATILE);
            operands.push(builder.emit(load, &[arg.into()]).into());
        }
        let &Global { value_type: function_type, attrs, .. } = module.global(*callee);
        let call_conv = module.global(*callee).as_function().map_or(CallConv::C, |info| info.call_conv);
        let attrs = module.edit_attrs(attrs, AttrPlace::Function, Vec::clear);
        let info = module.make_call_info(CallInfo { function_type, call_conv, attrs, bundles: Box::default() });
        let ty = module.function_type(function_type).result;
        let result = builder.emit(Op::new(Opcode::Call, ty).with_extra(info.0), &operands);
        if let &Some(place) = expected {
            builder.store(result.into(), place.into(), Align::ONE);
            let size = module.int(Type::I64, module.store_size(ty) as i64);
            builder.call_library("write", Type::I64, &[module.int(Type::I32, 1), place.into(), size]);
        }
    }
    builder.ret(Some(module.zero(Type::I32)));
    module.set_body(main, function);
}

fn compile_and_run(module: &mut Module, level: Level) -> Outcome<std::process::Output> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (object, program) = (folder.path().join("test.o"), folder.path().join("test"));
    let needs_cxx = module.find_global(b"__gxx_personality_v0").is_some();
    std::fs::write(
        &object,
        with_options(Pipeline::Level(level), |options| terrace::compile(module, options, level, Artifact::Object))?,
    )?;
    // The run-time library of C++ comes with the system, though its link for developers may not.
    let libraries = ["-lm"].into_iter().chain(needs_cxx.then_some("-l:libstdc++.so.6"));
    let linked = Command::new("cc").arg(&object).arg("-o").arg(&program).args(libraries).output()?;
    if !linked.status.success() {
        return Err(String::from_utf8_lossy(&linked.stderr).into());
    }
    // A limit on processor time ends a program that a wrong compile has made endless.
    Ok(Command::new("sh").args(["-c", "ulimit -t 60 && exec \"$0\""]).arg(program).output()?)
}

pub fn natively(case: &Case, level: Level) -> Outcome {
    if case.prints.is_some() {
        let ended = compile_and_run(&mut read(&*case.text)?, level)?;
        return check_program(case, ended.status.code(), &ended.stdout, "as native code");
    }
    let (mut module, mut calls) = prepare(case, &case.text)?;
    calls.retain(|each| each.call.is_defined());
    add_main(&mut module, &calls);
    let ended = compile_and_run(&mut module, level)?;

    // The expected values come from a module that has not been compiled.
    let (reference, mut bytes) = (prepare(case, &case.text)?.0, &ended.stdout[..]);
    let mut interpreter = Interpreter::new(&reference)?;
    for Prepared { call, expected, .. } in &calls {
        let Some(ty) = expected.map(|id| reference.global(id).value_type) else { continue };
        let own =
            bytes.split_off(..reference.store_size(ty) as usize).ok_or(format!("{}: {}", call.text, ended.status))?;
        let result = interpreter.value_of_bytes(ty, own);
        if !result.refines(&initial_value(&reference, &mut interpreter, *expected)?) {
            return Err(format!("{}: the result is {result}", call.text).into());
        }
    }
    if ended.status.success() { Ok(()) } else { Err(ended.status.into()) }
}
