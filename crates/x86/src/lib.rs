//! The x86-64 target for Linux and other systems with the System V ABI and ELF.

mod abi;
mod combine;
mod costs;
mod cpu;
mod direct;
mod emit;
mod features;
mod frame;
mod inline_asm;
mod instructions;
mod lower;
mod protection;
mod registers;
mod select;
mod sse;

pub use features::Features;

use instructions::Tables;
use terrace_codegen::backend::{self, Backend};
use terrace_codegen::debug::Variables;
use terrace_codegen::legalize::Lowering;
use terrace_codegen::module::{ExceptionTable, FunctionEmitter, ModuleEmitter};
use terrace_codegen::native::{self, Architecture, Job};
use terrace_codegen::select::Selection;
use terrace_ir::{AttrSet, Function, Module, Op, Opcode, Type, Value};
use terrace_machine::{MachineFunction, Reg, RegSet};
use terrace_mc::{self as mc, Assembler, Context, Piece, Stream};
use terrace_support::Result;

pub static BACKEND: Backend = Backend {
    name: "x86_64",
    triple: "x86_64-unknown-linux-gnu",
    data_layout: "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    serves: |triple| backend::is_elf_triple(triple, &["x86_64", "amd64"]),
    costs: &costs::X86,
    cpu_named: cpu::cpu_named,
    has_feature: features::is_feature,
    has_assembly: true,
    processor: |name| cpu::processor(name.unwrap_or("x86-64")),
    operation_name: |op| format!("x86.{}", sse::Sse::of(op).0.name()),
    compiler: native::compiler::<X86>,
};

struct X86(protection::Protection);

impl Architecture for X86 {
    type Features = Features;
    type Tables = Tables;
    type Frame = frame::Frame;

    const MACHINE: &'static mc::Machine = &terrace_x86_asm::MACHINE;
    const GUARD_PLACE: &'static str = "tls";
    const FUNCTION_ALIGNMENT: [u64; 2] = [16, 1];
    const GENERATES_DIRECTLY: bool = true;

    fn new(module: &Module) -> Result<Self> {
        Ok(Self(protection::Protection::of(module)))
    }

    fn assemble_module(context: &Context, text: &[u8]) -> mc::Result<(Piece, Assembler)> {
        terrace_x86_asm::assemble_module(context, text)
    }

    fn features(module: &Module, attrs: &AttrSet) -> Result<Features> {
        Ok(Features::of_function(module, attrs))
    }

    fn features_for_body(features: Features, module: &Module, function: &Function) -> Result<Features> {
        Ok(features.for_body(module, function))
    }

    fn generate_directly(
        &self,
        emitter: ModuleEmitter,
        module_assembler: &terrace_mc::Assembler,
        function: &Function,
        features: Features,
        out: &mut FunctionEmitter,
    ) -> Option<(ExceptionTable, Variables)> {
        (!self.0.tracks_branches).then(|| direct::generate(emitter, module_assembler, function, features, out))?
    }

    fn combine(features: Features, module: &Module, function: &mut Function) {
        combine::combine(module, function, features);
    }

    fn lowering(features: Features) -> impl Lowering {
        lower::Lowering { features }
    }

    /// The thread's canary is at a fixed offset from `fs`.
    fn stack_guard(module: &Module) -> Value {
        module.expr(Op::new(Opcode::IntToPtr, Type::ptr(257)), &[module.int(Type::I64, 40)])
    }

    fn select<'a>(&self, features: Features, selection: Selection<'a>, stream: &mut Stream) -> Result<Selection<'a>> {
        select::select(selection, features, self.0, stream)
    }

    fn finish_selection(
        features: Features,
        machine: &mut MachineFunction,
        shared: native::Tables,
        optimize: bool,
    ) -> Tables {
        let tables = Tables { shared, features, uses_wide_vectors: machine.regs.raw.iter().any(|reg| reg.size > 16) };
        if optimize && features.contains(Features::AVX512) {
            select::upper_registers::allow(machine, &tables);
        }
        if tables.frame.has_pointer {
            machine.regs.raw.iter_mut().for_each(|reg| reg.allowed = reg.allowed - registers::RBP.into());
        }
        tables
    }

    fn frame(machine: &MachineFunction, tables: &Tables, used: RegSet) -> Result<frame::Frame> {
        frame::Frame::new(machine, tables, used)
    }

    fn dwarf_register(reg: Reg) -> Option<(u8, bool)> {
        Some((registers::view(reg, 8).dwarf_number()?, registers::GENERAL.contains(reg)))
    }

    fn emit(&self, job: Job, tables: &Tables, frame: &frame::Frame, out: &mut FunctionEmitter) -> Result<()> {
        emit::emit(job, tables, frame, self.0, out)
    }

    fn property(&self) -> (u32, u32) {
        (protection::PROPERTY, self.0.property_bits())
    }
}
