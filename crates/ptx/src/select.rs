//! Prints a legal function, one instruction for each of its own.

mod calls;
mod memory;
mod named;
mod numbers;

use crate::declarations::{is_kernel, name_of};
use crate::device::Device;
use crate::groups::{self, Members};
use crate::spaces::{Space, Spaces};
use std::fmt::{self, Write};
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, HashSet, IdVec, Result, SmallVec};

pub struct Body {
    pub text: String,
    pub references: Vec<GlobalId>,
}

/// An integer narrower than 32 bits is in a 32-bit register, whose other bits are unspecified.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Predicate,
    Half,
    Word,
    Double,
}

const CLASSES: [(&str, &str); 4] = [("pred", "%p"), ("b16", "%h"), ("b32", "%r"), ("b64", "%d")];

impl Class {
    fn of(ty: Type) -> Self {
        match ty.width() {
            _ if ty.is_ptr() => Self::Double,
            1 => Self::Predicate,
            16 if ty.is_float() => Self::Half,
            64 => Self::Double,
            _ => Self::Word,
        }
    }

    /// The type of an instruction that only moves bits.
    fn bits(self) -> &'static str {
        CLASSES[self as usize].0
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Reg(Class, u32),
    Number(i64),
    Single(u32),
    Double(u64),
}

impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Reg(class, number) => {
                out.write_str(CLASSES[class as usize].1)?;
                out.write_str(itoa::Buffer::new().format(number))
            }
            Self::Number(number) => out.write_str(itoa::Buffer::new().format(number)),
            Self::Single(bits) => write!(out, "0f{bits:08X}"),
            Self::Double(bits) => write!(out, "0d{bits:016X}"),
        }
    }
}

struct Selector<'a> {
    module: &'a Module,
    function: &'a Function,
    device: &'a Device,
    declared: &'a HashSet<GlobalId>,
    spaces: Spaces,
    groups: HashMap<Inst, Members>,
    /// The register of each value, or one for each field.
    results: IdVec<Inst, SmallVec<[Operand; 1]>>,
    /// Where predecessors leave each phi's value. Since only the phi reads it, no edge needs a block of its own.
    inboxes: HashMap<Inst, Operand>,
    counts: [u32; 4],
    /// The variables in local memory.
    locals: String,
    code: String,
    references: Vec<GlobalId>,
    /// `.ftz` if the function takes denormal `float`s for zero.
    flush: &'static str,
    /// Set where failing at once would take a `Result` on every path.
    error: Option<Diagnostic>,
}

/// Prints one instruction.
macro_rules! put {
    ($selector:ident, $($format:tt)*) => {{
        let code = &mut $selector.code;
        code.push('\t');
        _ = write!(code, $($format)*);
        code.push_str(";\n");
    }};
}
use put;

pub fn select(module: &Module, function: &Function, device: &Device, declared: &HashSet<GlobalId>) -> Result<Body> {
    let (order, attrs) = (function.reverse_postorder(), function.attrs(module, AttrPlace::Function));
    let mode = attrs.text(module, "denormal-fp-math-f32").or(attrs.text(module, "denormal-fp-math"));
    let mut selector = Selector {
        module,
        function,
        device,
        declared,
        spaces: Spaces::infer(module, function, &order, is_kernel(module, function.id)),
        groups: groups::find(module, function, &order),
        results: IdVec::filled(SmallVec::new(), function.inst_capacity()),
        inboxes: HashMap::default(),
        counts: [0; 4],
        locals: String::new(),
        code: String::new(),
        references: Vec::new(),
        flush: if mode.is_some_and(|mode| mode.starts_with(b"preserve-sign")) { ".ftz" } else { "" },
        error: None,
    };
    selector.receive_params()?;
    let mut inputs = HashMap::<Block, Vec<(Inst, Value)>>::default();
    for phi in order.iter().flat_map(|&block| function.phis(block)) {
        let inbox = selector.fresh(Class::of(function.ty(phi)));
        selector.inboxes.insert(phi, inbox);
        function.pairs(phi).for_each(|(value, from)| inputs.entry(from).or_default().push((phi, value)));
    }
    for (index, &block) in order.iter().enumerate() {
        _ = writeln!(selector.code, "$B{}:", block.0);
        for inst in function.insts(block) {
            if inst == function.terminator(block) {
                for (phi, value) in inputs.remove(&block).unwrap_or_default() {
                    let source = selector.like(value, phi);
                    selector.copy(selector.inboxes[&phi], source);
                }
            }
            selector.instruction(inst, order.get(index + 1).copied())?;
        }
    }
    let Selector { counts, locals, code, references, error, .. } = selector;
    let declare =
        |((ty, name), count): (&(&str, &str), u32)| (count > 0).then(|| format!("\t.reg .{ty} {name}<{count}>;\n"));
    let registers: String = CLASSES.iter().zip(counts).filter_map(declare).collect();
    error.map_or_else(|| Ok(Body { text: registers + &locals + &code, references }), Err)
}

impl Selector<'_> {
    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    fn refuse(&mut self, what: impl Into<String>) {
        self.error.get_or_insert(Diagnostic::unsupported(what.into() + " in PTX"));
    }

    fn fresh(&mut self, class: Class) -> Operand {
        self.counts[class as usize] += 1;
        Operand::Reg(class, self.counts[class as usize] - 1)
    }

    /// The registers of a value: one, or one for each field.
    fn results(&mut self, inst: Inst) -> SmallVec<[Operand; 1]> {
        let (module, ty) = (self.module, self.function.ty(inst));
        if self.results[inst].is_empty() && !ty.is_void() {
            let types = if ty.is_struct() { &module.struct_type(ty).fields } else { std::slice::from_ref(&ty) };
            self.results[inst] = types.iter().map(|&ty| self.fresh(Class::of(ty))).collect();
        }
        self.results[inst].clone()
    }

    fn result(&mut self, inst: Inst) -> Operand {
        self.results(inst)[0]
    }

    fn copy(&mut self, to: Operand, from: Operand) {
        let Operand::Reg(class, _) = to else { unreachable!("a copy goes to a register") };
        put!(self, "mov.{} {to}, {from}", class.bits());
    }

    fn name(&mut self, id: GlobalId) -> String {
        self.references.push(id);
        name_of(self.module, id).unwrap_or_else(|error| self.error.insert(error).message().into())
    }

    /// A value as it is kept: a pointer as an address in its own space.
    fn raw(&mut self, value: Value) -> Operand {
        let (module, ty) = (self.module, self.type_of(value));
        if let Some(inst) = value.as_inst() {
            return self.result(inst);
        }
        if let Some(id) = value.as_global() {
            let (address, name) = (self.fresh(Class::Double), self.name(id));
            put!(self, "mov.u64 {address}, {name}");
            return address;
        }
        let bits = module.as_i64(value).or(module.as_bits(value).map(|bits| bits as i64));
        let bits =
            bits.or((module.is_zero(value) || module.is_undef_or_poison(value)).then_some(0)).unwrap_or_else(|| {
                self.refuse("the address of a block");
                0
            });
        match ty {
            Type::F32 => Operand::Single(bits as u32),
            Type::F64 => Operand::Double(bits as u64),
            _ if matches!(Class::of(ty), Class::Predicate | Class::Half) => {
                self.in_register(Operand::Number(bits), Class::of(ty))
            }
            _ => Operand::Number(bits),
        }
    }

    fn in_register(&mut self, operand: Operand, class: Class) -> Operand {
        if let Operand::Reg(..) = operand {
            return operand;
        }
        let reg = self.fresh(class);
        self.copy(reg, operand);
        reg
    }

    fn stated_space(&mut self, ty: Type) -> Space {
        Space::of_type(ty).unwrap_or_else(|| {
            self.refuse(format!("address space {}", ty.address_space()));
            Space::Generic
        })
    }

    /// A value as its type says: a pointer as an address in the space that is stated.
    fn operand(&mut self, value: Value) -> Operand {
        let ty = self.type_of(value);
        if !ty.is_ptr() {
            return self.raw(value);
        }
        let space = self.stated_space(ty);
        self.pointer(value, space)
    }

    /// A value as it would be kept if it were the result of `model`.
    fn like(&mut self, value: Value, model: Inst) -> Operand {
        if self.type_of(value).is_ptr() {
            self.pointer(value, self.spaces.of(self.module, model.into()))
        } else {
            self.raw(value)
        }
    }

    fn pointer(&mut self, value: Value, wanted: Space) -> Operand {
        let (own, address) = (self.spaces.of(self.module, value), self.raw(value));
        self.convert_address(address, own, wanted)
    }

    fn convert_address(&mut self, mut address: Operand, own: Space, wanted: Space) -> Operand {
        for (direction, space) in [("", own), (".to", wanted)] {
            if space != Space::Generic && own.suffix() != wanted.suffix() {
                let (from, to) = (self.in_register(address, Class::Double), self.fresh(Class::Double));
                put!(self, "cvta{direction}{}.u64 {to}, {from}", space.suffix());
                address = to;
            }
        }
        address
    }

    fn instruction(&mut self, inst: Inst, next: Option<Block>) -> Result<()> {
        use Opcode::*;
        let (function, op) = (self.function, self.function.op(inst));
        let operand = |index| function.operand(inst, index);
        let block = |index| operand(index).as_block().expect("a block");
        match op.opcode {
            Br | CondBr => {
                let mut last = block(function.operand_count(inst) - 1);
                if op.opcode == CondBr {
                    let (condition, is_inverted) = (self.raw(operand(0)), Some(block(1)) == next);
                    let taken = if is_inverted { std::mem::replace(&mut last, block(1)) } else { block(1) };
                    put!(self, "@{}{condition} bra $B{}", if is_inverted { "!" } else { "" }, taken.0);
                }
                if Some(last) != next {
                    put!(self, "bra $B{}", last.0);
                }
            }
            Switch => {
                let mut targets = vec![block(1); op.extra as usize];
                function
                    .pairs(inst)
                    .for_each(|(case, to)| targets[self.module.as_u64(case).unwrap_or(0) as usize] = to);
                let targets: Vec<String> = targets.iter().map(|target| format!("$B{}", target.0)).collect();
                let (wide, index) = (self.raw(operand(0)), self.fresh(Class::Word));
                put!(self, "cvt.u32.u64 {index}, {wide}");
                put!(self, "$T{}: .branchtargets {}", inst.0, targets.join(", "));
                put!(self, "brx.idx {index}, $T{}", inst.0);
            }
            // `ptxas` would take control to go on into the next block.
            Unreachable => put!(self, "exit"),
            Ret => self.leave(inst),
            Call => self.call(inst, op)?,
            Phi => {
                let result = self.result(inst);
                self.copy(result, self.inboxes[&inst]);
            }
            Freeze | AddrSpaceCast => {
                let (source, result) = (self.like(operand(0), inst), self.result(inst));
                self.copy(result, source);
            }
            ExtractValue => {
                let whole = self.results(operand(0).as_inst().expect("a legal struct is a result"));
                let result = self.result(inst);
                self.copy(result, whole[self.module.as_u64(operand(1)).unwrap_or(0) as usize]);
            }
            Alloca => self.allocate(inst, op),
            Load | Store => self.access(inst, op),
            Fence | AtomicRmw | CmpXchg => self.atomic(inst, op),
            IndirectBr | Invoke | CallBr | LandingPad | Resume => self.refuse(format!("`{}`", op.opcode.keyword())),
            _ => self.compute(inst, op),
        }
        Ok(())
    }
}
