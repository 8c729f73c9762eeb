//! The AArch64 target for Linux and other systems with the AAPCS64 calling convention and ELF.

mod abi;
mod costs;
mod emit;
mod features;
mod frame;
mod instructions;
mod lower;
mod protection;
mod registers;
mod select;

use features::Features;
use instructions::Tables;
use terrace_aarch64_asm as asm;
use terrace_codegen::backend::{self, Backend};
use terrace_codegen::legalize::Lowering;
use terrace_codegen::module::FunctionEmitter;
use terrace_codegen::native::{self, Architecture, Job};
use terrace_codegen::prepare;
use terrace_codegen::select::Selection;
use terrace_ir::{AttrSet, Function, Global, Module, Type, Value};
use terrace_machine::{MachineFunction, Reg, RegSet};
use terrace_mc::{self as mc, Assembler, Context, Piece, Stream};
use terrace_support::Result;

pub static BACKEND: Backend = Backend {
    name: "aarch64",
    triple: "aarch64-unknown-linux-gnu",
    data_layout: "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32",
    serves: |triple| backend::is_elf_triple(triple, &["aarch64", "arm64"]),
    costs: &costs::Neon,
    cpu_named: features::cpu_named,
    // There are hundreds, and all but a few matter only to intrinsics and inline assembly.
    has_feature: |_| true,
    has_assembly: true,
    processor: features::processor,
    operation_name: |op| {
        let text = asm::disassemble(instructions::Word::of(op).bits).unwrap_or_default();
        format!("aarch64.{}", text.split('\t').next().unwrap_or_default())
    },
    compiler: native::compiler::<AArch64>,
};

struct AArch64 {
    property_bits: u32,
}

impl Architecture for AArch64 {
    type Features = Features;
    type Tables = Tables;
    type Frame = frame::Frame;

    const MACHINE: &'static mc::Machine = &asm::MACHINE;
    const GUARD_PLACE: &'static str = "global";
    const FUNCTION_ALIGNMENT: [u64; 2] = [4, 4];

    fn new(module: &Module) -> Result<Self> {
        Ok(Self { property_bits: protection::property_bits(module) })
    }

    fn assemble_module(context: &Context, text: &[u8]) -> mc::Result<(Piece, Assembler)> {
        asm::assemble_module(context, text)
    }

    fn features(module: &Module, attrs: &AttrSet) -> Result<Features> {
        features::check(module, attrs).map(|()| Features::of(module, attrs))
    }

    fn features_for_body(features: Features, module: &Module, function: &Function) -> Result<Features> {
        if features.has_sve {
            features::refuse_scalable_vectors(module, function)?;
        }
        Ok(features)
    }

    fn combine(_: Features, module: &Module, function: &mut Function) {
        prepare::contract_products(module, function);
    }

    fn lowering(features: Features) -> impl Lowering {
        lower::Lowering { features }
    }

    fn stack_guard(module: &Module) -> Value {
        let declare = |name| Global::declared_variable(name, Type::I64);
        module.get_or_add_global(b"__stack_chk_guard", declare).into()
    }

    fn select<'a>(&self, features: Features, selection: Selection<'a>, stream: &mut Stream) -> Result<Selection<'a>> {
        select::select(selection, features, stream)
    }

    fn finish_selection(features: Features, machine: &mut MachineFunction, shared: native::Tables, _: bool) -> Tables {
        let scratch = registers::scratch(machine, !shared.asm_calls.is_empty(), features.reserved);
        let taken = (features.reserved | scratch.into()) & registers::GENERAL;
        if !taken.is_empty() {
            machine.regs.raw.iter_mut().for_each(|reg| reg.allowed = reg.allowed - taken);
        }
        Tables { shared, scratch, protection: features.protection }
    }

    fn frame(machine: &MachineFunction, tables: &Tables, used: RegSet) -> Result<frame::Frame> {
        frame::Frame::new(machine, tables.frame, tables.protection, used)
    }

    fn dwarf_register(reg: Reg) -> Option<(u8, bool)> {
        Some((registers::dwarf_number(reg), !registers::VECTOR.contains(reg)))
    }

    fn emit(&self, job: Job, tables: &Tables, frame: &frame::Frame, out: &mut FunctionEmitter) -> Result<()> {
        emit::emit(job, tables, frame, out)
    }

    fn property(&self) -> (u32, u32) {
        (protection::PROPERTY, self.property_bits)
    }
}
