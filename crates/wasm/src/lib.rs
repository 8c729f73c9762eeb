//! The WebAssembly target: relocatable `wasm32` objects for `wasm-ld`, with the C ABI of the tool conventions.
//!
//! After the shared legalizer, `select` makes a graph of instructions, `stackify` orders it so that most values stay on
//! the operand stack, `locals` shares locals among the rest, `flow` encodes the blocks, and `structure` nests them.

mod calls;
mod code;
mod costs;
mod entry_points;
mod features;
mod flow;
mod graph;
mod irreducible;
mod locals;
mod lower;
mod object;
mod recipes;
mod select;
mod setjmp;
mod stackify;
mod structure;
mod types;

use features::Features;
use lower::Lowering;
use terrace_codegen::backend::{self, Backend, Bodies, Options};
use terrace_codegen::{legalize, prepare, refusals};
use terrace_ir::*;
use terrace_support::{Diagnostic, Result};
use terrace_target::Processor;
use types::Signatures;

pub static BACKEND: Backend = Backend {
    name: "wasm32",
    triple: "wasm32-unknown-wasi",
    data_layout: "e-m:e-p:32:32-p10:8:8-p20:8:8-i64:64-i128:128-n32:64-S128-ni:1:10:20",
    serves,
    costs: &costs::Wasm,
    cpu_named: |name| Features::of_cpu(name.as_bytes()).map(|_| name),
    has_feature: features::exists,
    has_assembly: false,
    processor: |name| {
        Features::of_cpu(name.unwrap_or("generic").as_bytes())?;
        // The engine's processor is unknown, so these are figures that every likely one has.
        Ok(Processor {
            vector_bits: 128,
            vector_registers: 16,
            masked_lane_bits: None,
            caches: [32 << 10, 256 << 10, 1 << 20],
        })
    },
    operation_name: |op| format!("wasm.{}", op.extra),
    compiler: |module, options| Ok(Box::new(Compiler::new(module, options)?)),
};

/// Emscripten has another `long double`, and its own ways with exceptions and `setjmp`.
fn serves(triple: &[u8]) -> bool {
    let mut parts = triple.split(|&byte| byte == b'-');
    parts.next() == Some(b"wasm32") && !parts.any(|part| part.starts_with(b"emscripten"))
}

/// What engines agree to take in one function.
const MAX_PARAMS: usize = 1000;
const MAX_LOCALS: usize = 50_000;

struct Compiler<'a> {
    options: Options<'a>,
    lowering: Lowering,
    signatures: Signatures,
    bodies: Bodies<object::Body>,
}

impl<'a> Compiler<'a> {
    fn new(module: &mut Module, options: Options<'a>) -> Result<Self> {
        if !module.inline_asm.trim_ascii().is_empty() {
            return Err(Diagnostic::unsupported("module assembly for WebAssembly"));
        }
        refusals::check_module(module, "global")?;
        let lowering = Lowering { features: Features::of_module(module)? };
        entry_points::wrap_main(module);
        entry_points::register_destructors(module)?;
        Ok(Self { options, lowering, signatures: Signatures::default(), bodies: Bodies::default() })
    }
}

impl backend::Compiler for Compiler<'_> {
    fn compile_function(&self, module: &Module, mut function: Function) -> Result<()> {
        let (timer, function) = (self.options.timer, &mut function);
        let optimize = self.options.optimize && !function.attrs(module, AttrPlace::Function).has(Attr::OptNone);
        let info = module.global(function.id).as_function();
        if info.is_some_and(|info| info.prefix.or(info.prologue).is_some()) {
            return Err(Diagnostic::unsupported("prefix and prologue data in WebAssembly"));
        }
        let landing = timer.time("prepare", || {
            if optimize {
                prepare::optimize_shape(module, function, legalize::Lowering::widest_copy(&self.lowering));
            }
            let landing = setjmp::lower(module, function, self.lowering.features);
            calls::simplify(module, function).map(|()| landing)
        })?;
        self.options.observe(module, function, "prepare")?;
        let signature = timer.time("legalize", || legalize::legalize(module, function, &self.lowering))?;
        self.options.observe(module, function, "legalize")?;
        let canary = prepare::protect_stack(module, function, || {
            let guard = |name| Global::declared_variable(name, Type::PTR);
            module.get_or_add_global(b"__stack_chk_guard", guard).into()
        });

        let (lowering, signatures) = (&self.lowering, &self.signatures);
        let setup =
            select::Setup { module, function, lowering, signatures, attrs: signature.attrs, optimize, landing, canary };
        let graph = timer.time("select", || select::select(setup))?;
        let schedule = timer.time("stackify", || stackify::stackify(&graph));
        let locals = timer.time("colour", || locals::assign(&graph, &schedule));
        let mut flow = timer.time("encode", || flow::Flow::new(&graph, &schedule, &locals));
        let code = timer.time("structure", || structure::nest(&mut flow));
        if graph.params.len() > MAX_PARAMS || flow.locals.len() + graph.params.len() > MAX_LOCALS {
            return Err(Diagnostic::unsupported(format!(
                "more than the {MAX_PARAMS} parameters or {MAX_LOCALS} locals that WebAssembly engines take"
            )));
        }
        let body = object::Body::new(function, &flow.locals, code);
        self.bodies.add(function.id, body);
        Ok(())
    }

    fn finish(self: Box<Self>, module: &Module) -> Result<Vec<u8>> {
        let bodies = self.bodies.into_map();
        self.options.timer.time("write", || object::write(module, &self.lowering, &self.signatures, &bodies))
    }
}
